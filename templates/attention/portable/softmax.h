// Turns a block's scores into powers, and rescales the totals and sums to their new greatest scores.
if (HAS_MASK || start + KEYS > KEYS_SEEN_BY(first_row)) {
    #pragma unroll
    for (u32 own = 0; own < OWN_ROWS; own++) {
        const u32 row = min(first_row + SPREAD(own, left_member, LEFT_MEMBERS), last_row), seen = KEYS_SEEN_BY(row);
        #pragma unroll
        for (u32 column = 0; column < OWN_KEYS; column++) {
            const u32 key = start + SPREAD(column, right_member, DEPTH);
#if HAS_MASK
            scores[own][column] = masked(scores[own][column], scale, ROW_OF(mask, row)[min(key, keys - 1) * mask_column]);
#endif
            if (key >= seen) scores[own][column] = HIDDEN;
        }
    }
}
sum_t own_numbers[OWN_ROWS], earlier[OWN_ROWS];
#pragma unroll
for (u32 row = 0; row < OWN_ROWS; row++) {
    own_numbers[row] = earlier[row] = greatest[row];
    #pragma unroll
    for (u32 column = 0; column < OWN_KEYS; column++) own_numbers[row] = fmax(own_numbers[row], scores[row][column]);
}
$GATHER{greatest, fmax}
#pragma unroll
for (u32 row = 0; row < OWN_ROWS; row++) {
    const sum_t pivot = pivot_for(greatest[row]), factor = power_of(earlier[row], pivot, LATE_SCALE, 0);
    sum_t more = 0;
    #pragma unroll
    for (u32 column = 0; column < OWN_KEYS; column++)
        more += scores[row][column] = power_of(scores[row][column], pivot, LATE_SCALE, power_shift);
    total[row] = fma(total[row], factor, more);
    #pragma unroll
    for (u32 column = 0; column < OWN_COLUMNS; column++) sums[row][column] *= factor;
}
