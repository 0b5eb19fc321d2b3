//! How a position in a kernel's axes becomes an address.

use super::id::ValueId;

/// How far an address moves for one step along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StrideClass {
    Zero,
    One,
    /// Given at launch.
    Any,
}

impl StrideClass {
    pub fn of(stride: i64) -> Self {
        match stride {
            0 => Self::Zero,
            1 => Self::One,
            _ => Self::Any,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The address is the row-major position.
    Dense,
    /// An offset, plus a stride times each coordinate, plus a stride times each value in `terms`.
    /// The terms are what is not affine: quotients and looked-up indices. The sum wraps.
    Strided { axes: Vec<StrideClass>, terms: Vec<ValueId> },
}

impl Access {
    /// Whether the address is the same along every axis, so that only its terms can move it.
    pub fn ignores_axes(&self) -> bool {
        matches!(self, Self::Strided { axes, .. } if axes.iter().all(|&s| s == StrideClass::Zero))
    }

    /// The stride along the last axis, or `None` for a dense access.
    pub fn row_stride(&self) -> Option<StrideClass> {
        match self {
            Self::Dense => None,
            Self::Strided { axes, .. } => axes.last().copied(),
        }
    }

    /// The stride along an axis, which may be the one that a matmul sums over.
    pub fn stride_along(&self, axis: usize) -> StrideClass {
        match self {
            Self::Dense => StrideClass::Any,
            Self::Strided { axes, .. } => axes.get(axis).copied().unwrap_or(StrideClass::Zero),
        }
    }

    pub fn needs_coordinates(&self) -> bool {
        *self != Self::Dense && !self.ignores_axes()
    }

    pub fn terms(&self) -> &[ValueId] {
        match self {
            Self::Dense => &[],
            Self::Strided { terms, .. } => terms,
        }
    }
}
