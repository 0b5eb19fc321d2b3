// One pass of a stable radix sort. A group takes its span a tile at a time. It sorts the tile by digit in local
// memory, so that the elements with one digit are then stored side by side. No group waits for another.
//
// A warp takes consecutive elements. It ranks them 32 at a time, among its own elements with the same digit.
#define WARPS (THREADS / 32)
#define DIGIT_OF(x) ((u32)(key_of(x, is_descending) >> shift) % RADIX)
#if !defined(HAS_columns)
#define STORE(position, element, index) sorted[position] = element
#elif !defined(HAS_sorted)
#define STORE(position, element, index) columns[position] = index
#else
#define STORE(position, element, index) sorted[position] = element, columns[position] = index
#endif

KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    FIND_SPAN;
    // At first, each warp's count of each digit; later, the slot of the first such element.
    LOCAL(u32, slots, [WARPS][RADIX]);
    LOCAL(u32, totals, [RADIX]);
    LOCAL(u32, coarse_totals, [RADIX / 16]);
    // For each digit, the position of the next tile's first element, and what turns a slot into a position.
    LOCAL(index_t, next, [RADIX]);
    LOCAL(index_t, offsets, [RADIX]);
    LOCAL(Element, tile_elements, [TILE]);
#ifdef HAS_indices
    LOCAL(indices_t, tile_indices, [TILE]);
#endif
#if !WARP_SIZE
    LOCAL(u32, digits, [THREADS]);
#endif

    // The high digits of small integers are all alike, and the row is then only copied.
    const index_t entry = (row * RADIX + DIGIT_OF(read_values(first))) * span_count;
    const bool is_last_digit = entry + span_count == (row + 1) * RADIX * span_count;
    if (read_starts(entry) == 0 && (is_last_digit || read_starts(entry + span_count) == row_length)) {
        for (index_t start = first + LOCAL_ID; start < end; start += TILE) {
            Element elements[ITEMS];
#ifdef HAS_indices
            indices_t own_indices[ITEMS];
#endif
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++) {
                elements[item] = read_values(min(start + item * THREADS, end - 1));
#ifdef HAS_indices
                own_indices[item] = read_indices(min(start + item * THREADS, end - 1));
#endif
            }
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++) {
                if (start + item * THREADS < end) STORE(start + item * THREADS, elements[item], own_indices[item]);
            }
        }
        return;
    }

    for (u32 digit = LOCAL_ID; digit < RADIX; digit += THREADS) {
        next[digit] = row * row_length + (index_t)read_starts((row * RADIX + digit) * span_count + span);
    }

    index_t tile = first;
    NO_UNROLL
    do {
        const i32 filled = min(end - tile, (index_t)TILE), left = filled - (i32)(WARP * 32 * ITEMS + LANE);
        const index_t own = tile + WARP * 32 * ITEMS + LANE;
        Element elements[ITEMS];
        // Each item's digit, and above it, its rank.
        u32 ranks[ITEMS];
        #pragma unroll
        for (i32 item = 0; item < ITEMS; item++) elements[item] = item * 32 < left ? read_values(AFTER(own, item * 32)) : 0;
        for (u32 digit = LANE; digit < RADIX; digit += 32) slots[WARP][digit] = 0;
        WARP_BARRIER;
#if WARP_SIZE
        #pragma unroll
#endif
        for (i32 item = 0; item < ITEMS; item++) {
            // What lies past the end is sorted last, and never stored.
            const u32 digit = DIGIT_OF(elements[item]) | (item * 32 < left ? 0 : RADIX - 1);
#if WARP_SIZE
            u32 peers = ~0u;
            #pragma unroll
            for (u32 bit = 1; bit < RADIX; bit *= 2) peers &= lanes_alike(digit, bit);
#else
            u32 peers = 0;
            digits[LOCAL_ID] = digit;
            BARRIER;
            for (u32 lane = 0; lane < 32; lane++) peers |= (u32)(digits[WARP * 32 + lane] == digit) << lane;
#endif
            const u32 rank = slots[WARP][digit] + count_ones(peers & BITS_BELOW(LANE));
            WARP_BARRIER;
            if (peers <= (2u << LANE) - 1) slots[WARP][digit] = rank + 1;
#if WARP_SIZE
            WARP_BARRIER;
#endif
            ranks[item] = rank * RADIX + digit;
        }
        BARRIER;

        for (u32 digit = LOCAL_ID; digit < RADIX; digit += THREADS) {
            u32 total = 0;
            #pragma unroll
            for (u32 warp = 0; warp < WARPS; warp++) total += slots[warp][digit];
            totals[digit] = total;
        }
        BARRIER;
        if (LOCAL_ID < RADIX / 16) {
            u32 total = 0;
            #pragma unroll
            for (u32 at = 0; at < 16; at++) total += totals[LOCAL_ID * 16 + (at ^ LOCAL_ID)];
            coarse_totals[LOCAL_ID] = total;
        }
        BARRIER;
        for (u32 digit = LOCAL_ID; digit < RADIX; digit += THREADS) {
            u32 slot = 0;
            #pragma unroll
            for (u32 at = 0; at < 15; at++) {
                if (at < digit / 16) slot += coarse_totals[at];
                if (at < digit % 16) slot += totals[digit / 16 * 16 + at];
            }
            offsets[digit] = next[digit] - slot;
            next[digit] += totals[digit];
            #pragma unroll
            for (u32 warp = 0; warp < WARPS; warp++) {
                const u32 total = slots[warp][digit];
                slots[warp][digit] = slot;
                slot += total;
            }
        }
        BARRIER;

        #pragma unroll
        for (i32 item = 0; item < ITEMS; item++) {
            const u32 slot = slots[WARP][ranks[item] % RADIX] + ranks[item] / RADIX;
            tile_elements[slot] = elements[item];
#ifdef HAS_indices
            tile_indices[slot] = item * 32 < left ? read_indices(AFTER(own, item * 32)) : 0;
#endif
        }
        BARRIER;
#define STORE_SLOT(slot) \
    STORE(offsets[DIGIT_OF(tile_elements[slot])] + (slot), tile_elements[slot], tile_indices[slot])
        // With a test around each store, each would wait for its own loads.
        if (filled == TILE) {
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++) STORE_SLOT(item * THREADS + LOCAL_ID);
        } else {
            #pragma unroll 1
            for (i32 slot = LOCAL_ID; slot < filled; slot += THREADS) STORE_SLOT(slot);
        }
    } while ((tile += TILE) < end);
}
