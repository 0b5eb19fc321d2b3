// One pass over the windows, a block of taps at a time.
{
    $DECLARE{total}
    const index_t window_rows = WHOLE ? BLOCK_ROWS : $WINDOW{rows};
    const index_t window_columns = WHOLE ? BLOCK_COLUMNS : $WINDOW{columns};
    #pragma unroll 1
    for (index_t block = 0; block < $BLOCK_COUNT; block++) {
        $FIND_BLOCK
        const index_t block_top = WHOLE ? 0 : $BLOCK{rows} * BLOCK_ROWS;
        const index_t block_left = WHOLE ? 0 : $BLOCK{columns} * BLOCK_COLUMNS;
#if RESTAGES
        // The last block's cells may still be in use.
        BARRIER;
#endif
        // Cells past an edge are clamped to the edge, so that no branch keeps the loads from overlapping in time.
        #pragma unroll
        for (u32 first = 0; first < CELL_ROWS * CELL_COLUMNS; first += THREADS) {
            const u32 cell = first + LOCAL_ID;
            const u32 clamped = min(cell, (u32)(CELL_ROWS * CELL_COLUMNS - 1));
            const index_t row = min(top + block_top + clamped / CELL_COLUMNS, rows + window_rows - 2);
            const index_t column = min(left + block_left + clamped % CELL_COLUMNS, columns + window_columns - 2);
            $COMPUTE_CELL{row, column}
            if (cell < CELL_ROWS * CELL_COLUMNS) {
                $STAGE{[cell]}
            }
        }
        BARRIER;
        if (has_results) {
            $DECLARE{subtotal}
            const u32 tap_columns = min(window_columns - block_left, (index_t)BLOCK_COLUMNS);
#if UNROLLS_COLUMNS
            #pragma unroll
#else
            #pragma unroll 1
#endif
            for (u32 tap_across = 0; tap_across < tap_columns; tap_across++) {
                // A thread's results share most cells of this column, and the compiler loads each once.
                #pragma unroll
                for (u32 tap_down = 0; tap_down < BLOCK_ROWS; tap_down++) {
                    const index_t tap_row = block_top + tap_down, tap_column = block_left + tap_across;
                    if (tap_row >= window_rows) break;
                    #pragma unroll
                    for (u32 lane = 0; lane < WIDTH; lane++) {
                        const u32 own_down = down + lane * lane_down, own_across = across + lane * lane_across;
                        const index_t row = min(top + own_down, rows - 1);
                        const index_t column = left + (left + own_across < columns ? own_across : across);
                        const u32 cell = (own_down + tap_down) * CELL_COLUMNS + own_across + tap_across;
                        $ACCUMULATE{row, column, tap_row, tap_column, [cell], subtotal, lane}
                        AFTER_COPY;
                    }
                }
            }
            #pragma unroll
            for (u32 lane = 0; lane < WIDTH; lane++) {
                $MERGE{total, subtotal, lane}
                AFTER_COPY;
            }
        }
    }
    #pragma unroll
    for (u32 lane = 0; lane < WIDTH; lane++) {
        $FINISH{total, lane}
    }
}
