// Scans each row, with the element-wise work before and after. position.h says which positions a thread takes.
//
// SPLIT       whether several groups share a row. A first launch then finds the total of each split
// CHAINED     whether, instead, each split is one iteration and learns from chain.h what came before it.
//             The first launch then only clears the chain's notes
//
// A row is scanned in levels: a thread's stretch, pairs of threads, pairs of those and so on, then the team's
// stretches one after another, and then splits. Earlier totals are merged into each running value from the
// innermost level out, and each level's total is exactly its last running value. So rounding never makes a
// running sum of positive numbers fall.
//
// A thread loads an iteration's elements before it stores them, so an output may be one of the inputs.
$DEFINITIONS

KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    $FIND_POSITION
#if CHAINED
    GLOBAL volatile u64 *const notes = (GLOBAL volatile u64 *)partials + block * split_count * WORDS_$TOTALS;
    if (launch == 0) {
        const index_t word = GROUP_ID * THREADS + LOCAL_ID;
        if (word < block_count * split_count * WORDS_$TOTALS) ((GLOBAL u64 *)partials)[word] = 0;
        return;
    }
#endif
    $DECLARE_ROWS
    $DECLARE_HELD
    $ROWS{0}
    const index_t end = has_rows ? last : 0;
#if SPLIT
    // The members share out the earlier splits and add them up. `owner` is the member whose share would include
    // this split.
    LOCAL($TOTALS, levels, [IS_OUTER ? THREADS : 16]);
    const bool stores = launch == 1;
#else
    const bool stores = true;
#endif
#if CHAINED
    const u32 owner = split % RUN_$TOTALS + 1;
#elif SPLIT
    GLOBAL $TOTALS *const split_totals = (GLOBAL $TOTALS *)partials + block;
    const u32 share = (u32)(split_count + team - 1) >> team_shift, owner = split / share;
    $TOTALS own = start_$TOTALS();
    #pragma unroll 4
    for (u32 other = member * share; stores && has_rows && other < min(member * share + share, split); other++) {
        own = merge_$TOTALS(own, split_totals[other * block_count]);
    }
    find_levels_$TOTALS(own, member == owner, nearest, team, shuffle_buffer, levels + team_index);
#endif
    $TOTALS earlier = start_$TOTALS();
    index_t begin = first;
    NO_UNROLL
    do {
        // `whole` has a slot for each stretch and row.
        $STATES whole = start_$STATES();
        const index_t start = begin + member * COLUMNS * (UNROLL_FACTOR / STRETCHES);
        {
            $ITERATION{0, whole}
        }
#if CHAINED
        // A group spends much of its time waiting, so it has the cache fetch a later split meanwhile.
        #pragma unroll
        for (u32 unrolled = 0; unrolled < UNROLL_FACTOR; unrolled++) {
            const index_t column = start + lookahead + unrolled * step_length;
            if (column < reduce_length) {
                $PREFETCH
            }
        }
#endif
        u32 apart = nearest;
        NO_UNROLL
        do {
            const $STATES other = swap_$STATES(whole, apart % THREADS, shuffle_buffer);
            if (stores && team > 1 && (LOCAL_ID & apart)) {
                $PREPEND{other, unrolled % STRETCHES * ROWS + row}
            }
            if (team > 1) whole = merge_$STATES(whole, other);
        } while ((apart *= 2) < nearest * team);
        $STATES before;
        #pragma unroll
        for (u32 slot = 0; slot < STRETCHES * ROWS; slot++) {
            before.$FIELD[slot] = earlier.$FIELD[slot % ROWS];
            earlier.$FIELD[slot % ROWS] = merge_$REDUCER(earlier.$FIELD[slot % ROWS], whole.$FIELD[slot]);
            AFTER_COPY;
        }
#if CHAINED
        look_back_$TOTALS(earlier, notes, split, shuffle_buffer, levels);
#endif
        $PREPEND{before, unrolled % STRETCHES * ROWS + row}
#if SPLIT
        // A level is empty unless its bit of `owner` is set. Level 0, the owner's own total, has no such bit:
        // it always counts, except in a chained scan, which skips it.
        #pragma unroll 1
        for (u32 level = CHAINED; level <= team_shift; level++) {
            if (stores && ((2 * owner + 1) >> level & 1)) {
                const $TOTALS total = levels[level * teams + team_index];
                $PREPEND{total, row}
            }
        }
#endif
        {
            // An empty range turns the stores off. Under an `if (stores)`, PoCL 3.1 would lose some of the
            // running values.
            const index_t end = has_rows && stores ? last : 0;
            $ITERATION{1, whole}
        }
    } while (!CHAINED && (begin += iteration_length) < last);
#if SPLIT && !CHAINED
    if (!stores && has_rows && member == 0) split_totals[split * block_count] = earlier;
#endif
}
