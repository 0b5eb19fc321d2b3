// Multiplies matrices as matmul/portable/kernel.h does, but each warp takes LEFT_OWN by RIGHT_OWN sums of the
// tile, in BLOCKS of 16 by 8, with the instruction MMA.
//
// DEPTH, SLICED_K  as in the portable kernel
// STEP, WORDS      terms that one instruction takes, and the words of them that a thread holds
// STAGES           pairs of panels that local memory holds, in STAGE_BYTES each
// GATHERS          whether the groups that share a tile's splits are a cluster, and need no merge.h
// PIECES           values of type piece_t that add up to each element: 3 for an f32 cut into bf16, and otherwise 1
// EPILOGUE_OFFSET  where the warps' epilogue buffers start in local memory, in bytes
//
// For each operand, with the prefix LEFT_ or RIGHT_:
// ROWS, COLUMNS    the shape of its panel, whose rows are PITCH bytes apart
// BASE, BYTES      where its first piece's panel starts in a stage, and the size of each piece's panel
// WIDTH            elements that are copied at once
// IS_CACHED        whether copies go through the compute unit's own cache
$DEFINITIONS
KERNEL void RESIDENT_GROUPS_OF(THREADS, RESIDENT) $NAME(
    $PARAMETERS)
{
    extern __shared__ __align__(1024) u8 scratch[];
    const u32 thread = LOCAL_ID % THREADS, warp_lane = thread % WARP_SIZE, job = GROUP_ID;
    const u32 members = THREADS / SLICED_K, slice = thread / members, warp = thread % members / WARP_SIZE;
    const u32 warps_across = RIGHT_LINES / RIGHT_OWN, steps = DEPTH / SLICED_K / STEP;
    const u32 left_own = warp / warps_across * LEFT_OWN, right_own = warp % warps_across * RIGHT_OWN;
    $FIND_JOB

    sum_t sums[4 * BLOCKS] = {}, small[4 * BLOCKS] = {};
    word_t left_words[2][PIECES][LEFT_OWN / 8][WORDS], right_words[2][PIECES][RIGHT_OWN / 8][WORDS];
    AWAIT_EARLIER_LAUNCHES;
    #pragma unroll 1
    for (u32 stage = 0; stage < STAGES - 1; stage++) {
        const index_t ahead = start + stage * DEPTH;
        if (ahead < end) {
            $FETCH{ahead, stage * STAGE_BYTES}
            $COMPUTE_PANELS{ahead, stage * STAGE_BYTES}
        }
        commit_copies();
    }
    await_copies_but_the_last<STAGES - 2>();
    BARRIER;

    u32 panels = 0, vacant = (STAGES - 1) * STAGE_BYTES;
    $READ{0}
    #pragma unroll 1
    for (; start < end; start += DEPTH) {
        #pragma unroll
        for (u32 step = 0; step < steps; step++) {
            // Each step's words are read during the one before, so the panels change a step early.
            if (step == steps - 1) {
                await_copies_but_the_last<STAGES - 2>();
                BARRIER;
                vacant = panels;
                panels = panels == (STAGES - 1) * STAGE_BYTES ? 0 : panels + STAGE_BYTES;
            }
            $READ{(step + 1) % steps}
            $MULTIPLY{step % 2}
            if (step == 0) {
                const index_t ahead = start + (STAGES - 1) * DEPTH;
                if (ahead < end) {
                    $FETCH{ahead, vacant}
                    $COMPUTE_PANELS{ahead, vacant}
                }
                commit_copies();
            }
        }
        await_sums(sums);
#if PIECES > 1
        $SETTLE
#endif
    }
    BARRIER;

    if (SLICED_K > 1) {
        sum_t (*const slice_sums)[4 * BLOCKS][members] = (sum_t (*)[4 * BLOCKS][members])scratch;
        if (slice > 0) {
            #pragma unroll
            for (u32 sum = 0; sum < 4 * BLOCKS; sum++) slice_sums[slice][sum][thread % members] = sums[sum];
        }
        BARRIER;
        if (slice > 0) return;
        #pragma unroll
        for (u32 next = 1; next < SLICED_K; next++) {
            #pragma unroll
            for (u32 sum = 0; sum < 4 * BLOCKS; sum++) sums[sum] += slice_sums[next][sum][thread];
        }
    }
#if GATHERS
    $GATHER
#endif
    $EPILOGUE
}
