//! The ways to reduce many elements to one.
//!
//! Each reducer has a state that starts empty, takes elements, merges with another state, and gives
//! the result. Merging is commutative to the bit, so threads that swap states end with the same
//! one.

use super::{DType, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Sum,
    /// The sum, over a divisor.
    Mean,
    Product,
    Min,
    Max,
    /// The sum of two operands' products, by fused multiply-add.
    Dot,
    /// The index of the first NaN, or else of the first least element.
    ArgMin,
    ArgMax,
    /// The sum of squared distances from the mean, over a divisor.
    Variance,
    /// The root of the variance.
    Deviation,
    /// The root of the sum of squares.
    Norm,
}

impl Reducer {
    /// The cost of one reduction, in the units of [`Op::cost`].
    pub const COST: u32 = 16;
    /// A mean also sums its elements times `2^-MEAN_SCALE_EXPONENT`, in case their plain sum overflows.
    pub const MEAN_SCALE_EXPONENT: i32 = 48;

    pub const fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Product => "product",
            Self::Min => "min",
            Self::Max => "max",
            Self::Dot => "dot",
            Self::ArgMin => "argmin",
            Self::ArgMax => "argmax",
            Self::Variance => "var",
            Self::Deviation => "std",
            Self::Norm => "norm",
        }
    }

    /// The operation that merges two states, if the state for this type is just the result so far.
    /// A product of floats has none, because its state keeps the exponent separately.
    pub const fn operation(self, dtype: DType) -> Option<Op> {
        match self {
            Self::Sum | Self::Dot => Some(Op::Add),
            Self::Product if !dtype.part().is_float() => Some(Op::Mul),
            Self::Min => Some(Op::Minimum),
            Self::Max => Some(Op::Maximum),
            _ => None,
        }
    }

    /// Whether the reducer takes a divisor, a host number, after its operand. Dividing afterwards
    /// would be too late, since the dividend may be out of range where the quotient is not.
    pub const fn divides(self) -> bool {
        matches!(self, Self::Mean | Self::Variance | Self::Deviation)
    }

    /// Whether the reducer's template must find the largest of some elements before it takes them.
    pub const fn prepares(self) -> bool {
        matches!(self, Self::Variance | Self::Deviation)
    }

    /// Whether the result is an index, which is an `i64`.
    pub const fn returns_index(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }

    /// The type that elements are reduced in. Narrow types are widened, so that halves lose no
    /// precision and states are whole words.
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
            Self::Mean => 2 * dtype.size(),
            Self::Product if dtype.part().is_float() => 2 * if dtype.size() > 8 { 16 } else { 8 },
            Self::Variance | Self::Deviation => 5 * dtype.size(),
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
    /// An element above `2^large` is multiplied by `2^down`.
    pub large: i32,
    pub down: i32,
}

impl NormScales {
    /// The scales for `dtype`, with which a sum of 2^44 squares does not overflow.
    pub const fn of(dtype: DType) -> Self {
        match dtype {
            DType::F64 => Self { small: -511, up: 563, large: 486, down: -538 },
            _ => Self { small: -63, up: 86, large: 41, down: -87 },
        }
    }
}
