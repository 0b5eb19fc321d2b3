//! Eigenvalues and eigenvectors of general matrices.

use std::borrow::Borrow;

use num_complex::Complex;

use super::Field;
use super::batch::{Batch, NO_CONVERGENCE, NOT_FINITE, diagonals, is_not_finite, rows_of, sides};
use super::elements::{adjoint, scaled, unit_scale, unscaled};
use super::routine::LinalgLaunch;
use crate::array::{Array, Composite, Sealed};
use crate::error::{Call, Result};
use crate::ir::linalg::Routine;
use crate::ops::Keep;

/// The complex array whose parts have the precision of `T`.
type ComplexArray<T> = Array<Complex<<T as Field>::Real>>;

/// The eigenvalues of a square matrix in no set order, and its eigenvectors as columns.
///
/// Each eigenvector has length 1, and its largest element is real. Those of a defective matrix are nearly parallel. A real
/// matrix has exactly real eigenvalues and eigenvectors, and exactly conjugate pairs that start with the positive imaginary
/// part. A matrix that is not finite is an error.
///
/// ```
/// # use ndexpr::{linalg, prelude::*};
/// let quarter_turn = Array::from_slice(&Device::cpu(), [2, 2], &[0.0, -1.0, 1.0, 0.0])?;
/// let (values, vectors) = linalg::eig(&quarter_turn);
/// assert_eq!(values.im().to_vec()?, [1.0, -1.0]);
/// assert!(quarter_turn.cast().dot(&vectors).all_close(&vectors * values, 1e-14, 0.0).item()?);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
#[expect(clippy::type_complexity, reason = "the docs can't show a private alias")]
pub fn eig<T: Field>(
    a: impl Borrow<Array<T>>,
) -> (Array<Complex<T::Real>>, Array<Complex<T::Real>>) {
    let (a, operands) = (a.borrow(), [&a.borrow().untyped]);
    let composite = Composite::checking("eig", &operands);
    let both = composite.run(|call, _| {
        let (values, vectors) = checked(call, a, true)?;
        Ok((values, vectors.expect("they were asked for")))
    });
    (composite.carried(both.clone().map(|own| own.0)), composite.carried(both.map(|own| own.1)))
}

/// The eigenvalues that [`eig`] gives, in less time.
#[must_use]
#[track_caller]
pub fn eigvals<T: Field>(a: impl Borrow<Array<T>>) -> Array<Complex<T::Real>> {
    let a = a.borrow();
    Composite::checking("eigvals", &[&a.untyped]).array(|call, _| Ok(checked(call, a, false)?.0))
}

fn checked<T: Field>(
    call: Call,
    a: &Array<T>,
    has_vectors: bool,
) -> Result<(ComplexArray<T>, Option<ComplexArray<T>>)> {
    let (batch, matrices) = Batch::of_squares(call, a)?;
    let shape @ [count, side, _] = sides(&matrices)?;
    if matrices.is_empty() {
        return Ok((batch.restore(&Array::zeros(a.device(), [count, side]))?, Some(a.cast())));
    }
    let launch = |routine| LinalgLaunch::new(call, routine, a, shape);
    let order = block_triangular_order(&matrices)?;
    let ordered = rows_of(&rows_of(&matrices, &order)?.swap_axes(1, 2), &order)?.swap_axes(1, 2);
    let [scales] =
        launch(Routine::Balance)?.run(&[&ordered.untyped], [(T::Real::DTYPE, &[count, side])])?;
    let scales = Array::<T::Real>::new(scales).insert_axis(2);
    let balanced = scaled(&ordered, &(scales.swap_axes(1, 2) / &scales));
    let unit = unit_scale(&balanced, Keep([1, 2]));
    let [form, transposed_basis] = launch(Routine::Schur { has_vectors })?.run(
        &[&scaled(&balanced, &unit).untyped],
        [(T::DTYPE, &[count, side, side + 1]), (T::DTYPE, if has_vectors { &shape } else { &[1] })],
    )?;
    let schur = SchurForm::<T>::new(&Array::new(form))?;
    let check = batch.check(&[
        (is_not_finite(&matrices), NOT_FINITE),
        (is_not_finite(&schur.values), NO_CONVERGENCE),
    ])?;
    let values = check.on(&batch.restore(&unscaled(&schur.values, &unit.index_axis(2, 0)))?)?;
    if !has_vectors {
        return Ok((values, None));
    }
    let basis: ComplexArray<T> = Array::<T>::new(transposed_basis).swap_axes(1, 2).cast();
    let vectors = scaled(&basis.dot(schur.eigenvectors(call)?), &scales);
    let vectors = schur.normalised(&rows_of(&vectors, &order.argsort(1))?);
    Ok((values, Some(check.on(&batch.restore(&vectors)?)?)))
}

/// An order of the rows and columns that makes each matrix as nearly upper triangular as any does. Rounding then keeps to
/// the blocks on the diagonal, and so a triangular matrix has exact eigenvalues, even a defective one.
///
/// Take the matrix for a graph, with an edge wherever it is not zero. A node that reaches more nodes comes earlier.
fn block_triangular_order<T: Field>(matrices: &Array<T>) -> Result<Array<i64>> {
    let side = sides(matrices)?[1];
    let mut reaches = (matrices.not_equal(0.0) | Array::eye(matrices.device(), side)).cast::<f32>();
    for _ in 0..side.next_power_of_two().ilog2() {
        reaches = reaches.dot(&reaches).minimum(1.0);
    }
    Ok(reaches.sum_axis(2).argsort_descending(1))
}

/// Matrices that are upper triangular but for blocks of two rows on the diagonal. Each list has an element for each row.
struct SchurForm<T: Field> {
    matrices: Array<T>,
    values: ComplexArray<T>,
    /// Whether the row is the first of a block, and whether it is the second.
    is_first: Array<bool>,
    is_second: Array<bool>,
    /// For a block's first row, the two elements of the block's eigenvector.
    block_vectors: [ComplexArray<T>; 2],
}

impl<T: Field> SchurForm<T> {
    /// Each row that is given starts with an extra zero.
    fn new(padded: &Array<T>) -> Result<Self> {
        let (matrices, side) = (padded.slice_axis(2, 1..), sides(padded)?[1]);
        let (diagonal, above) = (diagonals(&matrices)?, diagonals(&matrices.roll(2, -1))?);
        let below = diagonals(&padded.slice_axis(2, ..side))?.roll(1, -1);
        let is_first = below.not_equal(0.0);
        let is_second = is_first.roll(1, 1);

        let half_gap = (&diagonal - diagonal.roll(1, -1)) * 0.5;
        let root = (&half_gap * &half_gap + above * &below).cast::<Complex<T::Real>>().sqrt();
        let [diagonal, half_gap, below] =
            [diagonal, half_gap, below].map(|own| own.cast::<Complex<T::Real>>());
        // With this sign, nothing cancels in the block's eigenvector.
        let root = (half_gap.conj() * &root).re().less(0.0).select(-&root, &root);
        let middle = &diagonal - &half_gap;
        let others = is_second.select((&middle - &root).roll(1, 1), diagonal);
        let values = is_first.select(middle + &root, others);
        Ok(Self { matrices, values, is_first, is_second, block_vectors: [half_gap + root, below] })
    }

    /// As columns. A rotation of each block first makes the matrices triangular.
    fn eigenvectors(&self, call: Call) -> Result<ComplexArray<T>> {
        let (shape, [upper, lower]) = (sides(&self.matrices)?, &self.block_vectors);
        let length = upper.norm().hypot(lower.norm());
        let (cosine, sine) = (unscaled(upper, &length), unscaled(lower, &length));
        let others = self.is_second.select(cosine.conj().roll(1, 1), 1.0);
        let is_diagonal = Array::<bool>::eye(self.matrices.device(), shape[1]);
        let sines = (is_diagonal.roll(0, 1) & self.is_first.insert_axis(1))
            .select(sine.insert_axis(1), 0.0);
        let rotation = is_diagonal
            .select(self.is_first.select(cosine, others).insert_axis(1), &sines - adjoint(&sines));
        let rotated = adjoint(&rotation).dot(self.matrices.cast()).dot(&rotation);
        let triangles = is_diagonal.select(self.values.insert_axis(1), rotated);
        let [vectors] = LinalgLaunch::new(call, Routine::Eigenvectors, &triangles, shape)?
            .run(&[&triangles.untyped], [(Complex::<T::Real>::DTYPE, &shape)])?;
        Ok(rotation.dot(Array::new(vectors)))
    }

    /// Gives eigenvectors the length, phase and symmetry that [`eig`] promises.
    fn normalised(&self, vectors: &ComplexArray<T>) -> ComplexArray<T> {
        let place = vectors.norm().argmax_axis(Keep(1));
        let rows = Array::<i64>::arange(vectors.device(), vectors.shape()[1]).insert_axis(1);
        let is_largest = rows.equal(place);
        let largest = is_largest.select(vectors, 0.0).sum_axis(Keep(1));
        let mut vectors = is_largest.select(1.0, vectors / largest);
        if !T::DTYPE.is_complex() {
            let part = self.values.im().insert_axis(1);
            let others = part.less(0.0).select(vectors.roll(2, 1).conj(), &vectors);
            vectors = part.equal(0.0).select(vectors.re().cast(), others);
        }
        unscaled(&vectors, &vectors.norm().norm_l2_axis(Keep(1)))
    }
}
