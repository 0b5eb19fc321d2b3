// The sum of squared distances from the mean. It sums distances from a pivot, which starts as the
// first element and moves to the mean at each merge, so that little cancels.
typedef struct { $TYPE count, pivot, sum, squares; } $REDUCER;

FUNCTION $REDUCER start_$REDUCER() {
    const $REDUCER empty = { 0, 0, 0, 0 };
    return empty;
}

FUNCTION $REDUCER moved_$REDUCER($REDUCER state, $TYPE pivot) {
    const $TYPE shift = state.pivot - pivot;
    const $TYPE sum = fma(state.count, shift, state.sum);
    const $REDUCER moved = { state.count, pivot, sum, fma(shift, sum + state.sum, state.squares) };
    return moved;
}

FUNCTION $REDUCER merge_$REDUCER($REDUCER a, $REDUCER b) {
    const $REDUCER low = a.pivot <= b.pivot ? a : b, high = a.pivot <= b.pivot ? b : a;
    const $TYPE count = a.count + b.count;
    const $TYPE mean = low.pivot + fma(high.count, high.pivot - low.pivot, a.sum + b.sum) / count;
    const $REDUCER c = moved_$REDUCER(a, mean), d = moved_$REDUCER(b, mean);
    const $REDUCER both = { count, mean, c.sum + d.sum, c.squares + d.squares };
    return a.count == 0 ? b : b.count == 0 ? a : both;
}

FUNCTION $REDUCER add_$REDUCER($REDUCER state, $TYPE x, $TYPE y, index_t column) {
    const $TYPE pivot = state.count == 0 ? x : state.pivot;
    const $TYPE distance = x - pivot;
    const $REDUCER more = { state.count + 1, pivot, state.sum + distance, fma(distance, distance, state.squares) };
    return more;
}

FUNCTION $TYPE finish_$REDUCER($REDUCER state) {
    const $TYPE deviance = state.squares - state.sum * (state.sum / state.count);
    return deviance < 0 ? 0 : deviance;
}
