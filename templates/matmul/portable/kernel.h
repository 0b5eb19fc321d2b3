// Multiplies matrices and computes the outputs from the sums. Each group of THREADS takes a tile of LEFT_LINES
// by RIGHT_LINES. With split-K, a group sums only its split of K, the summed axis, and merge.h adds up the
// splits.
//
// DEPTH           steps along K in a panel. While one pair of panels is multiplied, the next is fetched
// SLICED_K        slices: sets of threads that each cover the tile, and take their own steps of a panel
// WARP_COLUMNS    threads across the tile that a warp spans
// RESIDENT        groups that a compute unit should have the registers for
// CELLS, PANELS   cells of local memory in all, and in one pair of panels
// sum_t, ZERO     the type of the sums, and its zero
// index_t         as in elementwise/flat.h, and so is MUL_HIGH
//
// For each operand, with the prefix LEFT_ or RIGHT_:
// OWN             lines that each thread keeps sums for
// MEMBERS         threads that share out the tile's lines
// IS_DEEP         whether the operand is contiguous along K
// WIDTH, FETCHES  elements in one load, and the loads that each thread makes for a panel
// BASE, SKEW      where its panel starts, and the padding that keeps its stores in different banks
$DEFINITIONS
KERNEL void RESIDENT_GROUPS_OF(THREADS, RESIDENT) $NAME(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(u128, scratch, [CELLS / PACK]);
    IN_LOCAL sum_t *const cells = (IN_LOCAL sum_t *)scratch;
    // A lone thread's number must not be a constant. Mesa 22.3 would then lose its stores to `cells`.
    const u32 thread = THREADS > 1 ? LOCAL_ID % THREADS : LOCAL_ID, split = (u32)GROUP_ID / (u32)block_count;
    const index_t tile = (index_t)GROUP_ID - split * block_count;
    $FIND_TILE
    const index_t left_first = $TILE_ROW * LEFT_LINES, left_count = row_count;
    const index_t right_first = $TILE_COLUMN * RIGHT_LINES$IN_STRIPE, right_count = column_count;

    // Neighbouring threads read the same pack of the right panel, and threads two apart read the same pack of
    // the left. NVIDIA's local memory then serves 16 threads at once, and not 8.
    const u32 pair = LEFT_MEMBERS > 1 ? 2 : 1, strip = LEFT_MEMBERS * WARP_COLUMNS;
    const u32 slice = thread / (THREADS / SLICED_K), in_strip = thread % strip;
    const u32 left_member = in_strip / (pair * WARP_COLUMNS) * pair + in_strip % pair;
    const u32 right_member = thread % (THREADS / SLICED_K) / strip * WARP_COLUMNS + in_strip / pair % WARP_COLUMNS;

    sum_t sums[LEFT_OWN][RIGHT_OWN] = {{0}};
    $DECLARE
    u32 panels = 0;

    // The split's last panels may be incomplete. They are multiplied first, so that the loop needs no guard.
    index_t start = split * split_length;
    const index_t end = min(start + split_length, term_count);
    const index_t last = start + (end - start - 1) / DEPTH * DEPTH;
    $FETCH{last, step < end - last}
    $STASH
    if (start < last) {
        $FETCH{start, true}
    }
    BARRIER;
    $READ{0}
    NO_UNROLL
    do {
        #pragma unroll
        for (u32 step = 0; step < DEPTH / SLICED_K - 1; step++) {
            $READ{step + 1}
            $MULTIPLY{step % 2}
        }
        panels = PANELS - panels;
        start += DEPTH;
        $STASH
        // The fetch comes before the barrier. After it, a compiler would delay the loads until just before
        // their use.
        if (start < last) {
            $FETCH{start, true}
        }
        BARRIER;
        $READ{0}
        $MULTIPLY{1}
    } while (start <= last);

    $EPILOGUE
}
