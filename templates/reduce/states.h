// A thread's states for the reductions of one pass, and the functions that merge and exchange them.
typedef struct {
    $FIELDS
} $STATES;

FUNCTION $STATES start_$STATES(void) {
    $STATES empty;
    #pragma unroll
    for (u32 slot = 0; slot < $SLOTS; slot++) {
        $START{empty, slot}
        AFTER_COPY;
    }
    return empty;
}

FUNCTION $STATES merge_$STATES($STATES a, $STATES b) {
    #pragma unroll
    for (u32 slot = 0; slot < $SLOTS; slot++) {
        $MERGE{a, b, slot}
        AFTER_COPY;
    }
    return a;
}

enum { WORDS_$STATES = sizeof($STATES) / 4 };
typedef union { $STATES states; u32 word[WORDS_$STATES]; } raw_$STATES;

// Returns the states of thread `sender`, through the shuffle buffer. Every thread of the group must call this.
FUNCTION $STATES fetch_$STATES($STATES own, u32 sender, IN_LOCAL u32 *shuffle_buffer) {
    raw_$STATES raw;
    raw.states = own;
    #pragma unroll
    for (u32 sent = 0; sent < WORDS_$STATES; sent += SHUFFLE_WORDS) {
        #pragma unroll
        for (u32 at = 0; at < SHUFFLE_WORDS; at++) {
            if (sent + at < WORDS_$STATES) shuffle_buffer[at * THREADS + LOCAL_ID] = raw.word[sent + at];
        }
        BARRIER;
        #pragma unroll
        for (u32 at = 0; at < SHUFFLE_WORDS; at++) {
            if (sent + at < WORDS_$STATES) raw.word[sent + at] = shuffle_buffer[at * THREADS + sender];
        }
        BARRIER;
    }
    return raw.states;
}

FUNCTION $STATES swap_in_warp_$STATES($STATES own, u32 apart) {
    raw_$STATES raw;
    raw.states = own;
    #pragma unroll
    for (u32 at = 0; at < WORDS_$STATES; at++) raw.word[at] = swap_in_warp(raw.word[at], apart);
    return raw.states;
}

// Swaps states with the thread whose index in the group differs in the bit `apart`. Every thread of the group
// must call this.
FUNCTION $STATES swap_$STATES($STATES own, u32 apart, IN_LOCAL u32 *shuffle_buffer) {
    if (apart < WARP_SIZE) return swap_in_warp_$STATES(own, apart);
    return fetch_$STATES(own, LOCAL_ID ^ apart, shuffle_buffer);
}

// Gives every member the states of the whole team, whose members are `nearest` apart.
FUNCTION $STATES merge_team_$STATES($STATES own, u32 nearest, u32 team, IN_LOCAL u32 *shuffle_buffer) {
#if WARP_SIZE && !IS_OUTER
    // Each warp merges its own lanes. Then they fetch the totals of the team's warps, and merge those.
    #pragma unroll 1
    for (u32 apart = 1; apart < team && apart < WARP_SIZE; apart *= 2)
        own = merge_$STATES(own, swap_in_warp_$STATES(own, apart));
    if (team <= WARP_SIZE) return own;
    own = fetch_$STATES(own, (LOCAL_ID & ~(team - 1)) + (LOCAL_ID * WARP_SIZE & (team - 1))
        + LOCAL_ID % WARP_SIZE, shuffle_buffer);
    #pragma unroll 1
    for (u32 apart = 1; apart < team / WARP_SIZE; apart *= 2)
        own = merge_$STATES(own, swap_in_warp_$STATES(own, apart));
#else
    if (WARP_SIZE && team == 1) return own;
    // A team of one swaps needlessly, because a barrier that may be skipped makes PoCL compile twice as long.
    u32 apart = nearest;
    NO_UNROLL
    do {
        const $STATES other = swap_$STATES(own, apart % THREADS, shuffle_buffer);
        if (team > 1) own = merge_$STATES(own, other);
    } while ((apart *= 2) < nearest * team);
#endif
    return own;
}
