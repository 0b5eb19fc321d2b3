// As fetch.h, for an operand that a prologue computes.
#pragma unroll
for (u32 unrolled = 0; unrolled < $SIDE{FETCHES}; unrolled++) {
    $FIND_CELL
    const bool is_inside = is_in_panel && $GUARD;
    const index_t own_line = min($SIDE{first} + line, $SIDE{count} - ($SIDE{IS_DEEP} ? 1 : $SIDE{WIDTH}));
    const index_t own_term = is_inside ? $START + step : 0;
    $PROLOGUE{fetched}
}
