//! The leading axes of a solver's operand. Within a solver they are one axis, so every array of matrices has three.

use std::sync::Arc;

use ndarray::s;

use super::Field;
use super::elements::modulus;
use crate::array::{Array, Element, IntoArgument};
use crate::error::{Call, Result, error};
use crate::ir::Shape;
use crate::lazy;
use crate::tree::{Check, Map, View};

/// A GPU counts a matrix's rows and columns in 32 bits, with room to overshoot.
const MAX_SIDE: usize = 1 << 30;

pub const NOT_FINITE: &str = "has an element that is not finite";
pub const NO_CONVERGENCE: &str = "did not converge";

#[derive(Clone)]
pub struct Batch {
    pub call: Call,
    pub shape: Shape,
}

/// A pending look for the first matrix that a solver can't take. Evaluating it then fails, as with a bad index.
#[derive(Clone)]
pub struct BatchCheck(Call, Array<u8>);

impl Batch {
    /// The batch of an array, and its matrices.
    pub fn of<T: Element>(call: Call, a: &Array<T>) -> Result<(Self, Array<T>)> {
        let shape = a.try_shape()?;
        let &[ref leading @ .., rows, columns] = &shape[..] else {
            return Err(error!(Shape, "shape {shape} has fewer than two axes"));
        };
        if rows.max(columns) > MAX_SIDE {
            return Err(error!(Unsupported, "shape {shape} has a side longer than {MAX_SIDE}"));
        }
        let batch = Self { call, shape: Shape::new(leading)?.countable()? };
        let matrices = a.reshape([batch.shape.count(), rows, columns]);
        Ok((batch, matrices))
    }

    pub fn of_squares<T: Element>(call: Call, a: &Array<T>) -> Result<(Self, Array<T>)> {
        let (batch, matrices) = Self::of(call, a)?;
        match sides(&matrices)? {
            [_, rows, columns] if rows == columns => Ok((batch, matrices)),
            _ => Err(error!(Shape, "the matrices of shape {} are not square", a.try_shape()?)),
        }
    }

    /// Gives a result the batch's axes in place of its first.
    pub fn restore<T: Element>(&self, result: &Array<T>) -> Result<Array<T>> {
        Ok(result.reshape([&self.shape[..], &result.try_shape()?[1..]].concat()))
    }

    /// Each fault is a mask whose first axis is the batch, and what to say of a matrix for which any of it is true.
    pub fn check(&self, faults: &[(Array<bool>, &'static str)]) -> Result<BatchCheck> {
        let (device, causes) = (faults[0].0.device(), faults.len() as i64);
        let mut first = Array::scalar(device, i64::MAX);
        for ((mask, _), cause) in faults.iter().zip(0..) {
            if mask.try_shape()?.count() > 0 {
                let axes = Vec::from_iter(1..mask.ndim());
                let numbers = Array::<i64>::arange(device, self.shape.count()) * causes + cause + 1;
                first = first.minimum(mask.any_axis(&axes[..]).select(numbers, i64::MAX).min());
            }
        }
        let number = first.equal(i64::MAX).select(0, &first);
        let check =
            Check { batch: self.shape.clone(), causes: faults.iter().map(|own| own.1).collect() };
        let arguments = [Array::<u8>::zeros(device, [1]).into_argument(), number.into_argument()];
        let map = Map::Take { axis: 0, call: self.call, check: Some(Arc::new(check)) };
        let view = View { name: "check", shape: Shape::default(), map };
        Ok(BatchCheck(
            self.call,
            Array::view_of(self.call, *device, arguments, |_| Ok(view.clone())),
        ))
    }

    /// Solves for right-hand sides `b`, whose batch broadcasts with this one. Each has so many `rows`.
    ///
    /// `solve` gets the matrices of sides, and a function that repeats the left-hand sides' arrays to match them.
    pub fn solving<T: Field>(
        &self,
        rows: usize,
        b: &Array<T>,
        solve: impl FnOnce(&Array<T>, Repeat<'_>) -> Result<Array<T>>,
    ) -> Result<Array<T>> {
        let (matrices, is_vector) = (as_matrices(b, rows)?, b.ndim() == 1);
        let shape = matrices.try_shape()?;
        let (own, count) = (Shape::new(&shape[..shape.len() - 2])?, shape[shape.len() - 1]);
        let both = self.shape.broadcast(&own).ok_or_else(|| {
            error!(Shape, "batches of shapes {} and {own} do not broadcast", self.shape)
        })?;
        let whole = [&both[..], &[rows, count]].concat();
        let (all, sides) = Self::of(self.call, &matrices.broadcast(&whole))?;
        let solutions = if sides.is_empty() {
            sides
        } else if self.shape.count() == 1 {
            // One matrix takes all the sides at once.
            let batch = all.shape.count();
            let joined = sides.swap_axes(0, 1).reshape([1, rows, batch * count]);
            solve(&joined, Repeat(self, self))?.reshape([rows, batch, count]).swap_axes(0, 1)
        } else {
            solve(&sides, Repeat(self, &all))?
        };
        Ok(solutions.reshape(&whole[..whole.len() - usize::from(is_vector)]))
    }
}

/// Broadcasts arrays from one batch to another.
#[derive(Clone, Copy)]
pub struct Repeat<'a>(&'a Batch, &'a Batch);

impl Repeat<'_> {
    pub fn of<T: Element>(self, array: &Array<T>) -> Result<Array<T>> {
        let (Self(from, to), rest) = (self, &array.try_shape()?[1..]);
        if from.shape.count() == to.shape.count() {
            return Ok(array.clone());
        }
        let repeated = from.restore(array)?.broadcast([&to.shape[..], rest].concat());
        Ok(repeated.reshape([&[to.shape.count()], rest].concat()))
    }
}

impl BatchCheck {
    /// The same result, but that evaluating it gives the error if there is one.
    pub fn on<T: Element>(&self, result: &Array<T>) -> Result<Array<T>> {
        let (Self(call, check), value) = (self, Arc::clone(result.untyped.value()?));
        let unread = check.cast::<T>();
        Ok(Array::new(lazy::with_indices_of(*call, value, unread.untyped.value()?)?.into()))
    }
}

/// Right-hand sides that must have so many rows. A vector becomes one column.
pub fn as_matrices<T: Element>(b: &Array<T>, rows: usize) -> Result<Array<T>> {
    let shape = b.try_shape()?;
    match shape[..] {
        [own] if own == rows => Ok(b.insert_axis(1)),
        [.., own, _] if own == rows => Ok(b.clone()),
        _ => Err(error!(Shape, "right-hand sides of shape {shape} lack {rows} rows")),
    }
}

/// The length of the batch, the rows and the columns.
pub fn sides<T: Element>(matrices: &Array<T>) -> Result<[usize; 3]> {
    Ok(matrices.try_shape()?[..].try_into().expect("it has three axes"))
}

pub fn is_not_finite<T: Field>(z: &Array<T>) -> Array<bool> {
    !modulus(z).is_finite()
}

/// Those of square matrices.
pub fn diagonals<T: Element>(matrices: &Array<T>) -> Result<Array<T>> {
    let [batch, side, _] = sides(matrices)?;
    Ok(matrices.reshape([batch, side * side]).slice(s![.., ..;side as isize + 1]))
}

/// The rows of each matrix in the order that its row of `order` gives. Those are in range.
pub fn rows_of<T: Element>(matrices: &Array<T>, order: &Array<i64>) -> Result<Array<T>> {
    let [batch, rows, columns] = sides(matrices)?;
    // A large factorisation is bound by the host, which would spend longer on the offsets than on the `take`.
    if batch == 1 {
        return Ok(matrices.take(1, order.index_axis(0, 0).known_below(rows)));
    }
    let firsts = Array::<i64>::arange(order.device(), batch).insert_axis(1) * rows as i64;
    let all = matrices.reshape([batch * rows, columns]);
    Ok(all.take(0, (order + firsts).known_below(batch * rows)))
}

/// The same for a batch of lists.
pub fn elements_of<T: Element>(lists: &Array<T>, order: &Array<i64>) -> Result<Array<T>> {
    Ok(rows_of(&lists.insert_axis(2), order)?.index_axis(2, 0))
}
