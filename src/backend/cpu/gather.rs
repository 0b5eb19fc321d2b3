//! Reads a block of positions through strides.

use std::ops::Range;
use std::slice;

use crate::ir::{Geometry, MAX_RANK};

/// Consecutive positions within one row.
struct Piece {
    /// Where they lie in the block.
    places: Range<usize>,
    /// The address of the first.
    address: usize,
}

/// A block of positions, seen through one access.
pub struct Walk<'a> {
    extents: &'a [usize],
    strides: &'a [usize],
    positions: Range<usize>,
}

impl<'a> Walk<'a> {
    pub fn new(geometry: &'a Geometry, access: usize, positions: Range<usize>) -> Self {
        Self { extents: &geometry.extents, strides: geometry.strides(access), positions }
    }

    fn step(&self) -> usize {
        self.strides[self.strides.len() - 1]
    }

    #[inline(always)]
    fn for_each_piece(&self, mut visit: impl FnMut(Piece)) {
        let (extents, strides, row_axis) = (self.extents, self.strides, self.extents.len() - 1);
        let mut at = [0; MAX_RANK];
        let mut rest = self.positions.start;
        for axis in (1..=row_axis).rev() {
            (rest, at[axis]) = (rest / extents[axis], rest % extents[axis]);
        }
        at[0] = rest;

        let mut row_address: usize = (0..row_axis).map(|axis| at[axis] * strides[axis]).sum();
        let (mut column, mut done, len) = (at[row_axis], 0, self.positions.len());
        while done < len {
            let end = len.min(done + extents[row_axis] - column);
            visit(Piece { places: done..end, address: row_address + column * self.step() });
            (column, done) = (0, end);
            for axis in (0..row_axis).rev() {
                at[axis] += 1;
                row_address += strides[axis];
                if at[axis] < extents[axis] {
                    break;
                }
                row_address -= strides[axis] * extents[axis];
                at[axis] = 0;
            }
        }
    }

    pub fn addresses(&self, out: &mut [i64]) {
        let step = self.step();
        self.for_each_piece(|Piece { places, address }| {
            for (lane, out) in out[places].iter_mut().enumerate() {
                *out = (address + lane * step) as i64;
            }
        });
    }
}

/// Where the block's elements lie side by side: in `base` itself if they do, else in `spare`.
///
/// # Safety
/// `base` holds a `T` at every address of the walk, and `spare` has room for the block.
pub unsafe fn gather<T: Copy>(walk: &Walk<'_>, base: *const u8, spare: *mut u8) -> *const u8 {
    let (len, step, mut found) = (walk.positions.len(), walk.step(), spare.cast_const());
    // SAFETY: the caller vouches for both, and pieces stay within the walk.
    unsafe {
        let out = slice::from_raw_parts_mut(spare.cast::<T>(), len);
        walk.for_each_piece(|Piece { places, address }| {
            let first = base.cast::<T>().add(address);
            match step {
                0 => out[places].fill(*first),
                1 if places.len() == len => found = first.cast(),
                _ => (out[places].iter_mut().enumerate())
                    .for_each(|(lane, out)| *out = *first.add(lane * step)),
            }
        });
    }
    found
}
