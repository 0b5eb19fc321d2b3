// Rescales the sums, and rounds the powers to halves for the second product.
#pragma unroll
for (u32 sum = 0; sum < VALUE_COLUMNS / 2; sum++) sums[sum] *= factors[sum / 2 % 2];
#pragma unroll
for (u32 word = 0; word < KEYS / 4; word++)
    asm("cvt.rn.$TYPE" "x2.f32 %0, %2, %1;" : "=r"(power_words[word]) : "f"(scores[2 * word]), "f"(scores[2 * word + 1]));
