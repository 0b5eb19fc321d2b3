// One iteration of a pass: loads, computes, accumulates and stores UNROLL_FACTOR steps from `start`. Each step is
// at the column of its own number, unless tiles.h reorders them. The early loads of all steps are issued before
// the first is used, so that they are in flight together.
$DECLARE_LOADS
$DECLARE_KEPT
#pragma unroll
for (u32 unrolled = 0; unrolled < UNROLL_FACTOR; unrolled++) {
    const index_t step = start + unrolled * step_length;
    if (step < end) {
        const index_t column = $COLUMN{step};
        $FIND_COLUMN
        #pragma unroll
        for (u32 line = 0; line < LINES; line++) {
            $LOAD{early}
        }
    }
}
#pragma unroll
for (u32 unrolled = 0; unrolled < UNROLL_FACTOR; unrolled++) {
    const index_t step = start + unrolled * step_length;
    if (step < end) {
        const index_t column = $COLUMN{step};
        $FIND_COLUMN
        #pragma unroll
        for (u32 line = 0; line < LINES; line++) {
            $LOAD{late}
            $DECLARE_RESULTS
            #pragma unroll
            for (u32 lane = 0; lane < WIDTH; lane++) {
                const u32 row = IS_OUTER ? lane : line;
                $COMPUTE
                $ACCUMULATE
                AFTER_COPY;
            }
            if (LINES == 1 || top + line < row_count) {
                $STORE
            }
        }
    }
}
$ADD_KEPT
