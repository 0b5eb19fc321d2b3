// Scans each row, with the work before and after that. place.h says which positions a thread takes.
// Its states have a slot for each turn and row.
//
// SPLIT       whether several groups share a row. A first launch then folds each part, so that no
//             group waits for another, and the order of additions is fixed
//
// A thread loads a batch before it stores it, so an output may be one of the inputs.
$DEFINITIONS

KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    $PLACE
    $DECLARE_ROWS
    $DECLARE_HELD
    $ROWS{0}
    const index_t end = has_rows ? last : 0;
    $STATES earlier = start_$STATES();
#if SPLIT
    GLOBAL $TYPE *const parts = (GLOBAL $TYPE *)partials + block * ROWS;
    if (launch == 0) {
        #pragma unroll 1
        for (index_t start = first + member * COLUMNS; start < end; start += batch_length) {
            $STATES batch = start_$STATES();
            $BATCH{0, batch}
            earlier = merge_$STATES(earlier, batch);
        }
    } else {
        #pragma unroll 4
        for (index_t other = member; has_rows && other < part; other += team) {
            #pragma unroll
            for (u32 row = 0; row < ROWS; row++) {
                earlier.$FIELD[row] = merge_$REDUCER(earlier.$FIELD[row], parts[other * block_count * ROWS + row]);
            }
        }
    }
    #pragma unroll
    for (u32 slot = ROWS; slot < SLOTS; slot++) {
        earlier.$FIELD[slot % ROWS] = merge_$REDUCER(earlier.$FIELD[slot % ROWS], earlier.$FIELD[slot]);
    }
    earlier = merge_team_$STATES(earlier, nearest, team, mailbox);
    if (launch == 0) {
        #pragma unroll
        for (u32 row = 0; row < ROWS; row++) {
            if (has_rows && member == 0) parts[part * block_count * ROWS + row] = earlier.$FIELD[row];
        }
        return;
    }
#endif
    index_t begin = first;
    #pragma unroll 1
    do {
        const index_t start = begin + member * COLUMNS;
        $STATES whole = start_$STATES(), before = start_$STATES();
        {
            $BATCH{0, whole}
        }
        u32 apart = nearest;
        #pragma unroll 1
        do {
            const $STATES other = swap_$STATES(whole, apart % THREADS, mailbox);
            if (team > 1 && (LOCAL_ID & apart)) before = merge_$STATES(before, other);
            if (team > 1) whole = merge_$STATES(whole, other);
        } while ((apart *= 2) < nearest * team);
        #pragma unroll
        for (u32 slot = 0; slot < SLOTS; slot++) {
            before.$FIELD[slot] = merge_$REDUCER(earlier.$FIELD[slot % ROWS], before.$FIELD[slot]);
            earlier.$FIELD[slot % ROWS] = merge_$REDUCER(earlier.$FIELD[slot % ROWS], whole.$FIELD[slot]);
        }
        $BATCH{1, before}
    } while ((begin += batch_length) < last);
}
