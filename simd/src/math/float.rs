//! What the functions need to know of `f32` and `f64`, and the steps that they share.

use num_traits::FloatConst;

use super::coefficients::Coefficients;

pub trait Float: num_traits::Float + FloatConst + Coefficients + Send + Sync {
    /// Adding it rounds a small number to an integer, which then sits in the sum's low bits.
    const ROUNDER: Self;
    /// `2^±LOG2_REACH` overflows and underflows, yet its square root is normal.
    const LOG2_REACH: Self;
    /// The largest angle that three parts of π/2 reduce accurately.
    const MAX_ANGLE: Self;
    /// The greatest `k` for which both `2^k` and `2^-k` are normal.
    const REACH: i32;

    fn of(constant: f64) -> Self;

    fn round_ties_even(self) -> Self;

    /// `2^k` for an integer `k` among the exponents of normal numbers.
    fn power_of_two(k: Self) -> Self;

    /// Whether this bit of the representation is set.
    fn bit(self, index: u32) -> bool;

    /// `(m, e)` with `self = m 2^e` and `√½ ≤ m < √2`, for a positive finite number.
    fn split_exponent(self) -> (Self, Self);

    /// The `k` with `2^k ≤ |self| < 2^(k + 1)`, brought within [`REACH`](Self::REACH). Zero gives the
    /// least, and NaN the greatest.
    fn exponent(self) -> i32;

    /// `2^k`, for `k` within [`REACH`](Self::REACH).
    fn two_to_the(k: i32) -> Self;

    /// A power of two that scales `|self|` to between ½ and 8, unless `self` is subnormal.
    fn inverse_scale(self) -> Self;

    /// `self / other` for two powers of two, or zero if that is not normal. Some processors take a
    /// hundred times as long over a subnormal.
    fn ratio(self, other: Self) -> Self;

    /// `self 2^k`, where `k` is brought within twice [`REACH`](Self::REACH).
    #[inline(always)]
    fn ldexp(self, k: i32) -> Self {
        let k = k.clamp(-2 * Self::REACH, 2 * Self::REACH);
        self * Self::two_to_the(k >> 1) * Self::two_to_the(k - (k >> 1))
    }

    /// The nearest integer to `self * factor`, plus [`ROUNDER`](Self::ROUNDER).
    #[inline(always)]
    fn biased_round(self, factor: Self) -> Self {
        self.mul_add(factor, Self::ROUNDER)
    }

    /// Clamps to `±bound`, and keeps NaN.
    #[inline(always)]
    fn within(self, bound: Self) -> Self {
        let capped = if self > bound { bound } else { self };
        if capped < -bound { -bound } else { capped }
    }

    #[inline(always)]
    fn polynomial(self, coefficients: &[Self]) -> Self {
        let (&highest, lower) = coefficients.split_last().expect("a polynomial has a term");
        let mut sum = highest;
        for &coefficient in lower.iter().rev() {
            sum = sum.mul_add(self, coefficient);
        }
        sum
    }

    /// `x + x³ P(x²)`.
    #[inline(always)]
    fn odd_series(self, coefficients: &[Self]) -> Self {
        let square = self * self;
        (square * square.polynomial(coefficients)).mul_add(self, self).copysign(self)
    }
}

macro_rules! impl_float {
    ($float:ident, $bits:ty, max_angle: $max_angle:expr) => {
        impl Float for $float {
            const ROUNDER: Self = (3_u64 << ($float::MANTISSA_DIGITS - 2)) as Self;
            const LOG2_REACH: Self = ($float::MAX_EXP as u32 + $float::MANTISSA_DIGITS + 8) as Self;
            const MAX_ANGLE: Self = $max_angle;
            const REACH: i32 = $float::MAX_EXP - 2;

            #[inline(always)]
            fn of(constant: f64) -> Self {
                constant as Self
            }

            #[inline(always)]
            fn round_ties_even(self) -> Self {
                $float::round_ties_even(self)
            }

            #[inline(always)]
            fn power_of_two(k: Self) -> Self {
                let biased = k + (Self::ROUNDER + (Self::MAX_EXP - 1) as Self);
                Self::from_bits(biased.to_bits() << (Self::MANTISSA_DIGITS - 1))
            }

            #[inline(always)]
            fn bit(self, index: u32) -> bool {
                self.to_bits() & (1 << index) != 0
            }

            #[inline(always)]
            fn exponent(self) -> i32 {
                let biased = (self.abs().to_bits() >> (Self::MANTISSA_DIGITS - 1)) as i32;
                (biased - (Self::REACH + 1)).clamp(-Self::REACH, Self::REACH)
            }

            #[inline(always)]
            fn two_to_the(k: i32) -> Self {
                Self::from_bits(((k + Self::REACH + 1) as $bits) << (Self::MANTISSA_DIGITS - 1))
            }

            #[inline(always)]
            fn inverse_scale(self) -> Self {
                const LOWEST: $bits = $float::MIN_POSITIVE.to_bits();
                const UPPER: $bits = $float::INFINITY.to_bits() - 3 * LOWEST;
                Self::from_bits(!self.to_bits() & UPPER | LOWEST)
            }

            #[inline(always)]
            fn ratio(self, other: Self) -> Self {
                let raised = self.to_bits() + (1.0 as Self).to_bits();
                Self::from_bits(raised.saturating_sub(other.to_bits()))
            }

            #[inline(always)]
            fn split_exponent(self) -> (Self, Self) {
                const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
                const FRACTION: $bits = (1 << FRACTION_BITS) - 1;
                const SQRT_HALF: $bits = std::$float::consts::FRAC_1_SQRT_2.to_bits();
                const BIAS: $float = ($float::MAX_EXP - 1) as $float;

                let (normal, bias) = if self < Self::MIN_POSITIVE {
                    (self / Self::EPSILON, BIAS + FRACTION_BITS as Self)
                } else {
                    (self, BIAS)
                };
                // The fraction carries into the exponent exactly when it reaches √2.
                let shifted = normal.to_bits().wrapping_add((1.0 as Self).to_bits() - SQRT_HALF);
                let exponent =
                    Self::from_bits(Self::ROUNDER.to_bits() | (shifted >> FRACTION_BITS));
                (
                    Self::from_bits((shifted & FRACTION) + SQRT_HALF),
                    exponent - (Self::ROUNDER + bias),
                )
            }
        }
    };
}
impl_float!(f32, u32, max_angle: 1e5);
impl_float!(f64, u64, max_angle: 1e12);
