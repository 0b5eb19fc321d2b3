// A prologue that only loads a packet, or else pads. No thread waits for the load here.
$PREPARE
const bool is_loaded = $IS_LOADED;
GLOBAL const $ELEMENT *const source = $SOURCE;
PACKET($ELEMENT, $SIDE{WIDTH}, $WORD) padding, nothing = {0};
#pragma unroll
for (u32 lane = 0; lane < $SIDE{WIDTH}; lane++) padding.lane[lane] = is_inside ? $OTHERWISE : nothing.lane[0];
$MOVE{is_loaded, source, padding}
