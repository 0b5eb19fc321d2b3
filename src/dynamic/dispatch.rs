//! Selects typed code for a type that is known only at run time.

use super::DType;
use crate::array::numpy_name;
use crate::error::{Error, error};

/// Runs an expression with `T` standing for the element type that a [`DType`](crate::dynamic::DType) names.
///
/// The first argument is the trait that `T` must have: `Element`, `Numeric`, `Ordered`, `Arithmetic`, `Integer`, `Real`,
/// `Inexact`, `Field` or `ComplexPart`; or else `bool`. The expression gives a `Result`, and any other type gives an error of the kind
/// [`Type`](crate::ErrorKind::Type) instead. The [module](crate::dynamic) has an example.
#[macro_export]
macro_rules! with_element {
    (Element, $($rest:tt)+) => { $crate::with_element!([Bool I8 I16 I32 I64 U8 U16 U32 U64 F16 Bf16 F32 F64 C32 C64], $($rest)+) };
    (Numeric, $($rest:tt)+) => { $crate::with_element!([I8 I16 I32 I64 U8 U16 U32 U64 F16 Bf16 F32 F64 C32 C64], $($rest)+) };
    (Ordered, $($rest:tt)+) => { $crate::with_element!([Bool I8 I16 I32 I64 U8 U16 U32 U64 F16 Bf16 F32 F64], $($rest)+) };
    (Arithmetic, $($rest:tt)+) => { $crate::with_element!([I8 I16 I32 I64 U8 U16 U32 U64 F16 Bf16 F32 F64], $($rest)+) };
    (Integer, $($rest:tt)+) => { $crate::with_element!([I8 I16 I32 I64 U8 U16 U32 U64], $($rest)+) };
    (Real, $($rest:tt)+) => { $crate::with_element!([F16 Bf16 F32 F64], $($rest)+) };
    (Inexact, $($rest:tt)+) => { $crate::with_element!([F16 Bf16 F32 F64 C32 C64], $($rest)+) };
    (Field, $($rest:tt)+) => { $crate::with_element!([F32 F64 C32 C64], $($rest)+) };
    (ComplexPart, $($rest:tt)+) => { $crate::with_element!([F32 F64], $($rest)+) };
    (bool, $($rest:tt)+) => { $crate::with_element!([Bool], $($rest)+) };
    ([$($name:ident)+], $dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $($crate::dynamic::DType::$name => {
                type $T = $crate::with_element!(@type $name);
                $body
            })+
            #[allow(unreachable_patterns, reason = "some lists have every type")]
            other => Err($crate::dynamic::wrong_type(other).into()),
        }
    };
    (@type Bool) => { bool };
    (@type I8) => { i8 };
    (@type I16) => { i16 };
    (@type I32) => { i32 };
    (@type I64) => { i64 };
    (@type U8) => { u8 };
    (@type U16) => { u16 };
    (@type U32) => { u32 };
    (@type U64) => { u64 };
    (@type F16) => { $crate::half::f16 };
    (@type Bf16) => { $crate::half::bf16 };
    (@type F32) => { f32 };
    (@type F64) => { f64 };
    (@type C32) => { $crate::num_complex::Complex32 };
    (@type C64) => { $crate::num_complex::Complex64 };
}

/// The error of [`with_element!`].
#[cold]
pub fn wrong_type(dtype: DType) -> Error {
    error!(Type, "the operation is not defined for {}", numpy_name(dtype))
}
