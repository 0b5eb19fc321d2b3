//! Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

const ROUNDS: usize = 10;
const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

#[inline(always)]
pub fn block([mut a, mut b, mut c, mut d]: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..ROUNDS {
        let [a_low, a_high] = halves(u64::from(a) * MULTIPLIERS[0]);
        let [c_low, c_high] = halves(u64::from(c) * MULTIPLIERS[1]);
        [a, b, c, d] = [c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    [a, b, c, d]
}

/// Word `index` of the stream whose key is `seed`, and whose counter starts at 0.
#[inline(always)]
pub fn word(index: u64, seed: u64) -> u32 {
    let [low, high] = halves(index / 4);
    let [a, b, c, d] = block([low, high, 0, 0], halves(seed));
    let (even, odd) = if index & 2 == 0 { (a, b) } else { (c, d) };
    if index & 1 == 0 { even } else { odd }
}

#[inline(always)]
fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}
