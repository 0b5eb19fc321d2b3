// Adds the products of a pair of panels, in the order of matmul/portable/multiply.h.
#pragma unroll
for (u32 step = 0; step < DEPTH; step++) {
    IN_LOCAL const sum_t *const left_line = cells + panels + step * LEFT_PITCH + left_member * PACK;
    IN_LOCAL const sum_t *const right_line = cells + panels + DEPTH * LEFT_PITCH + step * RIGHT_PITCH + right_member * PACK;
    pack_t left[OWN_ROWS / PACK], right[$COLUMNS / PACK];
    #pragma unroll
    for (u32 row = 0; row < OWN_ROWS; row += PACK) left[row / PACK].bits = PACK_AT(left_line + row * LEFT_MEMBERS);
    #pragma unroll
    for (u32 column = 0; column < $COLUMNS; column += PACK) right[column / PACK].bits = PACK_AT(right_line + column * DEPTH);
    #pragma unroll
    for (u32 column = 0; column < $COLUMNS; column++) {
        #pragma unroll
        for (u32 unrolled = 0; unrolled < OWN_ROWS; unrolled++) {
            const u32 row = column % 2 ? OWN_ROWS - 1 - unrolled : unrolled;
            $SUMS[row][column] =
                fma(left[row / PACK].lane[row % PACK], right[column / PACK].lane[column % PACK], $SUMS[row][column]);
        }
    }
}
