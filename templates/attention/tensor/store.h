// Stores the results of this thread's two rows.
#pragma unroll
for (u32 half = 0; half < 2; half++) {
    total[half] += swap_in_warp(total[half], 1);
    total[half] += swap_in_warp(total[half], 2);
    if (upper_row + 8 * half > last_row) continue;
    const u64 place = PLACE_OF(rows[half]);
#if IS_SPLIT
    if (first_column + own_column == 0) maxima[place] = greatest[half], totals[place] = total[half];
#endif
    const f32 weight = weight_for(total[half]);
    #pragma unroll
    for (u32 sum = 2 * half; sum < VALUE_COLUMNS / 2; sum += 4) {
        const u32 column = first_column + own_column + sum / 4 * 8;
        if (column >= value_width) break;
        *(Pair<results_t> *)(results + place * value_width + column) =
            {narrowed(sums[sum] * weight), narrowed(sums[sum + 1] * weight)};
    }
}
