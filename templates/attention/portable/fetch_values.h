// Loads this thread's share of the values for one column of every thread's scores, with zeros past the edges.
#pragma unroll
for (u32 unrolled = 0; unrolled < FETCHES(VALUE_COLUMNS); unrolled++) {
    const u32 cell = (unrolled * THREADS + thread) * PACK, column = cell % VALUE_COLUMNS;
    const u32 key = start + SPREAD($OWN, cell / VALUE_COLUMNS, DEPTH);
    const packet_t zeros = {0};
    fetched_values[unrolled].bits = zeros.bits;
    if (key < end && first_column + column < value_width)
        fetched_values[unrolled].bits = *(GLOBAL const word_t *)(own_values + key * v_row + column);
}
