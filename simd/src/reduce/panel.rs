//! Describes a tile of a reduction, and where its elements are in memory.

use std::ops::Range;
use std::slice;

/// The shape of a tile: `lines` lines of `width` positions.
///
/// A *line* is a run of positions that are normally neighbours in memory. In an inner reduction it
/// is a piece of one row, and reduces to one state. In an outer reduction it is one column of a row
/// block, and each of its positions belongs to a different row.
#[derive(Clone, Copy)]
pub struct ReduceTile {
    pub lines: usize,
    pub width: usize,
    /// The column of the first position in the first line.
    pub first_column: usize,
    /// What the column gains from one line to the next. Zero unless the lines are pieces of one row.
    pub column_step: usize,
}

/// Where one operand's elements are, for each position of a tile.
#[derive(Clone, Copy)]
pub struct Panel {
    pub start: *const u8,
    /// The distance from one line to the next, in elements.
    pub line_step: isize,
    /// Whether a line is one element repeated, and not a run of neighbours.
    pub is_spread: bool,
}

impl Panel {
    /// A panel whose lines of this `width` follow each other with no gap.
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

/// A tile, its operands, and the states of its rows.
#[derive(Clone, Copy)]
pub struct ReduceTask {
    pub tile: ReduceTile,
    pub operands: [Panel; 2],
    pub states: *mut u8,
}

/// Returns a pointer to the elements at these `indices` of a tile, counted line by line. It points
/// into the panel if they are contiguous there; otherwise they are copied to `spare`.
///
/// # Safety
/// The panel has those elements, in lines of this `width`, and `spare` has room for them.
#[inline(always)]
pub unsafe fn read<T: Copy>(
    panel: Panel,
    width: usize,
    indices: Range<usize>,
    spare: *mut u8,
    filled: &mut Filled,
) -> *const u8 {
    if !panel.is_spread && panel.line_step == width as isize {
        return panel.line::<T>(0).wrapping_add(indices.start).cast();
    }
    let (mut line, mut skipped) = if indices.end <= width {
        (0, indices.start)
    } else {
        (indices.start / width, indices.start % width)
    };
    let is_in_one_line = skipped + indices.len() <= width;
    if is_in_one_line && !panel.is_spread {
        return panel.line::<T>(line).wrapping_add(skipped).cast();
    }
    if is_in_one_line && filled.line == line && filled.len >= indices.len() {
        return spare;
    }
    *filled = Filled { line, len: if is_in_one_line { indices.len() } else { 0 } };
    // SAFETY: the caller vouches for both, and each piece is within one line.
    unsafe {
        let mut rest = slice::from_raw_parts_mut(spare.cast::<T>(), indices.len());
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

/// How many copies of a spread line's element `spare` already holds, so that [`read`] need not fill
/// it again.
#[derive(Clone, Copy, Default)]
pub struct Filled {
    line: usize,
    len: usize,
}
