// Merges the states that the tiles of a reduced matmul left, in a fixed order, and computes the outputs. A team of
// threads takes a row, which has `row_lines` lines. Each line has `state_count` states, `line_count` apart.
$DEFINITIONS

KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    LOCAL(u32, shuffle_buffer, [SHUFFLE_WORDS * THREADS]);
    const u32 team_size = 1 << team_shift, teams = THREADS >> team_shift, member = LOCAL_ID / teams;
    const index_t row = (index_t)GROUP_ID * teams + LOCAL_ID % teams;
    const bool has_row = row < line_count / row_lines;
    $STATES whole = start_$STATES();
    AWAIT_EARLIER_LAUNCHES;
    if (has_row) {
        #pragma unroll 4
        for (index_t own = member; own < state_count * row_lines; own += team_size) {
            const index_t index = own / row_lines * line_count + row * row_lines + own % row_lines;
            whole = merge_$STATES(whole, ((GLOBAL const $STATES *)partials)[index]);
        }
    }
    whole = merge_team_$STATES(whole, teams, team_size, shuffle_buffer);
    if (has_row && member == 0) {
        $FINISH_ROW{row, whole}
    }
}
