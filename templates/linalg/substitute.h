// Solves small triangular systems. A thread holds ITEMS right-hand sides of each of ACROSS equations, and a tile has some
// of the `columns` sides. At each step one unknown is final, and the later equations subtract their multiples of it.
//
// `step` has the flags below. An upper triangle is a lower one whose equations and unknowns are numbered backwards.
#define IS_UPPER (step & 1)
#define HAS_UNIT_DIAGONAL (step & 2)
#define IS_TRANSPOSED (step & 4)
#define ARE_SIDES_TRANSPOSED (step & 8)
#define NUMBERED(index) (IS_UPPER ? rows - 1 - (index) : (index))
#define COEFFICIENT(row, k) ((k) <= (row) && (row) < rows ? corner[(i32)(row) * down + (i32)(k) * along] : ZERO)
#define ROW(lane) ((lane) * LINES + line)
#define SIDE(item) (tile * HEIGHT + (item) * SLICES + slice)
#define PLACE(lane, item) (matrix * rows * columns + (ARE_SIDES_TRANSPOSED \
    ? (u64)SIDE(item) * rows + NUMBERED(ROW(lane)) : (u64)NUMBERED(ROW(lane)) * columns + SIDE(item)))

// The coefficients of AHEAD steps are loaded together, during the steps before them. A thread with one equation loads
// its own. Otherwise the slices would all load the same ones, so the team shares that work through local memory.
#if ACROSS == 1
#define AHEAD (LINES < 8 ? LINES : 8)
#define LOADS AHEAD
#define ROW_OF(load) line
#define STEP_OF(load) (load)
#define LOADED(row, k) now[k]
#else
#define AHEAD (sizeof(T) > 8 ? 2u : 4u)
#define LOADS ((ACROSS * AHEAD + SLICES - 1) / SLICES)
#define CELL(load) ((load) * MEMBERS + MEMBER)
#define ROW_OF(load) (IS_TRANSPOSED ? CELL(load) % WIDTH : CELL(load) / AHEAD)
#define STEP_OF(load) (IS_TRANSPOSED ? CELL(load) / WIDTH : CELL(load) % AHEAD)
#define LOADED(row, k) strips[first / AHEAD % 2][TEAM * WIDTH + (row)][k]
#endif

KERNEL void GROUP_OF(THREADS) substitute(GLOBAL T *solutions, GLOBAL const T *triangles, GLOBAL const T *sides, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, unknowns, [2][TEAMS * SLICES][PADDED(ITEMS)]) ALIGNED(16);
#if ACROSS == 1
    T now[AHEAD];
#else
    LOCAL(T, strips, [2][TEAMS * WIDTH][AHEAD + 1]);
#endif
    FIND_JOB;
    // Neighbouring threads take neighbours in memory.
    const u32 line = ARE_SIDES_TRANSPOSED ? LINE : MEMBER / SLICES, slice = ARE_SIDES_TRANSPOSED ? SLICE : MEMBER % SLICES;
    GLOBAL const T *const corner = triangles + matrix * rows * rows + NUMBERED(0) * (rows + 1);
    const i32 next_column = IS_UPPER ? -1 : 1, next_row = next_column * (i32)rows;
    const i32 down = IS_TRANSPOSED ? next_column : next_row, along = IS_TRANSPOSED ? next_row : next_column;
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
        for (u32 first = turn * LINES; first < END_OF_STEPS(turn, rows); first += AHEAD) {
            EACH(load, LOADS) {
                if (ROW_OF(load) < WIDTH && STEP_OF(load) < AHEAD) LOADED(ROW_OF(load), STEP_OF(load)) = next[load];
                next[load] = COEFFICIENT(ROW_OF(load), first + AHEAD + STEP_OF(load));
            }
            EACH(k, AHEAD) {
                IN_LOCAL T *const unknown = unknowns[(AHEAD % 2 * first + k) % 2][TEAM * SLICES + slice];
                if (ROW(turn) == first + k) EACH(item, ITEMS) unknown[item] = times(items[turn][item], share);
                BARRIER;
                EACH(lane, ACROSS) {
                    if (lane > turn || (lane == turn && ROW(lane) > first + k))
                        EACH(item, ITEMS) items[lane][item] = plus_product(items[lane][item], LOADED(ROW(lane), k), unknown[item]);
                }
            }
        }
        if (!HAS_UNIT_DIAGONAL)
            EACH(item, ITEMS) items[turn][item] = size_of(pivots[turn]) == 0 ? ZERO : divided(items[turn][item], pivots[turn]);
        EACH(item, ITEMS) {
            if (has_job && ROW(turn) < rows && SIDE(item) < columns) solutions[PLACE(turn, item)] = items[turn][item];
        }
    }
}
