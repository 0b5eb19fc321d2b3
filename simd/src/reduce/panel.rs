//! The elements of a patch, wherever they lie.

use std::ops::Range;
use std::slice;

/// Some lines of equal width, and the column of the first position in the first.
#[derive(Clone, Copy)]
pub struct ReduceTile {
    pub lines: usize,
    pub width: usize,
    pub first_column: usize,
    /// What that column gains from one line to the next, where they are pieces of one row.
    pub column_step: usize,
}

/// An element for each position of a patch.
#[derive(Clone, Copy)]
pub struct Panel {
    pub start: *const u8,
    /// In elements.
    pub line_step: isize,
    /// Whether a line is one element repeated, and not a run of neighbours.
    pub is_spread: bool,
}

impl Panel {
    /// Lines of this width that follow each other.
    pub fn packed(start: *const u8, width: usize) -> Self {
        Self { start, line_step: width as isize, is_spread: false }
    }

    /// Where a line of elements of type `T` starts.
    #[inline(always)]
    pub fn line<T>(self, line: usize) -> *const T {
        self.start.cast::<T>().wrapping_offset(line as isize * self.line_step)
    }
}

/// # Safety
/// The line has `N` elements from `at` on.
#[inline(always)]
pub unsafe fn packet<T, const N: usize>(line: *const T, at: usize) -> [T; N] {
    // SAFETY: the caller vouches for them.
    unsafe { line.add(at).cast::<[T; N]>().read() }
}

/// A patch, its operands, and the states of its rows.
#[derive(Clone, Copy)]
pub struct ReduceTask {
    pub tile: ReduceTile,
    pub operands: [Panel; 2],
    pub states: *mut u8,
}

/// Where these `places` of a patch, counted along its lines, lie side by side: in the panel if they
/// do, or else in `spare`.
///
/// # Safety
/// The panel has them, with lines of this `width`, and `spare` has room for them.
#[inline(always)]
pub unsafe fn read<T: Copy>(
    panel: Panel,
    width: usize,
    places: Range<usize>,
    spare: *mut u8,
    filled: &mut Filled,
) -> *const u8 {
    if !panel.is_spread && panel.line_step == width as isize {
        return panel.line::<T>(0).wrapping_add(places.start).cast();
    }
    let (mut line, mut skipped) = if places.end <= width {
        (0, places.start)
    } else {
        (places.start / width, places.start % width)
    };
    let is_in_one_line = skipped + places.len() <= width;
    if is_in_one_line && !panel.is_spread {
        return panel.line::<T>(line).wrapping_add(skipped).cast();
    }
    if is_in_one_line && filled.line == line && filled.len >= places.len() {
        return spare;
    }
    *filled = Filled { line, len: if is_in_one_line { places.len() } else { 0 } };
    // SAFETY: the caller vouches for both, and each piece is within one line.
    unsafe {
        let mut rest = slice::from_raw_parts_mut(spare.cast::<T>(), places.len());
        while let Some(piece) =
            rest.split_off_mut(..rest.len().min(width - skipped)).filter(|piece| !piece.is_empty())
        {
            match panel.is_spread {
                true => piece.fill(*panel.line(line)),
                false => piece.copy_from_slice(slice::from_raw_parts(
                    panel.line::<T>(line).add(skipped),
                    piece.len(),
                )),
            }
            (line, skipped) = (line + 1, 0);
        }
    }
    spare
}

/// How much of a register holds the one element of a spread line already.
#[derive(Clone, Copy, Default)]
pub struct Filled {
    line: usize,
    len: usize,
}
