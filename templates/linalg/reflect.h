// The first half of a step that makes a Hermitian matrix tridiagonal. The second is `update.h`.
//
// Step k reflects by I - v · vᴴ, which changes A to A - v · wᴴ - w · vᴴ, where p = A · v and w = p - (vᴴ · p / 2) · v.
// This kernel finds the w of the step before. With that it finds column k, and so this step's v.
//
// `rest` is the matrix without the changes of the step before. `vectors` has p and then w.
#define EARLIER_W(i) plus(p[i], scaled(earlier[i], -half_product))
#define ELEMENT(i) (step == 0 ? conjugate(row[i]) : plus_product( \
    plus_product(conjugate(row[i]), earlier[i], negated(conjugate(own_w))), EARLIER_W(i), negated(conjugate(own_v))))

KERNEL void GROUP_OF(THREADS) reflect(
    GLOBAL T *reflections,
    GLOBAL real_t *diagonals,
    GLOBAL T *subdiagonals,
    GLOBAL T *rest,
    GLOBAL T *vectors,
    GLOBAL const T *matrices,
    SIZES)
{
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, cells, [TEAMS][SUM_CELLS]);
    FIND_JOB;
    const u64 start = (matrix * rows + step) * rows;
    GLOBAL const T *const row = (step == 0 ? matrices : rest) + start;
    GLOBAL T *const v = reflections + start, *const p = vectors + 2 * matrix * rows;
    GLOBAL const T *const earlier = v - (step == 0 ? 0 : rows);
    const u32 end = has_job ? rows : 0;

    T sum = ZERO;
    #pragma unroll 4
    for (u32 i = step + LINE; i < (step == 0 ? 0 : end); i += LINES) sum = plus_product(sum, conjugate(earlier[i]), p[i]);
    const real_t half_product = real_of(sum_over_team(sum, cells[TEAM])) / 2;
    const T own_v = step == 0 ? ZERO : earlier[step], own_w = step == 0 ? ZERO : EARLIER_W(step);
    real_t tail = 0;
    #pragma unroll 4
    for (u32 i = step + 2 + LINE; i < end; i += LINES) tail += squared(ELEMENT(i));
    tail = real_of(sum_over_team(from_real(tail), cells[TEAM]));

    const Reflection own = reflection_of(step + 1 < rows ? ELEMENT(step + 1) : ZERO, tail);
    const real_t root = sqrt(own.weight);
    if (has_job && LINE == 0) {
        diagonals[matrix * rows + step] = real_of(ELEMENT(step));
        subdiagonals[matrix * rows + step] = own.image;
    }
    // All of a few elements' loads come before their stores, so that they are in flight together.
    for (u32 first = LINE; first < end; first += ITEMS * LINES) {
        T own_vs[ITEMS], own_ws[ITEMS];
        EACH(item, ITEMS) {
            const u32 i = first + item * LINES;
            const bool is_live = step < i && i < end;
            own_vs[item] = is_live ? scaled(i == step + 1 ? own.head : ELEMENT(i), root) : ZERO;
            own_ws[item] = is_live && step > 0 ? EARLIER_W(i) : ZERO;
        }
        EACH(item, ITEMS) {
            const u32 i = first + item * LINES;
            if (i < end) v[i] = own_vs[item], p[rows + i] = own_ws[item];
        }
    }
}
