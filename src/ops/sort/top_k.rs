//! Finds the first `k` elements of each row's order, without sorting the row.
//!
//! Cut the row into chunks, and rank each chunk by its best element. The best `k` elements then lie in the
//! best `k` chunks, even with ties. So one pass over the row, which is an ordinary fused reduction, leaves two
//! far smaller problems of the same kind: to find those chunks, and to search them. For a matmul on a GPU, that pass
//! is its epilogue, and the search reads a sample (see `plan/samples.rs`), so the table is never stored.

use super::rows::{Order, Sorted, Wanted, longest_short_row};
use crate::array::{Array, Composite, Ordered};
use crate::error::{Call, Result, error};
use crate::ops::index::IntoAxis;
use crate::tree::View;

/// With shorter chunks, the two smaller problems take as long as a sort.
const MIN_CHUNK: usize = 4;
const TILE_WIDTH: usize = 64;
/// Short rows with this many elements in all are sorted in about the time of the launches that chunks would add.
const FEW_ELEMENTS: usize = 1 << 20;

impl<T: Ordered> Array<T> {
    /// The `k` greatest elements along `axis`, greatest first, and their indices. Ties go to the lower index,
    /// and NaN is greater than any number. It is a mistake if the axis is shorter than `k`.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let (values, indices) = Array::from_slice(&Device::cpu(), [4], &[5, 9, 5, 1])?.top_k(0, 2);
    /// assert_eq!((values.to_vec()?, indices.to_vec()?), (vec![9, 5], vec![1, 0]));
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn top_k(&self, axis: impl IntoAxis, k: usize) -> (Self, Array<i64>) {
        self.best("top_k", axis.widen(), k, Order::Descending)
    }

    /// As [`top_k`](Self::top_k), for the least elements, least first.
    #[must_use]
    #[track_caller]
    pub fn bottom_k(&self, axis: impl IntoAxis, k: usize) -> (Self, Array<i64>) {
        self.best("bottom_k", axis.widen(), k, Order::Ascending)
    }

    #[track_caller]
    fn best(
        &self,
        operation: &'static str,
        axis: i128,
        k: usize,
        order: Order,
    ) -> (Self, Array<i64>) {
        let operands = [&self.untyped];
        let composite = Composite::checking(operation, &operands);
        composite.carried_pair(composite.run(|call, shape| {
            let axis = shape.axis(axis)?;
            if k > shape[axis] {
                return Err(error!(
                    OutOfRange,
                    "axis {axis} of shape {shape} has fewer than {k} elements"
                ));
            }
            let rows = self.swap_axes(axis, -1);
            let leading = &rows.shape()[..shape.len() - 1];
            let matrix = rows.reshape([leading.iter().product(), shape[axis]]);
            let (Sorted { values, columns }, shape) =
                (matrix.best_of_rows(call, k, order)?, [leading, &[k]].concat());
            Ok(Sorted { values: values.reshape(&shape), columns: columns.reshape(&shape) }
                .swap_axes(axis))
        }))
    }

    fn best_of_rows(&self, call: Call, k: usize, order: Order) -> Result<Sorted<T>> {
        let (device, [rows, length]) = (self.device(), self.try_shape()?.of_matrix()?);
        // The two smaller problems are then of about one size. The second reads its elements again, so it gets the
        // smaller share, unless the chunks would then be too short for a matmul's tiles.
        let bits = (length / k.max(1)).max(1).ilog2();
        let chunk = (1 << bits.div_ceil(2)).min(TILE_WIDTH.max(1 << (bits / 2)));
        let is_quick_to_sort = length <= longest_short_row(device, T::DTYPE)
            && (rows * length <= FEW_ELEMENTS || chunk < 2 * MIN_CHUNK);
        if k == 0 || rows == 0 || chunk < MIN_CHUNK || is_quick_to_sort {
            let rows = if k == 0 { self.slice_axis(1, ..0) } else { self.clone() };
            let Sorted { values, columns } =
                rows.sort_rows_keeping(call, order, Wanted::Both, k)?;
            return Ok(Sorted {
                values: values.slice_axis(1, ..k),
                columns: columns.slice_axis(1, ..k),
            });
        }
        let whole = length / chunk * chunk;
        let chunks = self.slice_axis(1, ..whole).reshape([rows, length / chunk, chunk]);
        // In their own order, so that ties among the candidates go to the lower column.
        let best_chunks = chunks.best_of_each(order).best_of_rows(call, k, order)?.columns.sort(1);
        let in_chunks = best_chunks.insert_axis(2) * chunk as i64 + Array::arange(device, chunk);
        let left_over = Array::arange(device, length - whole) + whole as i64;
        let parts =
            [in_chunks.reshape([rows, k * chunk]), left_over.broadcast([rows, length - whole])];
        let candidates = Array::concatenate(1, &parts).known_below(length);
        let Sorted { values, columns } =
            self.at_columns(call, &candidates).best_of_rows(call, k, order)?;
        Ok(Sorted { values, columns: candidates.at_columns(call, &columns).known_below(length) })
    }

    /// As `take_along_axis(1, columns)`, which looks up positions in the whole matrix. Here the planner can see
    /// that each row reads only itself, so a huge matrix can be computed a block of rows at a time.
    fn at_columns(&self, call: Call, columns: &Array<i64>) -> Self {
        self.take_as(call, 1, columns).viewed(call, |all| {
            let axes = Vec::from_iter(all.long_axes().map(|axis| axis.saturating_sub(1)));
            View::rearranged(all, &axes, &all[1..])
        })
    }

    /// The element along the last axis that comes first in this order.
    fn best_of_each(&self, order: Order) -> Self {
        match order {
            Order::Descending => self.max_axis(-1),
            Order::Ascending if !T::DTYPE.is_float() => self.min_axis(-1),
            Order::Ascending => {
                let number = |own: f32| Array::<f32>::scalar(self.device(), own).cast::<T>();
                let is_nan = self.not_equal(self);
                let least = is_nan.select(number(f32::INFINITY), self).min_axis(-1);
                is_nan.all_axis(-1).select(number(f32::NAN), least)
            }
        }
    }
}
