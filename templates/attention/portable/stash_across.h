// Stores fetched packets, which lie along the steps, across a panel.
#pragma unroll
for (u32 unrolled = 0; unrolled < FETCHES($LINES); unrolled++) {
    const u32 line = (unrolled * THREADS + thread) / (DEPTH / PACK), step = thread % (DEPTH / PACK) * PACK;
    if (line >= $LINES) break;
    #pragma unroll
    for (u32 lane = 0; lane < PACK; lane++) {
        const element_t element = $FETCHED[unrolled].lane[lane];
        cells[panels + $BASE + (step + lane) * $PITCH + line] = $WIDEN{element};
    }
}
