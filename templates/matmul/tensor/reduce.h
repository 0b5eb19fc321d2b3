// Reduces each row of a warp's sums. They come in blocks of 16 rows by 8 columns. A thread has two neighbours in
// two rows of each block, and four neighbouring threads share those rows.
$STATES states[LEFT_OWN / 8];
#pragma unroll
for (u32 line = 0; line < LEFT_OWN / 8; line++) states[line] = start_$STATES();
const index_t top = left_first + left_own + warp_lane / 4;
#pragma unroll
for (u32 own = 0; own < RIGHT_OWN / 4; own += WIDTH) {
    const index_t wanted = right_first + right_own + warp_lane % 4 * 2 + (own / 2 * 8 + own % 2);
    const index_t column = min(wanted, column_count - WIDTH);
    const bool is_own = wanted >= right_home && wanted < column_count;
    #pragma unroll
    for (u32 line = 0; line < LEFT_OWN / 8; line++) {
        const index_t row = min(top + 8 * line, row_count - 1);
        $LOAD{row, column}
        #pragma unroll
        for (u32 lane = 0; lane < WIDTH; lane++) {
            const sum_t sum = sums[4 * (line / 2 * (RIGHT_OWN / 8) + own / 2) + line % 2 * 2 + own % 2 + lane];
            $ACCUMULATE{states[line], row, column, lane, is_own}
        }
    }
}
const index_t part = (tile_column * RIGHT_LINES + right_own) / RIGHT_OWN;
#pragma unroll
for (u32 line = 0; line < LEFT_OWN / 8; line++) {
    const index_t row = top + 8 * line;
    $STATES whole = merge_$STATES(states[line], swap_in_warp_$STATES(states[line], 1));
    whole = merge_$STATES(whole, swap_in_warp_$STATES(whole, 2));
    if (warp_lane % 4 == 0 && row >= left_home && row < row_count)
        keep_$STATES(partials, part * line_count + $LINE{row}, whole, launch);
}
