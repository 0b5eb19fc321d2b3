//! The singular value decomposition, and what it gives: least squares and the pseudo-inverse.

use std::borrow::Borrow;

use ndarray::s;

use super::batch::{
    Batch, BatchCheck, NO_CONVERGENCE, NOT_FINITE, as_matrices, is_not_finite, sides,
};
use super::eigh::{self, is_for_jacobi, spectrum_from};
use super::elements::{adjoint, epsilon, scaled, unit_scale, unscaled};
use super::routine::{LinalgLaunch, is_on_cpu};
use super::{Field, qr};
use crate::array::{Array, Composite, Sealed};
use crate::error::{Call, Result};
use crate::ir::linalg::Routine;
use crate::ops::Keep;

/// The singular values, and perhaps the left and right singular vectors as columns.
type Decomposition<T> = (Array<<T as Field>::Real>, Option<[Array<T>; 2]>);

/// `u`, the singular values `s` in descending order, and `vh`, for which `(u * s) · vh` is `a`.
///
/// For `m` rows and `n` columns, there are the fewer of `m` and `n` values. The columns of `u` and the rows of `vh` are
/// orthonormal, whatever the rank. A matrix that is not finite is an error.
///
/// ```
/// # use ndexpr::{linalg, prelude::*};
/// let a = Array::from_slice(&Device::cpu(), [2, 3], &[0.0, 0.0, 2.0, 3.0, 4.0, 0.0])?;
/// let (u, s, vh) = linalg::svd(&a);
/// assert_eq!(s.round().to_vec()?, [5.0, 2.0]);
/// assert!((u * s).dot(vh).all_close(&a, 0.0, 1e-14).item()?);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn svd<T: Field>(a: impl Borrow<Array<T>>) -> (Array<T>, Array<T::Real>, Array<T>) {
    let (a, operands) = (a.borrow(), [&a.borrow().untyped]);
    let composite = Composite::checking("svd", &operands);
    let all = composite.run(|call, _| {
        let (Singular { u, values, v }, check) = Singular::of(call, a)?;
        Ok((check.on(&u)?, check.on(&values)?, check.on(&adjoint(&v))?))
    });
    (
        composite.carried(all.clone().map(|own| own.0)),
        composite.carried(all.clone().map(|own| own.1)),
        composite.carried(all.map(|own| own.2)),
    )
}

/// The singular values that [`svd`] gives, in less time.
#[must_use]
#[track_caller]
pub fn svdvals<T: Field>(a: impl Borrow<Array<T>>) -> Array<T::Real> {
    let a = a.borrow();
    Composite::checking("svdvals", &[&a.untyped]).array(|call, _| {
        let (batch, matrices) = Batch::of(call, a)?;
        let (values, _) = decompose(call, &matrices, false)?;
        check(&batch, &matrices, &values)?.on(&batch.restore(&values)?)
    })
}

/// The shortest `x` among those for which `a · x - b` is shortest.
///
/// As in NumPy, a singular value counts as zero if it is at most `max(m, n) · ε` times the largest. A matrix that is
/// not finite is an error.
///
/// ```
/// # use ndexpr::{linalg, prelude::*};
/// let t = Array::<f64>::arange(&Device::cpu(), 5);
/// let line = linalg::lstsq(Array::stack(1, &[t.ones_like(), t.clone()]), &t * 3.0 + 2.0);
/// assert_eq!(line.round().to_vec()?, [2.0, 3.0]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn lstsq<T: Field>(a: impl Borrow<Array<T>>, b: impl Borrow<Array<T>>) -> Array<T> {
    let (a, b) = (a.borrow(), b.borrow());
    Composite::checking("lstsq", &[&a.untyped, &b.untyped]).array(|call, shape| {
        let (singular, check) = Singular::of(call, a)?;
        let sides = as_matrices(b, shape[shape.len() - 2])?;
        let x = singular.v.dot(singular.divide(&adjoint(&singular.u).dot(sides))?);
        check.on(&if b.ndim() == 1 { x.index_axis(-1, 0) } else { x })
    })
}

/// The Moore–Penrose pseudo-inverse. Singular values count as zero as they do in [`lstsq`].
#[must_use]
#[track_caller]
pub fn pinv<T: Field>(a: impl Borrow<Array<T>>) -> Array<T> {
    let a = a.borrow();
    Composite::checking("pinv", &[&a.untyped]).array(|call, _| {
        let (singular, check) = Singular::of(call, a)?;
        check.on(&singular.v.dot(singular.divide(&adjoint(&singular.u))?))
    })
}

/// With the axes of the user's batch.
struct Singular<T: Field> {
    u: Array<T>,
    values: Array<T::Real>,
    v: Array<T>,
}

impl<T: Field> Singular<T> {
    fn of(call: Call, a: &Array<T>) -> Result<(Self, BatchCheck)> {
        let (batch, matrices) = Batch::of(call, a)?;
        let (values, vectors) = decompose(call, &matrices, true)?;
        let [u, v] = vectors.expect("they were asked for").map(|own| batch.restore(&own));
        let check = check(&batch, &matrices, &values)?;
        Ok((Self { u: u?, values: batch.restore(&values)?, v: v? }, check))
    }

    /// Divides each row by its singular value, or makes it zero if that is negligible.
    fn divide(&self, rows: &Array<T>) -> Result<Array<T>> {
        let length = |own: &Array<T>| own.try_shape().map(|own| own[own.len() - 2]);
        let (longer, values) =
            (length(&self.u)?.max(length(&self.v)?), self.values.insert_axis(-1));
        if values.try_shape()?.count() == 0 {
            return Ok(rows.clone());
        }
        let cutoff = values.slice_axis(-2, ..1) * (longer as f64 * epsilon::<T>());
        Ok(values.greater(cutoff).select(unscaled(rows, &values), 0.0))
    }
}

fn check<T: Field>(batch: &Batch, a: &Array<T>, values: &Array<T::Real>) -> Result<BatchCheck> {
    batch.check(&[(is_not_finite(a), NOT_FINITE), (values.is_nan(), NO_CONVERGENCE)])
}

fn decompose<T: Field>(call: Call, a: &Array<T>, has_vectors: bool) -> Result<Decomposition<T>> {
    let [batch, rows, columns] = sides(a)?;
    if rows < columns {
        let (values, vectors) = decompose(call, &adjoint(a), has_vectors)?;
        Ok((values, vectors.map(|[u, v]| [v, u])))
    } else if a.is_empty() {
        let v = Array::zeros(a.device(), [batch, columns, columns]);
        Ok((Array::zeros(a.device(), [batch, columns]), Some([a.clone(), v])))
    } else if rows > columns {
        let (q, r) = qr::factor(call, a)?;
        let (values, vectors) = decompose(call, &r, has_vectors)?;
        Ok((values, vectors.map(|[u, v]| [q.dot(u), v])))
    } else {
        let scale = unit_scale(a, Keep([1, 2]));
        let (values, vectors) = of_squares(call, &scaled(a, &scale), has_vectors)?;
        Ok((values / scale.index_axis(2, 0), vectors))
    }
}

/// The largest element of each is near 1.
fn of_squares<T: Field>(call: Call, a: &Array<T>, has_vectors: bool) -> Result<Decomposition<T>> {
    let shape @ [batch, side, _] = sides(a)?;
    if is_on_cpu(a) {
        let launch = LinalgLaunch::new(call, Routine::Svd { has_vectors }, a, shape)?;
        let vectors: (_, &[usize]) = (T::DTYPE, if has_vectors { &shape } else { &[1] });
        let [values, u, v] =
            launch.run(&[&a.untyped], [(T::Real::DTYPE, &[batch, side]), vectors, vectors])?;
        let columns = |own| Array::<T>::new(own).swap_axes(1, 2);
        return Ok((Array::new(values), has_vectors.then(|| [u, v].map(columns))));
    }
    let (values, left) = if is_for_jacobi(a)? {
        spectrum_from(call, Routine::Jacobi { has_vectors }, a)?
    } else {
        // The eigenvalues of `[[0, a], [aᴴ, 0]]` are `±s`, and each eigenvector starts with a column of `u`.
        let lower = adjoint(a).pad([(0, 0), (side, 0), (0, side)], 0.0);
        let (values, rows) = eigh::decompose(call, &lower, has_vectors)?;
        let values = values.slice(s![.., side..;-1]).maximum(0.0);
        (values, rows.map(|own| own.slice(s![.., side..;-1, ..side])))
    };
    // The vectors of small singular values are inaccurate, or even zero. QR makes them orthonormal, and since it takes
    // the largest first, that changes the product only by rounding.
    let both = |left: Array<T>| -> Result<_> {
        let (u, _) = qr::factor(call, &left.swap_axes(1, 2))?;
        let (v, _) = qr::factor(call, &adjoint(a).dot(&u))?;
        Ok([u, v])
    };
    Ok((values, left.map(both).transpose()?))
}
