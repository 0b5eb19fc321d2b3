// A thread's states in one pass.
typedef struct {
    $FIELDS
} $STATES;

FUNCTION $STATES start_$STATES(void) {
    $STATES empty;
    #pragma unroll
    for (u32 slot = 0; slot < $SLOTS; slot++) {
        $START{empty, slot}
    }
    return empty;
}

FUNCTION $STATES merge_$STATES($STATES a, $STATES b) {
    #pragma unroll
    for (u32 slot = 0; slot < $SLOTS; slot++) {
        $MERGE{a, b, slot}
    }
    return a;
}

// Swaps with the thread whose place in the group differs in the bit `apart`. The whole group calls.
FUNCTION $STATES swap_$STATES($STATES own, u32 apart, IN_LOCAL u32 *mailbox) {
    enum { WORDS = sizeof($STATES) / 4 };
    union { $STATES states; u32 word[WORDS]; } letter;
    letter.states = own;
    if (apart < WARP_SIZE) {
        #pragma unroll
        for (u32 at = 0; at < WORDS; at++) letter.word[at] = swap_in_warp(letter.word[at], apart);
        return letter.states;
    }
    #pragma unroll
    for (u32 sent = 0; sent < WORDS; sent += MAILBOX_WORDS) {
        #pragma unroll
        for (u32 at = 0; at < MAILBOX_WORDS; at++) {
            if (sent + at < WORDS) mailbox[at * THREADS + LOCAL_ID] = letter.word[sent + at];
        }
        BARRIER;
        #pragma unroll
        for (u32 at = 0; at < MAILBOX_WORDS; at++) {
            if (sent + at < WORDS) letter.word[sent + at] = mailbox[at * THREADS + (LOCAL_ID ^ apart)];
        }
        BARRIER;
    }
    return letter.states;
}

// Gives every member the states of the whole team, whose members are `nearest` apart.
FUNCTION $STATES merge_team_$STATES($STATES own, u32 nearest, u32 team, IN_LOCAL u32 *mailbox) {
    if (WARP_SIZE && team == 1) return own;
    // A barrier that may be skipped would double PoCL's compile time, so a team of one swaps in vain.
    u32 apart = nearest;
    NO_UNROLL
    do {
        const $STATES other = swap_$STATES(own, apart % THREADS, mailbox);
        if (team > 1) own = merge_$STATES(own, other);
    } while ((apart *= 2) < nearest * team);
    return own;
}
