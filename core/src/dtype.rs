//! The types of element.

use std::fmt;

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
    #[inline]
    pub const fn unsigned(size: usize) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][size.ilog2() as usize]
    }

    #[inline]
    pub const fn signed(size: usize) -> Self {
        [Self::I8, Self::I16, Self::I32, Self::I64][size.ilog2() as usize]
    }

    /// Bytes per element.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    #[inline]
    pub const fn bits(self) -> usize {
        self.size() * 8
    }

    /// The type of the real and imaginary parts of a complex type. A real type gives itself.
    #[inline]
    pub const fn part(self) -> Self {
        match self {
            Self::C32 => Self::F32,
            Self::C64 => Self::F64,
            real => real,
        }
    }

    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// Whether this is a real floating-point type. Complex types are not.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    #[inline]
    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    #[inline]
    pub const fn is_integer(self) -> bool {
        !self.part().is_float() && !matches!(self, Self::Bool)
    }

    #[inline]
    pub const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether devices have this cast. Other casts go through `f32`, which holds their operand
    /// exactly.
    #[inline]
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
