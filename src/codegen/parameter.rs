//! The parameters of a generated kernel: how each is declared, and what fills it.

use std::fmt;

use super::spelling::type_name;
use crate::ir::{DType, Divisor, Geometry};
use crate::schedule::Schedule;

#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Output {
        slot: usize,
        dtype: DType,
    },
    Input {
        slot: usize,
        dtype: DType,
    },
    Number {
        slot: usize,
        dtype: DType,
    },
    /// Where a bad index is reported.
    Fault,
    Size(Size),
}

/// A parameter of the kernel's index type, derived from the launch's geometry.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    /// Of positions.
    Count,
    /// Of the schedule's grid.
    Extent {
        axis: usize,
    },
    /// Of the positions along an axis that tiles span.
    RowCount {
        axis: usize,
    },
    ColumnCount,
    /// With `Shift`, stands for a division: GPUs have no fast one for integers.
    Multiplier(Divided),
    Shift(Divided),
    Offset {
        access: usize,
    },
    Stride {
        access: usize,
        axis: usize,
    },
    TermStride {
        access: usize,
        term: usize,
    },
    Constant(usize),
}

/// What a kernel divides by: an extent of its grid, or one of its constants.
#[derive(Clone, Copy, Debug)]
pub enum Divided {
    Axis(usize),
    Constant(usize),
}

impl Divided {
    pub fn sizes(self) -> [Size; 2] {
        [Size::Multiplier(self), Size::Shift(self)]
    }

    pub fn spell(self, dividend: &str) -> String {
        let [multiplier, shift] = self.sizes();
        format!("DIVIDE({dividend}, {multiplier}, {shift})")
    }
}

impl Parameter {
    pub fn declaration(&self) -> String {
        match *self {
            Self::Output { dtype, .. } => format!("GLOBAL {} *{self}", type_name(dtype)),
            Self::Input { dtype, .. } => format!("GLOBAL const {} *{self}", type_name(dtype)),
            Self::Number { dtype, .. } => format!("const {} {self}", type_name(dtype)),
            Self::Fault => format!("GLOBAL u64 *{self}"),
            Self::Size(size) => format!("const index_t {size}"),
        }
    }
}

impl Size {
    /// A negative one wraps.
    pub fn value(self, geometry: &Geometry, schedule: &Schedule) -> u64 {
        let extent = |axis: usize| schedule.grid(geometry)[axis] as u64;
        let divisor = |divided| {
            let number = match divided {
                Divided::Axis(axis) => extent(axis),
                Divided::Constant(index) => geometry.constants[index],
            };
            Divisor::new(number, schedule.index_type.bits())
        };
        let placements = &geometry.placements;
        match self {
            Self::Count => geometry.count as u64,
            Self::Extent { axis } => extent(axis),
            Self::RowCount { axis } => geometry.extents[axis] as u64,
            Self::ColumnCount => geometry.row_length() as u64,
            Self::Multiplier(divided) => divisor(divided).multiplier,
            Self::Shift(divided) => divisor(divided).shift.into(),
            Self::Offset { access } => placements[access].offset as u64,
            Self::Stride { access, axis } => placements[access].axis_strides[axis] as u64,
            Self::TermStride { access, term } => placements[access].term_strides[term] as u64,
            Self::Constant(index) => geometry.constants[index],
        }
    }
}

/// Its name in the source.
impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Output { slot, .. } => write!(f, "out{slot}"),
            Self::Input { slot, .. } => write!(f, "in{slot}"),
            Self::Number { slot, .. } => write!(f, "number{slot}"),
            Self::Fault => f.write_str("fault"),
            Self::Size(size) => size.fmt(f),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count => f.write_str("count"),
            Self::Extent { axis } => write!(f, "extent{axis}"),
            Self::RowCount { .. } => f.write_str("row_count"),
            Self::ColumnCount => f.write_str("column_count"),
            Self::Multiplier(divided) => write!(f, "{divided}_multiplier"),
            Self::Shift(divided) => write!(f, "{divided}_shift"),
            Self::Offset { access } => write!(f, "offset{access}"),
            Self::Stride { access, axis } => write!(f, "stride{access}_{axis}"),
            Self::TermStride { access, term } => write!(f, "term_stride{access}_{term}"),
            Self::Constant(index) => write!(f, "constant{index}"),
        }
    }
}

impl fmt::Display for Divided {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Axis(axis) => Size::Extent { axis }.fmt(f),
            Self::Constant(index) => Size::Constant(index).fmt(f),
        }
    }
}
