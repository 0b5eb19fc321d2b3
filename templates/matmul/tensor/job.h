// Finds the tile and the split of K that `job` stands for.
const u32 split = GATHERS ? job % (u32)split_count : job / (u32)block_count;
const index_t tile = GATHERS ? job / (u32)split_count : job - split * (u32)block_count;
const bool is_partial = !GATHERS && split_length < term_count;
$FIND_TILE
// Jobs go down blocks of ROW_BLOCK rows of tiles, so that jobs which run together share their panels in the
// cache.
const index_t row_block = $TILE_ROW / ROW_BLOCK * ROW_BLOCK,
    in_row_block = $TILE_ROW % ROW_BLOCK * $TILES_ACROSS + $TILE_COLUMN;
const bool is_whole_block = (row_block + ROW_BLOCK - 1) * CLUSTER * LEFT_LINES < row_count;
const index_t left_home =
    ((is_whole_block ? row_block + in_row_block % ROW_BLOCK : $TILE_ROW) * CLUSTER + GROUP_ID % CLUSTER) * LEFT_LINES;
const index_t tile_column = is_whole_block ? in_row_block / ROW_BLOCK : $TILE_COLUMN;
const index_t right_home = tile_column * RIGHT_LINES$IN_STRIPE;
// The copy engine is slow past an edge. So where IS_MOVED_IN, a tile at the edge moves inwards from its home,
// and overlaps results that belong to its neighbour.
const index_t left_first = IS_MOVED_IN ? min(left_home, last_start(row_count, LEFT_LINES)) : left_home;
const index_t right_first = IS_MOVED_IN ? min(right_home, last_start(column_count, RIGHT_LINES)) : right_home;
index_t start = split * split_length;
const index_t end = min(start + split_length, term_count);
