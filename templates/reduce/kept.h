// Adds the elements that an iteration kept to a variance, which must know their largest before it takes the
// first. Merging variances is costly, so the iteration has no state of its own. Only its squares are summed
// separately, to keep that chain of additions short.
if (start < end) {
    $TYPE earlier_squares[ROWS];
    #pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        const u32 unrolled = 0, line = IS_OUTER ? 0 : row, lane = IS_OUTER ? row : 0;
        $STATE = prepare_$REDUCER($STATE, $KEPT, $LARGEST);
        AFTER_COPY;
        earlier_squares[row] = $STATE.squares;
        $STATE.squares = 0;
    }
    #pragma unroll
    for (u32 unrolled = 0; unrolled < UNROLL_FACTOR; unrolled++) {
        if (start + unrolled * step_length < end) {
            #pragma unroll
            for (u32 at = 0; at < LINES * WIDTH; at++) {
                const u32 line = at / WIDTH, lane = at % WIDTH, row = IS_OUTER ? lane : line;
                $STATE = add_$REDUCER($STATE, $KEPT, 0, 0);
                AFTER_COPY;
            }
        }
    }
    #pragma unroll
    for (u32 row = 0; row < ROWS; row++) $STATE.squares += earlier_squares[row];
}
