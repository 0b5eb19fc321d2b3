// Merges the members' totals in pairs, as merge_team does, and records in `levels` the totals that the owner
// meets on the way: its own, then its neighbour's, then that of the neighbouring pair, and so on. The levels of
// a group's teams are interleaved. Every thread of the group must call this.
FUNCTION void find_levels_$TOTALS($TOTALS own, bool is_owner, u32 nearest, u32 team,
    IN_LOCAL u32 *shuffle_buffer, IN_LOCAL $TOTALS *levels) {
    if (is_owner) *levels = own;
    u32 apart = nearest;
    NO_UNROLL
    do {
        const $TOTALS other = swap_$TOTALS(own, apart % THREADS, shuffle_buffer);
        levels += THREADS / team;
        if (is_owner && team > 1) *levels = other;
        own = merge_$TOTALS(own, other);
    } while ((apart *= 2) < nearest * team);
    BARRIER;
}
