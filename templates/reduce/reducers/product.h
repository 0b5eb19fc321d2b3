// A product of floats or complex numbers. The state is a mantissa times two to an exponent, so no partial
// product overflows or underflows.
typedef struct { $TYPE mantissa; i64 exponent; } $REDUCER;

FUNCTION $REDUCER start_$REDUCER() {
    const $REDUCER empty = { $NUMBER{1}, 0 };
    return empty;
}

// The same number, with a mantissa near 1.
FUNCTION $REDUCER normalised_$REDUCER($REDUCER state) {
    const i32 k = exponent_$TYPE(state.mantissa);
    const $PART unit = power_of_two_$PART(-k);
    const $REDUCER normalised = { $OPERATION{scale, state.mantissa, unit}, state.exponent + WIDENED(k) };
    return normalised;
}

// Merges without normalising, which is safe only a few dozen times in a row, as between the levels of a scan.
FUNCTION $REDUCER follow_$REDUCER($REDUCER a, $REDUCER b) {
    // `a` is left unchanged, because a scan uses it again and Mesa 22.3 would pass a change back to the caller.
    const $REDUCER both = { $OPERATION{mul, a.mantissa, b.mantissa}, a.exponent + b.exponent };
    return both;
}

FUNCTION $REDUCER merge_$REDUCER($REDUCER a, $REDUCER b) {
    return normalised_$REDUCER(follow_$REDUCER(a, b));
}

FUNCTION $REDUCER add_$REDUCER($REDUCER state, $TYPE x, $TYPE y, index_t column) {
    const $REDUCER factor = { x, 0 };
    return merge_$REDUCER(state, normalised_$REDUCER(factor));
}

FUNCTION $TYPE finish_$REDUCER($REDUCER state) {
    return ldexp_$TYPE(state.mantissa, state.exponent);
}
