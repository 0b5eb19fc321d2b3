//! The elements of a patch, wherever they lie.

use std::ops::Range;
use std::slice;

/// Some lines of equal width, and the column of the first position in the first.
#[derive(Clone, Copy)]
pub struct Patch {
    pub lines: usize,
    pub width: usize,
    pub first_column: usize,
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

    /// # Safety
    /// The panel has this line, of at least `len` elements of type `T`.
    #[inline(always)]
    pub unsafe fn line<'a, T>(self, line: usize, len: usize) -> &'a [T] {
        // SAFETY: the caller vouches for it.
        unsafe {
            slice::from_raw_parts(
                self.start.cast::<T>().offset(line as isize * self.line_step),
                len,
            )
        }
    }
}

/// Copies these `places` of a patch, counted along its lines.
///
/// # Safety
/// The panel has them, with lines of this `width`, and `out` has room for them.
#[inline(always)]
pub unsafe fn read<T: Copy>(panel: Panel, width: usize, places: Range<usize>, out: *mut u8) {
    let (mut line, mut skipped) = (places.start / width, places.start % width);
    // SAFETY: the caller vouches for both, and each piece is within one line.
    unsafe {
        let mut rest = slice::from_raw_parts_mut(out.cast::<T>(), places.len());
        while let Some(piece) =
            rest.split_off_mut(..rest.len().min(width - skipped)).filter(|piece| !piece.is_empty())
        {
            match panel.is_spread {
                true => piece.fill(panel.line(line, 1)[0]),
                false => piece.copy_from_slice(&panel.line(line, width)[skipped..][..piece.len()]),
            }
            (line, skipped) = (line + 1, 0);
        }
    }
}
