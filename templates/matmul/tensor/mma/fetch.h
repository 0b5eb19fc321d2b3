// Starts to copy one operand's panel into a stage, with zeros past the operand's edges.
#pragma unroll
for (u32 taken = 0; taken < $SIDE{ROWS} * $SIDE{COLUMNS} / $SIDE{WIDTH}; taken += THREADS) {
    const u32 run = $SIDE{COLUMNS} / $SIDE{WIDTH};
    const u32 down = taken / run + thread / run, across = (taken % run + thread % run) * $SIDE{WIDTH};
    if (down >= $SIDE{ROWS}) break;
    const index_t row = ($SIDE{IS_DEEP} ? $SIDE{first} : $START) + down;
    const index_t column = ($SIDE{IS_DEEP} ? $START : $SIDE{first}) + across;
    u8 *const cell = scratch + $STAGE + $SIDE{BASE} + down * $SIDE{PITCH} + across * sizeof(piece_t);
    #pragma unroll
    for (u32 piece = 0; piece < PIECES; piece++) {
        start_copy<$SIDE{WIDTH} * sizeof(piece_t), $SIDE{IS_CACHED}>(
            cell + piece * $SIDE{BYTES}, &$SOURCE[$INDEX{row, column, piece}], row < $HEIGHT && column < $LENGTH);
    }
}
