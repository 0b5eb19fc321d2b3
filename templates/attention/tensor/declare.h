// A warp has 16 rows. Its scores and sums come in blocks of 8 columns, of which a thread has two neighbours in an
// upper row, and two in a lower one. The words of a left operand lie in the same way, so powers become one without
// leaving their thread.
//
// WIDTH  the width of the queries and keys, rounded up
const u32 upper_row = first_row + warp * 16 + warp_lane / 4, own_column = warp_lane % 4 * 2;
const u32 rows[2] = {min(upper_row, last_row), min(upper_row + 8, last_row)};
const u32 seen[2] = {KEYS_SEEN_BY(rows[0]), KEYS_SEEN_BY(rows[1])}, seen_by_all = KEYS_SEEN_BY(first_row);
u32 query_words[WIDTH / 4], power_words[KEYS / 4];
#pragma unroll
for (u32 word = 0; word < WIDTH / 4; word++) {
    const u32 term = word / 2 * 8 + own_column;
    query_words[word] = term < width ? *(const u32 *)(ROW_OF(q, rows[word % 2]) + term) : 0;
}
f32 scores[KEYS / 2], sums[VALUE_COLUMNS / 2] = {}, greatest[2] = {HIDDEN, HIDDEN}, total[2] = {}, factors[2];
