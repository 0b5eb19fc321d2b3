// The complex exponential, logarithm and square root. LARGE_POWER is e^64, and LN_SCALE is ln(2^64).
FUNCTION $TYPE exp_$TYPE($TYPE z) {
    // The modulus is kept as two factors, since it may overflow when a part of the result does not.
    const bool is_large = z.re > 64;
    const $PART first = exp(is_large ? z.re - 64 : z.re), second = is_large ? $LARGE_POWER : 1;
    if (z.im == 0) return complex_$PART(first * second, z.im);
    if (!isfinite(z.im) && z.re == z.re && !isfinite(z.re)) return complex_$PART(first, z.re < 0 ? 0 : z.im - z.im);
    return complex_$PART(first * cos(z.im) * second, first * sin(z.im) * second);
}

// An even power of two that scales the modulus of z clear of overflow and of the subnormals.
FUNCTION $PART scale_$TYPE($TYPE z) {
    const $PART size = fabs(z.re) + fabs(z.im);
    return size > 0x1p100f ? 0x1p-64f : size < 0x1p-100f ? 0x1p64f : 1;
}

FUNCTION $TYPE ln_$TYPE($TYPE z) {
    const bool is_steep = fabs(z.im) > fabs(z.re);
    const $PART major = fabs(is_steep ? z.im : z.re), minor = is_steep ? z.re : z.im, angle = atan2(z.im, z.re);
    // Near the unit circle the logarithm is tiny, and rounding the modulus first would lose it.
    if (major > 0.5f && major < 2) return complex_$PART(log1p(fma(major - 1, major + 1, minor * minor)) / 2, angle);
    const $PART scale = scale_$TYPE(z);
    const $PART shift = scale < 1 ? $LN_SCALE : scale > 1 ? -$LN_SCALE : 0;
    return complex_$PART(log(hypot(z.re * scale, z.im * scale)) + shift, angle);
}

FUNCTION $TYPE sqrt_$TYPE($TYPE z) {
    const $PART scale = scale_$TYPE(z);
    const $PART re = fabs(z.re) * scale, im = fabs(z.im);
    const $PART major = sqrt((re + hypot(re, im * scale)) / 2) * (scale < 1 ? 0x1p32f : scale > 1 ? 0x1p-32f : 1);
    if (im == im && !isfinite(im)) return complex_$PART(im, z.im);
    const $PART minor = major == 0 ? 0 : im / (2 * major);
    return complex_$PART(z.re < 0 ? minor : major, copysign(z.re < 0 ? major : minor, z.im));
}
