// Reduces each row of the tile. A thread reduces its own sums, and then the threads exchange their states through
// local memory, ROUND rows of each thread's at a time.
$STATES states[LEFT_OWN];
#pragma unroll
for (u32 line = 0; line < LEFT_OWN; line++) states[line] = start_$STATES();
#pragma unroll
for (u32 own = 0; own < RIGHT_OWN; own += WIDTH) {
    const index_t wanted = right_first + SPREAD(own, right_member, RIGHT_MEMBERS);
    const index_t column = min(wanted, column_count - WIDTH);
    #pragma unroll
    for (u32 line = 0; line < LEFT_OWN; line++) {
        const index_t row = min(left_first + SPREAD(line, left_member, LEFT_MEMBERS), row_count - 1);
        $LOAD{row, column}
        #pragma unroll
        for (u32 lane = 0; lane < WIDTH; lane++) {
            const sum_t sum = sums[line][own + lane];
            $ACCUMULATE{states[line], row, column, lane, wanted < column_count}
        }
    }
}

IN_LOCAL $STATES *const exchanged = (IN_LOCAL $STATES *)scratch;
const u32 round_lines = ROUND * LEFT_MEMBERS, pitch = round_lines + STATE_SKEW;
#pragma unroll
for (u32 handover = 0; handover < LEFT_OWN; handover += ROUND) {
    BARRIER;
    #pragma unroll
    for (u32 line = 0; line < ROUND; line++)
        exchanged[right_member * pitch + line * LEFT_MEMBERS + left_member] = states[handover + line];
    BARRIER;
    for (u32 line = thread; line < round_lines; line += THREADS) {
        const index_t row = left_first + SPREAD(handover + line / LEFT_MEMBERS, line % LEFT_MEMBERS, LEFT_MEMBERS);
        $STATES whole = exchanged[line];
        #pragma unroll 4
        for (u32 member = 1; member < RIGHT_MEMBERS; member++) whole = merge_$STATES(whole, exchanged[member * pitch + line]);
        if (row < row_count) keep_$STATES(partials, $TILE_COLUMN * line_count + $LINE{row}, whole, launch);
    }
}
