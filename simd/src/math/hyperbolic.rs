//! Hyperbolic functions and their inverses.

use super::exponential::{Scaled, exp_reach};
use super::{Float, exp_m1, ln_1p};

/// `exp(|x|) / 2`, which stays finite for slightly larger `x` than `exp` does.
#[inline(always)]
fn half_exp<T: Float>(x: T) -> T {
    Scaled::exp(x.within(exp_reach()).abs(), None).halved().value()
}

#[inline(always)]
pub fn sinh<T: Float>(x: T) -> T {
    let half = half_exp(x);
    let far = (half - T::of(0.25) / half).copysign(x);
    if x.abs() > T::one() { far } else { x.odd_series(T::SINH) }
}

#[inline(always)]
pub fn cosh<T: Float>(x: T) -> T {
    let half = half_exp(x);
    half + T::of(0.25) / half
}

#[inline(always)]
pub fn tanh<T: Float>(x: T) -> T {
    let grown = exp_m1(x.within(T::of(20.0)).abs() * T::of(2.0));
    (grown / (grown + T::of(2.0))).copysign(x)
}

/// `ln(1 + near)`, or `ln(2x)` for an `x` so large that `near`, which squares it, may overflow.
#[inline(always)]
fn ln_1p_or_ln_double<T: Float>(near: T, x: T) -> T {
    let (argument, offset) =
        if x > T::of(1e9) { (x - T::one(), T::LN_2()) } else { (near, T::zero()) };
    ln_1p(argument) + offset
}

#[inline(always)]
pub fn asinh<T: Float>(x: T) -> T {
    let size = x.abs();
    let near = size.mul_add(size / (T::one() + size.mul_add(size, T::one()).sqrt()), size);
    ln_1p_or_ln_double(near, size).copysign(x)
}

#[inline(always)]
pub fn acosh<T: Float>(x: T) -> T {
    let excess = x - T::one();
    let near = excess + excess.mul_add(excess, excess + excess).sqrt();
    let regular = ln_1p_or_ln_double(near, x);
    if x < T::one() { T::nan() } else { regular }
}

#[inline(always)]
pub fn atanh<T: Float>(x: T) -> T {
    let size = x.abs();
    let regular = T::of(0.5) * ln_1p((size + size) / (T::one() - size));
    if size > T::one() { T::nan() } else { regular.copysign(x) }
}
