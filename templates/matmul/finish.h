// Finishes LINES rows of WIDTH sums. With split-K they go to `partials` for merge.h; otherwise the outputs are
// computed from them. Loads come before stores, so an output may be one of the epilogue's inputs, though not an
// operand of the matmul.
if (is_partial) {
    #pragma unroll
    for (u32 unrolled = 0; unrolled < LINES; unrolled++) {
        const index_t row = top + unrolled, partial_index = split * count + $POSITION{row, column};
        if (row < row_count) *(GLOBAL sums_t *)((GLOBAL sum_t *)partials + partial_index) = totals[unrolled].bits;
    }
    continue;
}
$RESULTS{[LINES]}
#pragma unroll
for (u32 unrolled = 0; unrolled < LINES; unrolled++) {
    const index_t row = min(top + unrolled, row_count - 1);
    $LOAD{row, column}
    #pragma unroll
    for (u32 lane = 0; lane < WIDTH; lane++) {
        const sum_t sum = totals[unrolled].lane[lane];
        $COMPUTE{row, column, [unrolled], lane}
    }
}
#pragma unroll
for (u32 unrolled = 0; unrolled < LINES; unrolled++) {
    const index_t row = top + unrolled;
    if (row < row_count) {
        $STORE{row, column, [unrolled]}
    }
}
