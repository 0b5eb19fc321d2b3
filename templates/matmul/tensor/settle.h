// Moves the small products and rounding errors into the sums now and then, so that they stay small, and so does
// what truncation takes from them. Beside an infinite sum they are NaN and are skipped, since the large
// products alone have the right answer.
if ((start + DEPTH) % SETTLED_TERMS == 0 || start + DEPTH >= end) {
    #pragma unroll
    for (u32 sum = 0; sum < 4 * BLOCKS; sum++) {
        if (isfinite(sums[sum])) add_exactly(sums[sum], small[sum]);
    }
}
