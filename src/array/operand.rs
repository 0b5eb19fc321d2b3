//! What can stand beside an array in an operation. The traits are sealed.

use half::{bf16, f16};
use num_complex::Complex;

use super::element::Sealed;
use super::{Argument, Array, ComplexPart, Element, Inexact};
use crate::ir::{DType, Literal};

/// An `Array<T>`, an `&Array<T>` or a [`Number`]. Operands broadcast as in NumPy.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand for an `Array<{T}>`",
    note = "use an array or a number of type `{T}`; `cast` converts an array"
)]
pub trait Operand<T>: IntoArgument<T> {}

/// A `T`; or, for a float or complex `T`, an `f64`.
///
/// The `f64` is rounded to `T`, except in arithmetic. With an `f16` or `bf16` array it then keeps
/// the range and precision of an `f32`, and it multiplies or divides a complex array as a real
/// number.
pub trait Number<T>: Operand<T> + IntoLiteral<T> {}

pub(crate) trait IntoArgument<T> {
    fn into_argument(self) -> Argument;
}

pub(crate) trait IntoLiteral<T> {
    fn into_literal(self) -> Literal;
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

impl<T: Inexact> Number<T> for f64 {}
impl<T: Inexact> Operand<T> for f64 {}

impl<T: Inexact> IntoLiteral<T> for f64 {
    #[inline]
    fn into_literal(self) -> Literal {
        Literal::rounded(self, T::DTYPE)
    }
}

impl<T: Inexact> IntoArgument<T> for f64 {
    #[inline]
    fn into_argument(self) -> Argument {
        match T::DTYPE {
            DType::F32 | DType::F64 => Argument::Number(Literal::rounded(self, T::DTYPE)),
            beside => Argument::Unrounded { number: self, beside },
        }
    }
}

/// Makes each type a number for arrays of itself.
macro_rules! own_number {
    ([$($generics:tt)*] $T:ty) => {
        impl<$($generics)*> Number<$T> for $T {}
        impl<$($generics)*> Operand<$T> for $T {}

        impl<$($generics)*> IntoLiteral<$T> for $T {
            #[inline]
            fn into_literal(self) -> Literal {
                self.to_literal()
            }
        }

        impl<$($generics)*> IntoArgument<$T> for $T {
            #[inline]
            fn into_argument(self) -> Argument {
                Argument::Number(self.to_literal())
            }
        }
    };
    ($($T:ty)+) => {
        $(own_number!([] $T);)+
    };
}

own_number!([R: ComplexPart] Complex<R>);
own_number!(bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32);
