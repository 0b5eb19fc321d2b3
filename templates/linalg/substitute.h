// Solves small triangular systems. A thread holds a few right-hand sides of one equation, and a tile has some of the
// `columns` sides. At each step one unknown is final, and the later equations subtract their multiples of it.
//
// `step` has the flags below. An upper triangle is a lower one whose equations and unknowns are numbered backwards.
#define IS_UPPER (step & 1)
#define HAS_UNIT_DIAGONAL (step & 2)
#define IS_TRANSPOSED (step & 4)
#define ARE_SIDES_TRANSPOSED (step & 8)
#define NUMBERED(index) (IS_UPPER ? rows - 1 - (index) : (index))
#define CELL(row, column) ((column) * (2 * LINES - 1 - (column)) / 2 + (row))
#define SIDE(item) ((tile * SLICES + SLICE) * ITEMS + (item))
#define PLACE(item) (matrix * rows * columns + \
    (ARE_SIDES_TRANSPOSED ? (u64)SIDE(item) * rows + NUMBERED(row) : (u64)NUMBERED(row) * columns + SIDE(item)))

KERNEL void GROUP_OF(THREADS) substitute(GLOBAL T *solutions, GLOBAL const T *triangles, GLOBAL const T *sides, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, cells, [TEAMS][LINES * (LINES + 1) / 2]);
    LOCAL(T, unknowns, [2][TEAMS * SLICES][ITEMS]);
    FIND_JOB;
    const u32 row = LINE;
    T items[ITEMS];
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++) items[item] = row < rows && SIDE(item) < columns ? sides[PLACE(item)] : ZERO;
    #pragma unroll 8
    for (u32 down = SLICE; down < rows; down += SLICES) {
        const u32 own_row = NUMBERED(IS_TRANSPOSED ? LINE : down), own_column = NUMBERED(IS_TRANSPOSED ? down : LINE);
        if (LINE < rows && own_column <= own_row)
            cells[TEAM][CELL(own_row, own_column)] = triangles[(matrix * rows + down) * rows + LINE];
    }
    BARRIER;
    #pragma unroll 1
    for (u32 k = 0; k < rows; k++) {
        const T coefficient = k <= row && row < rows ? cells[TEAM][CELL(row, k)] : ZERO;
        if (row == k) {
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++) {
                // Below a pivot of zero, the factor L has zeros.
                if (!HAS_UNIT_DIAGONAL) items[item] = size_of(coefficient) == 0 ? ZERO : divided(items[item], coefficient);
                unknowns[k % 2][LOCAL_ID / LINES][item] = items[item];
            }
        }
        BARRIER;
        if (row > k) {
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++)
                items[item] = plus_product(items[item], negated(coefficient), unknowns[k % 2][LOCAL_ID / LINES][item]);
        }
    }
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++) {
        if (has_job && row < rows && SIDE(item) < columns) solutions[PLACE(item)] = items[item];
    }
}
