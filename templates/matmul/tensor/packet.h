// Finds where one of this thread's packets lies in a computed panel. Lines past the edge are clamped to the edge.
// Their sums are never used.
const u32 run = $SIDE{COLUMNS} / $SIDE{WIDTH}, taken = packet * $FILLERS;
const u32 down = $FILLERS % run == 0 ? taken / run + thread / run : (taken + thread) / run;
const u32 across = ($FILLERS % run == 0 ? thread : taken + thread) % run * $SIDE{WIDTH};
const index_t own_line = min($SIDE{first} + ($SIDE{IS_DEEP} ? down : across),
    ($SIDE{IS_LEFT} ? row_count : column_count) - ($SIDE{IS_DEEP} ? 1 : $SIDE{WIDTH}));
