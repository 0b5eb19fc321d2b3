// A reducer whose state is its result so far.
typedef $TYPE $REDUCER;

FUNCTION $REDUCER start_$REDUCER() {
    return $IDENTITY;
}

FUNCTION $REDUCER merge_$REDUCER($REDUCER a, $REDUCER b) {
    return $COMBINE{a, b};
}

#define follow_$REDUCER merge_$REDUCER

FUNCTION $REDUCER add_$REDUCER($REDUCER state, $TYPE x, $TYPE y, index_t column) {
    return $ADD{state, x, y};
}

FUNCTION $TYPE finish_$REDUCER($REDUCER state) {
    return state;
}
