// The complementary error function, with the polynomials of simd/src/math/special.rs. Some drivers' own is wrong
// by dozens of ULPs.
FUNCTION $TYPE erfc_$TYPE($TYPE x) {
    const $TYPE size = fmin(fabs(x), ($TYPE)28);
    const $TYPE square = size * size;
    if (x != x) return x;
    if (size < 0.5f) return (1 - x) - $POLYNOMIAL{ERF_NEAR, square} * x;
    const $TYPE mapped = (size - 4) / (size + 4);
    const $TYPE numerator = $POLYNOMIAL{ERFC_FAR, mapped};
    const $TYPE inverse = 1 / (2 * size + 1);
    const $TYPE scale = numerator * inverse;
    // What rounding took from the scale, and from the square, whose error the exponential magnifies.
    const $TYPE residual = fma(-2 * size, scale, numerator) - scale;
    const $TYPE correction = fma(scale, fma(size, -size, square), residual * inverse);
    // Raised by a power of two, so that a device that flushes subnormals keeps the correction.
    const $TYPE gaussian = exp(-square) * 0x1p32f;
    const $TYPE tail = fma(gaussian, scale, gaussian * correction) * 0x1p-32f;
    return x < 0 ? 2 - tail : tail;
}
