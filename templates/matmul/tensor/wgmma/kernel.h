// Multiplies matrices on Hopper. A group stays on its compute unit and takes one job (a tile and a split of K)
// after another. One thread has the copy engine fill a ring of stages, while each set of four warps multiplies
// 64 rows of the tile.
//
// WARPS           warps that multiply
// CLUSTER         groups whose tiles lie one above the other. Each copies a share of the right panel to all
// REGISTERS       registers for each thread that multiplies, if it must borrow from the other warps, or else 0
// HAS_PROLOGUE    whether an operand is computed. Four warps then fill its panels, in the copy engine's layout
// COPIED_BYTES    bytes copied into each stage. The rest are rows that a narrow operand lacks, whose sums are unused
// PITCH           for each operand, the bytes across a strip of its panel. The engine swizzles each strip
//
// The other parameters are as in mma/kernel.h.
$DEFINITIONS
KERNEL void RESIDENT_GROUPS_OF(THREADS, RESIDENT) $NAME(
    $PARAMETERS)
{
    extern __shared__ __align__(1024) u8 scratch[];
    u64 *const filled = (u64 *)(scratch + EPILOGUE_OFFSET + WARPS * 16 * ROUND * sizeof(sum_t)),
        *const emptied = filled + STAGES;
    // The shuffle shows the compiler that `warp` is the same in all of a warp's threads.
    const u32 warp = __shfl_sync(0xffffffffu, LOCAL_ID / WARP_SIZE, 0), warp_lane = LOCAL_ID % WARP_SIZE;
    const u32 first_job = GROUP_ID / CLUSTER, clusters = gridDim.x / CLUSTER, jobs = block_count * split_count;
    if (LOCAL_ID < STAGES) {
        set_up(filled[LOCAL_ID], HAS_PROLOGUE ? 1 + 4 * WARP_SIZE : 1);
        set_up(emptied[LOCAL_ID], CLUSTER * WARPS);
    } else if (LOCAL_ID == WARPS * WARP_SIZE) {
        $PREFETCH_MAPS
    }
    publish_barriers<CLUSTER>();
    AWAIT_EARLIER_LAUNCHES;

    RingPosition<STAGES> ring;
    if (warp >= WARPS) {
#if REGISTERS
        asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(504 - 2 * REGISTERS));
#endif
        const u32 thread = LOCAL_ID % (4 * WARP_SIZE);
        if (!HAS_PROLOGUE && (warp > WARPS || !is_elected())) return;
        for (u32 job = first_job; job < jobs; job += clusters) {
            $FIND_JOB
            $KEEP_LINES
            for (; start < end; start += DEPTH, ring.advance()) {
                await(emptied[ring.stage], !ring.phase);
                if (!HAS_PROLOGUE || warp == WARPS && is_elected()) {
                    expect_bytes(filled[ring.stage], COPIED_BYTES);
                    $FETCH{start, ring.stage * STAGE_BYTES}
                }
                $COMPUTE_PANELS{start, ring.stage * STAGE_BYTES}
                if (HAS_PROLOGUE) arrive_after_copies(filled[ring.stage]);
            }
        }
        // The group must not exit until the cluster's other groups have arrived at its barriers.
        for (u32 stage = 0; CLUSTER > 1 && stage < STAGES; stage++, ring.advance())
            await(emptied[ring.stage], !ring.phase);
    } else {
#if REGISTERS
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(REGISTERS));
#endif
        const u32 left_own = warp * 16, right_own = 0;
        for (u32 job = first_job; job < jobs; job += clusters) {
            $FIND_JOB
            sum_t sums[4 * BLOCKS] = {};
            $MULTIPLY
#if GATHERS
            // The gather may overwrite the panels, because a group that gathers has only one job.
            asm volatile("bar.sync 1, %0;" : : "n"(WARPS * WARP_SIZE) : "memory");
            $GATHER
#endif
            $EPILOGUE
        }
    }
}
