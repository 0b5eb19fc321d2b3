#pragma unroll
for (u32 pair = 0; pair < PIECES * PIECES; pair++) {
    // The products of later pieces are below the last bit of an f32.
    const u32 left = pair / PIECES, right = pair % PIECES;
    if (left + right >= PIECES) continue;
    #pragma unroll
    for (u32 block = 0; block < BLOCKS; block++) {
        const u32 row = block / (RIGHT_OWN / 8), column = block % (RIGHT_OWN / 8);
        MMA((PIECES == 1 ? sums : pair == 0 ? large : small) + 4 * block,
            left_words[$WORDS][left][2 * row], left_words[$WORDS][left][2 * row + 1], right_words[$WORDS][right][column]);
    }
}
