{
    $STATES total = start_$STATES();
#if SPLIT
    const index_t end = has_rows && launch == 0 ? last : 0;
#else
    const index_t end = has_rows ? last : 0;
#endif
    index_t start = first + member * COLUMNS;
#if HELD
    $BATCH{total}
#else
    // Three short chains of additions lose far less than one long one.
    #pragma unroll 1
    while (start < end) {
        $STATES run = start_$STATES();
        #pragma unroll 1
        for (u32 batches = 0; batches < 16 && start < end; batches++, start += batch_length) {
            $STATES batch = start_$STATES();
            $BATCH{batch}
            run = merge_$STATES(run, batch);
        }
        total = merge_$STATES(total, run);
    }
#endif
#if $FOLD_COUNT
    total = merge_team_$STATES(total, nearest, team, mailbox);
#endif
#if SPLIT
    GLOBAL $STATES *const parts = (GLOBAL $STATES *)partials + block;
    if (has_rows && launch == 0 && member == 0) parts[part * block_count] = total;
    if (!MERGES_PARTS(launch, band, part_count)) return;
    total = start_$STATES();
    #pragma unroll 4
    for (index_t other = member; has_rows && other < part_count; other += team) {
        total = merge_$STATES(total, parts[other * block_count]);
    }
    total = merge_team_$STATES(total, nearest, team, mailbox);
#endif
    #pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        $FINISH{total}
    }
}
