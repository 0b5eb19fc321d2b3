//! Elementary functions with no branch, table or call, so that loops over them vectorise.
//!
//! Each reduces its argument, evaluates a polynomial, and picks special results with selects. All
//! use fused multiply-add, in software where a processor lacks it, and so give the same bits on
//! every processor.

mod coefficients;
pub mod complex;
mod double;
mod exponential;
mod float;
mod hyperbolic;
mod integer_power;
mod logarithm;
mod power;
mod trigonometric;

pub use exponential::{erf, exp, exp_m1, exp2};
pub use float::Float;
pub use hyperbolic::{acosh, asinh, atanh, cosh, sinh, tanh};
pub use integer_power::{Base, powi};
pub use logarithm::{ln, ln_1p, log2, log10};
pub use power::{cbrt, hypot, powf};
pub use trigonometric::{acos, asin, atan, atan2, cos, sin, tan};

/// The larger, where NaN beats every number and 0 beats -0.
#[inline(always)]
pub fn maximum<T: Float>(a: T, b: T) -> T {
    if (a > b) | a.is_nan() | ((a == b) & b.is_sign_negative()) { a } else { b }
}

/// The smaller, by the same rules.
#[inline(always)]
pub fn minimum<T: Float>(a: T, b: T) -> T {
    -maximum(-a, -b)
}
