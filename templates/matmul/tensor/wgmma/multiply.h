u32 in_use = STAGES;
pin(sums);
#pragma unroll 1
for (; start < end; start += DEPTH, turn.advance()) {
    const u32 panels = described_address(room) + turn.stage * (STAGE_BYTES / 16);
    await(filled[turn.stage], turn.phase);
    begin_multiplying();
    #pragma unroll
    for (u32 term = 0; term < DEPTH; term += STEP) {
        $WGMMA{sums, +=, 0, 0, term}
    }
    end_batch_of_products();
    await_products_but_the_last<1>();
    if (in_use < STAGES) arrive<CLUSTER>(emptied[in_use], seat);
    in_use = turn.stage;
}
await_products_but_the_last<0>();
arrive<CLUSTER>(emptied[in_use], seat);
pin(sums);
