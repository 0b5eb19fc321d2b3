//! What can stand beside an array in an operation. The traits are sealed.

use half::{bf16, f16};

use super::element::Sealed;
use super::{Argument, Array, Element, Real};
use crate::ir::Scalar;

/// An `Array<T>`, an `&Array<T>` or a [`Number`]. Operands broadcast as in NumPy.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand for an `Array<{T}>`",
    note = "use an array or a number of type `{T}`; `cast` converts an array"
)]
pub trait Operand<T>: IntoArgument<T> {}

/// A `T`; or, for a float `T`, an `f64`, which is rounded to `T`.
pub trait Number<T>: Operand<T> + IntoScalar<T> {}

pub trait IntoArgument<T> {
    fn into_argument(self) -> Argument;
}

pub trait IntoScalar<T> {
    fn into_scalar(self) -> Scalar;
}

impl<T: Element> Operand<T> for Array<T> {}

impl<T: Element> IntoArgument<T> for Array<T> {
    fn into_argument(self) -> Argument {
        Argument::Array(self.untyped)
    }
}

impl<T: Element> Operand<T> for &Array<T> {}

impl<T: Element> IntoArgument<T> for &Array<T> {
    fn into_argument(self) -> Argument {
        Argument::Array(self.untyped.clone())
    }
}

macro_rules! number {
    ([$($generics:tt)*] $Number:ty, $T:ty, $convert:expr) => {
        impl<$($generics)*> Number<$T> for $Number {}
        impl<$($generics)*> Operand<$T> for $Number {}

        impl<$($generics)*> IntoScalar<$T> for $Number {
            #[inline]
            fn into_scalar(self) -> Scalar {
                $convert(self).to_scalar()
            }
        }

        impl<$($generics)*> IntoArgument<$T> for $Number {
            #[inline]
            fn into_argument(self) -> Argument {
                Argument::Number(IntoScalar::<$T>::into_scalar(self))
            }
        }
    };
    ($($T:ty)+) => {
        $(number!([] $T, $T, std::convert::identity);)+
    };
}

number!([T: Real] f64, T, T::round_from_f64);
number!(bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32);
