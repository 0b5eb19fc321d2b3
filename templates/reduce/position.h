// A team of threads takes a block of ROWS rows, and its members take turns along them. The teams of
// a group make a band. A thread's batch is TURNS by LINES packets of WIDTH elements, which lie along
// a row, or else ACROSS the rows; then neighbouring threads are in different teams.
// The batch is in STRETCHES of consecutive columns: one for each turn, but just one in a scan across rows.
LOCAL(u32, mailbox, [MAILBOX_WORDS * THREADS]);
const u32 team = 1u << team_shift, teams = THREADS >> team_shift, nearest = ACROSS ? teams : 1;
const u32 member = ACROSS ? LOCAL_ID * team / THREADS : LOCAL_ID & (team - 1);
const u32 seat = ACROSS ? LOCAL_ID & (teams - 1) : LOCAL_ID >> team_shift;
#if SPLIT
const u32 part = (u32)GROUP_ID / (u32)band_count, band = (u32)GROUP_ID - part * (u32)band_count;
#else
const index_t part = 0, band = GROUP_ID;
#endif
const index_t block = (index_t)band * teams + seat;
bool has_rows = block < block_count;
$FIND_BLOCK
const index_t top = $BLOCK_ROW * ROWS;
const index_t first = part * split_length, last = min(first + split_length, reduce_length);
const index_t turn_length = STRETCHES < TURNS ? 1 : team * COLUMNS, batch_length = team * COLUMNS * TURNS;
