// The functions of elementwise/exponents.h for a complex number, whose exponent is that of its larger part.
FUNCTION i32 exponent_$TYPE($TYPE z) {
    return exponent_$PART(fabs(z.re) > fabs(z.im) ? z.re : z.im);
}

FUNCTION $TYPE ldexp_$TYPE($TYPE z, i64 k) {
    return complex_$PART(ldexp_$PART(z.re, k), ldexp_$PART(z.im, k));
}
