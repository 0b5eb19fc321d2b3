// For each of this thread's rows, combines the `own_numbers` of all the threads that have that row, in one order.
panels = PANELS - panels;
$PUBLISH{own_numbers[row]}
BARRIER;
#pragma unroll 4
for (u32 member = 0; member < DEPTH; member++) {
    #pragma unroll
    for (u32 first = 0; first < OWN_ROWS; first += PACK) {
        pack_t pack;
        pack.bits = PACK_AT(cells + panels + member * LEFT_PITCH + SPREAD(first, left_member, LEFT_MEMBERS));
        #pragma unroll
        for (u32 lane = 0; lane < PACK; lane++) $ALL[first + lane] = $COMBINE($ALL[first + lane], pack.lane[lane]);
    }
}
