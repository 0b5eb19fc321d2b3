// One operand's registers: packets fetched from global memory, and two sets of packs read from its panel.
PACKET($ELEMENT, $SIDE{WIDTH}, $WORD) $SIDE{fetched}[$SIDE{FETCHES}];
PACKET(sum_t, PACK, u128) $SIDE{packs}[2][$SIDE{OWN} / PACK];
const u32 $SIDE{own} = $SIDE{BASE} + CELL($SIDE, $SIDE{member} * PACK, slice * (DEPTH / SLICED_K));
