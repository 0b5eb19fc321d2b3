// A warp's sums come in blocks of 16 rows by 8 columns, two pairs to each thread. The threads exchange them
// through the warp's epilogue buffer, ROUND columns at a time, so that a thread gets LINES rows of WIDTH
// columns.
sum_t *const epilogue_buffer = (sum_t *)(scratch + EPILOGUE_OFFSET) + warp * 16 * ROUND;
const u32 rounds_across = RIGHT_OWN / ROUND, packets = 16 / LINES * ROUND / WIDTH;
#pragma unroll 1
for (u32 handover = 0; handover < LEFT_OWN / 16 * rounds_across; handover++) {
    const index_t first_row = left_first + left_own + handover / rounds_across * 16;
    const index_t first_column = right_first + right_own + handover % rounds_across * ROUND;
    if (first_row < left_home || first_row >= row_count || first_column >= column_count) continue;
    __syncwarp();
    #pragma unroll
    for (u32 pair = 0; pair < 2 * BLOCKS; pair++) {
        if (pair / (ROUND / 4) != handover) continue;
        const u32 cell = (pair % 2 * 8 + warp_lane / 4) * ROUND + pair / 2 * 8 % ROUND + warp_lane % 4 * 2;
#if PACK > 1
        *(Pair<sum_t> *)(epilogue_buffer + SWIZZLED(cell)) = {sums[2 * pair], sums[2 * pair + 1]};
#else
        epilogue_buffer[SWIZZLED(cell)] = sums[2 * pair];
        epilogue_buffer[SWIZZLED(cell + 1)] = sums[2 * pair + 1];
#endif
    }
    __syncwarp();
    #pragma unroll 1
    for (u32 taken = 0; taken < packets; taken += WARP_SIZE) {
        const u32 packet = taken + warp_lane;
        const u32 line = packet / (ROUND / WIDTH) * LINES, across = packet % (ROUND / WIDTH) * WIDTH;
        const index_t top = first_row + line, column = first_column + across;
        if (packet >= packets || top >= row_count || column < right_home || column >= column_count) continue;

        PACKET(sum_t, WIDTH, sums_t) totals[LINES];
        #pragma unroll
        for (u32 unrolled = 0; unrolled < LINES; unrolled++) {
            #pragma unroll
            for (u32 lane = 0; lane < WIDTH; lane += PACK) {
                const u32 cell = (line + unrolled) * ROUND + across + lane;
                *(pack_t *)&totals[unrolled].lane[lane] = *(const pack_t *)(epilogue_buffer + SWIZZLED(cell));
            }
        }
        $FINISH
    }
}
