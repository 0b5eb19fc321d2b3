// Fills one operand's panel in a stage from its prologue, with zeros past the end of the sums.
#pragma unroll 8
for (u32 taken = 0; taken < $SIDE{ROWS} * $SIDE{COLUMNS} / $SIDE{WIDTH}; taken += $THREADS) {
    const u32 run = $SIDE{COLUMNS} / $SIDE{WIDTH}, is_even = $THREADS % run == 0;
    const u32 down = is_even ? taken / run + thread / run : (taken + thread) / run;
    const u32 across = (is_even ? thread % run : (taken + thread) % run) * $SIDE{WIDTH};
    if (taken + $THREADS > $SIDE{ROWS} * run && down >= $SIDE{ROWS}) break;
    const u32 bytes = across * sizeof(piece_t), strip = $IS_SWIZZLED ? bytes / $SIDE{PITCH} : 0;
    const u32 offset = (strip * ($SIDE{ROWS} - 1) + down) * $SIDE{PITCH} + bytes;
    u8 *const cell = scratch + $STAGE + $SIDE{BASE} + ($IS_SWIZZLED ? offset ^ (offset >> 3 & $SIDE{PITCH} - 16) : offset);

    const index_t term = $START + ($SIDE{IS_DEEP} ? across : down);
    const bool is_inside = term < term_count;
    // Lines past the edge are clamped to the edge. Their sums are never used.
    const index_t own_term = is_inside ? term : 0, own_line = min($SIDE{first} + ($SIDE{IS_DEEP} ? down : across),
        ($SIDE{IS_LEFT} ? row_count : column_count) - ($SIDE{IS_DEEP} ? 1 : $SIDE{WIDTH}));
    $PROLOGUE{cell}
}
