// Gives what was there before. Unless the device can add by itself, it swaps the word that holds it.
FUNCTION $TYPE atomic_add_$TYPE(GLOBAL $TYPE *at, $TYPE amount) {
#ifdef device_add_$ADDED
    return device_add_$ADDED((GLOBAL $ADDED *)at, amount);
#else
    const u32 skew = (u32)((u64)at % $WORD_BYTES);
    const u32 shift = 8 * skew;
    GLOBAL $WORD *const word = (GLOBAL $WORD *)((GLOBAL u8 *)at - skew);
    // A plain load would race, so the first swap guesses.
    $WORD seen = 0, expected;
    $TYPE before;
    do {
        expected = seen;
        const $BITS old_bits = ($BITS)(expected >> shift);
        before = $FROM_BITS{old_bits};
        $SUM{sum, before, amount}
        const $BITS changed = old_bits ^ ($BITS)$TO_BITS{sum};
        seen = compare_and_swap_$WORD(word, expected, expected ^ (($WORD)changed << shift));
    } while (seen != expected);
    return before;
#endif
}
