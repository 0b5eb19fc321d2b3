// One step of Cooley and Tukey's method: $SECOND butterflies of $FIRST items, then $FIRST of $SECOND.
FUNCTION void butterfly_$RADIX(complex_t *items) {
    const real_t cosines[] = {$COSINES}, sines[] = {$SINES};
    complex_t rows[$SECOND][$FIRST];
    #pragma unroll
    for (u32 row = 0; row < $SECOND; row++) {
        #pragma unroll
        for (u32 n = 0; n < $FIRST; n++) rows[row][n] = items[n * $SECOND + row];
        butterfly_$FIRST(rows[row]);
    }
    #pragma unroll
    for (u32 k = 0; k < $FIRST; k++) {
        complex_t column[$SECOND];
        #pragma unroll
        for (u32 row = 0; row < $SECOND; row++) {
            const u32 turn = row * k;
            column[row] = turn == 0 ? rows[row][k] : 4 * turn == $RADIX ? times_minus_i(rows[row][k]) :
                times(rows[row][k], COMPLEX(cosines[turn], -sines[turn]));
        }
        butterfly_$SECOND(column);
        #pragma unroll
        for (u32 row = 0; row < $SECOND; row++) items[k + row * $FIRST] = column[row];
    }
}
