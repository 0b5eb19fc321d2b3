// Multiplies matrices on Hopper. A group stays on its compute unit and takes one job after another. One
// thread has the copy engine fill a ring of panels, while each four of WARPS multiply 64 rows of the tile.
//
// CLUSTER         groups with tiles one above the other. Each copies a share of the right panel to all
// REGISTERS       that the warps which multiply take from the others, if they need more than their share
// COPIED_BYTES    of each stage. The rest are rows that a narrow factor lacks, whose sums no one reads
// PITCH           for each side, the bytes across a strip of its panel. The engine swizzles each strip
//
// The rest is as in mma/kernel.h.
KERNEL void RESIDENT_GROUPS_OF(THREADS, RESIDENT) $NAME(
    $PARAMETERS)
{
    extern __shared__ __align__(1024) u8 scratch[];
    u64 *const filled = (u64 *)(scratch + EPILOGUE_OFFSET + WARPS * 16 * ROUND * sizeof(sum_t)), *const emptied = filled + STAGES;
    // The shuffle shows the compiler that a warp keeps together.
    const u32 warp = __shfl_sync(0xffffffffu, LOCAL_ID / WARP_SIZE, 0), warp_lane = LOCAL_ID % WARP_SIZE;
    const u32 first_job = GROUP_ID / CLUSTER, clusters = gridDim.x / CLUSTER, jobs = block_count * split_count;
    if (LOCAL_ID < STAGES) {
        set_up(filled[LOCAL_ID], 1);
        set_up(emptied[LOCAL_ID], CLUSTER * WARPS);
    } else if (LOCAL_ID == WARPS * WARP_SIZE) {
        prefetch_map(left_map);
        prefetch_map(right_map);
    }
    publish_barriers<CLUSTER>();
    AWAIT_EARLIER_LAUNCHES;

    RingPosition<STAGES> ring;
    if (warp >= WARPS) {
#if REGISTERS
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
#endif
        if (warp > WARPS || !is_elected()) return;
        for (u32 job = first_job; job < jobs; job += clusters) {
            $FIND_JOB
            for (; start < end; start += DEPTH, ring.advance()) {
                await(emptied[ring.stage], !ring.phase);
                expect_bytes(filled[ring.stage], COPIED_BYTES);
                $FETCH{start, ring.stage * STAGE_BYTES}
            }
        }
        // The group must be there until the others have arrived at its barriers.
        for (u32 stage = 0; CLUSTER > 1 && stage < STAGES; stage++, ring.advance()) await(emptied[ring.stage], !ring.phase);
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
            // The panels are not needed again: such a group has only one job.
            asm volatile("bar.sync 1, %0;" : : "n"(WARPS * WARP_SIZE) : "memory");
            $GATHER
#endif
            $EPILOGUE
        }
    }
}
