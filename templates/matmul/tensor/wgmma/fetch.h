// Has the copy engine fill one operand's panel in a stage.
#pragma unroll
for (u32 piece = 0; piece < PIECES; piece++) {
    const u32 sharers = $SIDE{IS_LEFT} ? 1 : CLUSTER, down = GROUP_ID % sharers * ($SIDE{ROWS} / sharers);
    const u32 row = ($SIDE{IS_DEEP} ? $SIDE{first} : $START) + down, column = $SIDE{IS_DEEP} ? $START : $SIDE{first};
    // The tensor map has a matrix at every 16 bytes, so one axis serves for any offset and batch index.
    const u32 matrix = ($INDEX{0, 0, piece}) / (16 / sizeof(piece_t));
    u8 *const cell = scratch + $STAGE + $SIDE{BASE} + piece * $SIDE{BYTES} + down * $SIDE{PITCH};
    #pragma unroll
    for (u32 across = 0; across < $SIDE{COLUMNS}; across += $SIDE{PITCH} / sizeof(piece_t)) {
        start_box<sharers>(cell + across * sizeof(piece_t) * $SIDE{ROWS}, $SIDE{map},
            column + across, row, matrix, filled[ring.stage]);
    }
}
