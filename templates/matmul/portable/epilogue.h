// The threads exchange their sums through local memory, ROUND rows of each thread's at a time. This lets the
// slices of sliced-K add theirs up, and a long epilogue be emitted once, for LINES rows of WIDTH columns.
const bool is_partial = split_length < term_count;
const u32 round_lines = ROUND * LEFT_MEMBERS;
const u32 packets = round_lines / LINES * RIGHT_LINES / WIDTH;
$UNROLL
for (u32 handover = 0; handover < LEFT_OWN; handover += ROUND) {
    BARRIER;
    #pragma unroll
    for (u32 row = 0; row < LEFT_OWN; row++) {
        if (row / ROUND * ROUND != handover) continue;
        IN_LOCAL sum_t *const line = cells + (slice * round_lines + left_member * ROUND + row % ROUND) * RIGHT_LINES;
        #pragma unroll
        for (u32 column = 0; column < RIGHT_OWN; column += PACK) {
            // Adding 0 makes a copy, so the sums need not lie in consecutive registers, whose banks would
            // conflict in the main loop.
            PACKET(sum_t, PACK, u128) pack;
            #pragma unroll
            for (u32 lane = 0; lane < PACK; lane++) pack.lane[lane] = $ADD{sums[row][column + lane], ZERO};
            PACK_AT(line + SPREAD(column, right_member, RIGHT_MEMBERS)) = pack.bits;
        }
    }
    BARRIER;
    $UNROLL
    for (u32 taken = 0; taken < packets; taken += THREADS) {
        const u32 packet = taken + thread;
        const u32 line = packet / (RIGHT_LINES / WIDTH) * LINES, across = packet % (RIGHT_LINES / WIDTH) * WIDTH;
        const index_t top = left_first + SPREAD(handover + line % ROUND, line / ROUND, LEFT_MEMBERS);
        const index_t column = right_first + across;
        if (packet >= packets || top >= row_count || column >= column_count) continue;

        PACKET(sum_t, WIDTH, sums_t) totals[LINES], other;
        #pragma unroll
        for (u32 unrolled = 0; unrolled < LINES; unrolled++) {
            IN_LOCAL const sum_t *const cell = cells + (line + unrolled) * RIGHT_LINES + across;
            totals[unrolled].bits = *(IN_LOCAL const sums_t *)cell;
            #pragma unroll
            for (u32 next = 1; next < SLICED_K; next++) {
                other.bits = *(IN_LOCAL const sums_t *)(cell + next * round_lines * RIGHT_LINES);
                #pragma unroll
                for (u32 lane = 0; lane < WIDTH; lane++)
                    totals[unrolled].lane[lane] = $ADD{totals[unrolled].lane[lane], other.lane[lane]};
            }
        }
        $FINISH
    }
}
