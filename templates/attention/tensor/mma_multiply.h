// Adds the product of a warp's words and a panel to its sums.
#pragma unroll
for (u32 term = 0; term < $DEPTH; term += 16) {
    const u32 *const left = $WORDS + term / 4, upper[2] = {left[0], left[2]}, lower[2] = {left[1], left[3]};
    #pragma unroll
    for (u32 line = 0; line < $LINES; line += 16) {
        u32 right[4];
        read_blocks<$IS_DEEP>($ROW, right[0], right[1], right[2], right[3]);
        MMA($SUMS + line / 2, upper, lower, right);
        MMA($SUMS + line / 2 + 4, upper, lower, right + 2);
    }
}
