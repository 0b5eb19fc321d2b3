//! Host numbers of any element type.

use std::fmt;

use half::{bf16, f16};
use ndexpr_simd::TowardHalf;

use super::DType;

/// A host number of any type. `parts` holds the real and the imaginary part, each as a [`Scalar`]'s
/// bits. A real number's second part is 0.
#[derive(Clone, Copy)]
pub struct Literal {
    pub dtype: DType,
    pub parts: [u64; 2],
}

impl Literal {
    pub const fn zero(dtype: DType) -> Self {
        Self { dtype, parts: [0; 2] }
    }

    /// The nearest number of a float or complex type.
    #[inline]
    pub fn rounded(number: f64, dtype: DType) -> Self {
        let bits = match dtype.part() {
            DType::F16 => f16::from_f32(number.toward_half()).to_bits().into(),
            DType::Bf16 => bf16::from_f32(number.toward_half()).to_bits().into(),
            DType::F32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        };
        Self { dtype, parts: [bits, 0] }
    }

    #[inline]
    pub fn scalars(self) -> [Scalar; 2] {
        self.parts.map(|bits| Scalar { dtype: self.dtype.part(), bits })
    }

    /// Compares two numbers of one type as `==` does, so 0 and -0 are equal.
    pub fn equals(self, other: Self) -> bool {
        let are_equal = |(own, other): (Scalar, Scalar)| match own.dtype.is_float() {
            true => own.float() == other.float(),
            false => own == other,
        };
        self.scalars().into_iter().zip(other.scalars()).all(are_equal)
    }
}

/// A real host number, as a kernel takes it. The low `dtype.size()` bytes of `bits` hold the number
/// as it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub dtype: DType,
    pub bits: u64,
}

impl Scalar {
    /// Its bytes, as an unsigned integer.
    pub fn unsigned(self) -> u64 {
        self.bits & (u64::MAX >> (64 - self.dtype.bits()))
    }

    /// The value of a floating-point scalar.
    pub fn float(self) -> f64 {
        match self.dtype {
            DType::F16 => f16::from_bits(self.bits as u16).into(),
            DType::Bf16 => bf16::from_bits(self.bits as u16).into(),
            DType::F32 => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dtype, bits } = *self;
        match dtype {
            DType::Bool => write!(f, "{}", bits != 0),
            DType::I8 => write!(f, "{}", bits as i8),
            DType::I16 => write!(f, "{}", bits as i16),
            DType::I32 => write!(f, "{}", bits as i32),
            DType::I64 => write!(f, "{}", bits as i64),
            DType::U8 | DType::U16 | DType::U32 | DType::U64 => write!(f, "{bits}"),
            DType::F16 => write!(f, "{:?}", f16::from_bits(bits as u16)),
            DType::Bf16 => write!(f, "{:?}", bf16::from_bits(bits as u16)),
            DType::F32 => write!(f, "{:?}", f32::from_bits(bits as u32)),
            DType::F64 => write!(f, "{:?}", f64::from_bits(bits)),
            DType::C32 | DType::C64 => unreachable!("a scalar is real"),
        }
    }
}
