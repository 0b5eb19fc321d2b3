// Adds up the partial sums that a split-K kernel left, in a fixed order, and computes the outputs. A team of
// threads takes WIDTH consecutive positions, which move as one sums_t.
KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    LOCAL(sums_t, shuffle_buffer, [THREADS]);
    const u32 team_size = 1 << team_shift, teams = THREADS >> team_shift, member = LOCAL_ID / teams;
    const index_t first = ((index_t)GROUP_ID * teams + LOCAL_ID % teams) * WIDTH;
    PACKET(sum_t, WIDTH, sums_t) total, other;
    #pragma unroll
    for (u32 lane = 0; lane < WIDTH; lane++) total.lane[lane] = ZERO;
    AWAIT_EARLIER_LAUNCHES;
    if (first < count) {
        #pragma unroll 8
        for (index_t split = member; split < split_count; split += team_size) {
            other.bits = *(GLOBAL const sums_t *)((GLOBAL const sum_t *)partials + (split * count + first));
            #pragma unroll
            for (u32 lane = 0; lane < WIDTH; lane++) total.lane[lane] = $ADD{total.lane[lane], other.lane[lane]};
        }
    }
    shuffle_buffer[LOCAL_ID] = total.bits;
    BARRIER;
    if (member == 0 && first < count) {
        for (u32 next = 1; next < team_size; next++) {
            other.bits = shuffle_buffer[next * teams + LOCAL_ID];
            #pragma unroll
            for (u32 lane = 0; lane < WIDTH; lane++) total.lane[lane] = $ADD{total.lane[lane], other.lane[lane]};
        }
        $LOAD{first, WIDTH}
        #pragma unroll
        for (u32 lane = 0; lane < WIDTH; lane++) {
            const sum_t sum = total.lane[lane];
            $COMPUTE{first, WIDTH, lane}
        }
        $STORE{first, WIDTH}
    }
}
