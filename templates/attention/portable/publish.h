// Stores a number for each of this thread's rows, as its step of the left panel.
#pragma unroll
for (u32 first = 0; first < OWN_ROWS; first += PACK) {
    pack_t pack;
    // Adding 0 makes a copy, so the numbers need not lie in consecutive registers.
    #pragma unroll
    for (u32 row = first; row < first + PACK; row++) pack.lane[row - first] = $NUMBER + 0;
    PACK_AT(cells + panels + right_member * LEFT_PITCH + SPREAD(first, left_member, LEFT_MEMBERS)) = pack.bits;
}
