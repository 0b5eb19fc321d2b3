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
    return max(leading >> 8, (u32)(size != 0)) << 8 | (255 - row);
}

// The reciprocal needs a correction to give the quotient's last bit. That of a tiny pivot would overflow.
FUNCTION void divide_all(T *elements, T pivot) {
    if (size_of(pivot) < TINY) {
        EACH(item, ITEMS) elements[item] = size_of(pivot) == 0 ? ZERO : divided(elements[item], pivot);
        return;
    }
    const T share = divided(from_real(1), pivot);
    EACH(item, ITEMS) {
        const T rough = times(elements[item], share);
        elements[item] = plus_product(rough, plus_product(elements[item], negated(rough), pivot), share);
    }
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
    for (u32 turns = 0; turns * LINES < columns; turns++) {
        #pragma unroll 1
        for (u32 line = 0; line < min(columns - turns * LINES, (u32)LINES); line++) {
            const u32 k = turns * LINES + line;
            u32 rank = 0;
            EACH(item, ITEMS) {
                if (LINE == line) pivot_column[TEAM][ROW(item)] = items[item][0];
                rank = max(rank, rank_of(items[item][0], ROW(item)) * (places[item] == NOT_CHOSEN));
            }
            if (!SHIFTS && LINE == line) atomic_max(&best[TEAM][k], rank);
            BARRIER;
            const u32 winner = SHIFTS ? k : 255 - best[TEAM][k] % 256;
            T multiples[ITEMS], above[ACROSS], pivot = pivot_column[TEAM][winner];
            if (SHIFTS) pivot = plus(pivot, phase_of(pivot));
            EACH(item, ITEMS) multiples[item] = pivot_column[TEAM][ROW(item)];
            // A test of `item` alone would become an index, and move all the items out of the registers.
            if (SLICE == winner % SLICES) EACH(item, ITEMS) {
                if (ROW(item) != winner) continue;
                places[item] = k;
                if (SHIFTS && LINE == line) items[item][0] = pivot;
                EACH(lane, ACROSS) pivot_row[TEAM * LINES + LINE][lane] = items[item][lane];
            }
            divide_all(multiples, pivot);
            BARRIER;
            EACH(lane, ACROSS) above[lane] = negated(pivot_row[TEAM * LINES + LINE][lane]);
            EACH(item, ITEMS) {
                if (places[item] != NOT_CHOSEN) multiples[item] = ZERO;
                if (places[item] == NOT_CHOSEN && LINE == line) items[item][0] = multiples[item];
            }
            EACH(lane, ACROSS) {
                if (lane == 0 ? LINE > line : turns + lane < ACROSS)
                    EACH(item, ITEMS) items[item][lane] = plus_product(items[item][lane], multiples[item], above[lane]);
            }
        }
        EACH(item, ITEMS) {
            const T finished = items[item][0];
            EACH(lane, ACROSS) items[item][lane] = lane + 1 < ACROSS ? items[item][(lane + 1) % ACROSS] : finished;
        }
    }
    EACH(item, ITEMS) {
        if (!has_job || places[item] == NOT_CHOSEN) continue;
        if (LINE == 0) chosen[job * columns + places[item]] = sources[item];
        EACH(lane, ACROSS) {
            const u32 column = COLUMN(((columns + LINES - 1) / LINES + lane) % ACROSS);
            if (column < columns) factors[(job * columns + column) * columns + places[item]] = items[item][lane];
        }
    }
}
