//! A change of index: which element of which operand stands at each position.

use std::sync::Arc;
use std::{fmt, mem};

use smallvec::SmallVec;

use crate::error::{Call, Error, error};
use crate::ir::Shape;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct View {
    /// What `tree` and `explain` call this view.
    pub name: &'static str,
    pub shape: Shape,
    pub map: Map,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Map {
    /// Each element's own row-major position. It has no operand.
    Index,
    /// One [`AxisMap`] for each axis of the operand.
    Affine(AxisMaps),
    /// The operand's elements, in their row-major order.
    Reshape,
    /// The view has some more axes than the operand. Their coordinates are added to those on the operand's last axes.
    Windows,
    /// Each coordinate, plus its shift, wraps around the operand's axis.
    Cycle { shifts: Vec<usize> },
    /// The second operand's shape replaces `axis` of the first, and its elements index that axis.
    Take { axis: usize, call: Call, check: Option<Arc<Check>> },
    /// The first operand, with its first element at `corner`; the second is the number around it.
    Pad { corner: Vec<usize> },
    /// Two operands, one after the other.
    Join { axis: usize },
    /// The first operand, with the second in place of a region. The region is the affine view that
    /// has these [`AxisMap`]s and the second operand's shape, and shows no element twice. If an axis is
    /// `shifted`, a third operand of rank 0 says how far the region lies along it. A negative shift
    /// counts from the farthest that fits.
    Update { region: AxisMaps, shifted: Option<usize> },
    /// The first operand where column minus row is in `lowest..=highest`, and elsewhere the second,
    /// which is a number.
    Band { lowest: i128, highest: i128 },
}

/// Turns a `take` from one element into a solver's check of its matrices. The index is 0 if all is well. Otherwise it is
/// out of range, and counts from 1 through each of the `causes` for each matrix of the batch.
#[derive(PartialEq, Eq, Hash)]
pub struct Check {
    pub batch: Shape,
    pub causes: Vec<&'static str>,
}

impl Check {
    pub fn error(&self, index: usize) -> Error {
        let (mut matrix, cause) =
            ((index - 1) / self.causes.len(), (index - 1) % self.causes.len());
        let mut place = self.batch.to_vec();
        for own in place.iter_mut().rev() {
            (matrix, *own) = (matrix / *own, matrix % *own);
        }
        match self.causes[cause] {
            cause if place.is_empty() => error!(Numerical, "the matrix {cause}"),
            cause => error!(Numerical, "matrix {place:?} of the batch {cause}"),
        }
    }
}

pub type AxisMaps = SmallVec<[AxisMap; 3]>;

/// A coordinate of the operand: `start`, plus `step` times the view's coordinate on `axis`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AxisMap<Start = usize> {
    pub start: Start,
    pub step: isize,
    pub axis: usize,
}

impl AxisMap {
    /// The view's own coordinate on `axis`.
    pub const fn along(axis: usize) -> Self {
        Self { start: 0, step: 1, axis }
    }

    pub const fn fixed(start: usize) -> Self {
        Self { start, step: 0, axis: 0 }
    }
}

impl Map {
    /// Moves the numbers that a loop might change from one turn to the next onto `offsets`, and
    /// leaves zeros.
    pub fn take_offsets(&mut self, offsets: &mut Vec<i128>) {
        let take = |offset: &mut usize| mem::take(offset) as i128;
        match self {
            Self::Affine(axis_maps) | Self::Update { region: axis_maps, .. } => {
                offsets.extend(axis_maps.iter_mut().map(|own| take(&mut own.start)));
            }
            Self::Cycle { shifts: own } | Self::Pad { corner: own } => {
                offsets.extend(own.iter_mut().map(take))
            }
            Self::Band { lowest, highest } => offsets.extend([lowest, highest].map(mem::take)),
            Self::Index | Self::Reshape | Self::Windows | Self::Take { .. } | Self::Join { .. } => {
            }
        }
    }

    /// How many numbers [`take_offsets`](Self::take_offsets) moves.
    pub fn offset_count(&self) -> usize {
        match self {
            Self::Affine(axis_maps) | Self::Update { region: axis_maps, .. } => axis_maps.len(),
            Self::Cycle { shifts: own } | Self::Pad { corner: own } => own.len(),
            Self::Band { .. } => 2,
            Self::Index | Self::Reshape | Self::Windows | Self::Take { .. } | Self::Join { .. } => {
                0
            }
        }
    }
}

impl View {
    /// What it adds to a kernel, in the units of `Op::cost`.
    pub fn cost(&self) -> u32 {
        match self.map {
            Map::Index | Map::Affine(_) | Map::Reshape | Map::Windows => 0,
            Map::Cycle { .. } | Map::Band { .. } => 2,
            Map::Pad { .. } | Map::Take { .. } => 4,
            Map::Join { .. } | Map::Update { .. } => 8,
        }
    }

    /// Whether it leaves an operand of this shape as it is.
    pub fn is_identity(&self, operand: &Shape) -> bool {
        let stays = |(axis, axis_map): (usize, &AxisMap)| {
            *axis_map == AxisMap::along(axis) || operand[axis] == 1
        };
        self.shape == *operand
            && match &self.map {
                Map::Affine(axis_maps) => axis_maps.iter().enumerate().all(stays),
                Map::Reshape | Map::Windows | Map::Pad { .. } => true,
                _ => false,
            }
    }
}

/// Shows the map's numbers, with `i0`, `i1` and so on for the view's own coordinates.
impl fmt::Display for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Affine(axis_maps) | Self::Update { region: axis_maps, .. }
                if !axis_maps.is_empty() =>
            {
                let axis_maps: Vec<_> = axis_maps.iter().map(AxisMap::to_string).collect();
                write!(f, " at [{}]", axis_maps.join(", "))
            }
            Self::Index | Self::Affine(_) | Self::Update { .. } | Self::Reshape | Self::Windows => {
                Ok(())
            }
            Self::Cycle { shifts: start } => write!(f, " from {start:?}"),
            Self::Take { axis, .. } | Self::Join { axis } => write!(f, " along axis {axis}"),
            Self::Pad { corner } => write!(f, " after {corner:?}"),
            Self::Band { lowest, highest } => write!(f, " on diagonals {lowest} to {highest}"),
        }
    }
}

impl fmt::Display for AxisMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { start, step, axis } = *self;
        let moving = match step.unsigned_abs() {
            0 => return write!(f, "{start}"),
            1 => format!("i{axis}"),
            size => format!("{size} * i{axis}"),
        };
        match (start, step > 0) {
            (0, true) => f.write_str(&moving),
            (_, true) => write!(f, "{start} + {moving}"),
            (_, false) => write!(f, "{start} - {moving}"),
        }
    }
}
