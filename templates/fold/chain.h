// Passes totals along a row within one launch, on a device that starts its groups in order.
//
// Each part posts a note: its own total or, if it ends a run of THREADS parts, the total of the row
// so far. A part merges the same notes in the same order however the groups are timed. Each word of
// a note has its own mark of being there, so no fence is needed.
enum { NOTE_WORDS_$STATES = sizeof($TYPE) / 4 };
typedef union { $TYPE total; u32 word[NOTE_WORDS_$STATES]; } note_$STATES;

FUNCTION void post_$STATES(GLOBAL volatile u64 *notes, index_t part, $TYPE total) {
    note_$STATES note;
    note.total = total;
    #pragma unroll
    for (u32 at = 0; at < NOTE_WORDS_$STATES; at++) notes[part * NOTE_WORDS_$STATES + at] = (u64)1 << 32 | note.word[at];
}

FUNCTION $TYPE await_$STATES(GLOBAL volatile u64 *notes, index_t part) {
    note_$STATES note;
    #pragma unroll
    for (u32 at = 0; at < NOTE_WORDS_$STATES; at++) {
        u64 marked;
        do marked = notes[part * NOTE_WORDS_$STATES + at]; while (marked == 0);
        note.word[at] = (u32)marked;
    }
    return note.total;
}

// The total of the parts before this one, whose turns have the totals in `whole`.
FUNCTION $TYPE look_back_$STATES($STATES whole, GLOBAL volatile u64 *notes, index_t part, IN_LOCAL u32 *mailbox) {
    $TYPE own = start_$REDUCER();
    #pragma unroll
    for (u32 slot = 0; slot < TURNS; slot++) own = merge_$REDUCER(own, whole.$FIELD[slot]);
    const bool ends_run = part % THREADS == THREADS - 1;
    if (LOCAL_ID == 0 && !ends_run) post_$STATES(notes, part, own);

    const index_t next = part - part % THREADS + LOCAL_ID;
    $TOTALS seen = start_$TOTALS();
    if (next > 0 && next <= part) seen.$FIELD[0] = await_$STATES(notes, next - 1);
    const $TYPE before = merge_team_$TOTALS(seen, 1, THREADS, mailbox).$FIELD[0];
    if (LOCAL_ID == 0 && ends_run) post_$STATES(notes, part, merge_$REDUCER(before, own));
    return before;
}
