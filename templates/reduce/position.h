// Finds the positions that this thread takes. A team of threads takes a block of ROWS rows, and its members
// interleave along them. The blocks of a group's teams make a row block. A team takes the block of its own number,
// unless tiles.h reorders them.
//
// IS_OUTER        whether a packet of WIDTH elements lies across rows, and not along one. Neighbouring threads
//                 are then in different teams, and a team's members are `nearest` threads apart
// LINES, COLUMNS  the packets that a thread takes in one step, and the columns that they span
// UNROLL_FACTOR   steps in one iteration
// STRETCHES       runs of consecutive columns in a thread's iteration: one for each step, but one in an outer scan
// SHUFFLE_WORDS   words that each thread can pass through the shuffle buffer at once
LOCAL(u32, shuffle_buffer, [SHUFFLE_WORDS * THREADS]);
const u32 team = 1u << team_shift, teams = THREADS >> team_shift, nearest = IS_OUTER ? teams : 1;
const u32 member = IS_OUTER ? LOCAL_ID * team / THREADS : LOCAL_ID & (team - 1);
const u32 team_index = IS_OUTER ? LOCAL_ID & (teams - 1) : LOCAL_ID >> team_shift;
#if SPLIT
const u32 split = (u32)GROUP_ID / (u32)row_block_count, row_block = (u32)GROUP_ID - split * (u32)row_block_count;
#else
const index_t split = 0, row_block = GROUP_ID;
#endif
const index_t team_number = (index_t)row_block * teams + team_index, block = $BLOCK{team_number};
bool has_rows = team_number < block_count;
$FIND_BLOCK
const index_t top = $BLOCK_ROW * ROWS;
const index_t first = split * split_length, last = min(first + split_length, reduce_length);
const index_t step_length = STRETCHES < UNROLL_FACTOR ? 1 : team * COLUMNS,
    iteration_length = team * COLUMNS * UNROLL_FACTOR;
