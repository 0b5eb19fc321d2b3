// The thin QR factorisation of a small matrix, or of each tile of a tall one, by Householder's reflections. They take
// the place of the zeros that they make, and then Q takes theirs.
//
// In each step, every thread multiplies its part of the step's vector by its columns. Then one thread for each column
// adds up those products, and tells the others what multiple of the vector to subtract.
//
// Rows are dealt out to the slices in turn, so that only a thread's first few items can be on or above the diagonal.
#define ROW(item) ((item) * SLICES + SLICE)
#define IS_NEAR_TOP(item) ((item) * SLICES < WIDTH)
#define IS_ROW(item, k) (IS_NEAR_TOP(item) && ROW(item) == (k))

FUNCTION T product_of(const T *vector, const T *column) {
    T sums[2] = { ZERO, ZERO };
    EACH(item, ITEMS) sums[item % 2] = plus_product(sums[item % 2], conjugate(vector[item]), column[item]);
    return plus(sums[0], sums[1]);
}

FUNCTION T total_of(IN_LOCAL const T *partials, u32 column) {
    T sums[2] = { ZERO, ZERO };
    EACH(slice, SLICES) sums[slice % 2] = plus(sums[slice % 2], partials[slice * WIDTH + column]);
    return plus(sums[0], sums[1]);
}

KERNEL void GROUP_OF(THREADS) householder(GLOBAL T *q, GLOBAL T *r, GLOBAL const T *panels, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, vectors, [TEAMS * SLICES][PADDED(ITEMS)]) ALIGNED(16);
    LOCAL(T, partials, [TEAMS][SLICES * WIDTH]);
    // For each column: its element in the step's row, before and after the step, and its multiple of the vector.
    LOCAL(T, heads, [2][TEAMS][WIDTH]);
    LOCAL(T, multiples, [TEAMS][WIDTH]);
    LOCAL(T, diagonal, [TEAMS][WIDTH]);
    LOCAL(real_t, weights, [TEAMS][WIDTH]);
    FIND_JOB;
    const u32 height = min(rows - tile * HEIGHT, (u32)HEIGHT), summed = SLICE * LINES + LINE, part = LOCAL_ID / LINES;
    const u64 start = (matrix * rows + tile * HEIGHT) * columns;
    T items[ACROSS][ITEMS], vector[ITEMS];
    EACH(lane, ACROSS) EACH(item, ITEMS) {
        const bool is_read = ROW(item) < height && COLUMN(lane) < columns;
        items[lane][item] = is_read ? panels[start + ROW(item) * columns + COLUMN(lane)] : ZERO;
    }

    EACH(own, ACROSS) {
        #pragma unroll 1
        for (u32 k = own * LINES; k < END_OF_STEPS(own, columns); k++) {
            if (COLUMN(own) == k)
                EACH(item, ITEMS) vectors[part][item] = IS_NEAR_TOP(item) && ROW(item) <= k ? ZERO : items[own][item];
            BARRIER;
            EACH(item, ITEMS) vector[item] = vectors[part][item];
            EACH(lane, ACROSS) {
                if (lane < own) continue;
                partials[TEAM][SLICE * WIDTH + COLUMN(lane)] = product_of(vector, items[lane]);
                EACH(item, ITEMS) if (IS_ROW(item, k)) heads[0][TEAM][COLUMN(lane)] = items[lane][item];
            }
            BARRIER;
            if (k <= summed && summed < WIDTH) {
                const Reflection reflection = reflection_of(heads[0][TEAM][k], real_of(total_of(partials[TEAM], k)));
                const T head = heads[0][TEAM][summed];
                const T product = plus_product(total_of(partials[TEAM], summed), conjugate(reflection.head), head);
                const T multiple = summed == k ? ZERO : scaled(product, -reflection.weight);
                multiples[TEAM][summed] = multiple;
                heads[1][TEAM][summed] = summed == k ? reflection.head : plus_product(head, reflection.head, multiple);
                if (summed == k) diagonal[TEAM][k] = reflection.image, weights[TEAM][k] = reflection.weight;
            }
            BARRIER;
            EACH(lane, ACROSS) {
                if (lane < own || (lane == own && COLUMN(own) < k)) continue;
                const T multiple = multiples[TEAM][COLUMN(lane)], head = heads[1][TEAM][COLUMN(lane)];
                EACH(item, ITEMS)
                    items[lane][item] = IS_ROW(item, k) ? head : plus_product(items[lane][item], vector[item], multiple);
            }
        }
    }
    EACH(lane, ACROSS) EACH(item, ITEMS) {
        const u32 row = ROW(item), column = COLUMN(lane);
        if (IS_NEAR_TOP(item) && has_job && column < columns && row < columns)
            r[(job * columns + row) * columns + column] = row < column ? items[lane][item] : row == column ? diagonal[TEAM][row] : ZERO;
        if (IS_NEAR_TOP(item) && row < column) items[lane][item] = ZERO;
    }

    // The reflections go in the opposite order, on the columns of the identity.
    EACH(done, ACROSS) {
        const u32 own = ACROSS - 1 - done;
        #pragma unroll 1
        for (u32 end = END_OF_STEPS(own, columns); end > own * LINES; end--) {
            const u32 k = end - 1;
            if (COLUMN(own) == k) EACH(item, ITEMS) {
                vectors[part][item] = items[own][item];
                items[own][item] = from_real(IS_ROW(item, k) ? 1 : 0);
            }
            BARRIER;
            EACH(item, ITEMS) vector[item] = vectors[part][item];
            EACH(lane, ACROSS) if (lane >= own) partials[TEAM][SLICE * WIDTH + COLUMN(lane)] = product_of(vector, items[lane]);
            BARRIER;
            if (k <= summed && summed < WIDTH) multiples[TEAM][summed] = scaled(total_of(partials[TEAM], summed), -weights[TEAM][k]);
            BARRIER;
            EACH(lane, ACROSS) {
                if (lane < own || (lane == own && COLUMN(own) < k)) continue;
                const T multiple = multiples[TEAM][COLUMN(lane)];
                EACH(item, ITEMS) items[lane][item] = plus_product(items[lane][item], vector[item], multiple);
            }
        }
    }
    // The last of several tiles is stored whole, so that they are a batch of equal matrices.
    const u32 stored = tiles == 1 ? rows : HEIGHT;
    EACH(lane, ACROSS) EACH(item, ITEMS) {
        if (has_job && COLUMN(lane) < columns && ROW(item) < stored)
            q[(job * stored + ROW(item)) * columns + COLUMN(lane)] = items[lane][item];
    }
}
