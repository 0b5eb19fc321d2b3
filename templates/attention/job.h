// Finds this group's job: a tile of ROWS rows and VALUE_COLUMNS results, and a split of the keys that they see.
// A matrix is one head of keys. Its rows are the queries of all the heads that share it, query by query.
const u32 row_count = queries * sharing, tiles_down = (row_count + ROWS - 1) / ROWS;
const u32 tiles_across = (value_width + VALUE_COLUMNS - 1) / VALUE_COLUMNS;
const u32 split = (u32)GROUP_ID % split_count, tile = (u32)GROUP_ID / split_count / tiles_across;
const u32 first_column = (u32)GROUP_ID / split_count % tiles_across * VALUE_COLUMNS;
// The matrices of a section stay in the cache together. Their last rows go first, because those may see the
// most keys, and the launch then ends with short jobs.
const u32 first_matrix = tile / (section * tiles_down) * section, in_section = tile - first_matrix * tiles_down;
const u32 own_section = min(section, matrix_count - first_matrix), matrix = first_matrix + in_section % own_section;
const u32 first_row = (tiles_down - 1 - in_section / own_section) * ROWS;
const u32 last_row = min(first_row + ROWS, row_count) - 1, batch = matrix / heads, head = matrix % heads;

u32 start = 0, end = KEYS_SEEN_BY(last_row);
#if HAS_MASK
// How far the keys that the mask shows to some row reach, from the last key and from the first.
LOCAL(u32, reaches, [2]);
if (LOCAL_ID < 2) reaches[LOCAL_ID] = 0;
BARRIER;
for (u32 row = first_row + LOCAL_ID; row <= last_row; row += THREADS) {
    atomic_max_u32(reaches, keys - *ROW_OF(starts, row));
    atomic_max_u32(reaches + 1, *ROW_OF(ends, row));
}
BARRIER;
start = (keys - reaches[0]) / KEYS * KEYS;
end = max(start, reaches[1]);
#endif
const u32 split_length = ((end - start + KEYS - 1) / KEYS + split_count - 1) / split_count * KEYS;
start = min(start + split * split_length, end);
end = min(start + split_length, end);
