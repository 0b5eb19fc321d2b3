// The exponential of an f64, with the steps and the bits of simd/src/math/exponential.rs. It takes half the
// instructions of NVIDIA's own, which branches, and builds each coefficient afresh for each element.
#ifdef IN_CONSTANT_MEMORY
IN_CONSTANT_MEMORY f64 exp_terms[] = { $COEFFICIENTS{EXP} };
IN_CONSTANT_MEMORY f64 ln_2_parts[] = { $COEFFICIENTS{LN_2_PARTS} };

FUNCTION f64 two_to_the(i32 exponent) {
    return f64_from_bits((u64)((u32)(exponent + 1023) << 20) << 32);
}

FUNCTION f64 exp_f64(f64 x) {
    const f64 bounded = fabs(x) > 768 ? copysign(768.0, x) : x;
    // Adding this constant rounds to an integer, which the low bits then hold.
    const f64 biased = fma(bounded, 1.4426950408889634, 0x1.8p52), k = biased - 0x1.8p52;
    const f64 rest = fma(k, -ln_2_parts[1], fma(k, -ln_2_parts[0], bounded));
    enum { LAST = sizeof(exp_terms) / sizeof(f64) - 1 };
    f64 series = exp_terms[LAST];
    #pragma unroll
    for (u32 term = 1; term <= LAST; term++) series = fma(series, rest, exp_terms[LAST - term]);
    // Scaling in two steps lets the result overflow and underflow as it should.
    const i32 exponent = (i32)f64_to_bits(biased), first = exponent >> 1;
    const f64 scale = two_to_the(first);
    return fma(fma(rest * rest, series, rest), scale, scale) * two_to_the(exponent - first);
}
#else
#define exp_f64(x) exp(x)
#endif
