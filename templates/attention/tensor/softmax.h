// Turns a block's scores into powers, and finds the factors that bring earlier sums to the new greatest scores.
if (HAS_MASK || start + KEYS > seen_by_all) {
    #pragma unroll
    for (u32 score = 0; score < KEYS / 2; score++) {
        const u32 half = score / 2 % 2, key = start + own_column + (score / 4 * 8 + score % 2);
#if HAS_MASK
        scores[score] = masked(scores[score], scale, ROW_OF(mask, rows[half])[min(key, keys - 1) * mask_column]);
#endif
        if (key >= seen[half]) scores[score] = HIDDEN;
    }
}
#pragma unroll
for (u32 half = 0; half < 2; half++) {
    f32 first = greatest[half], second = first;
    #pragma unroll
    for (u32 score = 2 * half; score < KEYS / 2; score += 4)
        first = fmaxf(first, scores[score]), second = fmaxf(second, scores[score + 1]);
    first = fmaxf(first, second);
    first = fmaxf(first, swap_in_warp(first, 1));
    first = fmaxf(first, swap_in_warp(first, 2));
    const f32 pivot = pivot_for(first);
    factors[half] = power_of(greatest[half], pivot, LATE_SCALE, 0);
    greatest[half] = first;
    f32 more = 0;
    #pragma unroll
    for (u32 score = 2 * half; score < KEYS / 2; score += 4) {
        scores[score] = power_of(scores[score], pivot, LATE_SCALE, power_shift);
        scores[score + 1] = power_of(scores[score + 1], pivot, LATE_SCALE, power_shift);
        more += scores[score] + scores[score + 1];
    }
    total[half] = fma(total[half], factors[half], more);
}
