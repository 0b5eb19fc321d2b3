//! The parameters of a generated kernel: how each is declared, and what fills it.

use std::fmt;

use super::emit::type_name;
use crate::ir::{AccessId, ConstantId, DType, Divisor, InputId, LaunchSizes, NumberId};
use crate::schedule::{Grid, Schedule};

const SIDES: [&str; 2] = ["left", "right"];

#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Output {
        slot: usize,
        dtype: DType,
    },
    Input {
        slot: InputId,
        dtype: DType,
    },
    Number {
        slot: NumberId,
        dtype: DType,
    },
    /// The fault buffer, in which a kernel reports a bad index.
    Fault,
    /// Scratch memory for the partial results of splits, and for packed operands.
    Partials,
    Size(Size),
    /// Which launch of the kernel this is, counting from 0.
    Launch,
    /// The tensor map that describes a matmul operand to the copy engine.
    Map {
        side: usize,
    },
}

/// A parameter of the kernel's index type, derived from the launch's sizes.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    /// The number of positions.
    Count,
    /// The length of one axis of the schedule's grid.
    Extent {
        axis: usize,
    },
    /// The number of positions along the axis that the rows of tiles or blocks lie on.
    RowCount {
        axis: usize,
    },
    ColumnCount,
    /// The number of positions along an axis that the grid divides into tiles or blocks.
    Length {
        axis: usize,
    },
    /// The number of blocks of taps in a window.
    WindowBlockCount {
        kept_rank: usize,
    },
    /// The length of a reduced row.
    ReduceLength,
    /// The number of terms in a matmul's sums.
    TermCount,
    /// Where a matmul is reduced: the lines of its table, those of each row, and the states of each line.
    LineCount,
    RowLines,
    StateCount,
    SplitLength,
    SplitCount,
    BlockCount {
        kept_rank: usize,
    },
    RowBlockCount {
        kept_rank: usize,
    },
    /// The logarithm of the threads in a team.
    TeamShift,
    /// How many columns ahead a chained scan prefetches.
    Lookahead,
    /// Where an operand's packed copy starts.
    PackedOffset {
        side: usize,
    },
    /// The distance between the rows of an operand's packed copy.
    PackedPitch {
        side: usize,
    },
    /// The number of groups that make an operand's packed copy.
    Squares {
        side: usize,
    },
    /// With `Shift`, replaces a division, because GPUs divide integers slowly.
    Multiplier(Divided),
    Shift(Divided),
    Offset {
        access: AccessId,
    },
    Stride {
        access: AccessId,
        axis: usize,
    },
    TermStride {
        access: AccessId,
        term: usize,
    },
    Constant(ConstantId),
}

/// What a kernel divides by: an extent of its grid, or one of its constants.
#[derive(Clone, Copy, Debug)]
pub enum Divided {
    Axis(usize),
    Constant(ConstantId),
}

impl Divided {
    pub fn sizes(self) -> [Size; 2] {
        [Size::Multiplier(self), Size::Shift(self)]
    }

    pub fn emit(self, dividend: &str) -> String {
        let [multiplier, shift] = self.sizes();
        format!("DIVIDE({dividend}, {multiplier}, {shift})")
    }
}

impl Parameter {
    pub fn declaration(&self) -> String {
        self.declared_as(self)
    }

    pub fn declared_as(&self, name: impl fmt::Display) -> String {
        match *self {
            Self::Output { dtype, .. } => format!("GLOBAL {} *{name}", type_name(dtype)),
            Self::Input { dtype, .. } => format!("GLOBAL const {} *{name}", type_name(dtype)),
            Self::Number { dtype, .. } => format!("const {} {name}", type_name(dtype)),
            Self::Fault => format!("GLOBAL u64 *{name}"),
            Self::Partials => format!("GLOBAL u32 *{name}"),
            Self::Size(_) => format!("const index_t {name}"),
            Self::Launch => format!("const u32 {name}"),
            Self::Map { .. } => format!("const __grid_constant__ TensorMap {name}"),
        }
    }
}

impl Size {
    /// The argument to pass for this size. A negative offset or stride wraps.
    pub fn value(self, sizes: &LaunchSizes, schedule: &Schedule, grid: &Grid) -> u64 {
        let extent = |axis: usize| grid.extents[axis] as u64;
        let blocks = |kept_rank| (0..kept_rank).map(extent).product::<u64>();
        let divisor = |divided| {
            let number = match divided {
                Divided::Axis(axis) => extent(axis),
                Divided::Constant(index) => sizes.constants[index],
            };
            Divisor::new(number, schedule.index_type.bits())
        };
        let strides = &sizes.strides;
        let packed = |side: usize| grid.tensor.as_ref().expect("only such grids pack").packed[side];
        match self {
            Self::Count => sizes.count as u64,
            Self::Extent { axis } => extent(axis),
            Self::WindowBlockCount { kept_rank } => {
                (kept_rank..grid.extents.len()).map(extent).product()
            }
            Self::RowCount { axis } | Self::Length { axis } => sizes.extents[axis] as u64,
            Self::ColumnCount => sizes.row_length() as u64,
            Self::ReduceLength => sizes.reduce_length as u64,
            Self::SplitLength => grid.split_length as u64,
            Self::TermCount => sizes.depth as u64,
            Self::LineCount => (sizes.count / sizes.row_length()) as u64,
            Self::RowLines => (sizes.reduce_length / sizes.row_length()) as u64,
            Self::StateCount => grid.state_count as u64,
            Self::SplitCount if sizes.depth > 0 => sizes.depth.div_ceil(grid.split_length) as u64,
            Self::SplitCount => sizes.reduce_length.div_ceil(grid.split_length) as u64,
            Self::BlockCount { kept_rank } => blocks(kept_rank),
            Self::RowBlockCount { kept_rank } => {
                blocks(kept_rank).div_ceil((schedule.group_size / grid.team_size) as u64)
            }
            Self::Lookahead => grid.lookahead as u64,
            Self::PackedOffset { side } => packed(side).offset as u64,
            Self::PackedPitch { side } => packed(side).pitch as u64,
            Self::Squares { side } => packed(side).squares as u64,
            Self::TeamShift => grid.team_size.ilog2().into(),
            Self::Multiplier(divided) => divisor(divided).multiplier,
            Self::Shift(divided) => divisor(divided).shift.into(),
            Self::Offset { access } => strides[access].offset as u64,
            Self::Stride { access, axis } => strides[access].axis_strides[axis] as u64,
            Self::TermStride { access, term } => strides[access].term_strides[term] as u64,
            Self::Constant(index) => sizes.constants[index],
        }
    }
}

/// Writes the parameter's name in the generated source.
impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Output { slot, .. } => write!(f, "out{slot}"),
            Self::Input { slot, .. } => write!(f, "in{slot}"),
            Self::Number { slot, .. } => write!(f, "number{slot}"),
            Self::Fault => f.write_str("fault"),
            Self::Partials => f.write_str("partials"),
            Self::Size(size) => size.fmt(f),
            Self::Launch => f.write_str("launch"),
            Self::Map { side } => write!(f, "{}_map", SIDES[*side]),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count => f.write_str("count"),
            Self::Extent { axis } => write!(f, "extent{axis}"),
            Self::RowCount { .. } => f.write_str("row_count"),
            Self::Length { axis } => write!(f, "length{axis}"),
            Self::WindowBlockCount { .. } => f.write_str("window_block_count"),
            Self::ColumnCount => f.write_str("column_count"),
            Self::ReduceLength => f.write_str("reduce_length"),
            Self::TermCount => f.write_str("term_count"),
            Self::LineCount => f.write_str("line_count"),
            Self::RowLines => f.write_str("row_lines"),
            Self::StateCount => f.write_str("state_count"),
            Self::SplitLength => f.write_str("split_length"),
            Self::SplitCount => f.write_str("split_count"),
            Self::BlockCount { .. } => f.write_str("block_count"),
            Self::RowBlockCount { .. } => f.write_str("row_block_count"),
            Self::Lookahead => f.write_str("lookahead"),
            Self::PackedOffset { side } => write!(f, "{}_start", SIDES[*side]),
            Self::PackedPitch { side } => write!(f, "{}_pitch", SIDES[*side]),
            Self::Squares { side } => write!(f, "{}_squares", SIDES[*side]),
            Self::TeamShift => f.write_str("team_shift"),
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
