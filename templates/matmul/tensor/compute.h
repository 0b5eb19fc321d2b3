// Fills one operand's panel in a stage from its prologue, with zeros past the end of the sums.
#pragma unroll $UNROLL
for (u32 packet = 0; packet < $PACKETS; packet++) {
    $FIND_PACKET
    if (taken + $FILLERS > $SIDE{ROWS} * run && down >= $SIDE{ROWS}) break;
    const u32 bytes = across * sizeof(piece_t), strip = $IS_SWIZZLED ? bytes / $SIDE{PITCH} : 0;
    const u32 offset = (strip * ($SIDE{ROWS} - 1) + down) * $SIDE{PITCH} + bytes;
    u8 *const cell = scratch + $STAGE + $SIDE{BASE} + ($IS_SWIZZLED ? offset ^ (offset >> 3 & $SIDE{PITCH} - 16) : offset);
    const index_t term = $START + ($SIDE{IS_DEEP} ? across : down);
    const bool is_inside = term < term_count;
    const index_t own_term = is_inside ? term : 0;
    $PROLOGUE
}
