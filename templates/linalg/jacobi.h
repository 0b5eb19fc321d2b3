// Rotates pairs of rows of a small matrix until all of them are orthogonal: the one-sided method of Jacobi. Each slice
// takes one pair in each round, and the rounds of a sweep are those of a round-robin tournament.
//
// The largest element is near 1. A matrix that has not converged after MAX_SWEEPS gets a NaN.
#define MAX_SWEEPS 64
#define LENGTH (LINES * ITEMS)
#define CELL(row, item) cells[TEAM][row][(item) * LINES + LINE]
// A row whose square is below this is mere rounding error, and might never become orthogonal to the rest.
#define NEGLIGIBLE (EPSILON * EPSILON / 64)

KERNEL void GROUP_OF(THREADS) jacobi(GLOBAL T *results, GLOBAL const T *matrices, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, cells, [TEAMS][2 * SLICES][LENGTH + LINES]);
    LOCAL(T, products, [THREADS]);
    LOCAL(real_t, squares, [2][THREADS]);
    LOCAL(u32, has_rotated, [MAX_SWEEPS]);
    FIND_JOB;
    const u64 start = matrix * rows * rows + LINE;
    for (u32 row = SLICE; row < 2 * SLICES; row += SLICES) {
        EACH(item, ITEMS)
            CELL(row, item) = row < rows && item * LINES + LINE < rows ? matrices[start + row * rows + item * LINES] : ZERO;
    }
    for (u32 sweep = LOCAL_ID; sweep < MAX_SWEEPS; sweep += THREADS) has_rotated[sweep] = 0;
    BARRIER;

    // An odd number of rows is joined by one of zeros. The last row stays in its seat, and the others go round.
    const u32 seats = rows + rows % 2 - 1;
    const bool is_playing = 2 * SLICE < seats;
    #pragma unroll 1
    for (u32 sweep = 0; sweep < MAX_SWEEPS && (sweep == 0 || has_rotated[sweep - 1]); sweep++) {
        #pragma unroll 1
        for (u32 turn = 0; turn < seats; turn++) {
            const u32 ahead = turn + SLICE, behind = turn + seats - SLICE;
            const u32 one = ahead < seats ? ahead : ahead - seats;
            const u32 other = SLICE == 0 ? seats : behind < seats ? behind : behind - seats;
            T a[ITEMS], b[ITEMS], product = ZERO;
            real_t a_square = 0, b_square = 0;
            EACH(item, ITEMS) {
                a[item] = is_playing ? CELL(one, item) : ZERO;
                b[item] = is_playing ? CELL(other, item) : ZERO;
                product = plus_product(product, conjugate(a[item]), b[item]);
                a_square += squared(a[item]);
                b_square += squared(b[item]);
            }
            products[LOCAL_ID] = product;
            squares[0][LOCAL_ID] = a_square;
            squares[1][LOCAL_ID] = b_square;
            BARRIER;
            product = ZERO;
            a_square = b_square = 0;
            EACH(line, LINES) {
                product = plus(product, products[LOCAL_ID - LINE + line]);
                a_square += squares[0][LOCAL_ID - LINE + line];
                b_square += squares[1][LOCAL_ID - LINE + line];
            }
            // The cosine of their angle is compared with two epsilons, in a way that can't underflow.
            const T magnified = scaled(product, 1 / (2 * EPSILON));
            if (a_square > NEGLIGIBLE && b_square > NEGLIGIBLE && squared(magnified) > a_square * b_square) {
                const real_t gap = (b_square - a_square) * (1 / (4 * EPSILON));
                const T tangent = unscaled(magnified, gap + copysign(sqrt(fma(gap, gap, squared(magnified))), gap));
                const real_t cosine = sweep + 1 < MAX_SWEEPS ? 1 / sqrt(1 + squared(tangent)) : f32_from_bits(0x7fc00000);
                const T sine = scaled(tangent, cosine);
                EACH(item, ITEMS) {
                    CELL(one, item) = plus_product(scaled(a[item], cosine), negated(conjugate(sine)), b[item]);
                    CELL(other, item) = plus_product(scaled(b[item], cosine), sine, a[item]);
                }
                has_rotated[sweep] = 1;
            }
            BARRIER;
        }
    }
    for (u32 row = SLICE; has_job && row < rows; row += SLICES) {
        EACH(item, ITEMS) {
            if (item * LINES + LINE < rows) results[start + row * rows + item * LINES] = CELL(row, item);
        }
    }
}
