// Reads a float's exponent and scales by powers of two, exactly. The libraries' frexp and ldexp are slow, and
// ISPC's are wrong at the ends of the range.
//
// REACH    the greatest k for which both 2^k and 2^-k are normal

// The k with 2^k <= |x| < 2^(k + 1), clamped to +-REACH. Zero gives -REACH, and NaN gives REACH.
FUNCTION i32 exponent_$TYPE($TYPE x) {
    const i32 k = (i32)($TO_BITS(x) >> $FRACTION_BITS & (2 * $REACH + 3)) - ($REACH + 1);
    return k < -$REACH ? -$REACH : k > $REACH ? $REACH : k;
}

// 2^k, for k within REACH.
FUNCTION $TYPE power_of_two_$TYPE(i32 k) {
    return $FROM_BITS(($BITS)(k + $REACH + 1) << $FRACTION_BITS);
}

// x times 2^k, where k is first clamped to twice REACH in size.
FUNCTION $TYPE ldexp_$TYPE($TYPE x, i64 k) {
    const i32 within = k < -2 * $REACH ? -2 * $REACH : k > 2 * $REACH ? 2 * $REACH : (i32)k;
    return x * power_of_two_$TYPE(within >> 1) * power_of_two_$TYPE(within - (within >> 1));
}
