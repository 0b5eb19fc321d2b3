//! The error function and the logarithm of the gamma function.

use super::exponential::{Scaled, exp_reach};
use super::{Float, bounded_sin, ln};

#[inline(always)]
pub fn erf<T: Float>(x: T) -> T {
    let size = x.within(T::of(6.0)).abs();
    let near = (size * size).polynomial(T::ERF_NEAR).mul_add(size, size);
    let far = T::one() - Scaled::exp((size - T::one()).polynomial(T::ERF_FAR), None).normal_value();
    (if size > T::one() { far } else { near }).copysign(x)
}

#[inline(always)]
pub fn erfc<T: Float>(x: T) -> T {
    let (one, two) = (T::one(), T::of(2.0));
    let near = (one - x) - (x * x).polynomial(T::ERF_NEAR) * x;

    // The exponential magnifies the square's rounding error, so that error is passed along too.
    let size = x.within(exp_reach::<T>().sqrt()).abs();
    let square = size * size;
    let gaussian = Scaled::exp(-square, Some(size.mul_add(-size, square))).value();
    let mapped = (size - T::of(4.0)) / (size + T::of(4.0));
    let (numerator, inverse) = (mapped.polynomial(T::ERFC_FAR), size.mul_add(two, one).recip());
    let scale = numerator * inverse;
    let residual = (-two * size).mul_add(scale, numerator) - scale;
    let tail = gaussian.mul_add(scale, gaussian * (residual * inverse));

    let far = if x < T::zero() { two - tail } else { tail };
    if size < T::of(0.5) { near } else { far }
}

/// From here on, Stirling's series is accurate.
const STIRLING_FROM: f64 = 8.5;

/// For `x` from -½ to [`STIRLING_FROM`]. `Γ(x + 1) = x Γ(x)` takes it to within ½ of 1 or 2, where
/// the function has its two zeros.
#[inline(always)]
fn ln_gamma_of_small<T: Float>(x: T) -> T {
    let whole = x.round_ties_even();
    let rest = x - whole;
    let mut factor = if whole == T::zero() { x.abs() } else { T::one() };
    for step in 2..STIRLING_FROM as u32 {
        let step = T::of(step.into());
        factor = if step < whole { factor * (rest + step) } else { factor };
    }
    // Subtracting from zero, unlike negating, leaves `ln_gamma(1)` positive.
    let near_one = rest.mul_add(rest.polynomial(T::LN_GAMMA_1), T::zero() - ln(factor));
    let near_two = rest.mul_add(rest.polynomial(T::LN_GAMMA_2), ln(factor));
    if whole > T::one() { near_two } else { near_one }
}

#[inline(always)]
fn ln_gamma_of_large<T: Float>(x: T) -> T {
    let inverse = x.recip();
    let series = (inverse * inverse).polynomial(T::STIRLING);
    // ln(2π) / 2 - ½.
    let constant = T::of(0.418_938_533_204_672_7);
    (x - T::of(0.5)).mul_add(ln(x) - T::one(), series.mul_add(inverse, constant))
}

#[inline(always)]
pub fn ln_gamma<T: Float>(x: T) -> T {
    let is_reflected = x < T::of(-0.5);
    let y = if is_reflected { -x } else { x };
    let direct = if y < T::of(STIRLING_FROM) { ln_gamma_of_small(y) } else { ln_gamma_of_large(y) };

    // Γ(-y) Γ(y) = -π / (y sin πy).
    let sine = bounded_sin((y - y.round_ties_even()) * T::PI());
    let reflected = -ln((sine * y * T::FRAC_1_PI()).abs()) - direct;
    let is_pole = (x <= T::zero()) & (x == x.trunc());
    let regular = if is_reflected { reflected } else { direct };
    if is_pole { T::infinity() } else { regular }
}
