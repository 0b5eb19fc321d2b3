// The Cholesky factor of a small matrix, or of a panel: a square block and the rows below it. A thread holds part of
// a column. At each step one column is final, and the later ones subtract their multiples of it.
//
// A panel's rows are shared among tiles. Each of them factors the square block for itself, so none waits for another.
#define HEIGHT (SLICES * ITEMS)
#define ROW(item) (first + (item) < columns ? first + (item) : first + (item) + tile * (HEIGHT - columns))

KERNEL void GROUP_OF(THREADS) cholesky(GLOBAL T *factors, GLOBAL const T *panels, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, final_columns, [2][TEAMS][PADDED(HEIGHT)]) ALIGNED(16);
    FIND_JOB;
    const u32 column = LINE, first = SLICE * ITEMS;
    const u64 start = matrix * rows * columns + column;
    T items[ITEMS];
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++) {
        const bool is_read = column < columns && column <= ROW(item) && ROW(item) < rows;
        items[item] = is_read ? panels[start + (u64)ROW(item) * columns] : ZERO;
    }
    real_t own_pivot = 1;
    #pragma unroll 1
    for (u32 k = 0; k < columns; k++) {
        if (column == k) {
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++) final_columns[k % 2][TEAM][first + item] = items[item];
        }
        BARRIER;
        const real_t pivot = real_of(final_columns[k % 2][TEAM][k]);
        if (column == k) own_pivot = pivot;
        if (column > k) {
            const T multiple = unscaled(conjugate(final_columns[k % 2][TEAM][column]), -pivot);
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++)
                items[item] = plus_product(items[item], final_columns[k % 2][TEAM][first + item], multiple);
        }
    }
    const real_t root = sqrt(own_pivot), share = 1 / root;
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++) {
        const u32 row = ROW(item);
        if (has_job && column < columns && row < rows && (tile == 0 || row >= columns)) {
            factors[start + (u64)row * columns] =
                row > column ? scaled(items[item], share) : from_real(row == column ? root : 0);
        }
    }
}
