// Multiplies a job's panels as they arrive. A stage is released one iteration late, once its products are done.
u32 in_use = STAGES;
pin(sums);
#pragma unroll 1
for (; start < end; start += DEPTH, ring.advance()) {
    const u32 panels = described_address(scratch) + ring.stage * (STAGE_BYTES / 16);
    await(filled[ring.stage], ring.phase);
    if (HAS_PROLOGUE) show_to_tensor_cores();
    begin_multiplying();
    #pragma unroll
    for (u32 term = 0; term < DEPTH; term += STEP) {
        $WGMMA{sums, +=, 0, 0, term}
    }
    commit_products();
    await_products_but_the_last<1>();
    if (in_use < STAGES) arrive<CLUSTER>(emptied[in_use], warp_lane);
    in_use = ring.stage;
}
await_products_but_the_last<0>();
arrive<CLUSTER>(emptied[in_use], warp_lane);
pin(sums);
