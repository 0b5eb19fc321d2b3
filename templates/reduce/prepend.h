// Merges the total of some earlier columns in front of each of this thread's running values.
#pragma unroll
for (u32 at = 0; at < UNROLL_FACTOR * LINES * WIDTH; at++) {
    const u32 unrolled = at / (LINES * WIDTH), line = at / WIDTH % LINES, lane = at % WIDTH,
        row = IS_OUTER ? lane : line;
    $RUNNING = follow_$REDUCER($BEFORE, $RUNNING);
    AFTER_COPY;
}
