{
    $STATES total = start_$STATES();
    if (!is_merging) {
        index_t start = first + member * COLUMNS;
#if HELD
        $BATCH{total, total}
#else
        // Three short chains of additions lose far less than one long one.
        #pragma unroll 1
        while (start < end) {
            $STATES run = start_$STATES();
            #pragma unroll 1
            for (u32 batches = 0; batches < 16 && start < end; batches++, start += batch_length) {
                // A batch of one column is no chain, and needs no merge.
                $STATES batch = TURNS * COLUMNS == 1 ? run : start_$STATES();
                $BATCH{batch, run}
                #pragma unroll
                for (u32 row = 0; row < ROWS; row++) {
                    $JOIN{run, batch, row}
                    AFTER_COPY;
                }
            }
            total = merge_$STATES(total, run);
        }
#endif
    }
#if SPLIT
    GLOBAL $STATES *const parts = (GLOBAL $STATES *)partials + block;
    do {
        // Only small groups leave a member more than 16 parts, and so more than one run.
        #pragma unroll 1
        for (index_t other = member; has_rows && is_merging && other < split_count;) {
            $STATES run = start_$STATES();
            const index_t stop = min(other + 16 * team, split_count);
            #pragma unroll 4
            for (; other < stop; other += team) run = merge_$STATES(run, parts[other * block_count]);
            total = merge_$STATES(total, run);
        }
        total = merge_team_$STATES(total, nearest, team, mailbox);
        if (is_merging) break;
        if (has_rows && member == 0) parts[part * block_count] = total;
        total = start_$STATES();
        is_merging = IS_LAST_TO_ARRIVE(band, split_count);
    } while (is_merging);
    has_rows = has_rows && is_merging;
#elif $FOLD_COUNT
    total = merge_team_$STATES(total, nearest, team, mailbox);
#endif
    #pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        $FINISH{total}
    }
}
