//! Multiplies two strided matrices of any type, on one thread.
//!
//! Floats and complex numbers are read in place. Other types are widened first, a step of the terms at a
//! time. Halves are widened to `f32`, since their sums would otherwise be rounded after each step.

use std::{array, slice};

use ndexpr_simd::matmul::{self, GemmCall, Matrix, SCRATCH_BYTES, copy};
use ndexpr_simd::streaming::CACHE_LINE;
use ndexpr_simd::{Isa, Loop, Procedure, by_size, casts};
use num_traits::{WrappingAdd, WrappingMul, Zero};

use super::super::scratch::with_scratch;
use crate::ir::DType;

/// A longer step would leave the cache before it is multiplied.
const MAX_WIDENED_STEP: usize = 256;
/// The rows and columns of a block of integer sums that accumulate together, in the L1 cache.
const OWN_ROWS: usize = 4;
const OWN_COLUMNS: usize = 256;

pub struct Multiplier {
    element_size: usize,
    sum: DType,
    /// Converts elements to the type of the sums. `None` for types that are multiplied in place.
    widen: Option<Loop>,
    multiply: Procedure<(GemmCall, *mut u8)>,
}

impl Multiplier {
    pub fn new(isa: Isa, element: DType, sum: DType) -> Self {
        // SAFETY: only `Procedure::run` calls these, and its caller vouches for the matrices.
        let multiply = unsafe {
            match sum {
                _ if sum.part().is_float() => matmul::for_type(isa, sum),
                DType::I32 | DType::U32 => isa.procedure(
                    #[inline(always)]
                    |(call, _)| of_integers::<u32>(call),
                ),
                _ => isa.procedure(
                    #[inline(always)]
                    |(call, _)| of_integers::<u64>(call),
                ),
            }
        };
        let widen =
            (element != sum || !sum.part().is_float()).then(|| casts::for_cast(isa, element, sum));
        Self { element_size: element.size(), sum, widen, multiply }
    }

    pub fn sum_size(&self) -> usize {
        self.sum.size()
    }

    /// Sets the sums. Vectors run along their rows. It can add to them only if those rows are runs.
    ///
    /// # Safety
    /// The matrices of `call` hold elements and sums of this multiplier's types. No one else uses
    /// the sums, and no two of them share an address.
    pub unsafe fn run(&self, call: GemmCall) {
        if call.batch > 1 && (!has_runs(&call) || self.widen.is_some()) {
            let sizes = [self.element_size, self.sum.size()];
            // SAFETY: the caller vouches for each product.
            return (0..call.batch).for_each(|index| unsafe { self.run(call.nth(index, sizes)) });
        }
        if !has_runs(&call) {
            // SAFETY: the caller's promise.
            return unsafe { self.with_runs(call, |own| self.run(own)) };
        }
        // SAFETY: the caller vouches for `call`.
        with_scratch(SCRATCH_BYTES, |scratch| unsafe {
            match &self.widen {
                Some(widen) => self.run_widened(call, widen, scratch),
                None => self.multiply.run((call, scratch)),
            }
        });
    }

    /// Has `multiply` set the sums of one product, through a temporary unless their rows are runs.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn with_runs(&self, call: GemmCall, multiply: impl FnOnce(GemmCall)) {
        if has_runs(&call) {
            return multiply(call);
        }
        debug_assert!(!call.adds);
        let (shape, size) = ([call.rows, call.columns], self.sum.size());
        // SAFETY: the caller vouches for the sums, and the temporary has room for them.
        with_scratch(call.rows * call.columns * size, |temporary| unsafe {
            let packed = Matrix::packed(temporary, shape);
            multiply(GemmCall { sums: packed, ..call });
            by_size!(size, copy(packed, call.sums, shape));
        });
    }

    unsafe fn run_widened(&self, call: GemmCall, widen: &Loop, scratch: *mut u8) {
        let (GemmCall { rows, columns, depth, .. }, step) = (call, call.step.min(MAX_WIDENED_STEP));
        let lines = rows.next_multiple_of(OWN_ROWS).max(columns);
        let bytes = (lines * step.min(depth) * self.sum.size()).next_multiple_of(CACHE_LINE);
        // SAFETY: each of the three buffers has room for a step of either operand.
        with_scratch(3 * bytes, |buffers| unsafe {
            let [left, right, spare] = [0, 1, 2].map(|index| buffers.add(index * bytes));
            for start in (0..depth).step_by(step) {
                let (depth, size) = (step.min(depth - start), self.element_size);
                let wide = |from, to, shape| self.widened(from, shape, widen, [to, spare]);
                let left = wide(call.left.starting_at(0, start, size), left, [rows, depth]);
                let right = wide(call.right.starting_at(start, 0, size), right, [depth, columns]);
                let adds = call.adds || start > 0;
                self.multiply.run((GemmCall { depth, left, right, adds, ..call }, scratch));
            }
        });
    }

    /// Widens a matrix into `to`. Integers come out by rows, and halves in the order that they lie in.
    unsafe fn widened(
        &self,
        mut from: Matrix,
        [rows, columns]: [usize; 2],
        widen: &Loop,
        [to, spare]: [*mut u8; 2],
    ) -> Matrix {
        let (size, wide) = (self.element_size, Matrix::packed(to, [rows, columns]));
        // SAFETY: the caller vouches for the matrix, and both buffers have room for it.
        unsafe {
            if from.strides[1] != 1 && from.strides[0] == 1 && self.sum.is_float() {
                return self
                    .widened(from.transposed(), [columns, rows], widen, [to, spare])
                    .transposed();
            }
            if from.strides[1] != 1 {
                by_size!(size, copy(from, Matrix::packed(spare, [rows, columns]), [rows, columns]));
                from = Matrix::packed(spare, [rows, columns]);
            }
            let rows_at_once = if from.strides[0] == columns as isize { rows } else { 1 };
            for row in (0..rows).step_by(rows_at_once) {
                let (to, from) = (wide.at(row, 0, self.sum.size()), from.at(row, 0, size));
                widen.run(to, [from; 3], rows_at_once * columns);
            }
        }
        wide
    }
}

fn has_runs(call: &GemmCall) -> bool {
    call.sums.strides[1] == 1 || call.columns == 1
}

/// Multiplies packed panels. The rows of the left panel are padded to a multiple of `OWN_ROWS`.
#[inline(always)]
unsafe fn of_integers<T: Copy + Zero + WrappingAdd + WrappingMul>(call: GemmCall) {
    let GemmCall { rows, columns, depth, left, right, sums, adds, .. } = call;
    let size = size_of::<T>();
    for first_column in (0..columns).step_by(OWN_COLUMNS) {
        let width = OWN_COLUMNS.min(columns - first_column);
        for first_row in (0..rows).step_by(OWN_ROWS) {
            let mut own = [[T::zero(); OWN_COLUMNS]; OWN_ROWS];
            // SAFETY: the panels cover these rows and columns, and sums of padding are not stored.
            unsafe {
                for term in 0..depth {
                    let across: &[T] =
                        slice::from_raw_parts(right.at(term, first_column, size).cast(), width);
                    let down: [T; OWN_ROWS] =
                        array::from_fn(|row| *left.at(first_row + row, term, size).cast());
                    for column in 0..width {
                        for row in 0..OWN_ROWS {
                            own[row][column] = own[row][column]
                                .wrapping_add(&down[row].wrapping_mul(&across[column]));
                        }
                    }
                }
                for (row, own) in (first_row..rows).zip(&own) {
                    for (column, own) in (first_column..columns).zip(own) {
                        let sum = sums.at(row, column, size).cast::<T>();
                        *sum = if adds { own.wrapping_add(&*sum) } else { *own };
                    }
                }
            }
        }
    }
}
