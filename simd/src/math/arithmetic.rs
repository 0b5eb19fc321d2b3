//! Functions that take a few instructions, and round as `std`'s do.

use super::Float;

/// Functions that are the float's own method of the same name.
macro_rules! methods {
    ($($name:ident($($operand:ident),*) -> $Out:ty;)+) => {$(
        #[inline(always)]
        pub fn $name<T: Float>(x: T $(, $operand: T)*) -> $Out {
            x.$name($($operand),*)
        }
    )+};
}

methods! {
    abs() -> T;
    signum() -> T;
    copysign(sign) -> T;
    sqrt() -> T;
    recip() -> T;
    floor() -> T;
    ceil() -> T;
    round() -> T;
    round_ties_even() -> T;
    trunc() -> T;
    is_nan() -> bool;
    is_infinite() -> bool;
    is_finite() -> bool;
}

#[inline(always)]
pub fn rsqrt<T: Float>(x: T) -> T {
    x.sqrt().recip()
}

#[inline(always)]
pub fn rem_euclid<T: Float>(a: T, b: T) -> T {
    let remainder = a % b;
    if remainder < T::zero() { remainder + b.abs() } else { remainder }
}

/// The floor of `a / |b|`, with the sign of `b`. The division may round up to an integer, as that of
/// 1 by the nearest float to 0.1 does; the exact residual then shows that it went too far.
#[inline(always)]
pub fn div_euclid<T: Float>(a: T, b: T) -> T {
    let (zero, one, quotient) = (T::zero(), T::one(), (a / b.abs()).floor());
    let is_too_large = ((-quotient).mul_add(b.abs(), a) < zero) | ((quotient == zero) & (a < zero));
    one.copysign(b) * if is_too_large { quotient - one } else { quotient }
}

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
