// The transform of real numbers, and that of the same numbers taken as complex pairs, follow from each other by
// one formula. It combines element k with element LENGTH - k, and doubles the result.
complex_t mirrored[ITEMS];
#pragma unroll
for (u32 part = 0; part < PARTS; part++) {
    if (FROM_REAL || part > 0) BARRIER;
    #pragma unroll
    for (u32 item = 0; item < ROUNDS($RADIX) * $RADIX; item++)
        if (IS_OWN($RADIX, item / $RADIX)) cells[sequence * PITCH + ELEMENT($RADIX, item)] = CELL_OF(items[item], part);
    BARRIER;
    #pragma unroll
    for (u32 item = 0; item < ROUNDS($RADIX) * $RADIX; item++) {
        const u32 element = ELEMENT($RADIX, item);
        SET_PART(mirrored[item], part, cells[sequence * PITCH + (element == 0 ? 0 : LENGTH - element)]);
    }
}
#pragma unroll
for (u32 item = 0; item < ROUNDS($RADIX) * $RADIX; item++) {
    const complex_t other = COMPLEX(mirrored[item].re, -mirrored[item].im);
    const complex_t odd = times(minus(items[item], other), twiddles[LENGTH + ELEMENT($RADIX, item)]);
    items[item] = plus(plus(items[item], other), times_minus_i(odd));
}
