// Brings a matrix to the form zᴴ · a · z, which is upper triangular but for blocks of two rows on its diagonal. First,
// reflections clear all below the subdiagonal. Then each of Francis's sweeps makes a bulge at the top, from two shifts,
// and chases it to the bottom. A real matrix stays real, so its eigenvalues come in exact conjugate pairs.
//
// A group takes a matrix, in global memory; or a thread does, if LINES is 1. The largest element is near 1. Each row of
// the result starts with an extra zero. If `step` is 0, only the blocks on its diagonal are right, and z is not stored.
// A matrix that has not converged gets a NaN.
#define H(row, column) h[(u64)(row) * (rows + 1) + (u32)((column) + 1)]
#if LINES == 1
#define AWAIT_TEAM
#else
#define AWAIT_TEAM GLOBAL_BARRIER
#endif
// After so many sweeps that found no eigenvalue, the shifts are changed to break any symmetry.
#define PATIENCE 10

// The vector of a reflection stays in its column of the matrix, but for its head.
typedef struct { GLOBAL const T *first; u32 count, stride; real_t scale; } Vector;

FUNCTION T element_of(Vector u, u32 index, T head, bool is_conjugated) {
    const T element = index == 0 ? head : scaled(u.first[(u64)index * u.stride], u.scale);
    return is_conjugated ? conjugate(element) : element;
}

FUNCTION void reflect(GLOBAL T *line, u32 stride, Vector u, Reflection own, bool is_row) {
    T share = ZERO;
    for (u32 i = 0; i < u.count; i++) share = plus_product(share, element_of(u, i, own.head, !is_row), line[(u64)i * stride]);
    share = scaled(share, -own.weight);
    for (u32 i = 0; i < u.count; i++) line[(u64)i * stride] = plus_product(line[(u64)i * stride], element_of(u, i, own.head, is_row), share);
}

// Clears `count - 1` elements below H(first, first - 1), within the block of rows from `start` to `end`.
FUNCTION void clear_column(GLOBAL T *h, GLOBAL T *z, u32 rows, bool has_vectors, u32 start, u32 end, u32 first, u32 count) {
    real_t size = 0, tail = 0;
    for (u32 i = 0; i < count; i++) size += size_of(H(first + i, first - 1));
    const real_t unit = unit_of(size);
    const Vector u = {&H(first, first - 1), count, rows + 1, 1 / unit};
    for (u32 i = 1; i < count; i++) tail += squared(element_of(u, i, ZERO, false));
    const Reflection own = reflection_of(scaled(*u.first, u.scale), tail);
    for (u32 column = first + LINE; column < (has_vectors ? rows : end); column += LINES) reflect(&H(first, column), rows + 1, u, own, false);
    AWAIT_TEAM;
    for (u32 row = (has_vectors ? 0 : start) + LINE; row < min(first + count + 1, end); row += LINES) reflect(&H(row, first), 1, u, own, true);
    for (u32 row = LINE; has_vectors && row < rows; row += LINES) reflect(z + (u64)first * rows + row, rows, u, own, true);
    AWAIT_TEAM;
    for (u32 i = LINE; i < count; i += LINES) H(first + i, first - 1) = i == 0 && first > start ? scaled(own.image, unit) : ZERO;
}

// It is NaN if T has no such root.
FUNCTION T root_of(T square) {
#if IS_COMPLEX
    const real_t larger = sqrt((modulus(square) + fabs(square.re)) / 2), smaller = larger > 0 ? square.im / (2 * larger) : 0;
    return square.re < 0 ? COMPLEX(smaller, larger) : COMPLEX(larger, smaller);
#else
    return sqrt(square);
#endif
}

// The shifts are the roots of (x - upper) · (x - lower) - coupling.
typedef struct { T upper, lower, coupling; } Shifts;

FUNCTION Shifts shifts_for(GLOBAL const T *h, u32 rows, u32 last, u32 sweeps) {
    Shifts own = {H(last - 1, last - 1), H(last, last), times(H(last - 1, last), H(last, last - 1))};
    if (sweeps % PATIENCE == PATIENCE - 1) {
        const real_t size = size_of(H(last, last - 1)) + size_of(H(last - 1, last - 2));
        own.upper = own.lower = plus(own.lower, from_real(size * 3 / 4));
        own.coupling = from_real(size * size * -7 / 16);
    }
    // Two distinct shifts can pull towards different eigenvalues for ever. So the nearer is used twice, if it is a T.
    const T half_gap = scaled(minus(own.upper, own.lower), (real_t)0.5f);
    const T root = root_of(plus_product(own.coupling, half_gap, half_gap));
    if (!isnan(real_of(root))) {
        const T offset = real_of(times(conjugate(half_gap), root)) < 0 ? plus(half_gap, root) : minus(half_gap, root);
        own.upper = own.lower = plus(own.lower, offset);
        own.coupling = ZERO;
    }
    return own;
}

KERNEL void GROUP_OF(THREADS) schur(GLOBAL T *forms, GLOBAL T *transposed_bases, GLOBAL const T *matrices, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    FIND_JOB;
#if LINES == 1
    if (!has_job) return;
#endif
    const bool has_vectors = step != 0;
    GLOBAL T *const h = forms + matrix * rows * (rows + 1), *const z = transposed_bases + (has_vectors ? matrix * rows * rows : 0);
    for (u32 column = LINE; column < rows; column += LINES) {
        H(column, -1) = ZERO;
        for (u32 row = 0; row < rows; row++) {
            H(row, column) = matrices[(matrix * rows + row) * rows + column];
            if (has_vectors) z[(u64)row * rows + column] = from_real(row == column ? 1 : 0);
        }
    }
    AWAIT_TEAM;
    for (u32 first = 1; first + 1 < rows; first++) clear_column(h, z, rows, has_vectors, 0, rows, first, rows - first);

    // The rows from `end` on are done. The sweeps work on those from `start`, where the subdiagonal is negligible.
    u32 end = rows, sweeps = 0;
    while (end > 0 && sweeps < 30 * max(rows, 10u)) {
        AWAIT_TEAM;
        // Small eigenvalues keep their digits if they can. Once the sweeps stall, more and more counts as negligible.
        const real_t least = EPSILON * fmax(EPSILON, (real_t)(sweeps / (2 * PATIENCE)));
        u32 start = end - 1;
        while (start > 0 && size_of(H(start, start - 1)) > fmax(EPSILON * (size_of(H(start - 1, start - 1)) + size_of(H(start, start))), least))
            start--;
        const bool is_done = end - start <= 2;
        AWAIT_TEAM;
        if (LINE == 0 && is_done) H(start, start - 1) = ZERO;
        if (LINE == 0 && !is_done) {
            // The first column of the product of both shifted matrices goes beside the block, to be cleared as a bulge is.
            const Shifts own = shifts_for(h, rows, end - 1, sweeps);
            const T gap = minus(H(start, start), own.upper), below = H(start + 1, start);
            H(start, start - 1) = plus_product(minus(times(gap, minus(H(start, start), own.lower)), own.coupling), H(start, start + 1), below);
            H(start + 1, start - 1) = times(below, plus(gap, minus(H(start + 1, start + 1), own.lower)));
            H(start + 2, start - 1) = times(below, H(start + 2, start + 1));
        }
        AWAIT_TEAM;
        for (u32 first = start; !is_done && first + 1 < end; first++) clear_column(h, z, rows, has_vectors, start, end, first, min(end - first, 3u));
        end = is_done ? start : end;
        sweeps = is_done ? 0 : sweeps + 1;
    }
    if (LINE == 0 && end > 0) H(0, 0) = from_real(f32_from_bits(0x7fc00000));
}
