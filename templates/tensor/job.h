const u32 part = job / (u32)block_count;
const index_t tile = (index_t)job - part * block_count;
$FIND_TILE
// Jobs go down bands of tiles, so that those which run together share their panels in the cache.
const index_t band = $TILE_ROW / BAND * BAND, in_band = $TILE_ROW % BAND * $TILES_ACROSS + $TILE_COLUMN;
const bool is_banded = (band + BAND - 1) * CLUSTER * LEFT_LINES < row_count;
const index_t left_first = ((is_banded ? band + in_band % BAND : $TILE_ROW) * CLUSTER + GROUP_ID % CLUSTER) * LEFT_LINES;
const index_t right_first = (is_banded ? in_band / BAND : $TILE_COLUMN) * RIGHT_LINES;
index_t start = part * part_length;
const index_t end = min(start + part_length, fold_length);
