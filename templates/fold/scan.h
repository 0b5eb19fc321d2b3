// Scans each row, with the work before and after that. place.h says which positions a thread takes.
//
// SPLIT       whether several groups share a row. A first launch then folds each part
// CHAINED     whether, instead, each part is one batch and learns from chain.h what came before it.
//             The first launch then only clears the notes
//
// A thread loads a batch before it stores it, so an output may be one of the inputs.
$DEFINITIONS

KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    $PLACE
#if CHAINED
    GLOBAL volatile u64 *const notes = (GLOBAL volatile u64 *)partials;
    if (launch == 0) {
        const index_t word = GROUP_ID * THREADS + LOCAL_ID;
        if (word < block_count * part_count * NOTE_WORDS_$STATES) notes[word] = 0;
        return;
    }
#endif
    $DECLARE_ROWS
    $DECLARE_HELD
    $ROWS{0}
    const index_t end = has_rows ? last : 0;
    $TOTALS earlier = start_$TOTALS();
#if SPLIT && !CHAINED
    GLOBAL $TOTALS *const parts = (GLOBAL $TOTALS *)partials + block;
    #pragma unroll 1
    for (index_t start = first + member * COLUMNS; launch == 0 && start < end; start += batch_length) {
        $STATES batch = start_$STATES();
        $BATCH{0, batch}
        #pragma unroll
        for (u32 slot = ROWS; slot < TURNS * ROWS; slot++) {
            batch.$FIELD[slot % ROWS] = merge_$REDUCER(batch.$FIELD[slot % ROWS], batch.$FIELD[slot]);
        }
        #pragma unroll
        for (u32 row = 0; row < ROWS; row++) earlier.$FIELD[row] = merge_$REDUCER(earlier.$FIELD[row], batch.$FIELD[row]);
    }
    #pragma unroll 4
    for (index_t other = member; launch == 1 && has_rows && other < part; other += team) {
        earlier = merge_$TOTALS(earlier, parts[other * block_count]);
    }
    earlier = merge_team_$TOTALS(earlier, nearest, team, mailbox);
    if (launch == 0) {
        if (has_rows && member == 0) parts[part * block_count] = earlier;
        return;
    }
#endif
    index_t begin = first;
    #pragma unroll 1
    do {
        // These have a slot for each turn and row.
        $STATES whole = start_$STATES(), before = start_$STATES();
        const index_t start = begin + member * COLUMNS;
        {
            $BATCH{0, whole}
        }
#if CHAINED
        // A group spends much of its time waiting, so it has the cache fetch a later part meanwhile.
        #pragma unroll
        for (u32 turn = 0; turn < TURNS; turn++) {
            const index_t column = start + lookahead + turn * turn_length;
            if (column < fold_length) {
                $PREFETCH
            }
        }
#endif
        u32 apart = nearest;
        #pragma unroll 1
        do {
            const $STATES other = swap_$STATES(whole, apart % THREADS, mailbox);
            if (team > 1 && (LOCAL_ID & apart)) before = merge_$STATES(before, other);
            if (team > 1) whole = merge_$STATES(whole, other);
        } while ((apart *= 2) < nearest * team);
#if CHAINED
        earlier.$FIELD[0] = look_back_$STATES(whole, notes + block * part_count * NOTE_WORDS_$STATES, part, mailbox);
#endif
        #pragma unroll
        for (u32 slot = 0; slot < TURNS * ROWS; slot++) {
            before.$FIELD[slot] = merge_$REDUCER(earlier.$FIELD[slot % ROWS], before.$FIELD[slot]);
            earlier.$FIELD[slot % ROWS] = merge_$REDUCER(earlier.$FIELD[slot % ROWS], whole.$FIELD[slot]);
        }
        $BATCH{1, before}
    } while (!CHAINED && (begin += batch_length) < last);
}
