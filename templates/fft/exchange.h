// Hands the results to the threads that need them next. After each transform of the new length, $PADDING cells are
// left out, which keeps neighbouring threads in different banks.
#pragma unroll
for (u32 part = 0; part < PARTS; part++) {
    const u32 length = $DONE * $RADIX;
    sequence = SEQUENCE($LANES), member = MEMBER($LANES);
    if (!$IS_FIRST || part > 0 || TO_REAL) BARRIER;
    #pragma unroll
    for (u32 item = 0; item < ROUNDS($RADIX) * $RADIX; item++) {
        const u32 own = BUTTERFLY($RADIX, item / $RADIX);
        const u32 cell = own / $DONE * (length + $PADDING) + own % $DONE + item % $RADIX * $DONE;
        if (IS_OWN($RADIX, item / $RADIX)) cells[sequence * PITCH + cell] = CELL_OF(items[item], part);
    }
    BARRIER;
    sequence = SEQUENCE(WRITE_LANES), member = MEMBER(WRITE_LANES);
    #pragma unroll
    for (u32 item = 0; item < ROUNDS($NEXT) * $NEXT; item++) {
        const u32 own = BUTTERFLY($NEXT, item / $NEXT), apart = item % $NEXT * BUTTERFLIES($NEXT);
        const u32 cell = own + own / length * $PADDING + (apart + apart / length * $PADDING);
        SET_PART(items[item], part, cells[sequence * PITCH + cell]);
    }
}
