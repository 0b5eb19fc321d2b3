//! Sees a launch as *lines*: runs of positions along which vectors lie.
//!
//! A line follows the last axis. If that is short, a line takes in the axes before it too, so that `[n, 3]`
//! is one line of `3n` positions, with a *period* of 3. A *plane* is the lines along the next axis.

use ndexpr_simd::{Isa, Pattern};

use super::walk::{address_at, coordinates_of};
use crate::ir::{LaunchSizes, Strides};

/// A shorter line would leave most lanes idle.
const MIN_LINE: usize = 16;
/// The most positions that become one period of a longer line. So few don't repay starting a routine or a pattern.
const MAX_PERIOD: usize = 64;
/// A longer line that repeats is gathered anew, since it would not stay in the cache.
const MAX_REPEATED: usize = 1 << 14;
/// Routines are emitted anew for each stride, and take a load for each element of it.
const MAX_STRIDE: u64 = 8;
/// The positions for each one of a period that repay making a pattern.
pub const PATTERN_POSITIONS: usize = 256;

#[derive(Clone, Copy)]
pub struct Lines {
    /// The slowest axis of a line.
    pub axis: usize,
    pub length: usize,
    pub period: usize,
}

/// How the elements of a load, a store or a given value lie along the lines of a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// All of them are one run of neighbours.
    Contiguous,
    /// Each line is a run of neighbours.
    Runs,
    /// Each line has one element.
    Spread,
    /// They follow a pattern, and all the lines of a plane have the same ones.
    Repeated,
    /// Those of a line are this many elements apart, which is few enough for a routine.
    Strided(i8),
    /// They follow some other pattern.
    Pattern,
    /// The address or the guard is computed for each position.
    Irregular,
    /// The guard is false throughout.
    Absent,
}

impl Lines {
    #[inline]
    pub fn of(sizes: &LaunchSizes) -> Self {
        let mut lines = Self { axis: sizes.last_axis(), length: sizes.row_length(), period: 1 };
        while let Some(axis) = lines.axis.checked_sub(1)
            && let plane = lines.length * sizes.extents[axis]
            && (lines.length < MIN_LINE
                || plane <= MAX_PERIOD && axis > 0
                || lines.length <= MAX_PERIOD && lines.has_pattern(sizes))
        {
            lines = Self { axis, length: plane, period: lines.length };
        }
        lines
    }

    fn has_pattern(&self, sizes: &LaunchSizes) -> bool {
        sizes.count >= PATTERN_POSITIONS * self.length
            && sizes.strides.iter().any(|own| {
                own.axis_strides.len() == sizes.extents.len()
                    && matches!(self.layout(sizes, own), Layout::Strided(_) | Layout::Pattern)
            })
    }

    /// The elements from one line of a plane to the next.
    #[inline(always)]
    pub fn step(&self, strides: &Strides) -> i64 {
        self.axis.checked_sub(1).map_or(0, |axis| strides.axis_strides[axis])
    }

    #[inline]
    pub fn layout(&self, sizes: &LaunchSizes, strides: &Strides) -> Layout {
        if strides.is_contiguous {
            return Layout::Contiguous;
        }
        let (mut span, mut are_runs, mut is_spread) = (1, true, true);
        for axis in (self.axis..sizes.extents.len()).rev().filter(|&axis| sizes.extents[axis] > 1) {
            are_runs &= strides.axis_strides[axis] == span;
            is_spread &= strides.axis_strides[axis] == 0;
            span *= sizes.extents[axis] as i64;
        }
        let stride = strides.axis_strides[self.axis];
        match self.step(strides) {
            _ if are_runs => Layout::Runs,
            _ if is_spread => Layout::Spread,
            0 if self.axis > 0
                && sizes.extents[self.axis - 1] > 1
                && self.length <= MAX_REPEATED =>
            {
                Layout::Repeated
            }
            // A transposed load is read from its staged tile.
            _ if self.period == 1
                && stride.unsigned_abs() <= MAX_STRIDE
                && strides.crosswise_axis().is_none() =>
            {
                Layout::Strided(stride as i8)
            }
            _ => Layout::Pattern,
        }
    }

    /// Where the elements of a line are, from its first.
    pub fn pattern(
        &self,
        isa: Isa,
        sizes: &LaunchSizes,
        strides: &Strides,
        size: usize,
    ) -> Pattern {
        let offset = |position| {
            address_at(&coordinates_of(position, &sizes.extents), strides)
                .wrapping_sub(strides.offset) as isize
        };
        let step = strides.axis_strides[self.axis] as isize;
        Pattern::new(isa, size, (0..self.period).map(offset).collect(), step)
    }
}
