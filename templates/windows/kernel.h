// Reduces windows that slide along the results. Each group of THREADS takes a tile of ROWS by COLUMNS results, and
// each thread WIDTH of those: down a column if the tile has several rows, or else THREADS apart.
//
// BLOCK_ROWS, BLOCK_COLUMNS   the taps that are staged together. With WHOLE, they are the whole window
// CELL_ROWS, CELL_COLUMNS     the tile with its halo, for one such block
// RESTAGES                    whether there are several blocks, or several passes
//
// Results past an edge are computed as the thread's last one within it, and not stored. A thread loads what is not
// staged only for its own results, and before it stores them, so an output may be one of the inputs.
$DEFINITIONS

KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    $SHARE{[CELL_ROWS * CELL_COLUMNS]}
    $FIND_TILE
    const index_t rows = $LENGTH{rows}, columns = $LENGTH{columns};
    const index_t top = $TILE{rows} * ROWS, left = $TILE{columns} * COLUMNS;
    const u32 down = ROWS > 1 ? LOCAL_ID / COLUMNS * WIDTH : 0, across = LOCAL_ID % COLUMNS;
    const u32 lane_down = ROWS > 1 ? 1 : 0, lane_across = ROWS > 1 ? 0 : THREADS;
    const bool has_results = top + down < rows && left + across < columns;
    $DECLARE_RESULTS{[WIDTH]}
    $PASSES
    #pragma unroll
    for (u32 lane = 0; lane < WIDTH; lane++) {
        const index_t row = top + down + lane * lane_down, column = left + across + lane * lane_across;
        if (row < rows && column < columns) {
            $STORE{row, column, lane}
        }
    }
}
