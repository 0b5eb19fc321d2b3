// Reduces each row, with the element-wise work before and after. It makes one pass along the row for each depth
// of reduction. position.h says which positions a thread takes.
//
// HELD        whether one iteration covers a row, so that a pass can use an earlier pass's values
// SPLIT       whether several groups share a row, one split each. The kernel then has one pass. The last
//             group to finish merges the splits if the device can tell which that is, or else a second launch does
//
// A thread stores only in its last pass, and loads first, so an output may be one of the inputs.
$DEFINITIONS

KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    $FIND_POSITION
#if SPLIT
    bool is_merging = launch;
#else
    const bool is_merging = false;
#endif
    const index_t end = has_rows ? last : 0;
    $DECLARE_ROWS
    $DECLARE_HELD
    $ROWS{0}
    $PASSES
    if (has_rows && member == 0) {
        #pragma unroll
        for (u32 row = 0; row < ROWS; row++) {
            if (top + row < row_count) {
                $STORE_ROW
            }
        }
    }
}
