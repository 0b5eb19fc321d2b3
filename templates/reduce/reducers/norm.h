// The root of the sum of squares. To keep their squares in range, elements below SMALL are multiplied by UP,
// those above LARGE by DOWN, and each class has its own sum.
typedef struct { $TYPE small, medium, large; } $REDUCER;

FUNCTION $REDUCER start_$REDUCER() {
    const $REDUCER empty = { 0, 0, 0 };
    return empty;
}

FUNCTION $REDUCER merge_$REDUCER($REDUCER a, $REDUCER b) {
    const $REDUCER both = { a.small + b.small, a.medium + b.medium, a.large + b.large };
    return both;
}

FUNCTION $REDUCER add_$REDUCER($REDUCER state, $TYPE x, $TYPE y, index_t column) {
    const bool is_small = fabs(x) < $SMALL, is_large = fabs(x) > $LARGE;
    const $TYPE scaled = x * (is_small ? $UP : is_large ? $DOWN : 1);
    state.small = is_small ? fma(scaled, scaled, state.small) : state.small;
    state.medium = is_small || is_large ? state.medium : fma(scaled, scaled, state.medium);
    state.large = is_large ? fma(scaled, scaled, state.large) : state.large;
    return state;
}

FUNCTION $TYPE finish_$REDUCER($REDUCER state) {
    if (state.large != 0) return sqrt(state.large + state.medium * $DOWN * $DOWN) / $DOWN;
    if (state.medium != 0) return sqrt(state.medium + state.small / $UP / $UP);
    return sqrt(state.small) / $UP;
}
