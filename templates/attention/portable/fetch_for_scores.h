// Loads this thread's share of a panel of queries, and of one of keys, with zeros past the width. Keys past the
// last are clamped to it, and their scores are never used.
{
    const u32 own_term = ($TERM) + thread % (DEPTH / PACK) * PACK;
    const packet_t zeros = {0};
    #pragma unroll
    for (u32 unrolled = 0; unrolled < FETCHES(ROWS); unrolled++) {
        fetched_queries[unrolled].bits = zeros.bits;
        if (own_term < width) fetched_queries[unrolled].bits = *(GLOBAL const word_t *)(own_queries[unrolled] + own_term);
    }
    #pragma unroll
    for (u32 unrolled = 0; unrolled < FETCHES(KEYS); unrolled++) {
        const u32 key = min(($FIRST_KEY) + (unrolled * THREADS + thread) / (DEPTH / PACK), keys - 1);
        fetched_keys[unrolled].bits = zeros.bits;
        if (own_term < width) fetched_keys[unrolled].bits = *(GLOBAL const word_t *)(own_keys + key * k_row + own_term);
    }
}
