// The small products and those remainders stay small, and so does what truncation takes from them.
// Beside an infinity they are NaN, and the large products alone have the right answer.
if ((start + DEPTH) % SETTLED_TERMS == 0 || start + DEPTH >= end) {
    #pragma unroll
    for (u32 sum = 0; sum < 4 * BLOCKS; sum++) {
        if (isfinite(sums[sum])) add_exactly(sums[sum], small[sum]);
    }
}
