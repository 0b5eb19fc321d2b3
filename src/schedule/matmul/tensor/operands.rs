//! The kinds of number that tensor cores multiply.

use std::fmt;

use crate::ir::{DType, Precision};
use crate::schedule::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operands {
    /// `f16` or `bf16`.
    Half,
    Tf32,
    /// Three pieces of `bf16` for each `f32`.
    Split,
    F64,
    /// Each complex product takes four products of `f64`.
    C64,
}

impl Operands {
    pub const ALL: [Self; 5] = [Self::Half, Self::Tf32, Self::Split, Self::F64, Self::C64];

    /// The kind that the matmul's type and precision allow, if any.
    pub fn of(problem: &Problem) -> Option<Self> {
        match (problem.dtype, problem.precision) {
            (DType::F16 | DType::Bf16, _) => Some(Self::Half),
            (DType::F32, Precision::Tf32) => Some(Self::Tf32),
            (DType::F32, Precision::Split) => Some(Self::Split),
            (DType::F64, _) => Some(Self::F64),
            (DType::C64, _) => Some(Self::C64),
            _ => None,
        }
    }

    /// Whether the tensor cores multiply it in `f64`.
    pub fn is_double(self) -> bool {
        matches!(self, Self::F64 | Self::C64)
    }

    pub fn pieces(self) -> usize {
        if self == Self::Split { 3 } else { 1 }
    }

    /// The type of each piece of an operand of this type.
    pub fn piece_type(self, dtype: DType) -> DType {
        if self == Self::Split { DType::Bf16 } else { dtype }
    }

    pub fn piece_size(self) -> usize {
        match self {
            Self::Half | Self::Split => 2,
            Self::Tf32 => 4,
            Self::F64 => 8,
            Self::C64 => 16,
        }
    }

    /// The bytes in all of an element's pieces.
    pub fn size(self) -> usize {
        self.pieces() * self.piece_size()
    }

    pub fn sum_size(self) -> usize {
        self.piece_size().max(size_of::<f32>())
    }

    /// The terms that one instruction takes.
    pub fn step(self) -> usize {
        if self.is_double() { 4 } else { 32 / self.piece_size() }
    }
}

impl fmt::Display for Operands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Half => "half",
            Self::Tf32 => "tf32",
            Self::Split => "split",
            Self::F64 => "f64",
            Self::C64 => "c64",
        })
    }
}
