// Readies the eigenproblem of diag(d) + rho · z · zᵀ for `secular.h`, where d is in ascending order and the norm is
// near 1. An element of z becomes zero if it is negligible, or if a rotation can move it to the next one and leave
// diag(d) nearly diagonal. Its element of d is then an eigenvalue, and the other *poles* are well apart.
//
// Each rotation is stored at its later index, with the earlier one as its partner. One thread takes a whole problem.
#define TOLERANCE (4 * EPSILON)

KERNEL void GROUP_OF(THREADS) deflate(
    GLOBAL T *poles,
    GLOBAL T *weights,
    GLOBAL i32 *partners,
    GLOBAL T *rotations,
    GLOBAL const T *d,
    GLOBAL const T *z,
    GLOBAL const T *rhos,
    SIZES)
{
    AWAIT_EARLIER_LAUNCHES;
    FIND_JOB;
    const u64 start = matrix * rows;
    const T rho = rhos[matrix];
    i32 last = -1;
    T last_pole = 0, last_weight = 0;
    for (u32 i = 0; has_job && i < rows; i++) {
        T pole = d[start + i], weight = rho * fabs(z[start + i]) <= TOLERANCE ? 0 : z[start + i], cosine = 1, sine = 0;
        i32 partner = -1;
        const T gap = pole - last_pole, square = weight * weight + last_weight * last_weight;
        if (weight != 0 && last >= 0 && fabs(gap * weight * last_weight) <= TOLERANCE * square) {
            const T length = sqrt(square);
            cosine = weight / length;
            sine = -last_weight / length;
            poles[start + last] = last_pole + gap * sine * sine;
            weights[start + last] = 0;
            pole -= gap * sine * sine;
            weight = length;
            partner = last;
        }
        poles[start + i] = pole;
        weights[start + i] = weight;
        partners[start + i] = partner;
        rotations[2 * (start + i)] = cosine;
        rotations[2 * (start + i) + 1] = sine;
        if (weight != 0) last = i, last_pole = pole, last_weight = weight;
    }
}
