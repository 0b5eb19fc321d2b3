//! Rows and ranges at a position that an array holds. The host never reads it, so a recorded function
//! can move along a cache or a history.

use std::borrow::Borrow;

use ndarray::Slice;

use crate::array::{Array, Element, Untyped};
use crate::error::{Call, Result, error};
use crate::ir::Shape;
use crate::lazy::{self, Region};
use crate::ops::{IntoAxis, ViewMut};
use crate::tree::View;

type Position = Array<i64>;

impl<T: Element> Array<T> {
    /// As [`index_axis`](Self::index_axis), at the index that an array of rank 0 holds. A bad index
    /// is an error as for [`take`](Self::take).
    #[must_use]
    #[track_caller]
    pub fn index_axis_at(&self, axis: impl IntoAxis, index: impl Borrow<Position>) -> Self {
        self.read_at(Call::to("index_axis_at"), axis.widen(), index.borrow(), None)
    }

    /// `len` elements along `axis`, from the index that `start` holds, which counts from the end if it
    /// is negative. An index in the range that is out of bounds is an error as for [`take`](Self::take).
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let v = Array::from_slice(&Device::cpu(), [5], &[3, 9, 4, 1, 5])?;
    /// assert_eq!(v.slice_axis_at(0, v.argmax(), 2).to_vec()?, [9, 4]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn slice_axis_at(
        &self,
        axis: impl IntoAxis,
        start: impl Borrow<Position>,
        len: usize,
    ) -> Self {
        self.read_at(Call::to("slice_axis_at"), axis.widen(), start.borrow(), Some(len))
    }

    /// What [`index_axis_at`](Self::index_axis_at) selects, to write. Unless the index is known to be
    /// in range, this waits to check it.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let mut v = Array::from_slice(&Device::cpu(), [3], &[3, 9, 4])?;
    /// v.index_axis_at_mut(0, v.argmax()).assign(0)?;
    /// assert_eq!(v.to_vec()?, [3, 0, 4]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[track_caller]
    pub fn index_axis_at_mut(
        &mut self,
        axis: impl IntoAxis,
        index: impl Borrow<Position>,
    ) -> ViewMut<'_, T> {
        self.part_at(Call::to("index_axis_at_mut"), axis.widen(), index.borrow(), None)
    }

    /// What [`slice_axis_at`](Self::slice_axis_at) selects, to write. Unless the range is known to fit,
    /// this waits to check it.
    #[track_caller]
    pub fn slice_axis_at_mut(
        &mut self,
        axis: impl IntoAxis,
        start: impl Borrow<Position>,
        len: usize,
    ) -> ViewMut<'_, T> {
        self.part_at(Call::to("slice_axis_at_mut"), axis.widen(), start.borrow(), Some(len))
    }

    /// The part of this `shape` that starts at `start` along `axis`. It is a range if it has that axis.
    pub(crate) fn shifted(&self, call: Call, shape: &Shape, axis: usize, start: &Position) -> Self {
        match shape.len() == self.ndim() {
            true => self.take_as(
                call,
                axis as i128,
                &(start + Array::arange(self.device(), shape[axis])),
            ),
            false => self.take_as(call, axis as i128, start),
        }
    }

    fn read_at(&self, call: Call, axis: i128, start: &Position, len: Option<usize>) -> Self {
        match self.locate(axis, start, len) {
            Ok((view, axis, start)) => self.shifted(call, &view.shape, axis, &start),
            Err(mistake) => Self::new(Untyped::carrying(call, *self.device(), || Err(mistake))),
        }
    }

    fn part_at(
        &mut self,
        call: Call,
        axis: i128,
        start: &Position,
        len: Option<usize>,
    ) -> ViewMut<'_, T> {
        let region = call.run(|| {
            let (view, axis, start) = self.locate(axis, start, len)?;
            // Checking this array's own `take` would run its pending writes.
            let unread = self.zeros_like().shifted(call, &view.shape, axis, &start);
            lazy::check_indices(unread.untyped.value()?)?;
            Ok(Region { view, shift: Some((axis, start.untyped.value()?.clone())) })
        });
        ViewMut { array: self, region }
    }

    /// The part as if it began at 0, its axis, and its start. That of a range counts from the front, so
    /// that the range can't wrap around.
    fn locate(
        &self,
        axis: i128,
        start: &Position,
        len: Option<usize>,
    ) -> Result<(View, usize, Position)> {
        let (shape, own) =
            (&self.untyped.value()?.shape, &start.untyped.value_on(*self.device())?.shape);
        if !own.is_empty() {
            return Err(error!(Shape, "a position has rank 0, and not shape {own}"));
        }
        let index = shape.axis(axis)?;
        let Some(len) = len else {
            return Ok((View::index_axis(shape, axis, 0)?, index, start.clone()));
        };
        let range = Slice::from(..isize::try_from(len).unwrap_or(isize::MAX));
        let (view, length) = (View::slice_axis(shape, axis, range)?, shape[index] as i64);
        let start = match start.untyped.value()?.may_be_negative() {
            true => (start.less(0) & start.greater_equal(-length)).select(start + length, start),
            false => start.clone(),
        };
        Ok((view, index, start))
    }
}
