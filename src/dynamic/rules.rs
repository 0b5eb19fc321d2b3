//! NumPy's functions that Rust lacks or defines otherwise, written with those that we have.

use std::f64::consts::LN_2;

use super::{DType, DynArray};
use crate::array::{Array, Integer, Real, Untyped};
use crate::error::{Call, Result, error};
use crate::lazy;

/// Whether a truncated quotient that leaves this remainder is one more than the floor.
fn is_rounded_up<T: Integer>(remainder: &Array<T>, divisor: &Array<T>) -> Array<bool> {
    let zero = T::default();
    remainder.less(zero) & divisor.greater(zero) | remainder.greater(zero) & divisor.less(zero)
}

pub fn floor_divide<T: Integer>(a: &Array<T>, b: &Array<T>) -> Array<T> {
    a / b - is_rounded_up(&(a % b), b).cast()
}

pub fn remainder<T: Integer>(a: &Array<T>, b: &Array<T>) -> Array<T> {
    let own = a % b;
    b.equal(T::default()).select(b, is_rounded_up(&own, b).select(&own + b, &own))
}

pub fn floor_divide_floats<T: Real>(a: &Array<T>, b: &Array<T>) -> Array<T> {
    let is_ordinary = a.is_finite() & b.is_finite() & b.not_equal(0.0);
    is_ordinary.select((a * b.signum()).div_euclid(b.abs()), a / b)
}

pub fn remainder_of_floats<T: Real>(a: &Array<T>, b: &Array<T>) -> Array<T> {
    let own = a % b;
    (&own * b.signum()).less(0.0).select(&own + b, own.copysign(b))
}

/// A count of all the bits or more shifts them all out. So does a negative one.
fn is_whole_shift<T: Integer>(count: &Array<T>) -> Array<bool> {
    count.cast::<u64>().greater_equal(T::DTYPE.bits() as u64)
}

pub fn left_shift<T: Integer>(a: &Array<T>, count: &Array<T>) -> Array<T> {
    is_whole_shift(count).select(T::default(), a << count)
}

pub fn right_shift<T: Integer>(a: &Array<T>, count: &Array<T>) -> Array<T> {
    is_whole_shift(count).select(-a.less(T::default()).cast::<T>(), a >> count)
}

/// It squares the base once for each bit of the largest exponent, which it waits for.
pub fn power<T: Integer>(base: &Array<T>, exponents: &Array<T>) -> Result<Array<T>> {
    if exponents.less(T::default()).any().item()? {
        return Err(error!(InvalidArgument, "an integer has no negative power"));
    }
    let exponents = exponents.cast::<u64>();
    let largest = if exponents.is_empty() { 0 } else { exponents.max().item()? };
    let (mut result, mut square) = (base.ones_like(), base.clone());
    // Whole bytes, so that few kernels serve all exponents.
    for bit in 0..(largest.max(1).ilog2() + 1).next_multiple_of(8) {
        result = (&exponents & 1 << bit).not_equal(0).select(&result * &square, &result);
        square = square.powi(2);
    }
    Ok(result)
}

pub fn sign<T: Real>(a: &Array<T>) -> Array<T> {
    a.equal(0.0).select(0.0, a.signum())
}

pub fn signbit<T: Real>(a: &Array<T>) -> Array<bool> {
    a.ones_like().copysign(a).less(0.0)
}

pub fn logaddexp<T: Real>(a: &Array<T>, b: &Array<T>) -> Array<T> {
    // Equal infinities have no difference.
    a.maximum(b) + a.equal(b).select::<T>(LN_2, (-(a - b).abs()).exp().ln_1p())
}

/// Floats of one sign are in the order of their bits, so a neighbour's bits are one more or one less.
pub fn nextafter<T: Real>(from: &Array<T>, toward: &Array<T>) -> Array<T> {
    let reinterpreted =
        |DynArray(own), dtype| lazy::reinterpret(&own, dtype, own.shape.clone()).map(DynArray);
    let step = || {
        let (bits, start) =
            (DType::signed(T::DTYPE.size()), from.equal(0.0).select(from.copysign(toward), from));
        let is_inward = start.not_equal(0.0) & toward.less(&start).equal(start.greater(0.0));
        let moved = reinterpreted(start.try_into()?, bits)?.cast(DType::I64)?.typed::<i64>()?
            + is_inward.select(-1, 1);
        Ok(reinterpreted(DynArray::try_from(moved)?.cast(bits)?, T::DTYPE)?.0)
    };
    let next = Array::new(Untyped::carrying(Call::to("nextafter"), *from.device(), step));
    (from.is_nan() | toward.is_nan()).select(f64::NAN, from.equal(toward).select::<T>(toward, next))
}
