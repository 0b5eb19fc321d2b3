//! Exponentials.

use super::Float;

/// The number `2^k (1 + fraction)`, where `k` is an integer.
pub(super) struct Scaled<T> {
    k: T,
    fraction: T,
}

impl<T: Float> Scaled<T> {
    /// `exp(x + tail)`, where `|x| ≤ exp_reach()` and `tail` is far smaller.
    #[inline(always)]
    pub fn exp(x: T, tail: Option<T>) -> Self {
        let [ln_2, ln_2_tail] = T::LN_2_PARTS;
        let k = x.biased_round(T::LOG2_E()) - T::ROUNDER;
        let rest = k.mul_add(-ln_2_tail, k.mul_add(-ln_2, x));
        Self::reduced(k, tail.map_or(rest, |tail| rest + tail))
    }

    /// `2^k exp(r)`, where `|r| ≤ ln(2) / 2`.
    #[inline(always)]
    fn reduced(k: T, r: T) -> Self {
        Self { k, fraction: (r * r).mul_add(r.polynomial(T::EXP), r) }
    }

    #[inline(always)]
    pub fn halved(self) -> Self {
        Self { k: self.k - T::one(), ..self }
    }

    /// Scales in two steps, so that the result overflows and underflows as it should.
    #[inline(always)]
    pub fn value(self) -> T {
        let half_k = self.k.biased_round(T::of(0.5)) - T::ROUNDER;
        let scale = T::power_of_two(half_k);
        self.fraction.mul_add(scale, scale) * T::power_of_two(self.k - half_k)
    }

    /// The value, where it is known to be a normal number.
    #[inline(always)]
    pub fn normal_value(self) -> T {
        let scale = T::power_of_two(self.k);
        self.fraction.mul_add(scale, scale)
    }
}

/// Past this, on either side, `exp` has overflowed or underflowed.
#[inline(always)]
pub(super) fn exp_reach<T: Float>() -> T {
    T::LOG2_REACH * T::LN_2()
}

#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    Scaled::exp(x.within(exp_reach()), None).value()
}

#[inline(always)]
pub fn exp2<T: Float>(x: T) -> T {
    let x = x.within(T::LOG2_REACH);
    let k = (x + T::ROUNDER) - T::ROUNDER;
    Scaled::reduced(k, (x - k) * T::LN_2()).value()
}

#[inline(always)]
pub fn exp_m1<T: Float>(x: T) -> T {
    let parts = Scaled::exp(x.within(exp_reach()), None);
    // Outside this range, one of `exp(x)` and 1 is lost in the other.
    let k = parts.k.within(T::of(64.0));
    let scale = T::power_of_two(k);
    let near = parts.fraction.mul_add(scale, scale - T::one()).copysign(x);
    if parts.k > k { parts.value() } else { near }
}

#[inline(always)]
pub fn sigmoid<T: Float>(x: T) -> T {
    let small = exp(-x.abs());
    (if x < T::zero() { small } else { T::one() }) / (T::one() + small)
}
