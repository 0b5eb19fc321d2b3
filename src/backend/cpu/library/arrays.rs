//! Reads and writes elements of any size as the low bits of a `u64`.

use std::ops::Range;
use std::slice;

use ndexpr_simd::{by_size, vectorised};

use super::{BLOCK, CHUNK, CpuFused};
use crate::backend::Bindings;
use crate::backend::cpu::share;

/// An array in memory. Every index is checked.
#[derive(Clone, Copy)]
pub struct Elements {
    start: *mut u8,
    pub size: usize,
    pub count: usize,
}

// SAFETY: whoever writes an element vouches that no other thread uses it.
unsafe impl Sync for Elements {}
// SAFETY: as above.
unsafe impl Send for Elements {}

pub enum Input<'a> {
    Stored(Elements),
    Computed { prologue: &'a CpuFused, bindings: Box<Bindings>, size: usize },
}

/// Room for a block of an input, before and after it is widened.
pub struct Block {
    narrow: [u64; BLOCK],
    wide: [u64; BLOCK],
}

impl Elements {
    /// # Safety
    /// `start` is valid for so many elements of this `size`, for as long as any copy of the result is used.
    pub unsafe fn new(start: *mut u8, size: usize, count: usize) -> Self {
        Self { start, size, count }
    }

    /// Where an element is, for loops that can't afford to ask for the size of each. `T` has that size.
    #[inline(always)]
    pub fn at<T>(self, index: usize) -> *mut T {
        assert!(index < self.count);
        self.start.cast::<T>().wrapping_add(index)
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> u64 {
        // SAFETY: the type has the elements' size.
        unsafe { by_size!(integer self.size, read(self, index)) }
    }

    /// # Safety
    /// The array is an output, and no other thread uses this element.
    #[inline(always)]
    pub unsafe fn set(self, index: usize, bits: u64) {
        // SAFETY: the caller's promise, and the type has the elements' size.
        unsafe { by_size!(integer self.size, write(self, index, bits)) }
    }
}

/// # Safety
/// `T` is an integer of the elements' size.
#[inline(always)]
pub unsafe fn read<T: Into<u64>>(elements: Elements, index: usize) -> u64 {
    // SAFETY: the index has been checked.
    unsafe { elements.at::<T>(index).read() }.into()
}

/// # Safety
/// As for [`read`] and [`Elements::set`].
#[inline(always)]
pub unsafe fn write<T>(elements: Elements, index: usize, bits: u64) {
    // SAFETY: the index has been checked, and the low bytes come first.
    unsafe { elements.at::<T>(index).write((&raw const bits).cast::<T>().read()) }
}

impl Input<'_> {
    pub fn stored(&self) -> Elements {
        let Self::Stored(elements) = self else { unreachable!("this array has no prologue") };
        *elements
    }

    /// The elements at these positions, of which there are at most [`BLOCK`].
    pub fn read<'b>(&self, positions: Range<usize>, block: &'b mut Block) -> &'b mut [u64] {
        unsafe fn widen<T: Copy + Into<u64>>(from: *const u8, to: &mut [u64]) {
            // SAFETY: there are that many elements.
            let from = unsafe { slice::from_raw_parts(from.cast::<T>(), to.len()) };
            vectorised(
                #[inline(always)]
                || to.iter_mut().zip(from).for_each(|(to, &from)| *to = from.into()),
            );
        }
        let wide = &mut block.wide[..positions.len()];
        // SAFETY: the positions are within the input, and a block has room for them.
        unsafe {
            let (start, size) = match *self {
                Self::Stored(Elements { start, size, count }) => {
                    assert!(positions.end <= count);
                    (start.add(positions.start * size), size)
                }
                Self::Computed {
                    prologue: CpuFused { program, sizes, .. },
                    ref bindings,
                    size,
                } => {
                    assert!(positions.end <= sizes.count);
                    if size == size_of::<u64>() {
                        program.run_into(sizes, bindings, positions, wide.as_mut_ptr().cast());
                        return wide;
                    }
                    let narrow = block.narrow.as_mut_ptr().cast();
                    program.run_into(sizes, bindings, positions, narrow);
                    (narrow, size)
                }
            };
            by_size!(integer size, widen(start, wide));
        }
        wide
    }
}

impl Block {
    pub fn new() -> Self {
        Self { narrow: [0; BLOCK], wide: [0; BLOCK] }
    }
}

/// Cuts positions into blocks.
pub fn blocks(positions: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = positions.end;
    positions.step_by(BLOCK).map(move |start| start..end.min(start + BLOCK))
}

/// Shares out the blocks of `input`. `work` gets the first position of each, and its elements.
pub fn for_each_block(input: &Input<'_>, count: usize, work: impl Fn(usize, &mut [u64]) + Sync) {
    share(count, CHUNK, |chunks| {
        let mut block = Block::new();
        chunks.flat_map(blocks).for_each(|own| work(own.start, input.read(own, &mut block)));
    });
}
