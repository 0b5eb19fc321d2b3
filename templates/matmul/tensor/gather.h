// Adds up split-K within a cluster, whose groups have each summed one split. For each warp of the tile, one of
// the groups collects the others' sums and goes on to the epilogue.
u128 *const parcel = (u128 *)scratch + warp * (4 * BLOCKS / PACK) * WARP_SIZE + warp_lane;
PACKET(sum_t, PACK, u128) pack;
#pragma unroll
for (u32 sum = 0; sum < 4 * BLOCKS; sum++) {
    pack.lane[sum % PACK] = sums[sum];
    if (sum % PACK == PACK - 1) parcel[sum / PACK * WARP_SIZE] = pack.bits;
}
await_cluster();
const bool is_finisher = warp % (u32)split_count == split;
#pragma unroll 1
for (u32 other = 0; is_finisher && other < split_count; other++) {
    if (other == split) continue;
    const u128 *const theirs = in_group(other, parcel);
    #pragma unroll
    for (u32 sum = 0; sum < 4 * BLOCKS; sum++) {
        if (sum % PACK == 0) pack.bits = theirs[sum / PACK * WARP_SIZE];
        sums[sum] += pack.lane[sum % PACK];
    }
}
// The other groups' sums must have been read before those groups may go on.
pin(sums);
await_cluster();
if (!is_finisher) return;
