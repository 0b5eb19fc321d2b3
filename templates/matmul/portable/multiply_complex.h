// As multiply.h, for complex numbers. Each part of the right one goes through all the parts of the left ones, so
// that here too each multiply-add shares an operand with the previous one.
#pragma unroll
for (u32 part = 0; part < 2 * RIGHT_OWN; part++) {
    #pragma unroll
    for (u32 unrolled = 0; unrolled < 2 * LEFT_OWN; unrolled++) {
        const u32 own = part % 2 ? 2 * LEFT_OWN - 1 - unrolled : unrolled, row = own / 2, column = part / 2;
        const sum_t left = left_packs[$PACKS][row / PACK].lane[row % PACK];
        const sum_t right = right_packs[$PACKS][column / PACK].lane[column % PACK];
        if (own % 2 == part % 2) {
            sums[row][column].re = fma(own % 2 ? -left.im : left.re, part % 2 ? right.im : right.re, sums[row][column].re);
        } else {
            sums[row][column].im = fma(own % 2 ? left.im : left.re, part % 2 ? right.im : right.re, sums[row][column].im);
        }
    }
}
