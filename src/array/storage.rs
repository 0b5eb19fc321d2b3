//! Stores arrays of types that are not an `Element`, such as structs, and views their fields.

use super::plain::offset_of;
use super::{Argument, Array, Element, Plain, Untyped};
use crate::error::{Call, Result, error};
use crate::ir::{DType, Op, Shape};
use crate::lazy;
use crate::tree::View;

/// How an array holds its values. A value that is not an `Element` is stored as a row of words,
/// along an extra last axis that users don't see.
#[derive(Clone, Copy)]
pub struct Storage {
    pub dtype: DType,
    words: Option<usize>,
}

impl Storage {
    pub const fn of<T: Plain>() -> Self {
        const { assert!(size_of::<T>() > 0, "an array's elements can't be empty") };
        match T::ELEMENT {
            Some(dtype) => Self { dtype, words: None },
            None => Self {
                dtype: DType::unsigned(align_of::<T>()),
                words: Some(size_of::<T>() / align_of::<T>()),
            },
        }
    }

    /// The stored shape of an array whose shape users see as `seen`.
    pub fn stored(self, seen: &[usize]) -> Result<Shape> {
        self.words.map_or_else(|| Shape::new(seen), |words| Shape::new(&[seen, &[words]].concat()))
    }

    #[inline]
    pub fn seen(self, stored: &[usize]) -> &[usize] {
        &stored[..stored.len() - usize::from(self.words.is_some())]
    }
}

impl<T: Plain> Array<T> {
    /// A view of one number in each struct, such as `|particle| &particle.position.x`. It evaluates
    /// the array, and copies nothing.
    ///
    /// # Errors
    /// If `pick` gives something outside its argument; else as [`eval`](Self::eval).
    #[track_caller]
    pub fn field<F: Element>(&self, pick: impl FnOnce(&T) -> &F) -> Result<Array<F>> {
        let call = Call::to("field");
        call.run(|| {
            let offset =
                offset_of(pick).filter(|&offset| T::DEVICE_TYPE.holds(F::DEVICE_TYPE, offset));
            let offset = offset.ok_or_else(|| {
                error!(InvalidArgument, "the closure gives no part of a {}", T::DEVICE_TYPE)
            })?;
            let whole = self.untyped.value()?;
            // A complex field is aligned only as its parts are.
            let (part, size) = (F::DTYPE.part(), F::DTYPE.part().size());
            let rows = [Storage::of::<T>().seen(&whole.shape), &[size_of::<T>() / size]].concat();
            let words = lazy::reinterpret(whole, part, Shape::new(&rows)?)?;
            let column = |part_index: usize| {
                let index = (offset / size + part_index) as i128;
                Untyped::from(words.clone())
                    .viewed(call, &|shape| View::index_axis(shape, -1, index))
            };
            Ok(match F::DTYPE.is_complex() {
                true => Array::apply(Op::Complex, [0, 1].map(column).map(Argument::Array)),
                false => Array::new(column(0)),
            })
        })
    }
}
