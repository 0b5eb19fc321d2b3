#pragma unroll
for (u32 at = 0; at < TURNS * LINES * WIDTH; at++) {
    const u32 turn = at / (LINES * WIDTH), line = at / WIDTH % LINES, lane = at % WIDTH, row = ACROSS ? lane : line;
    $RUNNING = follow_$REDUCER($BEFORE, $RUNNING);
    AFTER_COPY;
}
