// Computes every output at every position. Each group of THREADS takes a tile of ROWS by COLUMNS.
//
// STAGED      how many loads are contiguous down the columns, and so are transposed in shared memory
// WIDTH       rows that a thread computes at once
// index_t     as in elementwise/flat.h, and so is MUL_HIGH
//
// Reads past an edge are clamped to the edge, so that no branch keeps the reads from overlapping in time. A
// thread loads before it stores, so an output may be one of the inputs.
KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    $FIND_TILE
    const index_t top = $TILE_ROW * ROWS, left = $TILE_COLUMN * COLUMNS;
#if STAGED
    // The spare element puts the cells of a row in different banks.
    $SHARE{[COLUMNS][ROWS + 1]}
    #pragma unroll
    for (u32 iteration = 0; iteration < ROWS * COLUMNS / THREADS; iteration++) {
        const u32 down = LOCAL_ID % ROWS, across = LOCAL_ID / ROWS + iteration * (THREADS / ROWS);
        const index_t row = min(top + down, row_count - 1);
        const index_t column = min(left + across, column_count - 1);
        $STAGE{row, column, [across][down]}
    }
    BARRIER;
#endif
    const u32 across = LOCAL_ID % COLUMNS;
    const index_t column = left + across;
    #pragma unroll 1
    for (u32 iteration = 0; iteration < ROWS * COLUMNS / THREADS / WIDTH; iteration++) {
        const u32 first = (LOCAL_ID / COLUMNS + iteration * (THREADS / COLUMNS)) * WIDTH;
        if (column >= column_count || top + first >= row_count) break;
        $RESULTS{WIDTH}
        #pragma unroll
        for (u32 lane = 0; lane < WIDTH; lane++) {
            const index_t row = min(top + first + lane, row_count - 1);
            $COMPUTE{row, column, [across][first + lane], lane}
        }
        #pragma unroll
        for (u32 lane = 0; lane < WIDTH; lane++) {
            const index_t row = top + first + lane;
            if (row < row_count) {
                $STORE{row, column, lane}
            }
        }
    }
}
