// Attention on any GPU. Both of its products are made as in matmul/portable/kernel.h, from a left panel of ROWS
// lines and a right one, each of DEPTH steps. For the scores, those hold queries and keys. For the sums, they hold
// the powers of the scores, and the values.
//
// The threads form LEFT_MEMBERS rows of DEPTH. Each has OWN_ROWS rows, and of those OWN_KEYS scores and
// OWN_COLUMNS sums. So a panel of powers takes one column of scores from each thread, and its keys are not
// neighbours.
//
// PACK  sums that move in one access to local memory. Packets of as many elements are fetched
#define PACK_AT(cell) (*(IN_LOCAL u128 *)(cell))
// The index in the tile of a thread's line `own`. The threads' packs interleave.
#define SPREAD(own, member, members) (((own) / PACK * (members) + (member)) * PACK + (own) % PACK)
// The padding keeps a warp's stores down a panel in different banks.
#define LEFT_PITCH (ROWS + PACK)
#define RIGHT_PITCH ((KEYS > VALUE_COLUMNS ? KEYS : VALUE_COLUMNS) + PACK)
#define PANELS (DEPTH * (LEFT_PITCH + RIGHT_PITCH))
#define FETCHES(lines) (((lines) * DEPTH / PACK + THREADS - 1) / THREADS)
#define SUM_OF(a, b) ((a) + (b))
typedef PACKET(element_t, PACK, word_t) packet_t;
typedef PACKET(sum_t, PACK, u128) pack_t;

KERNEL void RESIDENT_GROUPS_OF(THREADS, 1) attention(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(u128, scratch, [2 * PANELS / PACK]);
    IN_LOCAL sum_t *const cells = (IN_LOCAL sum_t *)scratch;
    $FIND_JOB
    // Threads are paired as in the portable matmul, so that NVIDIA's local memory serves 16 at once.
    const u32 thread = LOCAL_ID % THREADS, pair = LEFT_MEMBERS > 1 ? 2 : 1, strip = LEFT_MEMBERS * DEPTH / 2;
    const u32 left_member = thread % strip / (pair * DEPTH / 2) * pair + thread % pair;
    const u32 right_member = thread / strip * (DEPTH / 2) + thread / pair % (DEPTH / 2);

    GLOBAL const element_t *own_queries[FETCHES(ROWS)];
    #pragma unroll
    for (u32 unrolled = 0; unrolled < FETCHES(ROWS); unrolled++)
        own_queries[unrolled] = ROW_OF(q, min(first_row + (unrolled * THREADS + thread) / (DEPTH / PACK), last_row));
    GLOBAL const element_t *const own_keys = k + MATRIX_OF(k), *const own_values = v + MATRIX_OF(v) + first_column;
    packet_t fetched_queries[FETCHES(ROWS)], fetched_keys[FETCHES(KEYS)], fetched_values[FETCHES(VALUE_COLUMNS)];

    sum_t sums[OWN_ROWS][OWN_COLUMNS] = {{0}}, greatest[OWN_ROWS], total[OWN_ROWS];
    #pragma unroll
    for (u32 row = 0; row < OWN_ROWS; row++) greatest[row] = HIDDEN, total[row] = 0;
    u32 panels = 0;
    $FETCH_FOR_SCORES{start, 0}
    #pragma unroll 1
    for (; start < end; start += KEYS) {
        sum_t scores[OWN_ROWS][OWN_KEYS] = {{0}};
        #pragma unroll 1
        for (u32 term = 0; term < width; term += DEPTH) {
            panels = PANELS - panels;
            $STASH_ACROSS{fetched_queries, ROWS, 0, LEFT_PITCH}
            $STASH_ACROSS{fetched_keys, KEYS, DEPTH * LEFT_PITCH, RIGHT_PITCH}
            if (term + DEPTH < width) {
                $FETCH_FOR_SCORES{start, term + DEPTH}
            }
            BARRIER;
            $MULTIPLY{scores, OWN_KEYS}
        }
        $FETCH_VALUES{0}
        $SOFTMAX
        #pragma unroll 1
        for (u32 own = 0; own < OWN_KEYS; own++) {
            panels = PANELS - panels;
            #pragma unroll
            for (u32 column = 0; column < OWN_KEYS; column++) {
                if (column != own) continue;
                $PUBLISH{scores[row][column]}
            }
            #pragma unroll
            for (u32 unrolled = 0; unrolled < FETCHES(VALUE_COLUMNS); unrolled++) {
                const u32 cell = (unrolled * THREADS + thread) * PACK;
                if (cell >= DEPTH * VALUE_COLUMNS) break;
                pack_t pack;
                #pragma unroll
                for (u32 lane = 0; lane < PACK; lane++) pack.lane[lane] = $WIDEN{fetched_values[unrolled].lane[lane]};
                PACK_AT(cells + panels + DEPTH * LEFT_PITCH + cell / VALUE_COLUMNS * RIGHT_PITCH
                    + cell % VALUE_COLUMNS) = pack.bits;
            }
            if (own + 1 < OWN_KEYS) {
                $FETCH_VALUES{own + 1}
            } else {
                $FETCH_FOR_SCORES{start + KEYS, 0}
            }
            BARRIER;
            $MULTIPLY{sums, OWN_COLUMNS}
        }
    }

    sum_t own_numbers[OWN_ROWS];
    #pragma unroll
    for (u32 row = 0; row < OWN_ROWS; row++) own_numbers[row] = total[row], total[row] = 0;
    $GATHER{total, SUM_OF}
    #pragma unroll
    for (u32 own = 0; own < OWN_ROWS; own++) {
        const u32 row = first_row + SPREAD(own, left_member, LEFT_MEMBERS);
        if (row > last_row) continue;
        const u64 place = PLACE_OF(row);
#if IS_SPLIT
        if (first_column == 0 && right_member == 0) maxima[place] = greatest[own], totals[place] = total[own];
#endif
        const sum_t weight = weight_for(total[own]);
        #pragma unroll
        for (u32 first = 0; first < OWN_COLUMNS; first += PACK) {
            const u32 column = first_column + SPREAD(first, right_member, DEPTH);
            PACKET(results_t, PACK, results_word_t) packet;
            #pragma unroll
            for (u32 lane = 0; lane < PACK; lane++) packet.lane[lane] = narrowed(sums[own][first + lane] * weight);
            if (column < value_width) *(GLOBAL results_word_t *)(results + place * value_width + column) = packet.bits;
        }
    }
}
