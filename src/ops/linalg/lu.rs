//! The LU factorisation, and what it gives: solutions, inverses and determinants.

use std::borrow::Borrow;

use super::Field;
use super::batch::{Batch, diagonals, elements_of, is_not_finite, rows_of, sides};
use super::elements::{epsilon, modulus, phase};
use super::routine::{LinalgLaunch, middle, widest};
use super::triangular::substitute;
use crate::array::{Array, Composite, Element, Untyped, eval};
use crate::device::Device;
use crate::error::{Call, Result};
use crate::ir::DType;
use crate::ir::linalg::{Pivoting, Routine, Substitution};

/// The factors of square matrices, from [`lu`]. They serve any number of right-hand sides.
#[derive(Clone)]
pub struct Lu<T> {
    device: Device,
    factored: Result<(Batch, Factors<T>)>,
}

/// Row `i` of `l · u` is row `order[i]` of the matrix.
#[derive(Clone)]
pub(super) struct Factors<T> {
    /// `u`, and below it `l` without its diagonal of ones.
    packed: Array<T>,
    /// Whether `packed` holds their transpose, as a routine stores it.
    is_transposed: bool,
    order: Array<i64>,
}

/// Factors `a` with row pivoting. A singular matrix has factors too, and is an error only in [`Lu::solve`].
///
/// ```
/// # use ndexpr::{linalg, prelude::*};
/// let a = Array::from_slice(&Device::cpu(), [2, 2], &[1.0, 3.0, 2.0, 2.0])?;
/// let factors = linalg::lu(&a);
/// assert_eq!(factors.solve(a.column(1)).to_vec()?, [0.0, 1.0]);
/// assert_eq!(factors.l().dot(factors.u()).to_vec()?, a.take(0, factors.order()).to_vec()?);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn lu<T: Field>(a: impl Borrow<Array<T>>) -> Lu<T> {
    Lu::new("lu", a.borrow())
}

/// The `x` for which `a · x` is `b`.
///
/// A matrix that is not finite is an error. So is one that is singular to working precision: one with a pivot that is
/// no larger than the rounding error of the terms that were subtracted to give it.
#[must_use]
#[track_caller]
pub fn solve<T: Field>(a: impl Borrow<Array<T>>, b: impl Borrow<Array<T>>) -> Array<T> {
    Lu::new("solve", a.borrow()).solve(b)
}

/// The inverse of each matrix. It fails as [`solve`] does.
#[must_use]
#[track_caller]
pub fn inv<T: Field>(a: impl Borrow<Array<T>>) -> Array<T> {
    let factors = Lu::new("inv", a.borrow());
    factors
        .giving(|batch, own| own.solve(batch, &Array::eye(&factors.device, sides(&own.packed)?[1])))
}

/// The determinant of each matrix.
///
/// ```
/// # use ndexpr::{linalg, prelude::*};
/// let a = Array::from_slice(&Device::cpu(), [2, 2], &[1.0, 3.0, 2.0, 2.0])?;
/// assert_eq!(linalg::det(&a).item()?, -4.0);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn det<T: Field>(a: impl Borrow<Array<T>>) -> Array<T> {
    Lu::new("det", a.borrow())
        .giving(|batch, own| batch.restore(&(own.pivots()?.product_axis(1) * own.parity())))
}

/// The sign of each determinant, and the natural logarithm of its modulus, which can't overflow.
///
/// The sign of a complex one has modulus 1. A determinant of zero gives 0 and `-∞`.
#[must_use]
#[track_caller]
pub fn slogdet<T: Field>(a: impl Borrow<Array<T>>) -> (Array<T>, Array<T::Real>) {
    let factors = Lu::new("slogdet", a.borrow());
    let logarithm = |own: &Factors<T>| own.pivots().map(|own| modulus(&own).ln().sum_axis(1));
    let sign = factors.giving(|batch, own| {
        let sign = phase(&phase(&own.pivots()?).product_axis(1)) * own.parity();
        let size = logarithm(own)?;
        let sign = size.equal(f64::NEG_INFINITY).select(0.0, sign);
        batch.restore(&size.is_nan().select(f64::NAN, sign))
    });
    (sign, factors.giving(|batch, own| batch.restore(&logarithm(own)?)))
}

impl<T: Field> Lu<T> {
    #[track_caller]
    fn new(operation: &'static str, a: &Array<T>) -> Self {
        let factored = Composite::checking(operation, &[&a.untyped]).run(|call, _| {
            let (batch, matrices) = Batch::of_squares(call, a)?;
            Ok((batch, Factors::of(call, &matrices)?))
        });
        Self { device: *a.device(), factored }
    }

    /// The `x` for which `a · x` is `b`. It fails as [`solve`] does.
    #[must_use]
    #[track_caller]
    pub fn solve(&self, b: impl Borrow<Array<T>>) -> Array<T> {
        let (b, call) = (b.borrow(), Call::to("solve"));
        let (batch, factors) = match &self.factored {
            Ok(factored) => factored,
            Err(mistake) => return self.giving(|_, _| Err(mistake.clone())),
        };
        Composite::checking("solve", &[&factors.packed.untyped, &b.untyped])
            .array(|_, _| factors.solve(&Batch { call, ..batch.clone() }, b))
    }

    /// The lower factor, which has ones on its diagonal.
    #[must_use]
    pub fn l(&self) -> Array<T> {
        self.giving(|batch, own| {
            let ones = Array::eye(&self.device, sides(&own.packed)?[1]);
            batch.restore(&(own.matrices().tril(-1) + ones))
        })
    }

    /// The upper factor.
    #[must_use]
    pub fn u(&self) -> Array<T> {
        self.giving(|batch, own| batch.restore(&own.matrices().triu(0)))
    }

    /// Row `i` of `l · u` is row `order[i]` of `a`.
    #[must_use]
    pub fn order(&self) -> Array<i64> {
        self.giving(|batch, own| batch.restore(&own.order))
    }

    fn giving<U: Element>(
        &self,
        build: impl FnOnce(&Batch, &Factors<T>) -> Result<Array<U>>,
    ) -> Array<U> {
        Array::new(Untyped::carrying(Call::to("lu"), self.device, || {
            let (batch, factors) = self.factored.as_ref().map_err(Clone::clone)?;
            let value = build(batch, factors).and_then(|own| own.untyped.value().cloned());
            value.map_err(|error| error.blamed_on(batch.call))
        }))
    }
}

impl<T: Field> Factors<T> {
    /// The matrices are not wide. Many columns are factored as two halves, with a product between them.
    fn of(call: Call, a: &Array<T>) -> Result<Self> {
        let [batch, rows, columns] = sides(a)?;
        if a.is_empty() {
            let order = Array::zeros(a.device(), [batch, rows]);
            return Ok(Self { packed: a.clone(), is_transposed: false, order });
        } else if columns <= widest(a) {
            return Self::of_panel(call, a);
        }
        let half = middle(columns, widest(a));
        let left = Self::of(call, &a.slice_axis(2, ..half))?;
        let halves = |own: Array<T>| [own.slice_axis(1, ..half), own.slice_axis(1, half..)];
        let [corner, below] = halves(left.matrices());
        let [early, late] = [0..half, half..rows].map(|own| left.order.slice_axis(1, own));
        let later = a.slice_axis(2, half..);
        let unit = Substitution { has_unit_diagonal: true, ..Substitution::default() };
        let above = substitute(call, &corner, &rows_of(&later, &early)?, unit)?;
        let rest = rows_of(&later, &late)? - below.dot(&above);
        eval((&above, &rest))?;
        let right = Self::of(call, &rest)?;
        let top = Array::concatenate(2, &[corner, above]);
        let bottom = Array::concatenate(2, &[rows_of(&below, &right.order)?, right.matrices()]);
        let order = Array::concatenate(1, &[early, elements_of(&late, &right.order)?]);
        Self::stored(Array::concatenate(1, &[top, bottom]), order)
    }

    /// A tall panel has *tournament pivoting*. Each tile chooses its own best rows, those compete in the same way, and
    /// the last winners are the pivots. So no thread waits for another group.
    fn of_panel(call: Call, panel: &Array<T>) -> Result<Self> {
        let shape @ [batch, rows, columns] = sides(panel)?;
        let mut winners = Self::of_tiles(call, panel, Pivoting::Partial, None)?;
        while let count = winners.order.len() / batch
            && count > columns
        {
            winners = Self::of_tiles(call, panel, Pivoting::Among(count), Some(&winners.order))?;
        }
        if rows == columns {
            return Ok(winners);
        }
        let launch = LinalgLaunch::new(call, Routine::Permute, panel, shape)?;
        let [order] = launch.run(&[&winners.order.untyped], [(DType::I64, &[batch, rows])])?;
        let order = Array::new(order);
        // The other rows are `l · u`, so their transposes solve a system with `uᵀ`.
        let how = Substitution { are_sides_transposed: true, ..Substitution::default() };
        let others = rows_of(panel, &order.slice_axis(1, columns..))?;
        let below = substitute(call, &winners.packed, &others, how)?;
        Self::stored(Array::concatenate(1, &[winners.matrices(), below]), order)
    }

    /// The factors of each tile's chosen rows, one tile after another.
    pub(super) fn of_tiles(
        call: Call,
        panel: &Array<T>,
        pivoting: Pivoting,
        candidates: Option<&Array<i64>>,
    ) -> Result<Self> {
        let shape @ [batch, _, columns] = sides(panel)?;
        let launch = LinalgLaunch::new(call, Routine::Lu(pivoting), panel, shape)?;
        let chosen = launch.tiles() * columns;
        let inputs =
            Vec::from_iter([&panel.untyped].into_iter().chain(candidates.map(|own| &own.untyped)));
        let [packed, order] = launch.run(
            &inputs,
            [(T::DTYPE, &[batch, chosen, columns]), (DType::I64, &[batch, chosen])],
        )?;
        Ok(Self { packed: Array::new(packed), is_transposed: true, order: Array::new(order) })
    }

    fn stored(packed: Array<T>, order: Array<i64>) -> Result<Self> {
        eval((&packed, &order))?;
        Ok(Self { packed, is_transposed: false, order })
    }

    fn matrices(&self) -> Array<T> {
        if self.is_transposed { self.packed.swap_axes(1, 2) } else { self.packed.clone() }
    }

    pub(super) fn pivots(&self) -> Result<Array<T>> {
        diagonals(&self.packed)
    }

    /// The determinant of the reordering: -1 if an odd number of pairs of rows have changed their order.
    fn parity(&self) -> Array<T> {
        let inversions = self.order.insert_axis(2).greater(self.order.insert_axis(1)).triu(1);
        (inversions.count_axis([1, 2]) % 2).equal(0).select(1.0, -1.0)
    }

    /// Solves `l · u · x = b`.
    pub(super) fn unwind(&self, call: Call, b: &Array<T>) -> Result<Array<T>> {
        let how = Substitution { is_transposed: self.is_transposed, ..Substitution::default() };
        let between =
            substitute(call, &self.packed, b, Substitution { has_unit_diagonal: true, ..how })?;
        substitute(call, &self.packed, &between, Substitution { is_upper: true, ..how })
    }

    fn solve(&self, batch: &Batch, b: &Array<T>) -> Result<Array<T>> {
        let solutions = batch.solving(sides(&self.packed)?[1], b, |b, repeat| {
            let own = Self { packed: repeat.of(&self.packed)?, ..self.clone() };
            own.unwind(batch.call, &rows_of(b, &repeat.of(&self.order)?)?)
        })?;
        let (sizes, pivots) = (modulus(&self.packed), self.pivots()?);
        let rounding = (&sizes * epsilon::<T>() * sizes.swap_axes(1, 2)).tril(-1).sum_axis(2);
        let check = batch.check(&[
            (is_not_finite(&pivots), "has an element or a pivot that is not finite"),
            (modulus(&pivots).less_equal(rounding), "is singular"),
        ])?;
        check.on(&solutions)
    }
}
