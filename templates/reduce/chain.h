// Passes a scan's totals from split to split within one launch, on a device that starts its groups in order.
//
// Each split posts a note in global memory. The note holds the split's own total or, if the split ends a run of
// THREADS - 1 splits, the total of the row so far. A split merges the same notes in the same order however the
// groups are timed. Each word of a note carries its own flag that it has been written, so no fence is needed.
enum { RUN_$TOTALS = THREADS - 1 };

FUNCTION void post_$TOTALS(GLOBAL volatile u64 *notes, index_t split, $TOTALS total) {
    raw_$TOTALS note;
    note.states = total;
    #pragma unroll
    for (u32 at = 0; at < WORDS_$TOTALS; at++) notes[split * WORDS_$TOTALS + at] = (u64)1 << 32 | note.word[at];
}

FUNCTION $TOTALS await_$TOTALS(GLOBAL volatile u64 *notes, index_t split) {
    raw_$TOTALS note;
    #pragma unroll
    for (u32 at = 0; at < WORDS_$TOTALS; at++) {
        u64 marked;
        do marked = notes[split * WORDS_$TOTALS + at]; while (marked == 0);
        note.word[at] = (u32)marked;
    }
    return note.states;
}

// Posts this split's note, and fills `levels` with the totals that come before the split. The first thread
// waits for the note that ended the previous run, and the next threads for the notes of this run.
FUNCTION void look_back_$TOTALS($TOTALS own, GLOBAL volatile u64 *notes, index_t split,
    IN_LOCAL u32 *shuffle_buffer, IN_LOCAL $TOTALS *levels) {
    const u32 owner = split % RUN_$TOTALS + 1;
    const bool is_owner = LOCAL_ID == owner, ends_run = owner == RUN_$TOTALS;
    if (is_owner && !ends_run) post_$TOTALS(notes, split, own);

    $TOTALS seen = start_$TOTALS();
    if (LOCAL_ID < owner && split + LOCAL_ID >= owner) seen = await_$TOTALS(notes, split + LOCAL_ID - owner);
    find_levels_$TOTALS(seen, is_owner, 1, THREADS, shuffle_buffer, levels);
    if (is_owner && ends_run) {
        for (u32 level = 1; 1u << level <= THREADS; level++) own = merge_$TOTALS(levels[level], own);
        post_$TOTALS(notes, split, own);
    }
}
