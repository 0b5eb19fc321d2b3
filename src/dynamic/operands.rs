//! Operands of any type, and the type in which they meet. The rules are NumPy 2's, which include those of the Array API
//! standard.

use num_complex::Complex64;

use super::{DType, DynArray};
use crate::array::{Argument, numpy_name};
use crate::device::Device;
use crate::error::{Result, error};
use crate::ir::Literal;

/// A number that has a kind but no width, as Python's do. It takes the type of an array of its kind, or of a later one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum DynNumber {
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(Complex64),
}

/// An array or a number.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum DynOperand {
    Array(DynArray),
    Number(DynNumber),
}

impl From<DynArray> for DynOperand {
    fn from(array: DynArray) -> Self {
        Self::Array(array)
    }
}

impl From<DynNumber> for DynOperand {
    fn from(number: DynNumber) -> Self {
        Self::Number(number)
    }
}

/// The type in which arrays of these types, and these numbers, meet. With neither, it is `bool`.
///
/// ```
/// # use ndexpr::dynamic::{DType, DynNumber, result_type};
/// assert_eq!(result_type([DType::U8, DType::I8], []), DType::I16);
/// assert_eq!(result_type([DType::F32], [DynNumber::Float(0.1)]), DType::F32);
/// assert_eq!(result_type([DType::I8], [DynNumber::Float(0.1)]), DType::F64);
/// ```
pub fn result_type(
    dtypes: impl IntoIterator<Item = DType>,
    numbers: impl IntoIterator<Item = DynNumber>,
) -> DType {
    // Floats go first, since two integers may need a wider float together than either does alone.
    let (mut inexact, mut integers, mut floats_of_integers) = (None, DType::Bool, DType::Bool);
    for dtype in dtypes {
        if is_inexact(dtype) {
            inexact = Some(inexact.map_or(dtype, |own| promoted(own, dtype)));
        } else if dtype != DType::Bool {
            integers = if is_inexact(integers) { integers } else { promoted(integers, dtype) };
            floats_of_integers = promoted(floats_of_integers, as_inexact(dtype));
        }
    }
    let of_arrays = inexact.map_or(integers, |own| promoted(own, floats_of_integers));
    numbers.into_iter().fold(of_arrays, |dtype, number| match number {
        DynNumber::Int(_) if dtype == DType::Bool => DType::I64,
        DynNumber::Float(_) if !is_inexact(dtype) => DType::F64,
        DynNumber::Complex(_) if !is_inexact(dtype) => DType::C64,
        DynNumber::Complex(_) => promoted(dtype, DType::C32),
        _ => dtype,
    })
}

pub(super) fn is_inexact(dtype: DType) -> bool {
    dtype.part().is_float()
}

/// The narrowest float or complex type that holds a type's numbers. 64-bit integers must make do with `f64`.
pub(super) fn as_inexact(dtype: DType) -> DType {
    match dtype.size() {
        _ if is_inexact(dtype) => dtype,
        1 => DType::F16,
        2 => DType::F32,
        _ => DType::F64,
    }
}

/// Both are integers, or neither is.
fn promoted(a: DType, b: DType) -> DType {
    let wider = |a: DType, b: DType| if a.size() > b.size() { a } else { b };
    match (a, b) {
        _ if a == b => a,
        (DType::Bool, other) | (other, DType::Bool) => other,
        _ if is_inexact(a) => {
            let is_double = wider(a.part(), b.part()) == DType::F64;
            match (a.is_complex() || b.is_complex(), is_double) {
                (true, true) => DType::C64,
                (true, false) => DType::C32,
                (false, true) => DType::F64,
                (false, false) => DType::F32,
            }
        }
        _ if a.is_signed_integer() == b.is_signed_integer() => wider(a, b),
        _ => match if a.is_signed_integer() { (a, b) } else { (b, a) } {
            (_, DType::U64) => DType::F64,
            (signed, unsigned) => wider(signed, DType::signed(2 * unsigned.size())),
        },
    }
}

impl DynNumber {
    pub(super) fn as_real(self) -> Option<f64> {
        match self {
            Self::Bool(own) => Some(own.into()),
            Self::Int(own) => Some(own as f64),
            Self::Float(own) => Some(own),
            Self::Complex(_) => None,
        }
    }

    /// A float is truncated to an integer, which must be in the type's range.
    pub(super) fn to_literal(self, dtype: DType) -> Result<Literal> {
        let name = numpy_name(dtype);
        let whole = match self {
            _ if dtype == DType::Bool => match self {
                Self::Complex(own) => (own != Complex64::ZERO).into(),
                _ => (self.as_real() != Some(0.0)).into(),
            },
            Self::Complex(own) if dtype.is_complex() => {
                let parts = [own.re, own.im].map(|part| Literal::rounded(part, dtype).parts[0]);
                return Ok(Literal { dtype, parts });
            }
            Self::Complex(_) => return Err(error!(Type, "{name} can't hold a complex number")),
            _ if is_inexact(dtype) => {
                return Ok(Literal::rounded(self.as_real().expect("it is real"), dtype));
            }
            Self::Bool(own) => own.into(),
            Self::Int(own) => own,
            Self::Float(own) if own.is_finite() => own as i128,
            Self::Float(own) => return Err(error!(InvalidArgument, "{name} can't hold {own}")),
        };
        if !holds(dtype, whole) {
            return Err(error!(Overflow, "{whole} is out of range for {name}"));
        }
        Ok(Literal { dtype, parts: [whole as u64 & (u64::MAX >> (64 - dtype.bits())), 0] })
    }
}

/// Whether an integer type has this number.
pub(super) fn holds(dtype: DType, number: i128) -> bool {
    let least = if dtype.is_signed_integer() { -1 << (dtype.bits() - 1) } else { 0 };
    (least..least + (1 << dtype.bits())).contains(&number)
}

impl DynOperand {
    pub(super) fn array(&self) -> Option<&DynArray> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    pub(super) fn number(&self) -> Option<DynNumber> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// The operand in this type. A number becomes an array of rank 0 on the device.
    #[track_caller]
    pub fn to_array(&self, device: &Device, dtype: DType) -> Result<DynArray> {
        match self {
            Self::Array(array) => array.cast(dtype),
            Self::Number(number) => DynArray::full(device, dtype, &[], *number),
        }
    }

    pub(super) fn to_argument(&self, dtype: DType) -> Result<Argument> {
        Ok(match self {
            Self::Array(array) if array.dtype() == dtype => Argument::Array(array.untyped()),
            Self::Array(array) => Argument::Array(array.cast(dtype)?.0.into()),
            Self::Number(number) => match number.as_real() {
                // A real factor scales each part, so an infinite part does not make the other one NaN.
                Some(number) if dtype.is_complex() => Argument::Unrounded { number, beside: dtype },
                _ => Argument::Number(number.to_literal(dtype)?),
            },
        })
    }
}
