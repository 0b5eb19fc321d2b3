if (square < $SIDE{squares}) {
    const index_t across = ($SIDE{pitch} + SQUARE - 1) / SQUARE, down = ($HEIGHT + SQUARE - 1) / SQUARE;
    const index_t top = square / across % down * SQUARE, edge = square % across * SQUARE;
    $FIND_MATRIX{square / across / down}
    $ELEMENT elements[turns];
    #pragma unroll
    for (u32 turn = 0; turn < turns; turn++) {
        const index_t row = top + ($SIDE{IS_TURNED} ? near : far + turn * apart);
        const index_t column = edge + ($SIDE{IS_TURNED} ? far + turn * apart : near);
        elements[turn] = row < $HEIGHT && column < $LENGTH ? $STORED{row, column} : 0;
    }
    if ($SIDE{IS_TURNED}) {
        LOCAL($ELEMENT, cells, [SQUARE][SQUARE + 1]);
        #pragma unroll
        for (u32 turn = 0; turn < turns; turn++) cells[near][far + turn * apart] = elements[turn];
        BARRIER;
        #pragma unroll
        for (u32 turn = 0; turn < turns; turn++) elements[turn] = cells[far + turn * apart][near];
    }
    #pragma unroll
    for (u32 turn = 0; turn < turns; turn++) {
        const index_t row = top + far + turn * apart, column = edge + near;
        if (row >= $HEIGHT || column >= $SIDE{pitch}) break;
#if PIECES == 1
        $SOURCE[$INDEX{row, column, 0}] = elements[turn];
#else
        #pragma unroll
        for (u32 piece = 0; piece < PIECES; piece++) $SOURCE[$INDEX{row, column, piece}] = take_piece(elements[turn]);
#endif
    }
    return;
}
square -= $SIDE{squares};
