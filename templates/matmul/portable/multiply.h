// Adds one step's products to the sums. It goes down one column and up the next, so that each multiply-add
// shares an operand with the previous one.
#pragma unroll
for (u32 column = 0; column < RIGHT_OWN; column++) {
    #pragma unroll
    for (u32 unrolled = 0; unrolled < LEFT_OWN; unrolled++) {
        const u32 row = column % 2 ? LEFT_OWN - 1 - unrolled : unrolled;
        const sum_t left = left_packs[$PACKS][row / PACK].lane[row % PACK];
        const sum_t right = right_packs[$PACKS][column / PACK].lane[column % PACK];
        sums[row][column] = $MULTIPLY_ADD{left, right, sums[row][column]};
    }
}
