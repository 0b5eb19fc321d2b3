if (has_rows) {
    #pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        $COMPUTE_ROW
    }
}
