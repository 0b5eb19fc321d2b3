// The thin QR factorisation of a small matrix, or of each tile of a tall one, by Householder's reflections. A thread
// holds part of a column. The reflections take the place of the zeros that they make, and then Q takes theirs.
//
// Rows are dealt out to the slices in turn, so that only a thread's first few items can be on or above the diagonal.
#define HEIGHT (SLICES * ITEMS)
#define ROW(item) ((item) * SLICES + SLICE)
#define IS_NEAR_TOP(item) ((item) * SLICES < LINES)
#define VECTOR(k, item) vectors[(k) % 2][TEAM][SLICE * ITEMS + (item)]
// Leaves this thread's part of the product of its column and the step's vector. Four chains hide the latency.
#define MULTIPLY(k) { \
    T sums[4] = { ZERO, ZERO, ZERO, ZERO }; \
    _Pragma("unroll") \
    for (u32 item = 0; item < ITEMS; item++) \
        sums[item % 4] = plus_product(sums[item % 4], conjugate(VECTOR(k, item)), items[item]); \
    partials[LOCAL_ID] = plus(plus(sums[0], sums[1]), plus(sums[2], sums[3])); \
}

FUNCTION T total_of(IN_LOCAL const T *partials, u32 column) {
    T total = ZERO;
    #pragma unroll
    for (u32 slice = 0; slice < SLICES; slice++) total = plus(total, partials[(TEAM * SLICES + slice) * LINES + column]);
    return total;
}

KERNEL void GROUP_OF(THREADS) householder(GLOBAL T *q, GLOBAL T *r, GLOBAL const T *panels, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, vectors, [2][TEAMS][PADDED(HEIGHT)]) ALIGNED(16);
    LOCAL(T, partials, [THREADS]);
    LOCAL(T, heads, [TEAMS][LINES]);
    LOCAL(real_t, weights, [TEAMS][LINES]);
    FIND_JOB;
    const u32 column = LINE, height = column < columns ? min(rows - tile * HEIGHT, (u32)HEIGHT) : 0;
    const u64 start = (matrix * rows + tile * HEIGHT) * columns + column;
    T items[ITEMS], diagonal = ZERO;
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++) items[item] = ROW(item) < height ? panels[start + ROW(item) * columns] : ZERO;

    #pragma unroll 1
    for (u32 k = 0; k < columns; k++) {
        if (column == k) {
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++) VECTOR(k, item) = IS_NEAR_TOP(item) && ROW(item) <= k ? ZERO : items[item];
        }
        BARRIER;
        MULTIPLY(k)
        T head = ZERO;
        #pragma unroll
        for (u32 item = 0; item < ITEMS; item++) head = IS_NEAR_TOP(item) && ROW(item) == k ? items[item] : head;
        if (SLICE == k % SLICES) heads[TEAM][column] = head;
        BARRIER;
        if (column >= k) {
            const Reflection own = reflection_of(heads[TEAM][k], real_of(total_of(partials, k)));
            const T product = plus_product(total_of(partials, column), conjugate(own.head), heads[TEAM][column]);
            const T multiple = column == k ? ZERO : scaled(product, -own.weight);
            head = column == k ? own.head : plus_product(head, own.head, multiple);
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++)
                items[item] = IS_NEAR_TOP(item) && ROW(item) == k ? head : plus_product(items[item], VECTOR(k, item), multiple);
            if (column == k) diagonal = own.image;
            if (column == k && SLICE == 0) weights[TEAM][k] = own.weight;
        }
    }
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++) {
        if (IS_NEAR_TOP(item) && has_job && column < columns && ROW(item) < columns)
            r[(job * columns + ROW(item)) * columns + column] = ROW(item) < column ? items[item] : ROW(item) == column ? diagonal : ZERO;
        if (IS_NEAR_TOP(item) && ROW(item) < column) items[item] = ZERO;
    }
    BARRIER;

    // The reflections go in the opposite order, on the columns of the identity.
    #pragma unroll 1
    for (u32 left = columns; left > 0; left--) {
        const u32 k = left - 1;
        if (column == k) {
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++) {
                VECTOR(k, item) = items[item];
                items[item] = from_real(IS_NEAR_TOP(item) && ROW(item) == k ? 1 : 0);
            }
        }
        BARRIER;
        MULTIPLY(k)
        BARRIER;
        if (column >= k) {
            const T multiple = scaled(total_of(partials, column), -weights[TEAM][k]);
            #pragma unroll
            for (u32 item = 0; item < ITEMS; item++) items[item] = plus_product(items[item], VECTOR(k, item), multiple);
        }
    }
    // The last of several tiles is stored whole, so that they are a batch of equal matrices.
    const u32 stored = tiles == 1 ? rows : HEIGHT;
    #pragma unroll
    for (u32 item = 0; item < ITEMS; item++) {
        if (has_job && column < columns && ROW(item) < stored) q[(job * stored + ROW(item)) * columns + column] = items[item];
    }
}
