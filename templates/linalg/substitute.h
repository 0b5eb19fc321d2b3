// Solves small triangular systems. A thread holds ITEMS right-hand sides of each of ACROSS equations, and a tile has some
// of the `columns` sides. At each step one unknown is final, and the later equations subtract their multiples of it.
//
// `step` has the flags below. An upper triangle is a lower one whose equations and unknowns are numbered backwards.
#define IS_UPPER (step & 1)
#define HAS_UNIT_DIAGONAL (step & 2)
#define IS_TRANSPOSED (step & 4)
#define ARE_SIDES_TRANSPOSED (step & 8)
#define NUMBERED(index) (IS_UPPER ? rows - 1 - (index) : (index))
#define COEFFICIENT(row, k) ((k) <= (row) && (row) < rows \
    ? triangle[IS_TRANSPOSED ? NUMBERED(k) * rows + NUMBERED(row) : NUMBERED(row) * rows + NUMBERED(k)] : ZERO)
#define ROW(lane) ((lane) * LINES + line)
#define SIDE(item) (tile * HEIGHT + (item) * SLICES + slice)
#define PLACE(lane, item) (matrix * rows * columns + (ARE_SIDES_TRANSPOSED \
    ? (u64)SIDE(item) * rows + NUMBERED(ROW(lane)) : (u64)NUMBERED(ROW(lane)) * columns + SIDE(item)))

// The team loads the coefficients of AHEAD steps together, a strip of the triangle, while it takes the steps before them.
#define AHEAD (32 / sizeof(T) < WIDTH ? (u32)(32 / sizeof(T)) : WIDTH)
#define LOADS ((ACROSS * AHEAD + SLICES - 1) / SLICES)
#define CELL(load) ((load) * MEMBERS + MEMBER)
#define ROW_OF(load) (IS_TRANSPOSED ? CELL(load) % WIDTH : CELL(load) / AHEAD)
#define STEP_OF(load) (IS_TRANSPOSED ? CELL(load) / WIDTH : CELL(load) % AHEAD)

KERNEL void GROUP_OF(THREADS) substitute(GLOBAL T *solutions, GLOBAL const T *triangles, GLOBAL const T *sides, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, unknowns, [2][TEAMS * SLICES][PADDED(ITEMS)]) ALIGNED(16);
    LOCAL(T, strips, [2][TEAMS * WIDTH][AHEAD + 1]);
    FIND_JOB;
    // Neighbouring threads take neighbours in memory.
    const u32 line = ARE_SIDES_TRANSPOSED ? LINE : MEMBER / SLICES, slice = ARE_SIDES_TRANSPOSED ? SLICE : MEMBER % SLICES;
    GLOBAL const T *const triangle = triangles + matrix * rows * rows;
    T items[ACROSS][ITEMS], pivots[ACROSS], next[LOADS];
    EACH(load, LOADS) next[load] = COEFFICIENT(ROW_OF(load), STEP_OF(load));
    EACH(lane, ACROSS) {
        pivots[lane] = HAS_UNIT_DIAGONAL ? from_real(1) : COEFFICIENT(ROW(lane), ROW(lane));
        EACH(item, ITEMS) items[lane][item] = ROW(lane) < rows && SIDE(item) < columns ? sides[PLACE(lane, item)] : ZERO;
    }
    EACH(turn, ACROSS) {
        // Below a pivot of zero, the factor L has zeros.
        const T share = size_of(pivots[turn]) == 0 ? ZERO : divided(from_real(-1), pivots[turn]);
        #pragma unroll 1
        for (u32 k = turn * LINES; k < min(rows, (turn + 1) * LINES); k++) {
            if (k % AHEAD == 0) EACH(load, LOADS) {
                if (CELL(load) < WIDTH * AHEAD) strips[k / AHEAD % 2][TEAM * WIDTH + ROW_OF(load)][STEP_OF(load)] = next[load];
                next[load] = COEFFICIENT(ROW_OF(load), k + AHEAD + STEP_OF(load));
            }
            if (ROW(turn) == k) EACH(item, ITEMS) unknowns[k % 2][TEAM * SLICES + slice][item] = times(items[turn][item], share);
            BARRIER;
            EACH(lane, ACROSS) {
                if (lane < turn || (lane == turn && ROW(lane) <= k)) continue;
                const T coefficient = strips[k / AHEAD % 2][TEAM * WIDTH + ROW(lane)][k % AHEAD];
                EACH(item, ITEMS)
                    items[lane][item] = plus_product(items[lane][item], coefficient, unknowns[k % 2][TEAM * SLICES + slice][item]);
            }
        }
        EACH(item, ITEMS) {
            if (!has_job || ROW(turn) >= rows || SIDE(item) >= columns) continue;
            const T sum = items[turn][item];
            solutions[PLACE(turn, item)] = HAS_UNIT_DIAGONAL ? sum : size_of(pivots[turn]) == 0 ? ZERO : divided(sum, pivots[turn]);
        }
    }
}
