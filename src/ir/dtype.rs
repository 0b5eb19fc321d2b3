//! Element types, and host numbers of those types.

use std::fmt;

use half::{bf16, f16};

use super::TowardHalf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    /// Two `f32`: the real part, and then the imaginary one.
    C32,
    C64,
}

impl DType {
    pub const NUMERIC: [Self; 14] = {
        use DType::*;
        [I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64, C32, C64]
    };
    pub const COMPLEX: [Self; 2] = [Self::C32, Self::C64];

    /// The unsigned integer of this many bytes.
    pub const fn unsigned(size: usize) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][size.ilog2() as usize]
    }

    pub const fn signed(size: usize) -> Self {
        [Self::I8, Self::I16, Self::I32, Self::I64][size.ilog2() as usize]
    }

    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    pub const fn bits(self) -> usize {
        self.size() * 8
    }

    /// The type of each part of a complex one; or else itself.
    pub const fn part(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            real => real,
        }
    }

    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// Whether it is a real float.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    pub const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether devices have this cast. The others go through `f32`, which holds their operand exactly.
    pub const fn casts_directly(self, to: Self) -> bool {
        match self.is_half() {
            true => matches!(to, Self::F32),
            false => !to.is_half() || self.size() >= Self::F32.size(),
        }
    }
}

/// The Rust name of the type, or `c32` and `c64` for the complex ones.
impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A host number of any type. Each of its parts is a [`Scalar`]'s bits, and a real one's second is 0.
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

    /// As `==` of two numbers of one type, for which 0 and -0 are equal.
    pub fn equals(self, other: Self) -> bool {
        let are_equal = |(own, other): (Scalar, Scalar)| match own.dtype.is_float() {
            true => own.float() == other.float(),
            false => own == other,
        };
        self.scalars().into_iter().zip(other.scalars()).all(are_equal)
    }
}

/// A real host number, as kernels take them. The low `dtype.size()` bytes of `bits` hold it as it lies in memory.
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

    /// The value of one whose type is a float.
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
