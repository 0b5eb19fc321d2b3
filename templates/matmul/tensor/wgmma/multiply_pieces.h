// Multiplies operands in several PIECES, as mma/multiply.h explains, but for CHAIN terms at a time. The large
// products are added to the sums while the tensor cores make the small ones.
sum_t large[4 * BLOCKS], small[4 * BLOCKS] = {};
#pragma unroll 1
for (; start < end; start += DEPTH, ring.advance()) {
    const u32 panels = described_address(scratch) + ring.stage * (STAGE_BYTES / 16);
    await(filled[ring.stage], ring.phase);
    #pragma unroll
    for (u32 first = 0; first < DEPTH; first += CHAIN) {
        pin(small);
        begin_multiplying();
        $WGMMA{large, =, 0, 0, first}
        #pragma unroll
        for (u32 term = first + STEP; term < first + CHAIN; term += STEP) {
            $WGMMA{large, +=, 0, 0, term}
        }
        commit_products();
        #pragma unroll
        for (u32 pair = 1; pair < PIECES * PIECES; pair++) {
            if (pair / PIECES + pair % PIECES >= PIECES) continue;
            #pragma unroll
            for (u32 term = first; term < first + CHAIN; term += STEP) {
                $WGMMA{small, +=, pair / PIECES, pair % PIECES, term}
            }
        }
        commit_products();
        await_products_but_the_last<1>();
        pin(large);
        #pragma unroll
        for (u32 sum = 0; sum < 4 * BLOCKS; sum++) add_exactly(sums[sum], large[sum]);
        pin(large);
        await_products_but_the_last<0>();
        pin(small);
        if (first == DEPTH - CHAIN) arrive<CLUSTER>(emptied[ring.stage], warp_lane);
        #pragma unroll
        for (u32 sum = 0; sum < 4 * BLOCKS; sum++) small[sum] += large[sum];
    }
    $SETTLE
}
