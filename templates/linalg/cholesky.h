// The Cholesky factor of a small matrix, or of a panel: a square block and the rows below it. At each step one column
// is final, and the later ones subtract their multiples of it.
//
// A panel's rows are shared among tiles. Each of them factors the square block for itself, so none waits for another.
#define ROW(item) (first + (item) < columns ? first + (item) : first + (item) + tile * (HEIGHT - columns))

KERNEL void GROUP_OF(THREADS) cholesky(GLOBAL T *factors, GLOBAL const T *panels, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, final_columns, [2][TEAMS][PADDED(HEIGHT)]) ALIGNED(16);
    FIND_JOB;
    const u32 first = SLICE * ITEMS;
    const u64 start = matrix * rows * columns;
    T items[ACROSS][ITEMS];
    real_t pivots[ACROSS];
    EACH(lane, ACROSS) {
        pivots[lane] = 1;
        EACH(item, ITEMS) {
            const bool is_read = COLUMN(lane) < columns && COLUMN(lane) <= ROW(item) && ROW(item) < rows;
            items[lane][item] = is_read ? panels[start + (u64)ROW(item) * columns + COLUMN(lane)] : ZERO;
        }
    }
    EACH(own, ACROSS) {
        #pragma unroll 1
        for (u32 k = own * LINES; k < END_OF_STEPS(own, columns); k++) {
            if (COLUMN(own) == k) EACH(item, ITEMS) final_columns[k % 2][TEAM][first + item] = items[own][item];
            BARRIER;
            const real_t pivot = real_of(final_columns[k % 2][TEAM][k]), share = -1 / pivot;
            if (COLUMN(own) == k) pivots[own] = pivot;
            T finished[ITEMS];
            EACH(item, ITEMS) finished[item] = final_columns[k % 2][TEAM][first + item];
            EACH(lane, ACROSS) {
                if (lane < own || (lane == own && COLUMN(own) <= k)) continue;
                const T multiple = scaled(conjugate(final_columns[k % 2][TEAM][COLUMN(lane)]), share);
                EACH(item, ITEMS) items[lane][item] = plus_product(items[lane][item], finished[item], multiple);
            }
        }
    }
    EACH(lane, ACROSS) {
        const real_t root = sqrt(pivots[lane]), share = 1 / root;
        EACH(item, ITEMS) {
            const u32 row = ROW(item), column = COLUMN(lane);
            const T element = row > column ? scaled(items[lane][item], share) : from_real(row == column ? root : 0);
            if (has_job && column < columns && row < rows && (tile == 0 || row >= columns))
                factors[start + (u64)row * columns + column] = element;
        }
    }
}
