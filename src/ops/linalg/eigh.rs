//! Eigenvalues and eigenvectors of Hermitian matrices.

use std::borrow::Borrow;

use ndarray::s;

use super::batch::{Batch, NO_CONVERGENCE, NOT_FINITE, is_not_finite, sides};
use super::elements::{adjoint, modulus, phase, real_part, scaled, unit_scale};
use super::routine::{LinalgLaunch, is_on_cpu};
use super::triangular::substitute;
use super::{Field, tridiagonal};
use crate::array::{Array, Composite, Sealed};
use crate::error::{Call, Result};
use crate::ir::linalg::{Routine, Substitution};
use crate::ops::Keep;
use crate::schedule::linalg::jacobi_side;

/// So many reflections are applied by each pair of products.
const REFLECTIONS: usize = 256;

/// Eigenvalues, and their eigenvectors if those were asked for.
type Spectrum<T> = (Array<<T as Field>::Real>, Option<Array<T>>);

/// The eigenvalues of a Hermitian matrix in ascending order, and its orthonormal eigenvectors as columns.
///
/// The matrix is given by its lower triangle. One that is not finite is an error.
///
/// ```
/// # use ndexpr::{linalg, prelude::*};
/// let a = Array::from_slice(&Device::cpu(), [2, 2], &[2.0, 1.0, 1.0, 2.0])?;
/// let (values, vectors) = linalg::eigh(&a);
/// assert!(a.dot(&vectors).all_close(&vectors * &values, 1e-14, 0.0).item()?);
/// assert_eq!(values.round().to_vec()?, [1.0, 3.0]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn eigh<T: Field>(a: impl Borrow<Array<T>>) -> (Array<T::Real>, Array<T>) {
    let (a, operands) = (a.borrow(), [&a.borrow().untyped]);
    let composite = Composite::checking("eigh", &operands);
    let both = composite.run(|call, _| {
        let (values, vectors) = checked(call, a, true)?;
        Ok((values, vectors.expect("they were asked for")))
    });
    (composite.carried(both.clone().map(|own| own.0)), composite.carried(both.map(|own| own.1)))
}

/// The eigenvalues that [`eigh`] gives, in less time.
#[must_use]
#[track_caller]
pub fn eigvalsh<T: Field>(a: impl Borrow<Array<T>>) -> Array<T::Real> {
    let a = a.borrow();
    Composite::checking("eigvalsh", &[&a.untyped]).array(|call, _| Ok(checked(call, a, false)?.0))
}

fn checked<T: Field>(call: Call, a: &Array<T>, has_vectors: bool) -> Result<Spectrum<T>> {
    let (batch, matrices) = Batch::of_squares(call, a)?;
    let [count, side, _] = sides(&matrices)?;
    if matrices.is_empty() {
        return Ok((batch.restore(&Array::zeros(a.device(), [count, side]))?, Some(a.clone())));
    }
    let (values, rows) = decompose(call, &matrices, has_vectors)?;
    let check = batch
        .check(&[(is_not_finite(&matrices), NOT_FINITE), (values.is_nan(), NO_CONVERGENCE)])?;
    let values = batch.restore(&values)?;
    let vectors = rows.map(|own| check.on(&batch.restore(&own.swap_axes(1, 2))?)).transpose()?;
    Ok((check.on(&values)?, vectors))
}

/// The sorted eigenvalues of matrices that are given by their lower triangles, and perhaps their eigenvectors as rows.
pub(super) fn decompose<T: Field>(
    call: Call,
    a: &Array<T>,
    has_vectors: bool,
) -> Result<Spectrum<T>> {
    let ([_, side, _], device) = (sides(a)?, a.device());
    let in_one_routine = |a: &Array<T>| spectrum_from(call, Routine::Eigh { has_vectors }, a);
    if is_for_jacobi(a)? {
        return in_one_routine(a);
    }
    let scale = unit_scale(&a.tril(0), Keep([1, 2]));
    let (lower, is_diagonal) = (scaled(a, &scale), Array::<bool>::eye(device, side));
    let is_below = Array::<bool>::ones(device, [side, side]).tril(0);
    let whole =
        is_diagonal.select(real_part(&lower).cast(), is_below.select(&lower, adjoint(&lower)));
    let (values, rows) = match is_on_cpu(a) {
        true => in_one_routine(&whole)?,
        false => through_tridiagonal(call, &whole, has_vectors)?,
    };
    Ok((values / scale.index_axis(2, 0), rows))
}

/// Whether a GPU keeps each matrix in local memory. That kernel scales the matrix for itself.
pub(super) fn is_for_jacobi<T: Field>(a: &Array<T>) -> Result<bool> {
    Ok(!is_on_cpu(a) && sides(a)?[1] <= jacobi_side(T::DTYPE, a.device().limits()))
}

/// Runs a routine that gives values, and perhaps a row for each.
pub(super) fn spectrum_from<T: Field>(
    call: Call,
    routine: Routine,
    a: &Array<T>,
) -> Result<Spectrum<T>> {
    let shape @ [batch, side, _] = sides(a)?;
    let has_vectors = matches!(
        routine,
        Routine::Eigh { has_vectors: true } | Routine::Jacobi { has_vectors: true }
    );
    let vectors: &[usize] = if has_vectors { &shape } else { &[1] };
    let [values, rows] = LinalgLaunch::new(call, routine, a, shape)?
        .run(&[&a.untyped], [(T::Real::DTYPE, &[batch, side]), (T::DTYPE, vectors)])?;
    Ok((Array::new(values), has_vectors.then(|| Array::new(rows))))
}

fn through_tridiagonal<T: Field>(
    call: Call,
    a: &Array<T>,
    has_vectors: bool,
) -> Result<Spectrum<T>> {
    let shape @ [batch, side, _] = sides(a)?;
    let (list, launch) =
        ([batch, side], LinalgLaunch::new(call, Routine::Tridiagonalise, a, shape)?);
    let outputs: [(_, &[usize]); 5] = [
        (T::DTYPE, &shape),
        (T::Real::DTYPE, &list),
        (T::DTYPE, &list),
        (T::DTYPE, &shape),
        (T::DTYPE, &[batch, 2, side]),
    ];
    let [reflections, diagonal, subdiagonal, ..] = launch.run(&[&a.untyped], outputs)?;
    let [reflections, subdiagonal] = [reflections, subdiagonal].map(Array::<T>::new);
    let (values, vectors) =
        tridiagonal::decompose(call, &Array::new(diagonal), &modulus(&subdiagonal))?;
    if !has_vectors {
        return Ok((values, None));
    }
    // Turning each row by the phases above it makes the subdiagonal real.
    let turns = phase(&subdiagonal.slice_axis(1, ..side - 1)).pad([(0, 0), (1, 0)], 1.0);
    let mut vectors = scaled(&phase(&turns.cumprod(1)).insert_axis(2), &vectors).eval()?;
    for first in (0..side - 1).step_by(REFLECTIONS).rev() {
        // The product of some reflections is `I - v · t⁻¹ · vᴴ`, where `t` is the unit upper triangle of `vᴴ · v`.
        let v = reflections
            .slice(s![.., first..side.min(first + REFLECTIONS), first..])
            .swap_axes(1, 2);
        let how =
            Substitution { is_upper: true, has_unit_diagonal: true, ..Substitution::default() };
        let shares = adjoint(&v).dot(vectors.slice_axis(1, first..)).eval()?;
        let shares = substitute(call, &adjoint(&v).dot(&v).eval()?, &shares, how)?.eval()?;
        vectors.slice_mut(s![.., first.., ..]).update(|own| own - v.dot(&shares))?;
        vectors.eval()?;
    }
    Ok((values, Some(vectors.swap_axes(1, 2))))
}
