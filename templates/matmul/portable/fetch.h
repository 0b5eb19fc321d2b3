// Loads this thread's share of one operand's next panel into registers.
#pragma unroll
for (u32 unrolled = 0; unrolled < $SIDE{FETCHES}; unrolled++) {
    $FIND_CELL
    // Lines past the edge are clamped to the edge. Their sums are never used.
    const index_t at = min($SIDE{first} + line, $SIDE{count} - ($SIDE{IS_DEEP} ? 1 : $SIDE{WIDTH}));
    const index_t term = $START + step;
    if (is_in_panel && $GUARD) {
        $SIDE{fetched}[unrolled].bits = *(GLOBAL const $WORD *)($ADDRESS{at, term});
    } else {
        #pragma unroll
        for (u32 lane = 0; lane < $SIDE{WIDTH}; lane++) $SIDE{fetched}[unrolled].lane[lane] = ZERO;
    }
}
