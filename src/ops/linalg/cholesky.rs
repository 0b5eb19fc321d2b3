//! The Cholesky factorisation.

use std::borrow::Borrow;

use ndarray::s;

use super::Field;
use super::batch::{Batch, NOT_FINITE, diagonals, is_not_finite, sides};
use super::elements::{adjoint, epsilon, real_part};
use super::routine::{LinalgLaunch, middle, widest};
use crate::array::{Array, Composite};
use crate::error::{Call, Result};
use crate::ir::linalg::Routine;

/// A product updates at most this many columns at a time. It computes the square on their diagonal whole, and half
/// of that is wasted.
const MAX_UPDATED: usize = 1024;

/// The lower triangular `l` for which `l · lᴴ` is `a`. It is found from the lower triangle of `a`.
///
/// A matrix that is not positive definite to working precision, or not finite, is an error.
///
/// ```
/// # use ndexpr::{linalg, prelude::*};
/// let a = Array::from_slice(&Device::cpu(), [2, 2], &[4.0, 2.0, 2.0, 10.0])?;
/// assert_eq!(linalg::cholesky(&a).to_vec()?, [2.0, 0.0, 1.0, 3.0]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn cholesky<T: Field>(a: impl Borrow<Array<T>>) -> Array<T> {
    let a = a.borrow();
    Composite::checking("cholesky", &[&a.untyped]).array(|call, _| {
        let (batch, matrices) = Batch::of_squares(call, a)?;
        if matrices.is_empty() {
            return Ok(a.clone());
        }
        let mut factors = matrices.zeros_like();
        match sides(&matrices)? {
            [_, side, _] if side <= widest(a) => factors = of_panel(call, &matrices)?,
            _ => write_factors(call, &mut factors, matrices.clone(), 0)?,
        }
        // A pivot this small is what rounding leaves of a zero.
        let least = real_part(&diagonals(&matrices)?) * epsilon::<T>();
        let is_positive = real_part(&diagonals(&factors)?).greater(least.sqrt());
        let check = batch.check(&[
            (is_not_finite(&matrices), NOT_FINITE),
            (!is_positive, "is not positive definite"),
        ])?;
        check.on(&batch.restore(&factors)?)
    })
}

fn of_panel<T: Field>(call: Call, panel: &Array<T>) -> Result<Array<T>> {
    let shape = sides(panel)?;
    let launch = LinalgLaunch::new(call, Routine::Cholesky, panel, shape)?;
    let [factors] = launch.run(&[&panel.untyped], [(T::DTYPE, &shape)])?;
    Ok(Array::new(factors))
}

/// Factors some columns from their diagonal down, starting at `first`. The earlier columns have been subtracted.
fn write_factors<T: Field>(
    call: Call,
    factors: &mut Array<T>,
    columns: Array<T>,
    first: usize,
) -> Result<()> {
    let ([_, _, count], width) = (sides(&columns)?, widest(&columns));
    let end = first + count;
    if count <= width {
        factors.slice_mut(s![.., first.., first..end]).assign(of_panel(call, &columns)?)?;
        return factors.eval().map(drop);
    }
    let half = middle(count, width).max(count.saturating_sub(MAX_UPDATED).next_multiple_of(width));
    write_factors(call, factors, columns.slice(s![.., .., ..half]), first)?;
    let later = {
        let done = factors.slice(s![.., first + half.., first..first + half]);
        let across = adjoint(&done.slice(s![.., ..count - half, ..]));
        columns.slice(s![.., half.., half..]) - done.dot(across)
    };
    drop(columns);
    write_factors(call, factors, later.eval()?, first + half)
}
