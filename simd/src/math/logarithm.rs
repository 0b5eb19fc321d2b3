//! Logarithms.

use super::Float;

/// `ln(x) = exponent ln(2) + head + tail`, where `head` is exact and `tail` is smaller.
struct Logarithm<T> {
    exponent: T,
    head: T,
    tail: T,
}

impl<T: Float> Logarithm<T> {
    #[inline(always)]
    fn of(x: T) -> Self {
        let (mantissa, exponent) = x.split_exponent();
        let head = mantissa - T::one();
        // ln(1 + head) = 2 atanh(s), and 2s = head - s head.
        let s = head / (head + T::of(2.0));
        let square = s * s;
        Self { exponent, head, tail: s * square.mul_add(square.polynomial(T::LN), -head) }
    }

    #[inline(always)]
    fn natural(self) -> T {
        let [ln_2, ln_2_tail] = T::LN_2_PARTS;
        self.exponent.mul_add(ln_2, self.exponent.mul_add(ln_2_tail, self.tail) + self.head)
    }

    /// The logarithm of the mantissa, plus `small`. The base is given by the head and tail of the
    /// logarithm of e in that base.
    #[inline(always)]
    fn mantissa_in_base(&self, [of_e, of_e_tail]: [T; 2], small: T) -> T {
        self.head.mul_add(of_e, self.tail.mul_add(of_e, self.head.mul_add(of_e_tail, small)))
    }
}

/// `regular` for a positive finite `x`, and any logarithm's special value otherwise.
#[inline(always)]
fn or_special<T: Float>(x: T, regular: T) -> T {
    let not_positive = if x == T::zero() { T::neg_infinity() } else { T::nan() };
    let positive = if x == T::infinity() { x } else { regular };
    if x > T::zero() { positive } else { not_positive }
}

#[inline(always)]
pub fn ln<T: Float>(x: T) -> T {
    or_special(x, Logarithm::of(x).natural())
}

#[inline(always)]
pub fn log2<T: Float>(x: T) -> T {
    let parts = Logarithm::of(x);
    or_special(x, parts.exponent + parts.mantissa_in_base(T::LOG2_E_PARTS, T::zero()))
}

#[inline(always)]
pub fn log10<T: Float>(x: T) -> T {
    let (parts, [of_2, of_2_tail]) = (Logarithm::of(x), T::LOG10_2_PARTS);
    let of_mantissa = parts.mantissa_in_base(T::LOG10_E_PARTS, parts.exponent * of_2_tail);
    or_special(x, parts.exponent.mul_add(of_2, of_mantissa))
}

#[inline(always)]
pub fn ln_1p<T: Float>(x: T) -> T {
    let sum = T::one() + x;
    let lost = x - (sum - T::one());
    let parts = Logarithm::of(sum);
    or_special(sum, Logarithm { tail: parts.tail + lost / sum, ..parts }.natural().copysign(x))
}
