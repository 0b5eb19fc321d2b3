//! Triangular systems.

use std::borrow::Borrow;

use ndarray::s;

use super::Field;
use super::batch::{Batch, diagonals, sides};
use super::routine::{LinalgLaunch, is_on_cpu, middle};
use crate::array::{Array, Composite};
use crate::error::{Call, Result};
use crate::ir::linalg::{Routine, Substitution};
use crate::schedule::linalg::triangle_side;

/// The part of a matrix that is read, with its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// On and below the diagonal.
    Lower,
    /// On and above the diagonal.
    Upper,
}

/// The `x` for which `a · x` is `b`, if `a` is zero outside this `triangle`. The rest of `a` is not read.
///
/// A zero on the diagonal is an error.
///
/// ```
/// # use ndexpr::{linalg::{self, Triangle}, prelude::*};
/// let a = Array::from_slice(&Device::cpu(), [2, 2], &[2.0, 9.0, 1.0, 4.0])?;
/// let x = linalg::solve_triangular(&a, Array::full(a.device(), [2], 6.0), Triangle::Lower);
/// assert_eq!(x.to_vec()?, [3.0, 0.75]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn solve_triangular<T: Field>(
    a: impl Borrow<Array<T>>,
    b: impl Borrow<Array<T>>,
    triangle: Triangle,
) -> Array<T> {
    let (a, b) = (a.borrow(), b.borrow());
    Composite::checking("solve_triangular", &[&a.untyped, &b.untyped]).array(|call, _| {
        let (batch, matrices) = Batch::of_squares(call, a)?;
        let how = Substitution { is_upper: triangle == Triangle::Upper, ..Substitution::default() };
        let solutions = batch.solving(sides(&matrices)?[1], b, |b, repeat| {
            substitute(call, &repeat.of(&matrices)?, b, how)
        })?;
        batch.check(&[(diagonals(&matrices)?.equal(0.0), "is singular")])?.on(&solutions)
    })
}

/// A large system is two smaller ones, with a product between them.
pub(super) fn substitute<T: Field>(
    call: Call,
    triangles: &Array<T>,
    b: &Array<T>,
    how: Substitution,
) -> Result<Array<T>> {
    let (shape @ [batch, down, across], [_, side, _]) = (sides(b)?, sides(triangles)?);
    let most = if is_on_cpu(b) { side } else { triangle_side(b.device().limits()) };
    if side <= most {
        let count = if how.are_sides_transposed { down } else { across };
        let launch = LinalgLaunch::new(call, Routine::Substitute(how), b, [batch, side, count])?;
        let [solutions] = launch.run(&[&triangles.untyped, &b.untyped], [(T::DTYPE, &shape)])?;
        return Ok(Array::new(solutions));
    }
    debug_assert!(!how.are_sides_transposed);
    let half = middle(side, most);
    let [first, second] = if how.is_upper { [half..side, 0..half] } else { [0..half, half..side] };
    let solve = |own: &std::ops::Range<usize>, b: &Array<T>| {
        substitute(call, &triangles.slice(s![.., own.clone(), own.clone()]), b, how)
    };
    let known = solve(&first, &b.slice_axis(1, first.clone()))?.eval()?;
    let whole = if how.is_transposed { triangles.swap_axes(1, 2) } else { triangles.clone() };
    let between = whole.slice(s![.., second.clone(), first]);
    let rest = solve(&second, &(b.slice_axis(1, second.clone()) - between.dot(&known)).eval()?)?;
    Ok(Array::concatenate(1, &if how.is_upper { [rest, known] } else { [known, rest] }))
}
