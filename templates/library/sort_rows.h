// Sorts short rows in local memory, by a bitonic network (Batcher, 1968). Each row is padded to a power of two, and
// a group takes as many as fill its tile. If IS_STABLE, equal keys are ordered by their first slots.
//
// A stage compares the slots that differ in one bit. Level n of the network has a stage for each of the n lowest
// bits, from the top. A thread's 16 items differ in four bits, so it runs up to four stages in its registers.
//
// Each level but the last sorts every other run downward. Such a run is kept with all its bits inverted, so that
// every stage sorts upward.

// A gap after every 16 slots keeps a warp's threads in different banks.
#define PADDED(slot) ((slot) + (slot) / 16)
#define PRECEDES(key, origin, other_key, other_origin) (!IS_STABLE ? (key) < (other_key) \
    : sizeof(Key) == 4 ? ((u64)(key) << 32 | (origin)) < ((u64)(other_key) << 32 | (other_origin)) \
    : ((key) < (other_key)) | (((key) == (other_key)) & ((origin) < (other_origin))))

// A bit for each of the 16 slots from `first` on, which is set if that slot is inverted during `level`.
FUNCTION u32 inverted_slots(u32 first, u32 level, u32 levels) {
    return level >= levels ? 0 : level < 4 ? (u32)(0xff00f0f0ccccaaaau >> 16 * level) : 0 - (first >> level & 1);
}

KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(Key, tile_keys, [PADDED(TILE)]);
    LOCAL(u16, tile_origins, [IS_STABLE ? PADDED(TILE) : 1]);
    u32 levels = 1;
    while (1u << levels < row_length) levels++;
    const index_t first_row = (index_t)GROUP_ID * (TILE >> levels);
    // How many of the tile's slots are in rows that exist, and the position of its first.
    const u32 filled = min(count / row_length - first_row, (index_t)(TILE >> levels)) << levels;
    const index_t first_position = first_row * row_length;
#define COLUMN(slot) ((slot) & BITS_BELOW(levels))
#define IS_FILLED(slot) (((slot) < filled) & (COLUMN(slot) < row_length))
#define POSITION(slot) (first_position + ((slot) >> levels) * row_length + COLUMN(slot))

    Element elements[ITEMS];
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++) {
        const u32 slot = item * THREADS + LOCAL_ID;
        elements[item] = read_values(IS_FILLED(slot) ? POSITION(slot) : 0);
    }
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++) {
        const u32 slot = item * THREADS + LOCAL_ID;
        const Key key = key_of(elements[item], is_descending) | (IS_FILLED(slot) ? 0 : ALL_BITS);
        const bool is_inverted = levels > 1 && (LOCAL_ID & 2) != 0;
        tile_keys[PADDED(LOCAL_ID) + PADDED(item * THREADS)] = is_inverted ? ~key : key;
        if (IS_STABLE) tile_origins[PADDED(LOCAL_ID) + PADDED(item * THREADS)] = is_inverted ? ~slot : slot;
    }
    BARRIER;

    // The next stage is the one of `level` for the bit below `top`.
    u32 level = 1, top = 1;
    NO_UNROLL
    do {
        const u32 low = min((top - 1) & ~3u, (u32)count_ones(THREADS - 1u));
        const u32 first = (LOCAL_ID >> low << (low + 4)) + (LOCAL_ID & BITS_BELOW(low));
        const u32 start = PADDED(first), step = PADDED(1u << low);
        Key keys[ITEMS];
        u32 origins[ITEMS];
        #pragma unroll
        for (u32 item = 0; item < ITEMS; item++) {
            keys[item] = tile_keys[start + item * step];
            origins[item] = IS_STABLE ? tile_origins[start + item * step] : 0;
        }
        NO_UNROLL
        do {
            #pragma unroll
            for (int bit = 3; bit >= 0; bit--) {
                if (low + bit < top) {
                    #pragma unroll
                    for (u32 a = 0; a < ITEMS; a++) {
                        const u32 b = a | 1u << bit;
                        if (a != b) {
                            const Key key = keys[a];
                            const u32 origin = origins[a];
                            const bool swaps = PRECEDES(keys[b], origins[b], key, origin);
                            keys[a] = swaps ? keys[b] : key;
                            keys[b] = swaps ? key : keys[b];
                            origins[a] = swaps ? origins[b] : origin;
                            origins[b] = swaps ? origin : origins[b];
                        }
                    }
                }
            }
            if (low == 0) {
                const u32 changes = inverted_slots(first, level, levels) ^ inverted_slots(first, level + 1, levels);
                #pragma unroll
                for (u32 item = 0; item < ITEMS; item++) {
                    if (changes >> item & 1) keys[item] = ~keys[item], origins[item] ^= 0xffff;
                }
            }
            top = low > 0 ? low : ++level;
        } while (level <= min(levels, 4u));
        #pragma unroll
        for (u32 item = 0; item < ITEMS; item++) {
            tile_keys[start + item * step] = keys[item];
            if (IS_STABLE) tile_origins[start + item * step] = origins[item];
        }
        BARRIER;
    } while (level <= levels);

    #pragma unroll 4
    for (u32 item = 0; item < ITEMS; item++) {
        const u32 slot = item * THREADS + LOCAL_ID, at = PADDED(LOCAL_ID) + PADDED(item * THREADS);
        const u32 origin = IS_STABLE ? tile_origins[at] : 0;
        const Key key = tile_keys[at] ^ (is_descending ? ALL_BITS : 0);
        if (IS_FILLED(slot) && COLUMN(slot) < span_length) {
            const index_t place = (first_row + (slot >> levels)) * span_length + COLUMN(slot);
#ifdef HAS_sorted
            // A key has lost the sign of a zero and the payload of a NaN.
            const bool is_lossy = IS_STABLE && IS_FLOAT && (key == SIGN_BIT || key == ALL_BITS);
            sorted[place] = is_lossy ? read_values(POSITION(origin)) : element_of(key);
#endif
#ifdef HAS_columns
            columns[place] = COLUMN(origin);
#endif
        }
    }
}
