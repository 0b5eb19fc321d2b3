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
    /// An offset, plus a stride for each axis, plus one for each of the values in `terms`. Those
    /// are the steps that aren't affine: quotients and looked-up indices. The sum wraps.
    Strided { axes: Vec<StrideClass>, terms: Vec<ValueId> },
}

impl Access {
    /// Whether it moves only with its terms.
    pub fn ignores_axes(&self) -> bool {
        matches!(self, Self::Strided { axes, .. } if axes.iter().all(|&s| s == StrideClass::Zero))
    }

    /// How it moves along a row, if it is strided.
    pub fn row_stride(&self) -> Option<StrideClass> {
        match self {
            Self::Dense => None,
            Self::Strided { axes, .. } => axes.last().copied(),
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
