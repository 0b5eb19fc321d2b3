// As multiply.h, for complex numbers. Each part on a thread's longer side goes through all the parts on its shorter
// side, so that here too each multiply-add shares an operand with the previous one.
#pragma unroll
for (u32 outer = 0; outer < 2 * (LEFT_OWN > RIGHT_OWN ? LEFT_OWN : RIGHT_OWN); outer++) {
    const u32 count = 2 * (LEFT_OWN > RIGHT_OWN ? RIGHT_OWN : LEFT_OWN);
    #pragma unroll
    for (u32 unrolled = 0; unrolled < count; unrolled++) {
        const u32 inner = outer % 2 ? count - 1 - unrolled : unrolled;
        const u32 own = LEFT_OWN > RIGHT_OWN ? outer : inner, part = LEFT_OWN > RIGHT_OWN ? inner : outer;
        const u32 row = own / 2, column = part / 2;
        const sum_t left = left_packs[$PACKS][row / PACK].lane[row % PACK];
        const sum_t right = right_packs[$PACKS][column / PACK].lane[column % PACK];
        if (own % 2 == part % 2) {
            sums[row][column].re = fma(own % 2 ? -left.im : left.re, part % 2 ? right.im : right.re, sums[row][column].re);
        } else {
            sums[row][column].im = fma(own % 2 ? left.im : left.re, part % 2 ? right.im : right.re, sums[row][column].im);
        }
    }
}
