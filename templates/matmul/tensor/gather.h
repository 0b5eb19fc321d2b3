// The groups of a cluster have each summed a part. Each warp's sums go to one of them, which finishes them.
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
// The sums that were read are in hand before their groups may go on.
pin(sums);
await_cluster();
if (!is_finisher) return;
