// The compiler drops the cells that no sweep reads.
#pragma unroll
for (int cell = 0; cell < $ROWS * $COLUMNS; cell++) {
    const int down = cell / $COLUMNS - $ABOVE, across = cell % $COLUMNS - $LEFT;
    const u32 column = (THREADS + LOCAL_ID + down * THREADS_ACROSS) * WIDTH + across;
    if (down != 0 || across < 0 || across >= WIDTH) {
        $LEVEL[0][cell / $COLUMNS][cell % $COLUMNS] = $SHARED[(u32)across % WIDTH][column / WIDTH % THREADS];
    }
    AFTER_COPY;
}
