// Computes a packet of an operand, or zeros unless it `is_inside`. It has no branch, so that the loads of several
// packets can overlap.
$PREPARE
PACKET($ELEMENT, $SIDE{WIDTH}, $WORD) computed, nothing = {0};
#pragma unroll
for (u32 lane = 0; lane < $SIDE{WIDTH}; lane++) {
    $COMPUTE{lane}
    computed.lane[lane] = $RESULT;
}
if (!is_inside) computed.bits = nothing.bits;
$KEEP{computed}
