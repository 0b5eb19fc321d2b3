//! Powers and roots.

use super::double::Double;
use super::exponential::{Scaled, exp_reach};
use super::{Float, exp2, log2};

/// `ln(x)` in twice the precision, for a positive finite `x`. `powf` needs that precision, since it
/// multiplies the error by up to 745.
#[inline(always)]
fn precise_ln<T: Float>(x: T) -> Double<T> {
    let parts = |[head, tail]: [T; 2]| Double { head, tail };
    let (mantissa, exponent) = x.split_exponent();
    // ln(mantissa) = 2 atanh(s), for s = f / (2 + f).
    let f = mantissa - T::one();
    let reciprocal = (mantissa + T::one()).recip();
    let head = f * reciprocal;
    let s = Double { head, tail: head.mul_add(-f, head.mul_add(T::of(-2.0), f)) * reciprocal };
    let square = s.times(s);
    let higher = Double::exact(square.head * square.head.polynomial(T::LN_PRECISE));
    let past_first = square.times(s).times(parts(T::TWO_THIRDS_PARTS).plus(higher));
    let of_mantissa = Double { head: s.head + s.head, tail: s.tail + s.tail }.plus(past_first);
    Double::exact(exponent).times(parts(T::LN_2_PARTS)).plus(of_mantissa)
}

#[inline(always)]
pub fn powf<T: Float>(x: T, y: T) -> T {
    let (zero, one, size) = (T::zero(), T::one(), x.abs());
    let regular_ln = precise_ln(size);
    let special_ln = if size == zero { T::neg_infinity() } else { size };
    let is_regular = (size > zero) & (size < T::infinity());
    let ln = Double { head: if is_regular { regular_ln.head } else { special_ln }, ..regular_ln };

    let product = ln.times(Double::exact(y));
    let clamped = product.head.within(exp_reach());
    let tail = if clamped == product.head { product.tail } else { zero };
    let magnitude = if size == one { one } else { Scaled::exp(clamped, Some(tail)).value() };

    let half_y = y * T::of(0.5);
    let is_integer = y.trunc() == y;
    let is_odd = is_integer & (half_y.trunc() != half_y);
    let signed = if is_odd { magnitude.copysign(x) } else { magnitude };
    let power = if (x < zero) & is_regular & !is_integer { T::nan() } else { signed };
    if y == zero { one } else { power }
}

#[inline(always)]
pub fn cbrt<T: Float>(x: T) -> T {
    let (size, third) = (x.abs(), T::of(1.0 / 3.0));
    let rough = exp2(log2(size) * third);
    // One step of Newton's method removes the error that the logarithm's size brought in.
    let root = (size / (rough * rough) - rough).mul_add(third, rough);
    if (size > T::zero()) & (size < T::infinity()) { root.copysign(x) } else { x }
}

#[inline(always)]
pub fn hypot<T: Float>(x: T, y: T) -> T {
    let (x, y) = (x.abs(), y.abs());
    let (large, small) = if x > y { (x, y) } else { (y, x) };
    // Scaling by a power of two is exact, and keeps the squares within range.
    let k = large.split_exponent().1.within(T::LOG2_REACH * T::of(0.75));
    let shrink = T::power_of_two(-k);
    let (large, small) = (large * shrink, small * shrink);
    let length = large.mul_add(large, small * small).sqrt() * T::power_of_two(k);
    if (x == T::infinity()) | (y == T::infinity()) { T::infinity() } else { length }
}
