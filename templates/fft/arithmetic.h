// The complex arithmetic of a Fourier transform. Unlike that of arrays, it uses fused multiply-adds.
FUNCTION complex_t plus(complex_t a, complex_t b) {
    return COMPLEX(a.re + b.re, a.im + b.im);
}

FUNCTION complex_t minus(complex_t a, complex_t b) {
    return COMPLEX(a.re - b.re, a.im - b.im);
}

FUNCTION complex_t times(complex_t a, complex_t b) {
    return COMPLEX(fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re));
}

FUNCTION complex_t times_minus_i(complex_t a) {
    return COMPLEX(a.im, -a.re);
}

FUNCTION complex_t add_multiple(complex_t sum, real_t factor, complex_t a) {
    return COMPLEX(fma(factor, a.re, sum.re), fma(factor, a.im, sum.im));
}

// A butterfly is a whole transform of a few items, in place.
FUNCTION void butterfly_1(complex_t *items) {}

FUNCTION void butterfly_2(complex_t *items) {
    const complex_t first = items[0];
    items[0] = plus(first, items[1]);
    items[1] = minus(first, items[1]);
}
