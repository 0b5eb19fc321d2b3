//! Division by multiplying, which every device does far faster.

/// Divides a number whose top bit is clear as `(mul_high(n, multiplier) + n) >> shift`. This is the
/// round-up method of Granlund and Montgomery, less the multiplier's implied top bit.
#[derive(Clone, Copy, Debug)]
pub struct Divisor {
    pub multiplier: u64,
    pub shift: u32,
}

impl Divisor {
    /// Prepares to divide numbers that are `bits` wide.
    pub fn new(divisor: u64, bits: usize) -> Self {
        let shift = divisor.next_power_of_two().ilog2();
        let excess = (1_u128 << shift) - u128::from(divisor);
        Self { multiplier: ((excess << bits) / u128::from(divisor) + 1) as u64, shift }
    }

    #[inline(always)]
    pub fn divide(self, n: u64, bits: usize) -> u64 {
        let high = ((u128::from(n) * u128::from(self.multiplier)) >> bits) as u64;
        high.wrapping_add(n) >> self.shift
    }
}

pub fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_index_is_divided_exactly() {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in [32, 64] {
            let top = (1_u64 << (bits - 1)) - 1;
            for _ in 0..100_000 {
                let d = (random.u64(..=top) >> random.usize(..bits)).max(1);
                let multiple = top / d * d;
                for n in [0, d - 1, d, multiple - 1, multiple, top, random.u64(..top)] {
                    assert_eq!(Divisor::new(d, bits).divide(n, bits), n / d, "{n} / {d}");
                }
            }
        }
    }
}
