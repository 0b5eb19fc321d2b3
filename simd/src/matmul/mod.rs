//! Multiplies two matrices of floats or complex numbers, on one thread.
//!
//! It takes a `step` of the terms at a time. A block of the right operand is packed as *panels* a few
//! vectors wide, which stay in the L2 cache. Each *strip* of six rows of the left operand then stays in
//! the L1 cache, and meets every panel. Only the step decides how a sum is rounded, so every instruction
//! set gives the same bits.

mod matrix;
mod pack;
mod strip;
mod vector;

use std::ops::Range;

use ndexpr_core::DType;

use crate::isa::{Isa, Level, Procedure};
use crate::streaming::{CACHE_LINE, prefetch};
pub use matrix::{GemmCall, Matrix, copy};
use pack::{Block, Panels};
use strip::{ROWS, Strip};
use vector::{F32s, F64s, Vector};

/// The longest step, in bytes of elements.
const MAX_STEP_BYTES: usize = 8 << 10;
/// The memory that a product needs for its packed blocks.
pub const SCRATCH_BYTES: usize = LEFT_BYTES + (1 << 20);
const LEFT_BYTES: usize = 192 << 10;
/// An operand that spans no more than this stays in the L1 cache, so packing it gains nothing.
const SMALL_BYTES: usize = 16 << 10;

/// The product for elements of this type. Its task is a call, and scratch memory that is aligned to a
/// cache line. Each row of the sums must be a run of neighbours.
pub fn for_type(isa: Isa, dtype: DType) -> Procedure<(GemmCall, *mut u8)> {
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};
    let parts = dtype.size() / dtype.part().size();
    let multiply: unsafe fn(GemmCall, usize, *mut u8) = match (isa.0, dtype.part()) {
        (Level::Baseline, DType::F32) => multiply::<F32s>,
        (Level::Baseline, _) => multiply::<F64s>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, DType::F32) => multiply::<__m256>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx2, _) => multiply::<__m256d>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512, DType::F32) => multiply::<__m512>,
        #[cfg(target_arch = "x86_64")]
        (Level::Avx512, _) => multiply::<__m512d>,
    };
    // SAFETY: whoever runs a procedure vouches for its task, and the processor has the level.
    Procedure::new(move |(call, scratch)| unsafe { multiply(call, parts, scratch) })
}

/// # Safety
/// The processor has the vectors. The matrices hold elements of so many `parts`.
unsafe fn multiply<V: Vector>(call: GemmCall, parts: usize, scratch: *mut u8) {
    let GemmCall { rows, columns, depth, .. } = call;
    let (size, width) = (parts * size_of::<V::Element>(), V::ACROSS * V::LANES / parts);
    let step = call.step.min(depth);
    assert!(step * size <= MAX_STEP_BYTES);
    let block = |matrix: Matrix, [row, column]: [usize; 2], [rows, columns]: [usize; 2]| Block {
        first: matrix.at(row, column, size).cast::<V::Element>().cast_const(),
        steps: matrix.strides.map(|stride| stride * parts as isize),
        rows,
        columns,
        parts,
    };
    // Blocks of equal widths leave no narrow one at the end.
    let most_panels = (V::PANEL_BYTES / (step * parts * width * size)).max(1);
    let block_width =
        columns.div_ceil(columns.div_ceil(most_panels * width)).next_multiple_of(width);
    for left in (0..columns).step_by(block_width) {
        let columns = block_width.min(columns - left);
        for term in (0..depth).step_by(step) {
            let terms = step.min(depth - term);
            let task = Task {
                left: block(call.left, [0, term], [rows, terms]),
                right: block(call.right, [term, left], [terms, columns]),
                sums: block(call.sums, [0, left], [rows, columns]),
                adds: call.adds || term > 0,
                batch: call.batch,
                next: [call.left, call.right, call.sums].map(|own| own.next * parts as isize),
                scratch,
            };
            // SAFETY: the blocks are within the call's matrices.
            unsafe {
                V::enable(
                    #[inline(always)]
                    |task| multiply_blocks::<V>(task),
                    &task,
                );
            }
        }
    }
}

/// One step of a product, for one block of columns.
struct Task<T> {
    left: Block<T>,
    right: Block<T>,
    sums: Block<T>,
    adds: bool,
    batch: usize,
    /// What each of the three blocks moves by, from one product of the batch to the next.
    next: [isize; 3],
    scratch: *mut u8,
}

/// Which parts of a task's operands are packed, and where.
struct Packing<T> {
    /// The terms and the columns, as those of real matrices.
    depth: usize,
    columns: usize,
    /// The right operand's columns before this one are read in place.
    first_packed: usize,
    panels: Panels<T>,
    /// Room for this many rows of the left operand, unless it is read in place.
    strips: Option<(*mut T, usize)>,
}

impl<T> Packing<T> {
    #[inline(always)]
    fn of<V: Vector<Element = T>>(Task { left, right, scratch, .. }: &Task<T>) -> Self {
        let (size, width) = (size_of::<T>(), V::ACROSS * V::LANES);
        let (columns, depth) = (right.columns * right.parts, left.columns * left.parts);
        let is_small =
            |stride: isize| stride.unsigned_abs().saturating_mul(depth * size) <= SMALL_BYTES;
        // Packing pays only for panels that several strips read. A last vector must be padded in any case.
        let first_packed = match right.has_runs()
            && right.parts == 1
            && (left.rows <= ROWS || is_small(right.steps[0]))
        {
            true if columns.is_multiple_of(V::LANES) => columns,
            true => columns - columns % width,
            false => 0,
        };
        let packed_width = width.min((columns - first_packed).next_multiple_of(V::LANES));
        // The padding spreads the panels over the cache's sets.
        let steps = [depth * width + CACHE_LINE / size, packed_width];
        let panels = Panels { first: scratch.wrapping_add(LEFT_BYTES).cast(), steps };
        let stays = left.has_runs() || left.parts == 1 && is_small(left.steps[1]);
        let strips = (!stays).then(|| (scratch.cast(), LEFT_BYTES / (depth * size * ROWS) * ROWS));
        Self { depth, columns, first_packed, panels, strips }
    }
}

#[inline(always)]
unsafe fn multiply_blocks<V: Vector>(task: &Task<V::Element>) {
    let packing @ Packing { first_packed, panels, .. } = &Packing::of::<V>(task);
    let (mut blocks, rows) = ([task.left, task.right, task.sums], task.left.rows);
    for _ in 0..task.batch {
        let [left, right, _] = blocks;
        // SAFETY: the caller chose a block of the right operand that fits, and `Packing` one of the left.
        unsafe {
            if *first_packed < packing.columns {
                let (first, columns) = (right.at(0, *first_packed), right.columns - first_packed);
                pack::right::<V>(Block { first, columns, ..right }, *panels);
            }
            let mut own = 0..0;
            while own.end < rows {
                own =
                    own.end..rows.min(own.end + packing.strips.map_or(rows, |(_, height)| height));
                if let Some((strips, _)) = packing.strips {
                    pack::left(
                        Block { first: left.at(own.start, 0), rows: own.len(), ..left },
                        strips,
                    );
                }
                multiply_rows::<V>(&blocks, packing, own.clone(), task.adds);
            }
        }
        blocks
            .iter_mut()
            .zip(task.next)
            .for_each(|(own, next)| own.first = own.first.wrapping_offset(next));
    }
}

#[inline(always)]
unsafe fn multiply_rows<V: Vector>(
    [left, right, sums]: &[Block<V::Element>; 3],
    &Packing { depth, columns, first_packed, panels, strips }: &Packing<V::Element>,
    rows: Range<usize>,
    adds: bool,
) {
    let width = V::ACROSS * V::LANES;
    for row in rows.clone().step_by(ROWS) {
        let (strip, left_steps) = match strips {
            Some((strips, _)) => {
                (strips.wrapping_add((row - rows.start) * depth).cast_const(), [1, ROWS as isize])
            }
            None if left.has_runs() => (left.at(row, 0), [left.steps[0], 1]),
            None => (left.at(row, 0), left.steps),
        };
        for (number, column) in (0..columns).step_by(width).enumerate() {
            // Each panel fetches a row of the next strip.
            if left.has_runs() && number < ROWS && columns > width {
                prefetch(left.at(row + ROWS + number, 0).cast(), depth * size_of::<V::Element>());
            }
            let (right, right_step) = match column.checked_sub(first_packed) {
                None => (right.at(0, column), right.steps[0]),
                Some(own) => (panels.at::<V>(0, own).cast_const(), panels.steps[1] as isize),
            };
            // SAFETY: the strip and the panel are within their blocks.
            unsafe {
                strip::multiply::<V>(Strip {
                    rows: ROWS.min(rows.end - row),
                    columns: width.min(columns - column),
                    depth,
                    left: strip,
                    left_steps,
                    right,
                    right_step,
                    sums: sums.at(row, 0).wrapping_add(column).cast_mut(),
                    sums_step: sums.steps[0],
                    adds,
                });
            }
        }
    }
}
