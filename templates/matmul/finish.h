// It loads before it stores, so an output may be one of its inputs, though not a factor.
if (is_partial) {
    #pragma unroll
    for (u32 turn = 0; turn < LINES; turn++) {
        const index_t row = top + turn, place = part * count + $POSITION{row, column};
        if (row < row_count) *(GLOBAL sums_t *)((GLOBAL sum_t *)partials + place) = totals[turn].bits;
    }
    continue;
}
$RESULTS{[LINES]}
#pragma unroll
for (u32 turn = 0; turn < LINES; turn++) {
    const index_t row = min(top + turn, row_count - 1);
    $LOAD{row, column}
    #pragma unroll
    for (u32 lane = 0; lane < WIDTH; lane++) {
        const sum_t sum = totals[turn].lane[lane];
        $COMPUTE{row, column, [turn], lane}
    }
}
#pragma unroll
for (u32 turn = 0; turn < LINES; turn++) {
    const index_t row = top + turn;
    if (row < row_count) {
        $STORE{row, column, [turn]}
    }
}
