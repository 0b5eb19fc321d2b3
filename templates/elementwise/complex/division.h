// Complex division by the textbook formula, on operands that are scaled so that no step overflows or
// underflows. Where no step would anyway, the result has the same bits as num_complex's. Infinities and zeros
// follow C's Annex G.
FUNCTION bool is_infinite_$TYPE($TYPE z) {
    return fabs(z.re) == $INFINITY || fabs(z.im) == $INFINITY;
}

// Given an infinite number, replaces its infinite parts by 1 or -1, and any other part by a zero.
FUNCTION $TYPE direction_$TYPE($TYPE z) {
    const $PART re = fabs(z.re) == $INFINITY ? 1 : 0, im = fabs(z.im) == $INFINITY ? 1 : 0;
    return complex_$PART(copysign(re, z.re), copysign(im, z.im));
}

FUNCTION $TYPE div_$TYPE($TYPE a, $TYPE b) {
    const bool is_by_zero = b.re == 0 && b.im == 0;
    const bool is_of_infinity = is_infinite_$TYPE(a) && !is_by_zero, is_by_infinity = is_infinite_$TYPE(b);
    const $PART factor = is_of_infinity ? (is_by_infinity ? $NAN : $INFINITY) : is_by_infinity ? 0 : 1;
    if (is_of_infinity) a = direction_$TYPE(a);
    if (is_by_infinity) b = direction_$TYPE(b);
    // The dividend is scaled as high as a subnormal divisor allows, so that its smaller part keeps the most
    // bits.
    const i32 a_shift = exponent_$TYPE(a) - ($REACH - $FRACTION_BITS - 7), b_shift = exponent_$TYPE(b);
    const $PART unit = power_of_two_$PART(-b_shift);
    const $TYPE c = ldexp_$TYPE(a, WIDENED(-a_shift)), d = $OPERATION{scale, b, unit};
    const $PART re = is_by_zero ? a.re : c.re * d.re + c.im * d.im, im = is_by_zero ? a.im : c.im * d.re - c.re * d.im;
    const $PART divisor = is_by_zero ? b.re : d.re * d.re + d.im * d.im;
    return ldexp_$TYPE(complex_$PART(re / divisor * factor, im / divisor * factor), WIDENED(a_shift - b_shift));
}

FUNCTION $TYPE recip_$TYPE($TYPE z) {
    const $TYPE inverse = div_$TYPE(complex_$PART(1, 0), z);
    return complex_$PART(copysign(inverse.re, z.re), -copysign(inverse.im, z.im));
}
