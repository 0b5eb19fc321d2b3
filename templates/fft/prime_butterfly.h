// Items n and $RADIX - n meet the same cosines and opposite sines, so their sum and difference halve the work.
FUNCTION void butterfly_$RADIX(complex_t *items) {
    const real_t cosines[] = {$COSINES}, sines[] = {$SINES};
    const complex_t first = items[0];
    complex_t sums[$RADIX / 2 + 1], differences[$RADIX / 2 + 1];
    #pragma unroll
    for (u32 n = 1; n <= $RADIX / 2; n++) {
        sums[n] = plus(items[n], items[$RADIX - n]);
        differences[n] = minus(items[n], items[$RADIX - n]);
        items[0] = plus(items[0], sums[n]);
    }
    #pragma unroll
    for (u32 k = 1; k <= $RADIX / 2; k++) {
        complex_t even = first, odd = COMPLEX(0, 0);
        #pragma unroll
        for (u32 n = 1; n <= $RADIX / 2; n++) {
            even = add_multiple(even, cosines[n * k % $RADIX], sums[n]);
            odd = add_multiple(odd, sines[n * k % $RADIX], differences[n]);
        }
        items[k] = plus(even, times_minus_i(odd));
        items[$RADIX - k] = minus(even, times_minus_i(odd));
    }
}
