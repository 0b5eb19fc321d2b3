// Packs this group's square if it belongs to this operand, or else moves on to the next operand's squares.
if (square < $SIDE{squares}) {
    const index_t across = ($SIDE{pitch} + SQUARE - 1) / SQUARE, down = ($HEIGHT + SQUARE - 1) / SQUARE;
    const index_t top = square / across % down * SQUARE, edge = square % across * SQUARE;
    $FIND_MATRIX{square / across / down}
    $ELEMENT elements[per_thread];
    #pragma unroll
    for (u32 unrolled = 0; unrolled < per_thread; unrolled++) {
        const index_t row = top + ($SIDE{IS_TRANSPOSED} ? near : far + unrolled * apart);
        const index_t column = edge + ($SIDE{IS_TRANSPOSED} ? far + unrolled * apart : near);
        elements[unrolled] = row < $HEIGHT && column < $LENGTH ? $STORED{row, column} : 0;
    }
    if ($SIDE{IS_TRANSPOSED}) {
        LOCAL($ELEMENT, cells, [SQUARE][SQUARE + 1]);
        #pragma unroll
        for (u32 unrolled = 0; unrolled < per_thread; unrolled++)
            cells[near][far + unrolled * apart] = elements[unrolled];
        BARRIER;
        #pragma unroll
        for (u32 unrolled = 0; unrolled < per_thread; unrolled++)
            elements[unrolled] = cells[far + unrolled * apart][near];
    }
    #pragma unroll
    for (u32 unrolled = 0; unrolled < per_thread; unrolled++) {
        const index_t row = top + far + unrolled * apart, column = edge + near;
        if (row >= $HEIGHT || column >= $SIDE{pitch}) break;
#if PIECES == 1
        $SOURCE[$INDEX{row, column, 0}] = elements[unrolled];
#else
        #pragma unroll
        for (u32 piece = 0; piece < PIECES; piece++)
            $SOURCE[$INDEX{row, column, piece}] = take_piece(elements[unrolled]);
#endif
    }
    return;
}
square -= $SIDE{squares};
