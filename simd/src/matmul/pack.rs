//! Copies blocks of the operands to the order in which a product reads them.
//!
//! Complex matrices become real ones of twice the size, with the same four products for each term (Van
//! Zee's 1m method). The left operand and the sums have each real and imaginary part side by side in a
//! row. Each element of the right operand becomes the square `[[re, im], [-im, re]]`.

use num_traits::zero;

use super::strip::ROWS;
use super::vector::Vector;
use crate::streaming::prefetch;

const MAX_LANES: usize = 16;
/// How far ahead a copy prefetches, since its lines are too short for the processor to notice.
const LINES_AHEAD: isize = 8;
const AHEAD_BYTES: usize = 6 << 10;

/// Part of an operand. An element is `parts` numbers, which the steps count.
#[derive(Clone, Copy)]
pub struct Block<T> {
    pub first: *const T,
    pub steps: [isize; 2],
    pub rows: usize,
    pub columns: usize,
    pub parts: usize,
}

/// A packed block of the right operand: panels of `V::ACROSS` vectors, each a term after another.
#[derive(Clone, Copy)]
pub struct Panels<T> {
    pub first: *mut T,
    /// From one panel to the next, and from one term to the next.
    pub steps: [usize; 2],
}

impl<T> Block<T> {
    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> *const T {
        self.first.wrapping_offset(row as isize * self.steps[0] + column as isize * self.steps[1])
    }

    /// Whether each row is a run of neighbours.
    pub fn has_runs(&self) -> bool {
        self.steps[1] == self.parts as isize || self.columns == 1
    }
}

impl<T> Panels<T> {
    #[inline(always)]
    pub fn at<V: Vector>(&self, term: usize, column: usize) -> *mut T {
        let width = V::ACROSS * V::LANES;
        self.first
            .wrapping_add(column / width * self.steps[0] + term * self.steps[1] + column % width)
    }
}

/// Packs the left operand as strips, each of which has its rows side by side for each term.
///
/// # Safety
/// The block's elements are where it says, and `to` has room for whole strips of them.
#[inline(always)]
pub unsafe fn left<T: Copy>(block: Block<T>, to: *mut T) {
    let Block { rows, columns: terms, parts, steps: [down, deeper], .. } = block;
    let strip = |row: usize| to.wrapping_add(row / ROWS * ROWS * terms * parts);
    let whole = if down == 1 && parts == 1 { rows - rows % ROWS } else { 0 };
    for term in 0..terms {
        let from = block.at(0, term);
        if down == parts as isize {
            let ahead = from.wrapping_offset(deeper.wrapping_mul(LINES_AHEAD));
            prefetch(ahead.cast(), rows * parts * size_of::<T>());
        }
        // SAFETY: the caller's promise.
        unsafe {
            for row in (0..whole).step_by(ROWS) {
                to.add(row * terms + term * ROWS).copy_from_nonoverlapping(from.add(row), ROWS);
            }
            for row in whole..rows {
                for part in 0..parts {
                    *strip(row).add((term * parts + part) * ROWS + row % ROWS) =
                        *block.at(row, term).add(part);
                }
            }
        }
    }
}

/// Packs the right operand, and pads each term to whole vectors with zeros.
///
/// # Safety
/// The processor has the vectors, the block's elements are where it says, and the panels have room.
#[inline(always)]
pub unsafe fn right<V: Vector>(block: Block<V::Element>, panels: Panels<V::Element>) {
    let Block { rows: terms, columns, parts, .. } = block;
    let width = columns * parts;
    // SAFETY: the caller's promise.
    unsafe {
        if block.has_runs() {
            along_rows::<V>(block, panels);
        } else {
            let last = (width - 1) / V::LANES * V::LANES;
            (0..terms).for_each(|term| V::splat(zero()).store(panels.at::<V>(term * parts, last)));
            down_columns::<V>(block, panels);
        }
        if parts == 2 {
            for column in (0..width).step_by(V::LANES) {
                for term in (0..2 * terms).step_by(2) {
                    let (upper, lower) =
                        (panels.at::<V>(term, column), panels.at::<V>(term + 1, column));
                    let mut turned = [zero(); MAX_LANES];
                    for lane in (0..V::LANES).step_by(2) {
                        (turned[lane], turned[lane + 1]) =
                            (-*upper.add(lane + 1), *upper.add(lane));
                    }
                    V::load(turned.as_ptr()).store(lower);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn along_rows<V: Vector>(block: Block<V::Element>, panels: Panels<V::Element>) {
    let width = block.columns * block.parts;
    let (whole, rest) = (width - width % V::LANES, width % V::LANES);
    let lines_ahead = AHEAD_BYTES.div_ceil(width * size_of::<V::Element>()).clamp(2, 32);
    let ahead = block.steps[0].wrapping_mul(lines_ahead as isize);
    for term in 0..block.rows {
        let (from, term) = (block.at(term, 0), term * block.parts);
        // SAFETY: the caller's promise.
        unsafe {
            for column in (0..whole).step_by(V::LANES) {
                prefetch(from.wrapping_offset(ahead).wrapping_add(column).cast(), 1);
                V::load(from.add(column)).store(panels.at::<V>(term, column));
            }
            if rest > 0 {
                V::load_first(from.add(whole), rest).store(panels.at::<V>(term, whole));
            }
        }
    }
}

/// Real columns that are runs are transposed in registers, a square at a time.
#[inline(always)]
unsafe fn down_columns<V: Vector>(block: Block<V::Element>, panels: Panels<V::Element>) {
    let Block { rows: terms, columns, parts, steps, .. } = block;
    let squared = if steps[0] == 1 && parts == 1 { terms - terms % V::LANES } else { 0 };
    for first in (0..columns).step_by(V::LANES) {
        let own = first..columns.min(first + V::LANES);
        // SAFETY: the caller's promise.
        unsafe {
            for term in (0..squared).step_by(V::LANES) {
                let mut square = [V::splat(zero()); MAX_LANES];
                for (lane, vector) in square.iter_mut().enumerate().take(V::LANES) {
                    prefetch(block.at(term, first + V::LANES + lane).cast(), 1);
                    if first + lane < columns {
                        *vector = V::load(block.at(term, first + lane));
                    }
                }
                // Each round is a perfect shuffle, which rotates the bits of an element's index.
                for _ in 0..V::LANES.ilog2() {
                    let before = square;
                    for pair in 0..V::LANES / 2 {
                        [square[2 * pair], square[2 * pair + 1]] =
                            before[pair].zip(before[pair + V::LANES / 2]);
                    }
                }
                for (lane, vector) in square.iter().enumerate().take(V::LANES) {
                    vector.store(panels.at::<V>(term + lane, first));
                }
            }
            for term in squared..terms {
                for column in own.clone() {
                    let (from, to) =
                        (block.at(term, column), panels.at::<V>(term * parts, column * parts));
                    *to = *from;
                    *to.add(parts - 1) = *from.add(parts - 1);
                }
            }
        }
    }
}
