// The tensor cores truncate their sums, so those of pieces are kept short, and added up outside.
#pragma unroll
for (u32 sum = 0; sum < 4 * BLOCKS; sum++) sums[sum] += join_pieces(large[sum], small[sum]);
