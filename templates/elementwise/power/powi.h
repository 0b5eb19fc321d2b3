// 1 / a. One step of Newton's method recovers the rounding error of the plain reciprocal.
FUNCTION precise_$TYPE precise_recip_$TYPE(precise_$TYPE a) {
    const $TYPE zero = $NUMBER{0}, one = $NUMBER{1}, head = $OPERATION{recip, a.head};
    const precise_$TYPE nearly_one = precise_times_$TYPE(a, joined_$TYPE(head, zero));
    const $TYPE rough = $OPERATION{sub, one, nearly_one.head};
    const $TYPE residual = $OPERATION{sub, rough, nearly_one.tail};
    return joined_$TYPE(head, $OPERATION{mul, head, residual});
}

// An integer power, by squaring and multiplying. Each squaring makes the error so far twice as large,
// so all but the smallest powers are taken in twice the precision.
FUNCTION $TYPE powi_$TYPE($TYPE x, i32 exponent) {
    const u32 n = exponent < 0 ? 0u - (u32)exponent : (u32)exponent;
    const $TYPE zero = $NUMBER{0}, one = $NUMBER{1};
    if (exponent >= -2 && exponent <= 4) {
        if (exponent < 0) x = $OPERATION{recip, x};
        const $TYPE square = $OPERATION{mul, x, x};
        const $TYPE last = n == 3 ? x : square;
        return n == 0 ? one : n == 1 ? x : n == 2 ? square : $OPERATION{mul, square, last};
    }
    u32 bit = 1;
    while (bit <= n >> 2) bit <<= 1;
    // A negative power is inverted before its last squaring, while it is still in range. A complex one is
    // inverted before its first, since it may turn to NaN when it overflows.
    const u32 inverting_bit = exponent >= 0 ? 0 : $IS_COMPLEX ? bit : 1;
    precise_$TYPE base = joined_$TYPE(x, zero);
    precise_$TYPE power = base;
    for (; bit != 0; bit >>= 1) {
        if (bit == inverting_bit) {
            power = precise_recip_$TYPE(power);
            base = precise_recip_$TYPE(base);
        }
        power = precise_times_$TYPE(power, power);
        if (n & bit) power = precise_times_$TYPE(power, base);
    }
    return power.head;
}
