//! A node can be stored a piece at a time: a join by its parts, an update by its region, and any
//! node by the indices of a short axis.

use std::ops::Range;

use super::affine::AffineExpr;
use super::lengths::Lengths;
use super::symbolic::Int;
use super::views::operand_coordinates;
use crate::tree::{AxisMap, NodeId};

/// A box of elements of `source`, and where they go in the node that is stored.
#[derive(Clone)]
pub struct Piece {
    pub source: NodeId,
    /// One for each axis of the source.
    pub ranges: Vec<Range<Int>>,
    /// Gives the stored node's coordinates from the source's.
    pub placement: Vec<AxisMap<Int>>,
}

impl Piece {
    /// All of a `source` of this shape.
    pub fn whole(source: NodeId, shape: &Lengths, placement: Vec<AxisMap<Int>>) -> Self {
        Self { source, ranges: shape.iter().map(|&length| Int::ZERO..length).collect(), placement }
    }

    /// All of a `source` of this shape, with each element at its own coordinates.
    pub fn unmoved(source: NodeId, shape: &Lengths) -> Self {
        let along = |axis| AxisMap { start: Int::ZERO, step: 1, axis };
        Self::whole(source, shape, (0..shape.len()).map(along).collect())
    }

    /// The shape of the group that computes the piece. It has no axis of length 1, so that a row
    /// and a column can share a launch.
    pub fn shape(&self) -> Lengths {
        self.ranges.iter().map(length).filter(|&length| length != 1).collect()
    }

    /// The element of the source that each position of that group computes.
    pub fn source_coordinates(&self) -> Vec<AffineExpr> {
        let mut axis = 0;
        let coordinate = |range: &Range<Int>| {
            let along = AffineExpr::of_axis(axis, length(range));
            axis += usize::from(length(range) != 1);
            along.shifted(range.start)
        };
        self.ranges.iter().map(coordinate).collect()
    }

    pub fn target_coordinates(&self) -> Vec<AffineExpr> {
        operand_coordinates(&self.placement, &self.source_coordinates())
    }
}

pub fn length(range: &Range<Int>) -> Int {
    range.end - range.start
}
