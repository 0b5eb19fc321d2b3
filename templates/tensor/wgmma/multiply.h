sum_t large[4 * BLOCKS], small[4 * BLOCKS];
u32 in_use = STAGES;
pin(sums);
#pragma unroll 1
for (; start < end; start += DEPTH, turn.advance()) {
    const u32 panels = ((local_address(room) & 0x3ffff) + turn.stage * STAGE_BYTES) / 16;
    await(filled[turn.stage], turn.phase);
    begin_multiplying();
    #pragma unroll
    for (u32 pair = 0; pair < PIECES * PIECES; pair++) {
        // The products of later pieces are below the last bit of an f32.
        const u32 left_piece = pair / PIECES, right_piece = pair % PIECES;
        if (left_piece + right_piece >= PIECES) continue;
        sum_t *const into = PIECES == 1 ? sums : pair == 0 ? large : small;
        #pragma unroll
        for (u32 term = 0; term < DEPTH; term += STEP) {
            const u32 adds = PIECES == 1 || pair > 1 || term > 0;
            $DESCRIBE
            $WGMMA{into}
        }
    }
    end_batch_of_products();
#if PIECES == 1
    await_products_but_the_last<1>();
    if (in_use < STAGES) arrive<CLUSTER>(emptied[in_use], seat);
    in_use = turn.stage;
#else
    await_products_but_the_last<0>();
    arrive<CLUSTER>(emptied[turn.stage], seat);
    pin(large);
    pin(small);
    $JOIN
#endif
}
#if PIECES == 1
await_products_but_the_last<0>();
arrive<CLUSTER>(emptied[in_use], seat);
pin(sums);
#endif
