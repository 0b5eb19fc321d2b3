//! The views that step through an array with fixed strides. All are lazy, and copy nothing.

use std::borrow::Borrow;

use ndarray::{Slice, SliceInfoElem};

use crate::array::{Array, Element, IntoArgument, Numeric};
use crate::error::{Call, Result};
use crate::ir::{MAX_RANK, Op, Shape};
use crate::ops::index::{IntoAxis, IntoIndex, Widen};
use crate::tree::View;

impl<T: Element> Array<T> {
    #[track_caller]
    pub(super) fn view(
        &self,
        operation: &'static str,
        make: impl Fn(&Shape) -> Result<View>,
    ) -> Self {
        self.clone().viewed(Call::to(operation), make)
    }

    /// The part that `ndarray`'s `s![..]` selects, with one entry for each axis.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let m = Array::<i32>::arange(&Device::cpu(), 12).reshape([3, 4]);
    /// assert_eq!(m.slice(s![1.., ..;-2]).to_vec()?, [7, 5, 11, 9]);
    /// assert_eq!(m.slice(s![-1, NewAxis, ..2]).shape(), [1, 2]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn slice(&self, parts: impl AsRef<[SliceInfoElem]>) -> Self {
        self.view("slice", |shape| View::slice(shape, parts.as_ref()))
    }

    /// A range of one axis, such as `1..` or `Slice::new(0, None, 2)`, and all of the others.
    #[must_use]
    #[track_caller]
    pub fn slice_axis(&self, axis: impl IntoAxis, range: impl Into<Slice>) -> Self {
        let range = range.into();
        self.view("slice_axis", |shape| View::slice_axis(shape, axis.widen(), range))
    }

    /// What lies at `index` along `axis`, without that axis.
    #[must_use]
    #[track_caller]
    pub fn index_axis(&self, axis: impl IntoAxis, index: impl IntoIndex) -> Self {
        self.view("index_axis", |shape| View::index_axis(shape, axis.widen(), index.widen()))
    }

    /// One row of a matrix.
    #[must_use]
    #[track_caller]
    pub fn row(&self, index: impl IntoIndex) -> Self {
        self.view("row", |shape| View::row(shape, index.widen()))
    }

    /// One column of a matrix.
    #[must_use]
    #[track_caller]
    pub fn column(&self, index: impl IntoIndex) -> Self {
        self.view("column", |shape| View::column(shape, index.widen()))
    }

    /// The diagonal of a matrix that is `offset` above the main one. Past a corner, it is empty.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let m = Array::<i32>::arange(&Device::cpu(), 9).reshape([3, 3]);
    /// assert_eq!((m.diag(1) + m.diag(-1)).to_vec()?, [1 + 3, 5 + 7]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn diag(&self, offset: impl IntoIndex) -> Self {
        self.view("diag", |shape| View::diagonal(shape, offset.widen()))
    }

    /// The transpose: all axes, in reverse order.
    #[must_use]
    #[track_caller]
    pub fn t(&self) -> Self {
        self.view("t", |shape| {
            View::permuted(shape, &Vec::from_iter((0..shape.len() as i128).rev()))
        })
    }

    /// Axis `n` of the result is axis `order[n]` of this array.
    #[must_use]
    #[track_caller]
    pub fn permuted_axes(&self, order: impl IntoIterator<Item: IntoAxis>) -> Self {
        // The iterator may be endless, and one axis too many is enough to report the mistake.
        let order: Vec<_> = order.into_iter().take(MAX_RANK + 1).map(Widen::widen).collect();
        self.view("permuted_axes", |shape| View::permuted(shape, &order))
    }

    /// Swaps two axes.
    #[must_use]
    #[track_caller]
    pub fn swap_axes(&self, first: impl IntoAxis, second: impl IntoAxis) -> Self {
        self.view("swap_axes", |shape| View::swapped(shape, first.widen(), second.widen()))
    }

    /// The same elements in the same row-major order, in another shape.
    #[must_use]
    #[track_caller]
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Self {
        self.view("reshape", |own| View::reshape(own, shape.as_ref()))
    }

    /// The elements in row-major order, as a vector.
    #[must_use]
    #[track_caller]
    pub fn flatten(&self) -> Self {
        self.view("flatten", |shape| View::reshape(shape, &[shape.count()]))
    }

    /// A new axis of length 1, which is `axis` of the result.
    #[must_use]
    #[track_caller]
    pub fn insert_axis(&self, axis: impl IntoAxis) -> Self {
        self.view("insert_axis", |shape| View::with_new_axis(shape, axis.widen()))
    }

    /// Repeats along new leading axes and along those of length 1, to fill `shape`.
    #[must_use]
    #[track_caller]
    pub fn broadcast(&self, shape: impl AsRef<[usize]>) -> Self {
        self.view("broadcast", |own| View::broadcast(own, shape.as_ref()))
    }
}

impl<T: Numeric> Array<T> {
    /// The matrix of `self[i] * other[j]`, for two vectors.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let v = Array::from_slice(&Device::cpu(), [2], &[1, 10])?;
    /// assert_eq!(v.outer(&v + 1).to_vec()?, [2, 11, 20, 110]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn outer(&self, other: impl Borrow<Self>) -> Self {
        let call = Call::to("outer");
        let operand = |vector: &Self, new_axis| {
            let view = |shape: &Shape| {
                shape.of_vector()?;
                Ok(View { name: "outer product", ..View::with_new_axis(shape, new_axis)? })
            };
            vector.clone().viewed(call, view).into_argument()
        };
        Self::apply_as(call, Op::Mul, [operand(self, 1), operand(other.borrow(), 0)])
    }
}
