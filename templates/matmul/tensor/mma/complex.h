// Helpers for matmuls of c64, where each block takes four f64 instructions.
FUNCTION void operator+=(c64 &sum, c64 other) {
    sum = complex_f64(sum.re + other.re, sum.im + other.im);
}

FUNCTION c64 to_word(c64 element) {
    return element;
}

// Adds to a block the products of the left operand's real parts, or of its imaginary parts if `is_imaginary`.
FUNCTION void mma_c64(c64 *sums, const c64 *upper, const c64 *lower, const c64 *right, bool is_imaginary) {
    const double left[2] = {is_imaginary ? upper->im : upper->re, is_imaginary ? lower->im : lower->re};
    const double to_re = is_imaginary ? -right->im : right->re, to_im = is_imaginary ? right->re : right->im;
    double re[4], im[4];
    #pragma unroll
    for (u32 sum = 0; sum < 4; sum++) re[sum] = sums[sum].re, im[sum] = sums[sum].im;
    mma_f64(re, left, left + 1, &to_re);
    mma_f64(im, left, left + 1, &to_im);
    #pragma unroll
    for (u32 sum = 0; sum < 4; sum++) sums[sum] = complex_f64(re[sum], im[sum]);
}

template <u32 count> FUNCTION void await_sums(c64 (&sums)[count]) {
    #pragma unroll
    for (u32 sum = 0; sum < count; sum += 4) {
        await_sum(sums[sum].re);
        await_sum(sums[sum].im);
    }
}

template <u32 count> FUNCTION void pin(c64 (&sums)[count]) {
    #pragma unroll
    for (u32 sum = 0; sum < count; sum++) asm volatile("" : "+d"(sums[sum].re), "+d"(sums[sum].im) : : "memory");
}
