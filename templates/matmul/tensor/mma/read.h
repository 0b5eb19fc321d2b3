// Reads one step of an operand's panel into the registers that the instruction takes.
#pragma unroll
for (u32 piece = 0; piece < PIECES; piece++) {
    const u32 line_bytes = $SIDE{IS_DEEP} ? $SIDE{PITCH} : sizeof(piece_t);
    const u32 term_bytes = $SIDE{IS_DEEP} ? sizeof(piece_t) : $SIDE{PITCH};
    const u8 *const first = scratch + panels + $SIDE{BASE} + piece * $SIDE{BYTES} + $SIDE{own} * line_bytes
        + (slice * steps + $WHICH) * STEP * term_bytes;
    word_t (*const words)[WORDS] = $SIDE{words}[($WHICH) % 2][piece];
#if STEP == 16
    // The blocks come in the order of the instruction's operands.
    const u32 near = warp_lane / 8 % 2 * 8, far = warp_lane / 16 * 8;
    const u32 line = $SIDE{IS_LEFT} ? near : far, term = $SIDE{IS_LEFT} ? far : near;
    #pragma unroll
    for (u32 block = 0; block < $SIDE{OWN} / 8; block += 2) {
        read_blocks<$SIDE{IS_DEEP}>(first + (block * 8 + line) * line_bytes + term * term_bytes
            + warp_lane % 8 * $SIDE{PITCH},
            words[block][0], words[block + $SIDE{IS_LEFT}][!$SIDE{IS_LEFT}],
            words[block + !$SIDE{IS_LEFT}][$SIDE{IS_LEFT}], words[block + 1][1]);
    }
#else
    #pragma unroll
    for (u32 word = 0; word < $SIDE{OWN} / 8 * WORDS; word++) {
        const u32 line = word / WORDS * 8 + warp_lane / 4, term = word % WORDS * 4 + warp_lane % 4;
        words[word / WORDS][word % WORDS] = to_word(*(const piece_t *)(first + line * line_bytes + term * term_bytes));
    }
#endif
}
