// The second half of a step of `reflect.h`. In one pass over the rest of the matrix, it makes the changes of the step
// before, and multiplies the result by this step's v. A team takes ITEMS rows.
KERNEL void GROUP_OF(THREADS) update(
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
    const u32 top = step + 1 + tile * ITEMS;
    const u64 start = (matrix * rows + top) * rows;
    GLOBAL const T *const from = (step == 0 ? matrices : rest) + start, *const v = reflections + (matrix * rows + step) * rows;
    // At the first step w is zero, so any finite numbers can stand for the earlier v.
    GLOBAL const T *const earlier = v - (step == 0 ? 0 : rows);
    GLOBAL T *const p = vectors + 2 * matrix * rows, *const w = p + rows;
    const u32 count = has_job ? min(rows - top, (u32)ITEMS) : 0;

    T own_vs[ITEMS], own_ws[ITEMS], sums[ITEMS];
    EACH(item, ITEMS) {
        own_vs[item] = item < count ? negated(earlier[top + item]) : ZERO;
        own_ws[item] = item < count ? negated(w[top + item]) : ZERO;
        sums[item] = ZERO;
    }
    // Each thread keeps the same columns from step to step, so that its loads stay aligned.
    for (u32 column = step + 1 + (LINE + LINES - (step + 1) % LINES) % LINES; column < rows; column += LINES) {
        const T across_v = conjugate(earlier[column]), across_w = conjugate(w[column]), next = v[column];
        T elements[ITEMS];
        EACH(item, ITEMS) elements[item] = item < count ? from[(u64)item * rows + column] : ZERO;
        EACH(item, ITEMS) {
            const T element = plus_product(plus_product(elements[item], own_vs[item], across_w), own_ws[item], across_v);
            if (item < count) rest[start + (u64)item * rows + column] = element;
            sums[item] = plus_product(sums[item], element, next);
        }
    }
    EACH(item, ITEMS) {
        const T total = sum_over_team(sums[item], cells[TEAM]);
        if (LINE == 0 && item < count) p[top + item] = total;
    }
}
