// a / b, correctly rounded, where many elements share b. The compiler computes the inverse once for all of them,
// and each then takes three operations (Brisebarre, Muller and Raina, 2004). Those are exact unless a step
// overflows or underflows, which none can if both the divisor and the quotient lie between 2^-400 and 2^400.
FUNCTION bool is_moderate(f64 x) {
    return (u32)(f64_to_bits(x) >> 32) * 2 - ((1023u - 400) << 21) < 800u << 21;
}

FUNCTION f64 over_shared(f64 a, f64 b) {
    const f64 inverse = (is_moderate(b) ? 1.0 : 0.0) / b, near = a * inverse;
    const f64 quotient = fma(fma(-b, near, a), inverse, near);
    if (is_moderate(quotient)) return quotient;
    return a / b;
}
