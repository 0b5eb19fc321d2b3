//! Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

const ROUNDS: usize = 10;
const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

#[inline(always)]
fn block([mut a, mut b, mut c, mut d]: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The three known-answer vectors that its authors publish with Random123.
    #[test]
    fn blocks_match_the_published_answers() {
        assert_eq!(block([0; 4], [0; 2]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(block([!0; 4], [!0; 2]), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
        assert_eq!(
            block([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]),
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]
        );
    }
}
