// The variance, or its root. It sums distances from a pivot, which starts as the first element and
// moves to the mean at each merge, so that little cancels. All elements are multiplied by a scale: a
// power of two that brings the largest so far near 1, so that their squares stay in range.
typedef struct { $TYPE count, scale, pivot, sum, squares; } $REDUCER;

// The scale for x alone. Its exponent has the upper bits of the exponent of x, inverted.
FUNCTION $TYPE scale_$REDUCER($TYPE x) {
    return $FROM_BITS((~$TO_BITS(x) & ($BITS)(2 * $REACH) << $FRACTION_BITS) | ($BITS)1 << $FRACTION_BITS);
}

// a / b for two powers of two, or zero if that is not normal.
FUNCTION $TYPE ratio_$REDUCER($TYPE a, $TYPE b) {
    const $BITS raised = $TO_BITS(a) + (($BITS)($REACH + 1) << $FRACTION_BITS), below = $TO_BITS(b);
    return $FROM_BITS((raised > below ? raised : below) - below);
}

FUNCTION $REDUCER start_$REDUCER() {
    const $REDUCER empty = { 0, scale_$REDUCER(0), 0, 0, 0 };
    return empty;
}

// With this scale, unless its own is less.
FUNCTION $REDUCER scaled_$REDUCER($REDUCER state, $TYPE scale) {
    const $TYPE least = fmin(scale, state.scale);
    const $TYPE ratio = ratio_$REDUCER(least, state.scale);
    const $REDUCER scaled = { state.count, least, state.pivot * ratio, state.sum * ratio, state.squares * ratio * ratio };
    return scaled;
}

FUNCTION $REDUCER moved_$REDUCER($REDUCER state, $TYPE pivot) {
    const $TYPE shift = state.pivot - pivot;
    const $TYPE sum = fma(state.count, shift, state.sum);
    const $REDUCER moved = { state.count, state.scale, pivot, sum, fma(shift, sum + state.sum, state.squares) };
    return moved;
}

FUNCTION $REDUCER merge_$REDUCER($REDUCER first, $REDUCER second) {
    const $REDUCER a = scaled_$REDUCER(first, second.scale), b = scaled_$REDUCER(second, first.scale);
    const $REDUCER low = a.pivot <= b.pivot ? a : b, high = a.pivot <= b.pivot ? b : a;
    const $TYPE count = a.count + b.count;
    const $TYPE mean = low.pivot + fma(high.count, high.pivot - low.pivot, a.sum + b.sum) / count;
    const $REDUCER c = moved_$REDUCER(a, mean), d = moved_$REDUCER(b, mean);
    const $REDUCER both = { count, a.scale, mean, c.sum + d.sum, c.squares + d.squares };
    return a.count == 0 ? second : b.count == 0 ? first : both;
}

FUNCTION $REDUCER add_$REDUCER($REDUCER earlier, $TYPE x, $TYPE y, index_t column) {
    const $REDUCER state = scaled_$REDUCER(earlier, scale_$REDUCER(x));
    const $TYPE pivot = state.count == 0 ? x * state.scale : state.pivot;
    const $TYPE distance = fma(x, state.scale, -pivot);
    const $REDUCER more = { state.count + 1, state.scale, pivot, state.sum + distance, fma(distance, distance, state.squares) };
    return more;
}

FUNCTION $TYPE finish_$REDUCER($REDUCER state, $TYPE divisor) {
    const $TYPE squares = state.squares - state.sum * (state.sum / state.count);
    const $TYPE scaled = (squares < 0 ? 0 : squares) / divisor, unit = ratio_$REDUCER(1, state.scale);
    return $TAKES_ROOT ? sqrt(scaled) * unit : scaled * unit * unit;
}
