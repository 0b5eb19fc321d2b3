//! The ways to fold many elements into one.
//!
//! Each has a state that starts empty, takes elements, merges with another, and gives the result.
//! Merging is commutative to the bit, so threads that swap states end with the same one.

use super::{DType, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Sum,
    Product,
    Min,
    Max,
    /// The sum of two operands' products, by fused multiply-add.
    Dot,
    /// The place of the first NaN, or else of the first least element.
    ArgMin,
    ArgMax,
    /// The sum of squared distances from the mean.
    Deviance,
    /// The root of the sum of squares.
    Norm,
}

impl Reducer {
    /// In the units of [`Op::cost`].
    pub const COST: u32 = 16;

    pub const fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Product => "product",
            Self::Min => "min",
            Self::Max => "max",
            Self::Dot => "dot",
            Self::ArgMin => "argmin",
            Self::ArgMax => "argmax",
            Self::Deviance => "deviance",
            Self::Norm => "norm",
        }
    }

    /// What merges two of its results, if one operation does.
    pub const fn operation(self) -> Option<Op> {
        match self {
            Self::Sum | Self::Dot => Some(Op::Add),
            Self::Product => Some(Op::Mul),
            Self::Min => Some(Op::Minimum),
            Self::Max => Some(Op::Maximum),
            _ => None,
        }
    }

    /// Whether its result is a place, which is an `i64`.
    pub const fn locates(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }

    /// The type that elements are folded in: halves keep their precision, and states are whole words.
    pub const fn working_type(dtype: DType) -> DType {
        match dtype.size() {
            4.. => dtype,
            _ if dtype.is_half() => DType::F32,
            _ => DType::I32,
        }
    }

    /// The most bytes in a state, for elements of a working type.
    pub const fn state_size(self, dtype: DType) -> usize {
        match self {
            Self::ArgMin | Self::ArgMax => 16,
            Self::Deviance => 4 * dtype.size(),
            Self::Norm => 3 * dtype.size(),
            _ => dtype.size(),
        }
    }
}

/// The powers of two that keep the squares of a norm in range (Blue, 1978; Anderson, 2017).
pub struct NormScales {
    /// An element below `2^small` is multiplied by `2^up` before it is squared.
    pub small: i32,
    pub up: i32,
    /// One above `2^large` is multiplied by `2^down`.
    pub large: i32,
    pub down: i32,
}

impl NormScales {
    /// They leave room for the sum of 2^44 squares.
    pub const fn of(dtype: DType) -> Self {
        match dtype {
            DType::F64 => Self { small: -511, up: 563, large: 486, down: -538 },
            _ => Self { small: -63, up: 86, large: 41, down: -87 },
        }
    }
}
