// Solves small triangular systems. A thread holds a few right-hand sides of one equation, and a tile has some of the
// `columns` sides. At each step one unknown is final, and the later equations subtract their multiples of it.
//
// `step` has the flags below. An upper triangle is a lower one whose equations and unknowns are numbered backwards.
#define IS_UPPER (step & 1)
#define HAS_UNIT_DIAGONAL (step & 2)
#define IS_TRANSPOSED (step & 4)
#define ARE_SIDES_TRANSPOSED (step & 8)
#define NUMBERED(index) (IS_UPPER ? rows - 1 - (index) : (index))
#define COEFFICIENT(k) ((k) <= row && row < rows ? equation[NUMBERED(k) * (IS_TRANSPOSED ? rows : 1)] : ZERO)
#define SIDE(item) ((tile * SLICES + SLICE) * ITEMS + (item))
#define PLACE(item) (matrix * rows * columns + \
    (ARE_SIDES_TRANSPOSED ? (u64)SIDE(item) * rows + NUMBERED(row) : (u64)NUMBERED(row) * columns + SIDE(item)))
// A thread loads the coefficients of so many steps together, while it takes the steps before them.
#define AHEAD (LINES < 8 ? LINES : 8)

KERNEL void GROUP_OF(THREADS) substitute(GLOBAL T *solutions, GLOBAL const T *triangles, GLOBAL const T *sides, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, unknowns, [2][TEAMS * SLICES][ITEMS]) ALIGNED(16);
    FIND_JOB;
    const u32 row = LINE;
    GLOBAL const T *const equation = triangles + matrix * rows * rows + NUMBERED(min(row, rows - 1)) * (IS_TRANSPOSED ? 1 : rows);
    T items[ITEMS], now[AHEAD], next[AHEAD];
    EACH(item, ITEMS) items[item] = row < rows && SIDE(item) < columns ? sides[PLACE(item)] : ZERO;
    EACH(k, AHEAD) next[k] = COEFFICIENT(k);
    // Below a pivot of zero, the factor L has zeros.
    const T pivot = HAS_UNIT_DIAGONAL ? from_real(1) : COEFFICIENT(row);
    const T share = size_of(pivot) == 0 ? ZERO : divided(from_real(-1), pivot);
    #pragma unroll 1
    for (u32 first = 0; first < rows; first += AHEAD) {
        EACH(k, AHEAD) now[k] = next[k], next[k] = COEFFICIENT(first + AHEAD + k);
        EACH(k, AHEAD) {
            const u32 parity = (first + k) % 2;
            if (row == first + k) {
                EACH(item, ITEMS) unknowns[parity][LOCAL_ID / LINES][item] = times(items[item], share);
            }
            BARRIER;
            if (row > first + k) {
                EACH(item, ITEMS)
                    items[item] = plus_product(items[item], now[k], unknowns[parity][LOCAL_ID / LINES][item]);
            }
        }
    }
    EACH(item, ITEMS) {
        if (has_job && row < rows && SIDE(item) < columns)
            solutions[PLACE(item)] = HAS_UNIT_DIAGONAL ? items[item] : size_of(pivot) == 0 ? ZERO : divided(items[item], pivot);
    }
}
