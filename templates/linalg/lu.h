// Gaussian elimination with partial pivoting, on a small matrix or a tile of a tall one. A thread holds a row, and rows
// never move. It stores which rows were chosen as pivots, and their factors L and U, transposed.
//
// Registers can't be indexed by the step. So each step turns the row by one place: its first item is always in the
// pivot's column, and what is final comes round at the end.
//
// HAS_CANDIDATES  whether the tiles share only a list of `step` rows. An entry past the last row stands for zeros
// SHIFTS          whether the rows are taken in order, and each pivot is moved away from zero by 1
#ifdef __CUDACC__
#define atomic_max atomicMax
#endif

// Orders rows by the leading bits of an element's size, and then prefers the earlier row.
FUNCTION u32 rank_of(T element, u32 line) {
    const real_t size = size_of(element);
    const u32 leading = (u32)(TO_BITS(size) << 1 >> (8 * sizeof(real_t) - 32));
    return (size == 0 ? 0 : max(leading >> 8, 1u) << 8) | (255 - line);
}

KERNEL void GROUP_OF(THREADS) lu(
    GLOBAL T *factors,
    GLOBAL i64 *chosen,
    GLOBAL const T *panels,
#if HAS_CANDIDATES
    GLOBAL const i64 *candidates,
#endif
    SIZES)
{
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, pivot_row, [TEAMS][PADDED(ITEMS)]) ALIGNED(16);
    LOCAL(u32, best, [TEAMS][ITEMS]);
    FIND_JOB;
    u32 row = tile * LINES + LINE;
#if HAS_CANDIDATES
    row = row < step ? (u32)candidates[matrix * step + row] : rows;
#endif
    T items[ITEMS];
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++)
        items[item] = row < rows && item < columns ? panels[(matrix * rows + row) * columns + item] : ZERO;
    if (LINE < ITEMS) best[TEAM][LINE] = 0;
    BARRIER;
    // The step at which the row was chosen.
    u32 place = ITEMS;
    #pragma unroll 1
    for (u32 k = 0; k < columns; k++) {
        if (!SHIFTS && place == ITEMS) atomic_max(&best[TEAM][k], rank_of(items[0], LINE));
        BARRIER;
        if (LINE == (SHIFTS ? k : 255 - best[TEAM][k] % 256)) {
            place = k;
            if (SHIFTS) items[0] = plus(items[0], phase_of(items[0]));
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++) pivot_row[TEAM][item] = item + k < ITEMS ? items[item] : ZERO;
        }
        BARRIER;
        const T pivot = pivot_row[TEAM][0];
        const T multiple = place < ITEMS || size_of(pivot) == 0 ? ZERO : divided(items[0], pivot);
        const T finished = place < ITEMS ? items[0] : multiple;
        #pragma unroll
        for (u32 item = 1; item < ITEMS; item++)
            items[item - 1] = plus_product(items[item], negated(multiple), pivot_row[TEAM][item]);
        items[ITEMS - 1] = finished;
    }
    if (has_job && place < ITEMS) {
        chosen[job * columns + place] = row;
        #pragma unroll
        for (u32 item = 0; item < ITEMS; item++) {
            if (item + columns >= ITEMS) factors[(job * columns + item + columns - ITEMS) * columns + place] = items[item];
        }
    }
}
