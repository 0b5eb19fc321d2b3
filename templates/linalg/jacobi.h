// Rotates pairs of rows of a small matrix until all of them are orthogonal: the one-sided method of Jacobi. Each slice
// takes one pair in each round, and the rounds of a sweep are those of a round-robin tournament.
//
// It starts from the matrix's transpose, scaled so that its largest element is near 1. It stores the rows' lengths,
// which are the singular values, in descending order. It stores the rows in the same order, unless `step` is 0. A
// matrix that has not converged after MAX_SWEEPS gets a NaN.
//
// IS_HERMITIAN  whether the matrix is given by its lower triangle, and its eigenvalues are wanted, in ascending order. A
//               shift makes it positive definite, and its orthogonal rows are then its eigenvectors
#define MAX_SWEEPS 64
#define LENGTH (LINES * ITEMS)
#define CELL(row, item) cells[TEAM][row][(item) * LINES + LINE]
// A row whose square is below this is mere rounding error, and might never become orthogonal to the rest.
#define NEGLIGIBLE (EPSILON * EPSILON / 64)
// A loop in which one thread takes each row.
#define EACH_ROW for (u32 row = MEMBER; row < rows; row += MEMBERS)
#define VALUE(row) squares[(row) % 2][TEAM * MEMBERS + (row) / 2]

// The whole group must call it.
FUNCTION real_t largest_in_team(real_t size, IN_LOCAL real_t *sizes) {
    sizes[LOCAL_ID] = size;
    BARRIER;
    for (u32 other = 0; other < MEMBERS; other++) size = fmax(size, sizes[TEAM * MEMBERS + other]);
    return size;
}

FUNCTION T transposed_element(GLOBAL const T *given, u32 rows, u32 row, u32 column) {
    if (row >= rows || column >= rows) return ZERO;
    const T element = IS_HERMITIAN && column < row ? conjugate(given[row * rows + column]) : given[column * rows + row];
    return IS_HERMITIAN && column == row ? from_real(real_of(element)) : element;
}

FUNCTION real_t length_of(IN_LOCAL const T *vector, u32 rows) {
    real_t largest = 0, square = 0;
    for (u32 k = 0; k < rows; k++) largest = fmax(largest, size_of(vector[k]));
    const real_t unit = unit_of(largest), scale = 1 / unit;
    for (u32 k = 0; k < rows; k++) square += squared(scaled(vector[k], scale));
    return sqrt(square) * unit;
}

// vᴴ · a · v for a unit vector. Subtracting the shift from the row's length would be less accurate.
FUNCTION real_t rayleigh_quotient(IN_LOCAL const T *vector, GLOBAL const T *given, u32 rows, real_t scale) {
    real_t quotient = 0;
    for (u32 row = 0; row < rows; row++) {
        T sum = ZERO;
        for (u32 k = 0; k < row; k++) sum = plus_product(sum, scaled(given[row * rows + k], scale), vector[k]);
        sum = plus(plus(sum, sum), scaled(vector[row], real_of(given[row * rows + row]) * scale));
        quotient += real_of(times(conjugate(vector[row]), sum));
    }
    return quotient;
}

// A NaN sorts last, so that every value has a rank of its own.
FUNCTION real_t key_of(real_t value) { return isnan(value) ? INFINITE : IS_HERMITIAN ? value : -value; }

KERNEL void GROUP_OF(THREADS) jacobi(GLOBAL real_t *values, GLOBAL T *vectors, GLOBAL const T *matrices, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, cells, [TEAMS][2 * SLICES][LENGTH + LINES]);
    LOCAL(T, products, [THREADS]);
    LOCAL(real_t, squares, [2][THREADS]);
    LOCAL(u32, has_rotated, [MAX_SWEEPS]);
    FIND_JOB;
    GLOBAL const T *const given = matrices + matrix * rows * rows;
    real_t largest = 0;
    for (u32 row = SLICE; row < 2 * SLICES; row += SLICES) {
        EACH(item, ITEMS) {
            CELL(row, item) = transposed_element(given, rows, row, item * LINES + LINE);
            largest = fmax(largest, modulus(CELL(row, item)));
        }
    }
    const real_t unit = unit_of(largest_in_team(largest, squares[0])), scale = 1 / unit;
    real_t bound = 0;
    EACH_ROW {
        real_t sum = 0;
        for (u32 k = 0; k < rows; k++) sum += modulus(cells[TEAM][row][k] = scaled(cells[TEAM][row][k], scale));
        bound = fmax(bound, sum);
    }
#if IS_HERMITIAN
    // No eigenvalue is larger than the largest sum along a row.
    const real_t shift = fmax(largest_in_team(bound, squares[1]) * 3 / 2, (real_t)1);
    EACH_ROW cells[TEAM][row][row] = plus(cells[TEAM][row][row], from_real(shift));
#endif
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

    EACH_ROW {
        IN_LOCAL T *const vector = cells[TEAM][row];
        const real_t length = length_of(vector, rows);
        for (u32 k = 0; IS_HERMITIAN && k < rows; k++) vector[k] = unscaled(vector[k], length);
        VALUE(row) = IS_HERMITIAN ? rayleigh_quotient(vector, given, rows, scale) : length;
    }
    BARRIER;
    for (u32 row = SLICE; has_job && row < rows; row += SLICES) {
        const real_t key = key_of(VALUE(row));
        u64 rank = matrix * rows;
        for (u32 other = 0; other < rows; other++) rank += other < row ? key_of(VALUE(other)) <= key : key_of(VALUE(other)) < key;
        if (LINE == 0) values[rank] = VALUE(row) * unit;
        EACH(item, ITEMS) {
            if (step != 0 && item * LINES + LINE < rows) vectors[rank * rows + item * LINES + LINE] = CELL(row, item);
        }
    }
}
