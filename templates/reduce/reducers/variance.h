// The variance, or its root. It sums distances from a pivot, which starts as the first element and moves near
// the mean at each iteration and merge, so that little cancels. All elements are multiplied by a scale: a power
// of two that brings the largest so far near 1, so that their squares stay in range.
typedef struct { $TYPE count, scale, pivot, sum, squares; } $REDUCER;

// The upper word of |x|, which orders numbers by their exponents. A GPU compares it far faster than an f64.
FUNCTION u32 size_$REDUCER($TYPE x) {
    return (u32)($TO_BITS(x) >> $FRACTION_BITS / 32 * 32) & 0x7fffffff;
}

// The scale for a number of this size. Its exponent has the upper bits of the number's exponent, inverted.
FUNCTION $TYPE scale_$REDUCER(u32 size) {
    return $FROM_BITS(($BITS)((~size >> $FRACTION_BITS % 32 & 2 * $REACH) | 1) << $FRACTION_BITS);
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

// Converts a state to a scale that is no greater than its own.
FUNCTION $REDUCER rescaled_$REDUCER($REDUCER state, $TYPE scale) {
    const $TYPE ratio = ratio_$REDUCER(scale, state.scale);
    const $REDUCER rescaled =
        { state.count, scale, state.pivot * ratio, state.sum * ratio, state.squares * ratio * ratio };
    return rescaled;
}

FUNCTION $REDUCER moved_$REDUCER($REDUCER state, $TYPE pivot) {
    const $TYPE shift = state.pivot - pivot;
    const $TYPE sum = fma(state.count, shift, state.sum);
    const $REDUCER moved = { state.count, state.scale, pivot, sum, fma(shift, sum + state.sum, state.squares) };
    return moved;
}

// Roughly 1 / count. A pivot need only be near the mean.
FUNCTION $TYPE share_$REDUCER($TYPE count) {
    return rough_recip(fmax((f32)count, 1.0f));
}

FUNCTION $REDUCER merge_$REDUCER($REDUCER first, $REDUCER second) {
    const $TYPE scale = fmin(first.scale, second.scale), count = first.count + second.count;
    const $REDUCER a = rescaled_$REDUCER(first, scale), b = rescaled_$REDUCER(second, scale);
    // The mean is found as a step from a pivot, so that it lies among the elements however close they are.
    const $TYPE base = a.count == 0 ? b.pivot : b.count == 0 ? a.pivot : fmin(a.pivot, b.pivot);
    const $TYPE steps = fma(a.count, a.pivot - base, a.sum) + fma(b.count, b.pivot - base, b.sum);
    const $TYPE mean = fma(steps, share_$REDUCER(count), base);
    const $REDUCER c = moved_$REDUCER(a, mean), d = moved_$REDUCER(b, mean);
    const $REDUCER both = { count, scale, mean, c.sum + d.sum, c.squares + d.squares };
    return both;
}

// Readies a state to take some elements, given the first of them and the largest size among them.
FUNCTION $REDUCER prepare_$REDUCER($REDUCER earlier, $TYPE first, u32 largest) {
    const $REDUCER state = rescaled_$REDUCER(earlier, fmin(scale_$REDUCER(largest), earlier.scale));
    return moved_$REDUCER(state,
        state.count == 0 ? first * state.scale : fma(state.sum, share_$REDUCER(state.count), state.pivot));
}

FUNCTION $REDUCER add_$REDUCER($REDUCER state, $TYPE x, $TYPE y, index_t column) {
    const $TYPE distance = fma(x, state.scale, -state.pivot);
    const $REDUCER more =
        { state.count + 1, state.scale, state.pivot, state.sum + distance, fma(distance, distance, state.squares) };
    return more;
}

FUNCTION $TYPE finish_$REDUCER($REDUCER state, $TYPE divisor) {
    const $TYPE squares = state.squares - state.sum * (state.sum / state.count);
    const $TYPE scaled = (squares < 0 ? 0 : squares) / divisor, unit = ratio_$REDUCER(1, state.scale);
    return $TAKES_ROOT ? sqrt(scaled) * unit : scaled * unit * unit;
}
