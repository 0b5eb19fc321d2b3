// A variance must know the largest of the batch's elements before it takes the first. Its merge is dear,
// so it has no state for the batch alone: only the squares get a short chain of their own.
if (start < end) {
    $TYPE earlier_squares[ROWS];
    #pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        const u32 turn = 0, line = ACROSS ? 0 : row, lane = ACROSS ? row : 0;
        $STATE = prepare_$REDUCER($STATE, $KEPT, $LARGEST);
        AFTER_COPY;
        earlier_squares[row] = $STATE.squares;
        $STATE.squares = 0;
    }
    #pragma unroll
    for (u32 turn = 0; turn < TURNS; turn++) {
        if (start + turn * turn_length < end) {
            #pragma unroll
            for (u32 at = 0; at < LINES * WIDTH; at++) {
                const u32 line = at / WIDTH, lane = at % WIDTH, row = ACROSS ? lane : line;
                $STATE = add_$REDUCER($STATE, $KEPT, 0, 0);
                AFTER_COPY;
            }
        }
    }
    #pragma unroll
    for (u32 row = 0; row < ROWS; row++) $STATE.squares += earlier_squares[row];
}
