//! The innermost loop of a matrix product, whose sums stay in registers.

use std::array;

use num_traits::zero;

use super::vector::Vector;
use crate::streaming::{CACHE_LINE, prefetch_near};

/// The most rows in a strip.
pub const ROWS: usize = 6;
const AHEAD_BYTES: usize = 512;

/// A strip of the left operand, a panel of the right one, and their sums. Steps count elements.
#[derive(Clone, Copy)]
pub struct Strip<T> {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub left: *const T,
    /// From one row to the next, and from one term to the next.
    pub left_steps: [isize; 2],
    /// Each term has whole vectors here, even if the last reaches past the columns.
    pub right: *const T,
    pub right_step: isize,
    pub sums: *mut T,
    pub sums_step: isize,
    pub adds: bool,
}

/// # Safety
/// The processor has the vectors, and the strip's elements are where it says.
#[inline(always)]
pub unsafe fn multiply<V: Vector>(strip: Strip<V::Element>) {
    #[inline(always)]
    unsafe fn with_rows<V: Vector, const ACROSS: usize>(strip: Strip<V::Element>) {
        // SAFETY: the caller's promise.
        unsafe {
            match strip.rows {
                1..=2 => in_registers::<V, 2, ACROSS>(strip),
                3..=4 => in_registers::<V, 4, ACROSS>(strip),
                _ => in_registers::<V, ROWS, ACROSS>(strip),
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match strip.columns.div_ceil(V::LANES) {
            4 if const { V::ACROSS == 4 } => with_rows::<V, 4>(strip),
            3 if const { V::ACROSS == 4 } => with_rows::<V, 3>(strip),
            2 => with_rows::<V, 2>(strip),
            _ => with_rows::<V, 1>(strip),
        }
    }
}

/// Rows past the strip's last repeat it, and are not stored.
#[inline(always)]
unsafe fn in_registers<V: Vector, const DOWN: usize, const ACROSS: usize>(
    strip: Strip<V::Element>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        V::enable(
            #[inline(always)]
            |strip: &Strip<V::Element>| store::<V, DOWN, ACROSS>(strip, sums_of(strip)),
            &strip,
        );
    }
}

#[inline(always)]
unsafe fn sums_of<V: Vector, const DOWN: usize, const ACROSS: usize>(
    strip: &Strip<V::Element>,
) -> [[V; ACROSS]; DOWN] {
    let &Strip { rows, depth, mut left, left_steps: [down, deeper], mut right, right_step, .. } =
        strip;
    let row_of = |row: usize| row.min(rows - 1) as isize;
    let offsets: [isize; DOWN] = array::from_fn(|row| row_of(row) * down);
    let lines = || (0..ACROSS * size_of::<V>()).step_by(CACHE_LINE);
    for row in 0..DOWN {
        let sums = strip.sums.wrapping_offset(row_of(row) * strip.sums_step).cast::<u8>();
        lines().for_each(|line| prefetch_near(sums.wrapping_add(line)));
    }
    // SAFETY: the caller's promise.
    unsafe {
        let mut sums = [[V::splat(zero()); ACROSS]; DOWN];
        let mut across = sums[0];
        for _ in 0..depth {
            for (index, vector) in across.iter_mut().enumerate() {
                *vector = V::load(right.add(index * V::LANES));
            }
            lines().for_each(|line| {
                prefetch_near(right.cast::<u8>().wrapping_add(AHEAD_BYTES + line))
            });
            for row in 0..DOWN {
                let factor = V::splat(*left.offset(offsets[row]));
                for index in 0..ACROSS {
                    sums[row][index] = factor.mul_add(across[index], sums[row][index]);
                }
            }
            (left, right) = (left.wrapping_offset(deeper), right.wrapping_offset(right_step));
        }
        sums
    }
}

#[inline(always)]
unsafe fn store<V: Vector, const DOWN: usize, const ACROSS: usize>(
    &Strip { rows, columns, sums, sums_step, adds, .. }: &Strip<V::Element>,
    vectors: [[V; ACROSS]; DOWN],
) {
    let last_lanes = columns - (ACROSS - 1) * V::LANES;
    // With constant bounds the loops are unrolled, and the vectors need no memory.
    #[expect(clippy::needless_range_loop)]
    for row in 0..DOWN {
        for index in 0..ACROSS {
            let to = sums.wrapping_offset(row as isize * sums_step).wrapping_add(index * V::LANES);
            let own = vectors[row][index];
            // SAFETY: the caller's promise.
            unsafe {
                if row >= rows {
                } else if index + 1 < ACROSS || last_lanes == V::LANES {
                    if adds { own.add(V::load(to)) } else { own }.store(to);
                } else {
                    if adds { own.add(V::load_first(to, last_lanes)) } else { own }
                        .store_first(to, last_lanes);
                }
            }
        }
    }
}
