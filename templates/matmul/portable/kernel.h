// Multiplies matrices, a tile of LEFT_LINES by RIGHT_LINES to each group of THREADS, and computes the
// outputs from the sums. Where the grid has several parts, each sums its own stretch for merge.h.
//
// DEPTH           steps in a panel. While one pair of panels is multiplied, the next is fetched
// SLICES          sets of threads that each cover the tile, and take their own steps of a panel
// WARP_COLUMNS    threads across the tile that a warp spans
// RESIDENT        groups that a compute unit should have the registers for
// sum_t           the type that is summed in, and ZERO, its zero
// index_t         as in elementwise.h, and so is MUL_HIGH
//
// And for each side, LEFT_ and RIGHT_:
// OWN             lines that each thread keeps sums for, and MEMBERS, the threads that share the tile's
// IS_DEEP         whether the factor's neighbours lie along the sums, and WIDTH, how many move at once
// BASE, SKEW      where its panel starts, and what keeps its stores in different banks
KERNEL void RESIDENT_GROUPS_OF(THREADS, RESIDENT) $NAME(
    $PARAMETERS)
{
    LOCAL(u128, scratch, [CELLS / PACK]);
    IN_LOCAL sum_t *const cells = (IN_LOCAL sum_t *)scratch;
    const u32 thread = LOCAL_ID % THREADS, split = (u32)GROUP_ID / (u32)block_count;
    const index_t tile = (index_t)GROUP_ID - split * block_count;
    $FIND_TILE
    const index_t left_first = $TILE_ROW * LEFT_LINES, left_count = row_count;
    const index_t right_first = $TILE_COLUMN * RIGHT_LINES, right_count = column_count;

    // Neighbouring threads read the same pack of the right panel, and the next but one the same of the
    // left. NVIDIA's local memory then serves 16 threads at once, and not 8.
    const u32 pair = LEFT_MEMBERS > 1 ? 2 : 1, strip = LEFT_MEMBERS * WARP_COLUMNS;
    const u32 slice = thread / (THREADS / SLICED_K), in_strip = thread % strip;
    const u32 left_member = in_strip / (pair * WARP_COLUMNS) * pair + in_strip % pair;
    const u32 right_member = thread % (THREADS / SLICED_K) / strip * WARP_COLUMNS + in_strip / pair % WARP_COLUMNS;

    sum_t sums[LEFT_OWN][RIGHT_OWN] = {{0}};
    $DECLARE
    u32 panels = 0;

    // The part's last panels may be ragged. They go first, so that the loop needs no guard.
    index_t start = split * split_length;
    const index_t end = min(start + split_length, reduce_length);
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
        // After the barrier, a compiler would put this off until just before it is needed.
        if (start < last) {
            $FETCH{start, true}
        }
        BARRIER;
        $READ{0}
        $MULTIPLY{1}
    } while (start <= last);

    $EPILOGUE
}
