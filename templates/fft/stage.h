// Joins transforms of length $DONE into ones that are $RADIX times as long.
#pragma unroll
for (u32 nth = 0; nth < ROUNDS($RADIX); nth++) {
    GLOBAL const complex_t *const own_twiddles = twiddles + BUTTERFLY($RADIX, nth) % $DONE;
    #pragma unroll
    for (u32 n = 1; n < $RADIX; n++)
        if ($DONE > 1) items[nth * $RADIX + n] = times(items[nth * $RADIX + n], own_twiddles[n * $DONE]);
    butterfly_$RADIX(items + nth * $RADIX);
}
