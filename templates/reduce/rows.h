// Computes the values that are the same along a whole row.
if (has_rows) {
    #pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        $COMPUTE_ROW
    }
}
