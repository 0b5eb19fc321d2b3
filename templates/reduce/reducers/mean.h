// The mean. Beside the plain sum, it keeps a sum of the elements times SHRINK, a power of two. The shrunk sum
// can't overflow, but loses tiny elements, so it is used only where the plain sum has overflowed.
typedef struct { $TYPE plain, shrunk; } $REDUCER;

FUNCTION $REDUCER start_$REDUCER() {
    const $REDUCER empty = { -0.0f, -0.0f };
    return empty;
}

FUNCTION $REDUCER merge_$REDUCER($REDUCER a, $REDUCER b) {
    const $REDUCER both = { a.plain + b.plain, a.shrunk + b.shrunk };
    return both;
}

FUNCTION $REDUCER add_$REDUCER($REDUCER state, $TYPE x, $TYPE y, index_t column) {
    const $REDUCER more = { state.plain + x, fma(x, $SHRINK, state.shrunk) };
    return more;
}

FUNCTION $TYPE finish_$REDUCER($REDUCER state, $TYPE divisor) {
    const bool is_plain = isfinite(state.plain) != 0;
    return (is_plain ? state.plain : state.shrunk) / divisor * (is_plain ? 1 : 1 / $SHRINK);
}
