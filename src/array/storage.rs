//! How an array holds values that are no elements, and how it shows their fields.

use super::plain::offset_of;
use super::{Argument, Array, Element, Plain, Untyped};
use crate::error::{Call, Result, error};
use crate::ir::{DType, Op, Shape};
use crate::lazy;
use crate::tree::View;

/// How an array holds its values. Each that is no element is a row of words, along an axis that users
/// don't see.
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

    /// The shape that is stored for one that users see.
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
            let column = |place: usize| {
                let words = Untyped::from(words.clone());
                Untyped::view(call, whole.device, part, vec![Argument::Array(words)], &|of| {
                    View::index_axis(&of[0], -1, (offset / size + place) as i128)
                })
            };
            Ok(match F::DTYPE.is_complex() {
                true => Array::apply(Op::Complex, [0, 1].map(column).map(Argument::Array)),
                false => Array::new(column(0)),
            })
        })
    }
}
