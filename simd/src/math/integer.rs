//! Functions of integers. They wrap, and never panic.

use num_traits::{
    AsPrimitive, PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingShl, WrappingShr,
    WrappingSub,
};

pub trait Integer:
    PrimInt
    + WrappingAdd
    + WrappingSub
    + WrappingMul
    + WrappingNeg
    + WrappingShl
    + WrappingShr
    + AsPrimitive<u32>
{
}
impl<T> Integer for T where
    T: PrimInt
        + WrappingAdd
        + WrappingSub
        + WrappingMul
        + WrappingNeg
        + WrappingShl
        + WrappingShr
        + AsPrimitive<u32>
{
}

#[inline(always)]
pub fn abs<T: Integer>(a: T) -> T {
    if a < T::zero() { a.wrapping_neg() } else { a }
}

#[inline(always)]
pub fn signum<T: Integer>(a: T) -> T {
    if a < T::zero() { !T::zero() } else { a.min(T::one()) }
}

/// Only `x / 0` and `MIN / -1` have no checked quotient. They give 0 and `MIN`.
#[inline(always)]
pub fn div<T: Integer>(a: T, b: T) -> T {
    if b.is_zero() { b } else { a.checked_div(&b).unwrap_or(a) }
}

#[inline(always)]
pub fn rem<T: Integer>(a: T, b: T) -> T {
    a.wrapping_sub(&div(a, b).wrapping_mul(&b))
}

#[inline(always)]
pub fn div_euclid<T: Integer>(a: T, b: T) -> T {
    let step = if rem(a, b) < T::zero() { signum(b) } else { T::zero() };
    div(a, b).wrapping_sub(&step)
}

#[inline(always)]
pub fn rem_euclid<T: Integer>(a: T, b: T) -> T {
    let remainder = rem(a, b);
    if remainder < T::zero() { remainder.wrapping_add(&abs(b)) } else { remainder }
}
