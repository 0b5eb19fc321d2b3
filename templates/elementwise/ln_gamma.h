// The logarithm of the gamma function, with the same steps as simd/src/math/special.rs. OpenCL promises nothing
// of a driver's own, and some overflow too soon.
FUNCTION $TYPE direct_ln_gamma_$TYPE($TYPE x) {
    if (!(x < 8.5f)) {
        const $TYPE inverse = 1 / x;
        const $TYPE square = inverse * inverse;
        return fma(x - 0.5f, log(x) - 1, fma($POLYNOMIAL{STIRLING, square}, inverse, $CONSTANT{0.41893853320467274}));
    }
    // Mesa's `fma` would make this zero negative.
    if (x == 1) return 0;
    const $TYPE whole = rint(x);
    const $TYPE rest = x - whole;
    if (whole < 2) return fma(rest, $POLYNOMIAL{LN_GAMMA_1, rest}, whole == 0 ? -log(fabs(x)) : 0);
    $TYPE rising = 1;
    for ($TYPE term = 2; term < whole; term += 1) rising *= rest + term;
    return fma(rest, $POLYNOMIAL{LN_GAMMA_2, rest}, log(rising));
}

FUNCTION $TYPE ln_gamma_$TYPE($TYPE x) {
    if (x <= 0 && x == trunc(x)) return $INFINITY;
    const $TYPE y = x < -0.5f ? -x : x;
    const $TYPE direct = direct_ln_gamma_$TYPE(y);
    if (!(x < -0.5f)) return direct;
    const $TYPE pi = $CONSTANT{3.141592653589793};
    return -log(fabs(sin((y - rint(y)) * pi) * y / pi)) - direct;
}
