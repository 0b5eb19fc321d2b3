// Runs several element-wise launches in one pass. Each group of THREADS takes a tile of TILE_ROWS by TILE_COLUMNS cells
// with its halo, and moves through `steps_per_group` slices of the mesh. A thread has WIDTH neighbouring columns.
//
// RANK                            the mesh's axes. With one, each step takes the group to its next tile instead
// SLICES_BEFORE, SLICES_AFTER     the halo, and likewise for rows and columns. The columns are those of whole threads
// STARTING_STEPS                  how many steps pass before the last level reaches the group's first slice
// GREATEST_LAG                    that of any level
// SAVED_LEVELS, HALO_THREADS      how many loaded levels other groups overwrite, and how many threads of each slice
//                                 are in the halo. Launch 0 saves those cells, and launch 1 does the work
//
// In each turn of the loop, a level with a lag of n is at step `turn - n`. Before it has its first slice, and toward
// the rim of the halo, a sweep computes numbers that mean nothing. No stored cell depends on them.
//
// In the mesh's interior nothing wraps, and each guard is known. A turn lies within it if its first cell is one of
// `inner_starts` cells from `inner_start` on, along each axis.

#define UNROLL 2
#define PREFETCH_STEPS 3

// The mesh wraps around, so that a roll is a shift like any other.
FUNCTION index_t wrapped(const index_t at, const index_t extent) {
    return at > (index_t)-1 / 2 ? at + extent : at >= extent ? at - extent : at;
}

#define WRAPPED(at, extent) (is_interior ? (at) : wrapped(at, extent))
#define SLICE(step) (RANK == 1 ? 0 : WRAPPED(front + (step) - SLICES_BEFORE, slices))
#define LEFT(step) (RANK == 1 ? (front + (step)) * TILE_COLUMNS : left)
#define COLUMN(step, across) WRAPPED(LEFT(step) + (across) - COLUMNS_BEFORE, columns)
#define OWN_COLUMNS(step) (is_interior ? TILE_COLUMNS : min((index_t)TILE_COLUMNS, columns - LEFT(step)))
#define IS_OWN_ROW(step) ((step) - SLICES_BEFORE < own_steps && down - ROWS_BEFORE < own_rows)
#define IS_NEEDED(step, across) ((step) < own_steps + SLICES_BEFORE + SLICES_AFTER && \
    down < own_rows + ROWS_BEFORE + ROWS_AFTER && (across) < OWN_COLUMNS(step) + COLUMNS_BEFORE + COLUMNS_AFTER)

// A group's saved halo has all the threads of the slices around its own, and then the halo threads of those.
#define HALO_SLICES (SLICES_BEFORE + SLICES_AFTER)
#define HALO_LENGTH (HALO_SLICES * THREADS + steps_per_group * HALO_THREADS)
#define SAVED(index, slot) (halos + ((u64)GROUP_ID * SAVED_LEVELS + (index)) * HALO_LENGTH + (slot))

KERNEL void RESIDENT_GROUPS_OF(THREADS, RESIDENT_GROUPS) $NAME(
    $PARAMETERS)
{
    $SHARE
    const index_t group = GROUP_ID, front = group / column_tiles / row_tiles * steps_per_group;
    const index_t top = group / column_tiles % row_tiles * TILE_ROWS, left = group % column_tiles * TILE_COLUMNS;
    const index_t own_steps = min(steps_per_group, step_count - front);
    const index_t own_rows = RANK == 3 ? min((index_t)TILE_ROWS, rows - top) : 1;
    const index_t down = RANK == 3 ? LOCAL_ID / THREADS_ACROSS : 0;
    const index_t row = RANK == 3 ? wrapped(top + down - ROWS_BEFORE, rows) : 0;
#if SAVED_LEVELS > 0
    for (index_t slot = LOCAL_ID; launch == 0 && slot < HALO_LENGTH; slot += THREADS) {
        const bool is_interior = false, is_own_slice = slot >= HALO_SLICES * THREADS;
        const index_t outer = slot / THREADS, rest = slot - HALO_SLICES * THREADS, place = rest % HALO_THREADS;
        const index_t step = is_own_slice ? SLICES_BEFORE + rest / HALO_THREADS :
            outer < SLICES_BEFORE ? outer : outer + own_steps;
        const index_t across = WIDTH * (!is_own_slice ? slot % THREADS :
            place < COLUMNS_BEFORE / WIDTH ? place : place + OWN_COLUMNS(step) / WIDTH);
        if (IS_NEEDED(step, across)) {
            $SAVE
        }
    }
    if (launch == 0) return;
#endif
    const index_t across = LOCAL_ID % THREADS_ACROSS * WIDTH;
    $DECLARE
    const bool is_inner_tile = RANK == 1 || left - COLUMNS_BEFORE - inner_start2 < inner_starts2 &&
        (RANK == 2 || top - ROWS_BEFORE - inner_start1 < inner_starts1);
    const index_t turn_count = own_steps + STARTING_STEPS;
    for (index_t turn = 0; turn < turn_count; turn++) {
        // Most turns are interior ones. The compiler drops their tests, and the sweeps over boundaries.
        const index_t oldest = front + turn - GREATEST_LAG;
        const index_t place = RANK == 1 ? oldest * TILE_COLUMNS - COLUMNS_BEFORE - inner_start2 :
            oldest - SLICES_BEFORE - inner_start0;
        const index_t places = !is_inner_tile ? 0 : RANK == 1 ? inner_starts2 : inner_starts0;
        const index_t interior_turns = place < places ? (places - place - 1) / (RANK == 1 ? TILE_COLUMNS : 1) : 0;
        #pragma unroll 1
        for (index_t rounds = min(interior_turns, turn_count - 1 - turn) / UNROLL; rounds > 0; rounds--) {
            // Unrolled, the levels can change places without being copied.
            #pragma unroll
            for (int copy = 0; copy < UNROLL; copy++, turn++) {
                const bool is_interior = true;
                $TURN
            }
        }
        const bool is_interior = false;
        $TURN
    }
}
