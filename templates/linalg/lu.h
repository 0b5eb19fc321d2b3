// Gaussian elimination with partial pivoting, on a small matrix or a tile of a tall one. Rows never move. It
// stores which rows were chosen as pivots, and their factors L and U, transposed.
//
// Registers can't be indexed by the step. So a thread's columns turn by one place each time that its first one is
// final, and that one comes round to the end.
//
// HAS_CANDIDATES  whether the tiles share only a list of `step` rows. An entry past the last row stands for zeros
// SHIFTS          whether the rows are taken in order, and each pivot is moved away from zero by 1
#define ROW(item) ((item) * SLICES + SLICE)
#define NOT_CHOSEN WIDTH
#ifdef __CUDACC__
#define atomic_max atomicMax
#endif

// Orders rows by the leading bits of an element's size, and then prefers the earlier row.
FUNCTION u32 rank_of(T element, u32 row) {
    const real_t size = size_of(element);
    const u32 leading = (u32)(TO_BITS(size) << 1 >> (8 * sizeof(real_t) - 32));
    return (size == 0 ? 0 : max(leading >> 8, 1u) << 8) | (255 - row);
}

// `share` is 1 / pivot, which is correct to the last bit only after a correction, and overflows for a tiny pivot.
FUNCTION T quotient_of(T element, T pivot, T share) {
    if (size_of(pivot) < TINY) return size_of(pivot) == 0 ? ZERO : divided(element, pivot);
    const T rough = times(element, share);
    return plus_product(rough, plus_product(element, negated(rough), pivot), share);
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
    LOCAL(T, pivot_column, [TEAMS][HEIGHT]);
    LOCAL(T, pivot_row, [TEAMS * LINES][PADDED(ACROSS)]) ALIGNED(16);
    LOCAL(T, pivots, [TEAMS]);
    LOCAL(u32, best, [TEAMS][WIDTH]);
    FIND_JOB;
    // Each item's row of the panel, and the step at which it was chosen.
    u32 sources[ITEMS], places[ITEMS];
    T items[ITEMS][ACROSS];
    EACH(item, ITEMS) {
        u32 row = tile * HEIGHT + ROW(item);
#if HAS_CANDIDATES
        row = row < step ? (u32)candidates[matrix * step + row] : rows;
#endif
        sources[item] = row;
        places[item] = NOT_CHOSEN;
        EACH(lane, ACROSS)
            items[item][lane] = row < rows && COLUMN(lane) < columns ? panels[(matrix * rows + row) * columns + COLUMN(lane)] : ZERO;
    }
    if (SLICE < ACROSS) best[TEAM][COLUMN(SLICE)] = 0;
    BARRIER;
    #pragma unroll 1
    for (u32 k = 0; k < columns; k++) {
        const bool has_pivot_column = LINE == k % LINES;
        if (has_pivot_column) {
            u32 rank = 0;
            EACH(item, ITEMS) {
                pivot_column[TEAM][ROW(item)] = items[item][0];
                if (places[item] == NOT_CHOSEN) rank = max(rank, rank_of(items[item][0], ROW(item)));
            }
            if (!SHIFTS) atomic_max(&best[TEAM][k], rank);
        }
        BARRIER;
        const u32 winner = SHIFTS ? k : 255 - best[TEAM][k] % 256;
        T multiples[ITEMS];
        EACH(item, ITEMS) {
            multiples[item] = pivot_column[TEAM][ROW(item)];
            if (ROW(item) != winner) continue;
            places[item] = k;
            if (SHIFTS && has_pivot_column) items[item][0] = plus(items[item][0], phase_of(items[item][0]));
            if (has_pivot_column) pivots[TEAM] = items[item][0];
            // Zeros keep the final columns as they are.
            EACH(lane, ACROSS) {
                const bool is_later = lane == 0 ? LINE > k % LINES : k / LINES + lane < ACROSS;
                pivot_row[TEAM * LINES + LINE][lane] = is_later ? items[item][lane] : ZERO;
            }
        }
        BARRIER;
        const T pivot = pivots[TEAM], share = divided(from_real(1), pivot);
        EACH(item, ITEMS) {
            multiples[item] = places[item] == NOT_CHOSEN ? quotient_of(multiples[item], pivot, share) : ZERO;
            if (has_pivot_column && places[item] == NOT_CHOSEN) items[item][0] = multiples[item];
        }
        EACH(lane, ACROSS) {
            const T above = negated(pivot_row[TEAM * LINES + LINE][lane]);
            EACH(item, ITEMS) items[item][lane] = plus_product(items[item][lane], multiples[item], above);
        }
        if (k % LINES == LINES - 1) EACH(item, ITEMS) {
            const T finished = items[item][0];
            EACH(lane, ACROSS) items[item][lane] = lane + 1 < ACROSS ? items[item][(lane + 1) % ACROSS] : finished;
        }
    }
    EACH(item, ITEMS) {
        if (!has_job || places[item] == NOT_CHOSEN) continue;
        if (LINE == 0) chosen[job * columns + places[item]] = sources[item];
        EACH(lane, ACROSS) {
            const u32 column = COLUMN((columns / LINES + lane) % ACROSS);
            if (column < columns) factors[(job * columns + column) * columns + places[item]] = items[item][lane];
        }
    }
}
