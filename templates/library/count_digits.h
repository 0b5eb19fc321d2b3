// Counts the keys of one span that have each digit.
KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    FIND_SPAN;
    // The last entry takes what is not counted, which is quicker than a branch.
    LOCAL(u32, tally, [RADIX + 1]);
    for (u32 digit = LOCAL_ID; digit <= RADIX; digit += THREADS) tally[digit] = 0;
    BARRIER;
#ifdef HAS_prefixes
    const Key prefix = read_prefixes(row);
#define COUNTS(digits) ((digits) / RADIX == prefix)
#else
#define COUNTS(digits) true
#endif
    #pragma unroll 1
    for (index_t start = first + LOCAL_ID; start < end; start += TILE) {
        const u32 left = min(end - start, (index_t)TILE);
        Element elements[ITEMS];
        #pragma unroll
        for (u32 item = 0; item < ITEMS; item++) {
            elements[item] = item * THREADS < left ? read_values(AFTER(start, item * THREADS)) : 0;
        }
        #pragma unroll
        for (u32 item = 0; item < ITEMS; item++) {
            const Key digits = key_of(elements[item], is_descending) >> shift;
            atomic_add_u32(tally + (item * THREADS < left && COUNTS(digits) ? digits % RADIX : RADIX), 1u);
        }
    }
    BARRIER;
    for (u32 digit = LOCAL_ID; digit < RADIX; digit += THREADS) {
        counts[(row * RADIX + digit) * span_count + span] = tally[digit];
    }
}
