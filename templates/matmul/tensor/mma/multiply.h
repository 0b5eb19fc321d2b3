// Adds one step's products to each of the warp's blocks.
#pragma unroll
for (u32 unrolled = 0; unrolled < (1 + IS_COMPLEX) * BLOCKS; unrolled++) {
    const u32 block = unrolled % BLOCKS, row = block / (RIGHT_OWN / 8) * 2, column = block % (RIGHT_OWN / 8);
    const auto &left = left_words[$SET];
    const auto &right = right_words[$SET];
#if IS_COMPLEX
    // A block's real and imaginary halves are issued far apart, so that the second need not wait for the first.
    MMA(sums + 4 * block, left[0][row], left[0][row + 1], right[0][column], unrolled >= BLOCKS);
#elif PIECES == 1
    MMA(sums + 4 * block, left[0][row], left[0][row + 1], right[0][column]);
#else
    // The tensor cores truncate, so they add up the large products (of two first pieces) for only one step.
    // Ordinary additions join those to the sums, and their rounding errors join the small products. Products of
    // still smaller pieces are left out.
    sum_t large[4] = {};
    #pragma unroll
    for (u32 pair = 0; pair < PIECES * PIECES; pair++) {
        const u32 own = pair / PIECES, other = pair % PIECES;
        if (own + other >= PIECES) continue;
        MMA(pair == 0 ? large : small + 4 * block, left[own][row], left[own][row + 1], right[other][column]);
    }
    #pragma unroll
    for (u32 sum = 0; sum < 4; sum++) {
        add_exactly(sums[4 * block + sum], large[sum]);
        small[4 * block + sum] += large[sum];
    }
#endif
}
