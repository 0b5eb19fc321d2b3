// Converts one operand's fetched packets to sum_t, and stores them in its panel.
#pragma unroll
for (u32 unrolled = 0; unrolled < $SIDE{FETCHES}; unrolled++) {
    $FIND_CELL
    if (!is_in_panel) break;
    IN_LOCAL sum_t *const cell = cells + panels + ($SIDE{BASE} + CELL($SIDE, line, step));
    const bool is_pack = !$SIDE{IS_DEEP} && $SIDE{WIDTH} == PACK;
    PACKET(sum_t, PACK, u128) pack;
    #pragma unroll
    for (u32 lane = 0; lane < $SIDE{WIDTH}; lane++) {
        const $ELEMENT element = $SIDE{fetched}[unrolled].lane[lane];
        pack.lane[lane] = $WIDEN{element};
        if (!is_pack) cell[lane * $SIDE{LINES}] = pack.lane[lane];
    }
    if (is_pack) PACK_AT(cell) = pack.bits;
}
