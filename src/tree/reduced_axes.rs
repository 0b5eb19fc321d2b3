//! The axes that a reduction or a scan runs over.

use std::fmt;

use crate::error::{Result, error};
use crate::ir::Shape;

/// A bit for each axis, and one for whether they stay in the shape. It fits a node's slot.
#[derive(Clone, Copy)]
pub struct ReducedAxes(pub(super) u32);

const STAYS: u32 = 1 << 31;

impl ReducedAxes {
    pub fn all(of: &Shape) -> Self {
        Self((1 << of.len()) - 1)
    }

    /// Checks a list of axes, each of which may count from the end.
    pub fn new(of: &Shape, axes: &[i128]) -> Result<Self> {
        let mut bits = 0;
        for &axis in axes {
            let axis = of.axis(axis)?;
            if Self(bits).contains(axis) {
                return Err(error!(InvalidArgument, "{axes:?} repeats axis {axis} of shape {of}"));
            }
            bits |= 1 << axis;
        }
        Ok(Self(bits))
    }

    /// The same axes, left in the result with length 1.
    pub fn staying(self) -> Self {
        Self(self.0 | STAYS)
    }

    pub fn stay(self) -> bool {
        self.0 & STAYS != 0
    }

    pub fn contains(self, axis: usize) -> bool {
        self.0 & (1 << axis) != 0
    }

    pub fn slot(self) -> usize {
        self.0 as usize
    }

    /// How many elements go into each result.
    pub fn length(self, of: &Shape) -> usize {
        (0..of.len()).filter(|&axis| self.contains(axis)).map(|axis| of[axis]).product()
    }

    /// The shape of the reduction's result.
    pub fn remove_from(self, of: &Shape) -> Shape {
        let left =
            |axis| if self.contains(axis) { self.stay().then_some(1) } else { Some(of[axis]) };
        (0..of.len()).filter_map(left).collect()
    }
}

impl fmt::Display for ReducedAxes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = (0..STAYS.ilog2() as usize).filter(|&axis| self.contains(axis));
        f.debug_list().entries(axes).finish()
    }
}
