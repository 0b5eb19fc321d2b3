// Argmin or argmax: the column of the first NaN, or else of the first best element. If every element equals the
// identity, which is the worst value, the column is 0.
typedef struct { $TYPE best; index_t column; } $REDUCER;

FUNCTION $REDUCER start_$REDUCER() {
    const $REDUCER empty = { $IDENTITY, 0 };
    return empty;
}

FUNCTION bool beats_$REDUCER($TYPE a, $TYPE b) {
    return !($NO_BETTER{a, b}) && b == b;
}

FUNCTION $REDUCER merge_$REDUCER($REDUCER a, $REDUCER b) {
    return beats_$REDUCER(b.best, a.best) || (b.column < a.column && !beats_$REDUCER(a.best, b.best)) ? b : a;
}

// A thread meets its columns in order, so a tie keeps the earlier column.
FUNCTION $REDUCER add_$REDUCER($REDUCER state, $TYPE x, $TYPE y, index_t column) {
    const bool is_better = beats_$REDUCER(x, state.best);
    state.best = is_better ? x : state.best;
    state.column = is_better ? column : state.column;
    return state;
}

FUNCTION i64 finish_$REDUCER($REDUCER state) {
    return state.column;
}
