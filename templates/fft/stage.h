// Joins transforms of length $DONE into ones that are $RADIX times as long.
#pragma unroll
for (u32 round = 0; round < ROUNDS($RADIX); round++) {
    GLOBAL const complex_t *const own_twiddles = twiddles + BUTTERFLY($RADIX, round) % $DONE;
    #pragma unroll
    for (u32 n = 1; n < $RADIX; n++)
        if ($DONE > 1) items[round * $RADIX + n] = times(items[round * $RADIX + n], own_twiddles[n * $DONE]);
    butterfly_$RADIX(items + round * $RADIX);
}
