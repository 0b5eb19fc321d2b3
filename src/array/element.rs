//! The types that an array can hold, and which operations each has. The traits are sealed.

use std::fmt::{Debug, Display};

use half::{bf16, f16};
use num_complex::Complex;

use super::numbers::{Bitwise, Floating, Operations, Primitive, Whole};
use super::{Number, Plain};
use crate::ir::{DType, Literal};

pub(crate) trait Sealed: Copy {
    const DTYPE: DType;
    const LITERAL_ONE: Literal;

    fn to_literal(self) -> Literal;
}

/// `bool`, `i8` to `i64`, `u8` to `u64`, `f16`, `bf16`, `f32`, `f64`, `Complex<f32>` or `Complex<f64>`.
#[diagnostic::on_unimplemented(
    message = "an `Array<{Self}>` has no expressions",
    note = "use `i64` or `u64` in place of `isize` or `usize`, and `field` for a part of a struct"
)]
pub trait Element:
    Sealed + Plain + Number<Self> + Default + PartialEq + Debug + Display + Send + Sync + 'static
{
}

/// An element with arithmetic: any but `bool`.
pub trait Numeric: Element {
    /// The type of its sums and products: `i64` or `u64` for an integer, and otherwise itself.
    type Total: Numeric<Total = Self::Total>;
    /// The type in which its products of matrices are summed: `f32` for a half, `i32` for a narrower integer, and
    /// otherwise itself.
    type Wide: Numeric;
}

/// An element with `less`, `maximum` and the like: any that is not complex.
pub trait Ordered: Element + PartialOrd + Primitive {}

/// An element with `&`, `|`, `^` and `!`: `bool` or an integer.
pub trait Logical: Ordered + Bitwise {}

/// An integer or a [`Real`]: what a generic [kernel](macro@crate::kernel) can do arithmetic on.
pub trait Arithmetic: Numeric + Ordered + Operations {}

/// An integer element, which also has `<<` and `>>`.
pub trait Integer: Arithmetic + Logical + Whole {}

/// A [`Real`] or complex element, which has `exp`, `ln`, `sqrt`, `recip` and `mean`.
pub trait Inexact: Numeric<Total = Self> {}

/// `f16`, `bf16`, `f32` or `f64`.
///
/// ```
/// # use ndexpr::prelude::*;
/// fn logistic<T: Real>(x: &Array<T>) -> Array<T> {
///     ((-x).exp() + 1.0).recip()
/// }
/// assert_eq!(logistic(&Array::<f32>::zeros(&Device::cpu(), [])).item()?, 0.5);
/// # Ok::<(), ndexpr::Error>(())
/// ```
pub trait Real: Inexact + Arithmetic + num_traits::Float + Floating {}

/// `f32` or `f64`: the type of each part of a complex element.
pub trait ComplexPart: Real + Paired {}

pub(crate) trait Paired {
    const COMPLEX: DType;
}

macro_rules! elements {
    ($($T:ty: $dtype:ident, one $one:expr, bits $bits:expr, $(total $Total:ty, wide $Wide:ty,)? is $($group:ident)+;)+) => {$(
        impl Sealed for $T {
            const DTYPE: DType = DType::$dtype;
            const LITERAL_ONE: Literal = Literal { dtype: Self::DTYPE, parts: [$one as u64, 0] };

            #[inline]
            fn to_literal(self) -> Literal {
                Literal { dtype: Self::DTYPE, parts: [$bits(self) as u64, 0] }
            }
        }
        impl Element for $T {}
        impl Ordered for $T {}
        $(impl Numeric for $T { type Total = $Total; type Wide = $Wide; } impl Arithmetic for $T {})?
        $(impl $group for $T {})+
    )+};
}

elements! {
    bool: Bool, one 1, bits u8::from, is Logical;
    i8: I8, one 1, bits i8::cast_unsigned, total i64, wide i32, is Logical Integer;
    i16: I16, one 1, bits i16::cast_unsigned, total i64, wide i32, is Logical Integer;
    i32: I32, one 1, bits i32::cast_unsigned, total i64, wide i32, is Logical Integer;
    i64: I64, one 1, bits i64::cast_unsigned, total i64, wide i64, is Logical Integer;
    u8: U8, one 1, bits u64::from, total u64, wide i32, is Logical Integer;
    u16: U16, one 1, bits u64::from, total u64, wide i32, is Logical Integer;
    u32: U32, one 1, bits u64::from, total u64, wide u32, is Logical Integer;
    u64: U64, one 1, bits u64::from, total u64, wide u64, is Logical Integer;
    f16: F16, one f16::ONE.to_bits(), bits f16::to_bits, total f16, wide f32, is Inexact Real;
    bf16: Bf16, one bf16::ONE.to_bits(), bits bf16::to_bits, total bf16, wide f32, is Inexact Real;
    f32: F32, one 1_f32.to_bits(), bits f32::to_bits, total f32, wide f32, is Inexact Real ComplexPart;
    f64: F64, one 1_f64.to_bits(), bits f64::to_bits, total f64, wide f64, is Inexact Real ComplexPart;
}

impl Paired for f32 {
    const COMPLEX: DType = DType::C32;
}

impl Paired for f64 {
    const COMPLEX: DType = DType::C64;
}

impl<R: ComplexPart> Sealed for Complex<R> {
    const DTYPE: DType = R::COMPLEX;
    const LITERAL_ONE: Literal = Literal { dtype: Self::DTYPE, ..R::LITERAL_ONE };

    #[inline]
    fn to_literal(self) -> Literal {
        let parts = [self.re, self.im].map(|part| part.to_literal().parts[0]);
        Literal { dtype: Self::DTYPE, parts }
    }
}

impl<R: ComplexPart> Numeric for Complex<R> {
    type Total = Self;
    type Wide = Self;
}

impl<R: ComplexPart> Element for Complex<R> {}
impl<R: ComplexPart> Inexact for Complex<R> {}

/// NumPy's name for a type, such as `float32`.
#[cfg(any(feature = "dynamic", feature = "npy"))]
pub fn numpy_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "bool",
        DType::I8 => "int8",
        DType::I16 => "int16",
        DType::I32 => "int32",
        DType::I64 => "int64",
        DType::U8 => "uint8",
        DType::U16 => "uint16",
        DType::U32 => "uint32",
        DType::U64 => "uint64",
        DType::F16 => "float16",
        DType::Bf16 => "bfloat16",
        DType::F32 => "float32",
        DType::F64 => "float64",
        DType::C32 => "complex64",
        DType::C64 => "complex128",
    }
}
