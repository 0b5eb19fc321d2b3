{
    $ALIASES
    const index_t step = turn - $LAG, slice = SLICE(step);
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
        const index_t column = COLUMN(step, across + lane);
        $COMPUTE{slice, row, column, lane}
        AFTER_COPY;
    }
}
