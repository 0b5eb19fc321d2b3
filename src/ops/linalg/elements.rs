//! The element types that solvers take, and the operations that are the same for real and complex ones.

use num_complex::Complex;
use num_traits::{Float, ToPrimitive};

use crate::array::{Array, ComplexPart, Inexact, IntoArgument};
use crate::ir::Op;
use crate::ops::Axes;

/// `f32`, `f64`, `Complex<f32>` or `Complex<f64>`.
pub trait Field: Inexact {
    /// The type of its real part, and so of eigenvalues and singular values.
    type Real: ComplexPart + Field<Real = Self::Real>;
}

impl Field for f32 {
    type Real = Self;
}

impl Field for f64 {
    type Real = Self;
}

impl<R: ComplexPart + Field<Real = R>> Field for Complex<R> {
    type Real = R;
}

pub(super) fn epsilon<T: Field>() -> f64 {
    T::Real::epsilon().to_f64().expect("it is a float")
}

pub(super) fn real_part<T: Field>(z: &Array<T>) -> Array<T::Real> {
    if T::DTYPE.is_complex() { Array::apply(Op::Re, [z.into_argument()]) } else { z.cast() }
}

pub(super) fn conjugate<T: Field>(z: &Array<T>) -> Array<T> {
    if T::DTYPE.is_complex() { Array::apply(Op::Conj, [z.into_argument()]) } else { z.clone() }
}

pub(super) fn adjoint<T: Field>(a: &Array<T>) -> Array<T> {
    conjugate(&a.swap_axes(-1, -2))
}

pub(super) fn modulus<T: Field>(z: &Array<T>) -> Array<T::Real> {
    match T::DTYPE.is_complex() {
        true => real_part(z).hypot(Array::apply(Op::Im, [z.into_argument()])),
        false => real_part(z).abs(),
    }
}

pub(super) fn scaled<T: Field>(z: &Array<T>, factor: &Array<T::Real>) -> Array<T> {
    let op = if T::DTYPE.is_complex() { Op::Scale } else { Op::Mul };
    Array::apply(op, [z.into_argument(), factor.into_argument()])
}

pub(super) fn unscaled<T: Field>(z: &Array<T>, divisor: &Array<T::Real>) -> Array<T> {
    let op = if T::DTYPE.is_complex() { Op::Unscale } else { Op::Div };
    Array::apply(op, [z.into_argument(), divisor.into_argument()])
}

/// `z / |z|`, or 1 if `z` is too small to have an accurate one.
pub(super) fn phase<T: Field>(z: &Array<T>) -> Array<T> {
    if !T::DTYPE.is_complex() {
        return real_part(z).less(0.0).select(-1.0, 1.0);
    }
    let length = modulus(z);
    length.less(T::Real::min_positive_value()).select(1.0, unscaled(z, &length))
}

/// The power of two that brings the largest element along these axes near 1. Squares then stay in range.
pub(super) fn unit_scale<T: Field>(z: &Array<T>, axes: impl Axes) -> Array<T::Real> {
    let reach = -T::Real::min_positive_value().log2();
    (-modulus(z).max_axis(axes).log2().floor()).clamp(-reach, reach).exp2()
}
