//! Types that have one layout on the host and on every device: numbers, and users' own structs.

use std::borrow::Cow;
use std::{ptr, slice};

use half::{bf16, f16};
use num_complex::Complex;

use super::ComplexPart;
use super::element::Sealed;
#[cfg(doc)]
use super::{Array, Element};
use crate::ir::{DType, Field, Struct, Type};

/// What a [kernel](macro@crate::kernel) can compute with, and an [`Array`] can hold: an [`Element`],
/// `usize`, `isize`, an array `[T; N]` of plain values, or a struct of them that derives it.
///
/// An array of anything but elements has no arithmetic. It can be made by `zeros` or from the host,
/// passed to kernels and copied back, and [`field`](Array::field) brings a part into expressions.
///
/// ```
/// # use ndexpr::prelude::*;
/// #[derive(Clone, Copy, ndexpr::Plain)]
/// #[repr(C)]
/// struct Star {
///     position: [f32; 3],
///     mass: f64,
/// }
///
/// let stars = [1.5, 2.0].map(|mass| Star { position: [0.0; 3], mass });
/// let stars = Array::from_slice(&Device::cpu(), [2], &stars)?;
/// assert_eq!(stars.field(|star| &star.mass)?.sum().item()?, 3.5);
/// # Ok::<(), ndexpr::Error>(())
/// ```
///
/// # Safety
/// Only the derive macro implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't live on a device",
    note = "use numbers, `bool`, arrays `[T; N]` and `#[repr(C)]` structs that derive `ndexpr::Plain`"
)]
pub unsafe trait Plain: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const DEVICE_TYPE: Type;
    /// The type's `DType` in expressions, if it is an element.
    #[doc(hidden)]
    const ELEMENT: Option<DType> = Self::DEVICE_TYPE.scalar();

    /// Copies each scalar separately, and skips padding. Both pointers must be valid for `M`.
    #[doc(hidden)]
    unsafe fn copy_scalars<M: Mover>(from: *const Self, to: *mut Self);
}

/// A way to copy a scalar.
pub trait Mover {
    /// # Safety
    /// `from` can be read, and `to` can be written. Both are aligned, unless the mover says otherwise.
    unsafe fn copy<T: Copy>(from: *const T, to: *mut T);
}

/// Copies memory that no other thread writes. The destination needn't be aligned.
pub struct Unshared;

impl Mover for Unshared {
    #[inline(always)]
    unsafe fn copy<T: Copy>(from: *const T, to: *mut T) {
        // SAFETY: the caller vouches for both.
        unsafe { to.write_unaligned(from.read()) };
    }
}

macro_rules! scalars {
    ($($T:ty $(= $dtype:expr)?),+) => {$(
        // SAFETY: it is one scalar of that type.
        unsafe impl Plain for $T {
            const DEVICE_TYPE: Type = Type::Scalar(scalars!(@dtype $T $(, $dtype)?));

            #[inline(always)]
            unsafe fn copy_scalars<M: Mover>(from: *const Self, to: *mut Self) {
                // SAFETY: the caller vouches for both.
                unsafe { M::copy(from, to) };
            }
        }
    )+};
    (@dtype $T:ty) => { <$T>::DTYPE };
    (@dtype $T:ty, $dtype:expr) => { $dtype };
}
scalars!(bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64);
scalars!(usize = DType::unsigned(size_of::<usize>()), isize = DType::signed(size_of::<isize>()));

// SAFETY: an array is its elements, side by side.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const DEVICE_TYPE: Type = Type::Array(&T::DEVICE_TYPE, N);

    #[inline(always)]
    unsafe fn copy_scalars<M: Mover>(from: *const Self, to: *mut Self) {
        for index in 0..N {
            // SAFETY: each element is within what the caller vouches for.
            unsafe { T::copy_scalars::<M>(from.cast::<T>().add(index), to.cast::<T>().add(index)) };
        }
    }
}

// SAFETY: it is a `#[repr(C)]` struct of these two fields.
unsafe impl<R: ComplexPart> Plain for Complex<R> {
    const DEVICE_TYPE: Type = Type::Struct(&Struct {
        name: if size_of::<R>() == 4 { "Complex<f32>" } else { "Complex<f64>" },
        size: size_of::<Self>(),
        fields: &[
            Field { name: "re", offset: 0, ty: R::DEVICE_TYPE },
            Field { name: "im", offset: size_of::<R>(), ty: R::DEVICE_TYPE },
        ],
    });
    const ELEMENT: Option<DType> = Some(Self::DTYPE);

    #[inline(always)]
    unsafe fn copy_scalars<M: Mover>(from: *const Self, to: *mut Self) {
        // SAFETY: it has the layout of a pair, for which the caller vouches.
        unsafe { <[R; 2]>::copy_scalars::<M>(from.cast(), to.cast()) };
    }
}

/// The bytes of `values`, with zeros for any padding.
pub fn bytes_of<T: Plain>(values: &[T]) -> Cow<'_, [u8]> {
    if !T::DEVICE_TYPE.has_padding() {
        // SAFETY: there is no padding.
        return unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
            .into();
    }
    let mut bytes = vec![0; size_of_val(values)];
    for (value, slot) in values.iter().zip(bytes.chunks_mut(size_of::<T>())) {
        // SAFETY: `slot` has the size of one `T`, and this mover needs no aligned destination.
        unsafe { T::copy_scalars::<Unshared>(value, slot.as_mut_ptr().cast()) };
    }
    bytes.into()
}

/// The byte offset in a `T` of the field that `pick` borrows, or `None` if that is outside the `T`.
pub fn offset_of<T: Plain, F>(pick: impl FnOnce(&T) -> &F) -> Option<usize> {
    // A struct may be too large for the stack.
    let words = vec![0_u64; size_of::<T>().div_ceil(8)];
    // SAFETY: no scalar is aligned more than a word, and zero is a value of each.
    let whole = unsafe { &*words.as_ptr().cast::<T>() };
    let offset = ptr::from_ref(pick(whole)).addr().checked_sub(ptr::from_ref(whole).addr())?;
    (offset <= size_of::<T>().checked_sub(size_of::<F>())?).then_some(offset)
}
