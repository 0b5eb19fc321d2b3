// A team of threads takes a block of ROWS rows, and its members take turns along them. The teams of
// a group make a band. A thread's batch is TURNS by LINES packets of WIDTH elements, which lie along
// a row, or else ACROSS the rows; then neighbouring threads are in different teams.
// The batch is in STRETCHES of consecutive columns: one for each turn, but just one in a scan across rows.
LOCAL(u32, shuffle_buffer, [SHUFFLE_WORDS * THREADS]);
const u32 team = 1u << team_shift, teams = THREADS >> team_shift, nearest = IS_OUTER ? teams : 1;
const u32 member = IS_OUTER ? LOCAL_ID * team / THREADS : LOCAL_ID & (team - 1);
const u32 team_index = IS_OUTER ? LOCAL_ID & (teams - 1) : LOCAL_ID >> team_shift;
#if SPLIT
const u32 split = (u32)GROUP_ID / (u32)row_block_count, row_block = (u32)GROUP_ID - split * (u32)row_block_count;
#else
const index_t split = 0, row_block = GROUP_ID;
#endif
const index_t block = (index_t)row_block * teams + team_index;
bool has_rows = block < block_count;
$FIND_BLOCK
const index_t top = $BLOCK_ROW * ROWS;
const index_t first = split * split_length, last = min(first + split_length, reduce_length);
const index_t step_length = STRETCHES < UNROLL_FACTOR ? 1 : team * COLUMNS, iteration_length = team * COLUMNS * UNROLL_FACTOR;
