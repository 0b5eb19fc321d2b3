//! The library's operations on scalars, each under the name of its `Op`. They give the bits that
//! arrays do on the CPU.

use ndexpr_simd::math::{self, Float};
use num_traits::Float as _;

use super::numbers::{Arithmetic, Bitwise, Floating, Primitive, Whole};

macro_rules! functions {
    ($($name:ident<$($T:ident: $Bound:ident),+>($($operand:ident: $Operand:ty),+) -> $Result:ty = $value:expr;)+) => {$(
        #[inline(always)]
        pub fn $name<$($T: $Bound),+>($($operand: $Operand),+) -> $Result {
            $value
        }
    )+};
}

functions! {
    cast<T: Primitive, U: Primitive>(a: T) -> U = U::narrow(a.widen());
    equal<T: Primitive>(a: T, b: T) -> bool = a == b;
    not_equal<T: Primitive>(a: T, b: T) -> bool = a != b;
    less<T: Primitive>(a: T, b: T) -> bool = a < b;
    less_equal<T: Primitive>(a: T, b: T) -> bool = a <= b;
    greater<T: Primitive>(a: T, b: T) -> bool = a > b;
    greater_equal<T: Primitive>(a: T, b: T) -> bool = a >= b;
    add<T: Arithmetic>(a: T, b: T) -> T = a.add(b);
    sub<T: Arithmetic>(a: T, b: T) -> T = a.sub(b);
    mul<T: Arithmetic>(a: T, b: T) -> T = a.mul(b);
    div<T: Arithmetic>(a: T, b: T) -> T = a.div(b);
    rem<T: Arithmetic>(a: T, b: T) -> T = a.rem(b);
    neg<T: Arithmetic>(a: T) -> T = a.neg();
    abs<T: Arithmetic>(a: T) -> T = a.abs();
    signum<T: Arithmetic>(a: T) -> T = a.signum();
    maximum<T: Arithmetic>(a: T, b: T) -> T = a.maximum(b);
    minimum<T: Arithmetic>(a: T, b: T) -> T = a.minimum(b);
    clamp<T: Arithmetic>(a: T, low: T, high: T) -> T = a.maximum(low).minimum(high);
    mul_add<T: Arithmetic>(a: T, b: T, c: T) -> T = a.mul_add(b, c);
    powi<T: Arithmetic>(a: T, exponent: i32) -> T = a.powi(exponent);
    bitand<T: Bitwise>(a: T, b: T) -> T = a & b;
    bitor<T: Bitwise>(a: T, b: T) -> T = a | b;
    bitxor<T: Bitwise>(a: T, b: T) -> T = a ^ b;
    not<T: Bitwise>(a: T) -> T = !a;
    shl<T: Whole, U: Whole>(a: T, count: U) -> T = a.shl(cast(count));
    shr<T: Whole, U: Whole>(a: T, count: U) -> T = a.shr(cast(count));
    is_nan<T: Floating>(a: T) -> bool = a.working().is_nan();
    is_finite<T: Floating>(a: T) -> bool = a.working().is_finite();
}

/// Functions that are `$module::$name` in the working type.
macro_rules! elementary {
    ($($module:path: $($name:ident($($operand:ident),+))+;)+) => {$($(
        functions! {
            $name<T: Floating>($($operand: T),+) -> T = {
                use $module as source;
                T::rounded(source::$name($($operand.working()),+))
            };
        }
    )+)+};
}

elementary! {
    num_traits::Float: sqrt(a) recip(a) floor(a) ceil(a) round(a) trunc(a);
    math: cbrt(a) exp(a) exp2(a) exp_m1(a) ln(a) log2(a) log10(a) ln_1p(a) asin(a) acos(a) atan(a) sinh(a)
        cosh(a) tanh(a) asinh(a) acosh(a) atanh(a) erf(a) powf(a, b) atan2(a, b) hypot(a, b);
}

/// Ours, or `std`'s for the rare angles too large for our reduction.
macro_rules! periodic {
    ($($name:ident)+) => {$(
        functions! {
            $name<T: Floating>(a: T) -> T = {
                let angle = a.working();
                T::rounded(if angle.abs() > Float::MAX_ANGLE { angle.$name() } else { math::$name(angle) })
            };
        }
    )+};
}
periodic!(sin cos tan);
