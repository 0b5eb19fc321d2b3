//! The values that a reduction or a matmul gives to the element-wise work on one of its tiles.

use std::ops::Range;

use ndexpr_simd::reduce::{Filled, Panel, read};
use ndexpr_simd::{Isa, Pattern, by_size};

use super::lines::{Layout, Lines};

/// Narrower lines are spread by a pattern, and not one by one.
const NARROW: usize = 16;

pub struct Given {
    pub start: *const u8,
    arrangement: Arrangement,
    filled: Filled,
    /// The pattern for lines of some width.
    pattern: Option<Box<(usize, Pattern)>>,
}

/// How a given value lies on the lines of a tile. The number is the length of those lines in the whole launch.
#[derive(Clone, Copy)]
pub enum Arrangement {
    /// It has an element for each position.
    Packed,
    /// One element serves every position.
    Single,
    OneForEachLine(usize),
    SameInEachLine(usize),
}

impl Given {
    pub fn new(start: *const u8, arrangement: Arrangement) -> Self {
        Self { start, arrangement, filled: Filled::default(), pattern: None }
    }

    pub(super) fn layout(&self, lines: &Lines) -> Layout {
        match self.arrangement {
            Arrangement::Packed => Layout::Contiguous,
            Arrangement::Single => Layout::Spread,
            Arrangement::OneForEachLine(length) if lines.length <= length => Layout::Spread,
            Arrangement::SameInEachLine(length) if lines.length <= length => Layout::Runs,
            _ => Layout::Pattern,
        }
    }

    /// Notes that the elements may have changed.
    #[inline(always)]
    pub(super) fn forget(&mut self) {
        self.filled = Filled::default();
    }

    /// Where a routine finds lines of this `width`, from the position at `index` in a tile of `tile_width`: the
    /// first element, and the step between lines.
    #[inline(always)]
    pub(super) fn lines(&self, index: usize, width: usize, tile_width: usize) -> [usize; 2] {
        let is_whole = width == tile_width;
        match self.arrangement {
            Arrangement::Packed => [index, width],
            Arrangement::Single => [0, 0],
            Arrangement::OneForEachLine(_) => [index / tile_width, usize::from(is_whole)],
            Arrangement::SameInEachLine(_) => {
                [index % tile_width, if is_whole { 0 } else { width }]
            }
        }
    }

    /// The elements at these `indices` of a tile, side by side: where they lie, or else in `spare`.
    ///
    /// # Safety
    /// The value has those elements, of this `size`. `spare` has room for them, and is the same each time.
    #[inline(always)]
    pub(super) unsafe fn read(
        &mut self,
        isa: Isa,
        size: usize,
        (indices, width): (Range<usize>, usize),
        spare: *mut u8,
    ) -> *const u8 {
        let is_spread = match self.arrangement {
            Arrangement::Packed => return self.start.wrapping_add(indices.start * size),
            // Its tiles are one line long.
            Arrangement::Single | Arrangement::OneForEachLine(_) => true,
            Arrangement::SameInEachLine(_) => false,
        };
        // SAFETY: the caller's promise.
        unsafe {
            if width < NARROW && indices.len() > NARROW * width {
                self.pattern.take_if(|known| known.0 != width);
                let offsets = (0..width as isize).map(|column| if is_spread { 0 } else { column });
                let new = || {
                    Box::new((width, Pattern::new(isa, size, offsets.collect(), is_spread.into())))
                };
                self.pattern.get_or_insert_with(new).1.gather(
                    self.start,
                    indices.start,
                    spare,
                    indices.len(),
                );
                self.filled = Filled::default();
                return spare;
            }
            let panel = Panel { start: self.start, line_step: is_spread.into(), is_spread };
            by_size!(size, read(panel, width, indices, spare, &mut self.filled))
        }
    }
}
