// The complementary error function, with the same steps as simd/src/math/special.rs. Some drivers' own is wrong
// by dozens of ULPs.
FUNCTION $TYPE erfc_$TYPE($TYPE x) {
    const $TYPE size = fmin(fabs(x), ($TYPE)28);
    const $TYPE square = size * size;
    if (x != x) return x;
    if (size < 0.5f) return (1 - x) - $POLYNOMIAL{ERF_NEAR, square} * x;
    const $TYPE mapped = (size - 4) / (size + 4);
    const $TYPE scale = $POLYNOMIAL{ERFC_FAR, mapped} / (2 * size + 1);
    // The exponential magnifies the square's rounding error, so the scale makes up for that error.
    const $TYPE tail = exp(-square) * fma(scale, fma(size, -size, square), scale);
    return x < 0 ? 2 - tail : tail;
}
