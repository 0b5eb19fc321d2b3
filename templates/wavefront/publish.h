#pragma unroll
for (int lane = 0; lane < WIDTH; lane++) {
    if ($ROWS > 1 || lane < $COLUMNS - WIDTH - $LEFT || lane >= WIDTH - $LEFT) $SHARED[lane][LOCAL_ID] = $OWN{lane};
    AFTER_COPY;
}
