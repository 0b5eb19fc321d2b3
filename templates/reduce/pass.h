// One pass: each member accumulates its columns, and then the team merges its members' states.
{
    $STATES total = start_$STATES();
    if (!is_merging) {
        index_t start = first + member * COLUMNS;
#if HELD
        $ITERATION{total, total}
#else
        // Elements add up to an iteration, iterations to a subtotal, and subtotals to the total, because three
        // short chains of additions lose far less accuracy than one long one.
        #pragma unroll 1
        while (start < end) {
            $STATES subtotal = start_$STATES();
            #pragma unroll 1
            for (u32 iterations = 0; iterations < 16 && start < end; iterations++, start += iteration_length) {
                // An iteration of one column adds straight to the subtotal, which saves a merge.
                $STATES iteration = UNROLL_FACTOR * COLUMNS == 1 ? subtotal : start_$STATES();
                $ITERATION{iteration, subtotal}
                #pragma unroll
                for (u32 row = 0; row < ROWS; row++) {
                    $JOIN{subtotal, iteration, row}
                    AFTER_COPY;
                }
            }
            total = merge_$STATES(total, subtotal);
        }
#endif
    }
#if SPLIT
    GLOBAL $STATES *const split_totals = (GLOBAL $STATES *)partials + block;
    do {
        // This loop repeats only in small groups, where a member may have more than 16 splits to merge.
        #pragma unroll 1
        for (index_t other = member; has_rows && is_merging && other < split_count;) {
            $STATES subtotal = start_$STATES();
            const index_t stop = min(other + 16 * team, split_count);
            #pragma unroll 4
            for (; other < stop; other += team) subtotal = merge_$STATES(subtotal, split_totals[other * block_count]);
            total = merge_$STATES(total, subtotal);
        }
        total = merge_team_$STATES(total, nearest, team, shuffle_buffer);
        if (is_merging) break;
        if (has_rows && member == 0) split_totals[split * block_count] = total;
        total = start_$STATES();
        is_merging = IS_LAST_TO_ARRIVE(row_block, split_count);
    } while (is_merging);
    has_rows = has_rows && is_merging;
#elif $REDUCTION_COUNT
    total = merge_team_$STATES(total, nearest, team, shuffle_buffer);
#endif
    #pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        $FINISH{total}
    }
}
