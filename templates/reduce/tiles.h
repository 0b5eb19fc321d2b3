// Reorders the `count` elements of a matrix, so that neighbouring threads take a small tile and not a line. A load
// that is contiguous down the columns, as a transposed array is, then uses whole cache lines too.
//
// Returns the row-major index of the element to take in place of the one at `index`, which lies in `row`. Each
// TILE_ROWS rows are taken column by column, in packets of `width`. Any rows that are left over keep their order.
FUNCTION index_t $TILED(index_t index, index_t row, index_t row_length, index_t count, u32 width) {
    const index_t top = row / TILE_ROWS * TILE_ROWS * row_length, packet = (index - top) / width;
    const index_t moved = top + packet % TILE_ROWS * row_length + packet / TILE_ROWS * width;
    return count - top < TILE_ROWS * row_length ? index : moved;
}
