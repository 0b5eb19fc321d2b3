// Folds each row, with the work before and after that, in one pass along it for each stage.
// place.h says which positions a thread takes.
//
// HELD        whether one batch covers a row, so that a pass can use an earlier one's values
// SPLIT       whether several groups share a row; the kernel then has one pass
//
// A thread stores only in its last pass, and loads first, so an output may be one of the inputs.
$DEFINITIONS

KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    $PLACE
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
