// The eigenvectors of an upper triangular matrix whose largest element is near 1, as columns. A thread finds one of
// them by back substitution. Those of a defective matrix grow without bound, so it scales them down as it goes.
#define X(row) vectors[(matrix * rows + (row)) * rows + tile]
#define A(row, column) triangles[(matrix * rows + (row)) * rows + (column)]

KERNEL void GROUP_OF(THREADS) eigenvectors(GLOBAL T *vectors, GLOBAL const T *triangles, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    FIND_JOB;
    if (!has_job) return;
    // An eigenvalue that is repeated moves by its rounding error.
    const real_t least = fmax(EPSILON * size_of(A(tile, tile)), TINY);
    for (u32 row = tile; row < rows; row++) X(row) = from_real(row == tile ? 1 : 0);
    for (u32 row = tile; row-- > 0;) {
        T sum = ZERO;
        for (u32 k = row + 1; k <= tile; k++) sum = plus_product(sum, A(row, k), X(k));
        const T gap = minus(A(tile, tile), A(row, row));
        X(row) = divided(sum, size_of(gap) < least ? from_real(least) : gap);
        const real_t unit = unit_of(size_of(X(row)));
        for (u32 k = row; unit > 1 && k <= tile; k++) X(k) = unscaled(X(k), unit);
    }
}
