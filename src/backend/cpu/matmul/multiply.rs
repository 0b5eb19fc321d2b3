//! Multiplies two strided matrices on one thread.
//!
//! The `gemm` crates read `f32` and `f64` in place, and complex types are read as those. Other
//! types are packed and widened first, a panel at a time. Halves are widened to `f32`, since their
//! sums would otherwise be rounded after each panel.

use std::{array, slice};

use gemm_common::Parallelism;
use ndexpr_simd::{Isa, Loop, Procedure, by_size, casts};
use num_traits::{Float, WrappingAdd, WrappingMul, Zero};

use super::complex;
use super::matrix::{GemmCall, Matrix, copy};
use crate::ir::DType;
use crate::schedule::Order;

const PANEL_DEPTH: usize = 256;
/// The rows and columns of a block of integer sums that accumulate together, in the L1 cache.
const OWN_ROWS: usize = 4;
const OWN_COLUMNS: usize = 256;

pub struct Multiplier {
    element_size: usize,
    sum_size: usize,
    is_complex: bool,
    /// Converts elements to the type of the sums. `None` for types that are multiplied in place.
    widen: Option<Loop>,
    multiply: Procedure<GemmCall>,
}

impl Multiplier {
    pub fn new(isa: Isa, element: DType, sum: DType) -> Self {
        // SAFETY: only `Procedure::run` calls these, and its caller vouches for the matrices.
        let multiply = unsafe {
            match sum {
                DType::F32 => isa.procedure(|call| of_floats::<f32>(call)),
                DType::F64 => isa.procedure(|call| of_floats::<f64>(call)),
                DType::C32 => isa.procedure(|call| complex::multiply::<f32>(call)),
                DType::C64 => isa.procedure(|call| complex::multiply::<f64>(call)),
                DType::I32 | DType::U32 => isa.procedure(
                    #[inline(always)]
                    |call| of_integers::<u32>(call),
                ),
                _ => isa.procedure(
                    #[inline(always)]
                    |call| of_integers::<u64>(call),
                ),
            }
        };
        let widen =
            (element != sum || !sum.part().is_float()).then(|| casts::for_cast(isa, element, sum));
        Self {
            element_size: element.size(),
            sum_size: sum.size(),
            is_complex: sum.is_complex(),
            widen,
            multiply,
        }
    }

    /// # Safety
    /// The matrices of `call` hold elements and sums of this multiplier's types. No one else uses
    /// the sums, and no two of them share an address.
    pub unsafe fn run(&self, call: GemmCall, order: Order) {
        // SAFETY: the caller vouches for `call`.
        unsafe {
            match &self.widen {
                Some(widen) => self.run_widened(call, widen),
                None if self.is_complex => self.multiply.run(call),
                None if order.is_transposed => self.run_transposed(call, order.step),
                None => self.run_in_steps(call, order.step),
            }
        }
    }

    unsafe fn run_in_steps(&self, call: GemmCall, step: usize) {
        for start in (0..call.depth).step_by(step) {
            let (left, right) = (
                call.left.starting_at(0, start, self.sum_size),
                call.right.starting_at(start, 0, self.sum_size),
            );
            let (depth, adds) = (step.min(call.depth - start), start > 0);
            // SAFETY: these terms are within the depth of the call.
            unsafe { self.multiply.run(GemmCall { depth, left, right, adds, ..call }) };
        }
    }

    /// Multiplies into a column-major temporary, and copies that to the sums. The `gemm` crates
    /// vectorise along the contiguous axis of the sums, so this makes them vectorise down columns.
    unsafe fn run_transposed(&self, call: GemmCall, step: usize) {
        let GemmCall { rows, columns, sums, .. } = call;
        let mut temporary =
            vec![0_u64; (rows * columns * self.sum_size).div_ceil(size_of::<u64>())];
        let column_major =
            Matrix { first: temporary.as_mut_ptr().cast(), strides: [1, rows as isize] };
        // SAFETY: both matrices have room for all the sums of the call.
        unsafe {
            self.run_in_steps(GemmCall { sums: column_major, ..call }, step);
            by_size!(self.sum_size, copy(column_major, sums, [rows, columns]));
        }
    }

    unsafe fn run_widened(&self, call: GemmCall, widen: &Loop) {
        let GemmCall { rows, columns, depth, .. } = call;
        let most = depth.min(PANEL_DEPTH);
        let mut panels =
            [rows.next_multiple_of(OWN_ROWS), columns].map(|lines| vec![0_u64; lines * most]);
        let mut spare = vec![0_u64; most * rows.max(columns)];
        let [left, right] = panels.each_mut().map(|panel| panel.as_mut_ptr().cast());
        let (left, right) = (Matrix::packed(left, most), Matrix::packed(right, columns));
        let size = self.element_size;
        // SAFETY: `from` lies within an operand, and both `spare` and the panel have room for it.
        let mut pack = |mut from: Matrix, to: Matrix, [rows, columns]: [usize; 2]| unsafe {
            if from.strides[1] != 1 {
                let packed = Matrix::packed(spare.as_mut_ptr().cast(), columns);
                by_size!(size, copy(from, packed, [rows, columns]));
                from = packed;
            }
            for row in 0..rows {
                widen.run(to.at(row, 0, self.sum_size), [from.at(row, 0, size); 3], columns);
            }
        };
        for start in (0..depth).step_by(PANEL_DEPTH) {
            let depth = PANEL_DEPTH.min(depth - start);
            pack(call.left.starting_at(0, start, size), left, [rows, depth]);
            pack(call.right.starting_at(start, 0, size), right, [depth, columns]);
            let adds = start > 0;
            // SAFETY: the panels are filled, and the caller vouches for the sums.
            unsafe { self.multiply.run(GemmCall { depth, left, right, adds, ..call }) };
        }
    }
}

/// A type that the `gemm` crates multiply. We call `gemm-f32` and `gemm-f64` directly: the `gemm`
/// crate would also pull in two for complex numbers, which take as long to build as all the rest.
pub trait Gemm: Float {
    fn function() -> GemmFunction<Self>;
}

/// The arguments are: sizes; the sums, and whether to read them; two operands; two coefficients;
/// three conjugation flags.
#[rustfmt::skip]
type GemmFunction<T> = unsafe fn(
    usize, usize, usize,
    *mut T, isize, isize, bool,
    *const T, isize, isize, *const T, isize, isize,
    T, T, bool, bool, bool, Parallelism,
);

impl Gemm for f32 {
    fn function() -> GemmFunction<Self> {
        gemm_f32::gemm::f32::get_gemm_fn()
    }
}

impl Gemm for f64 {
    fn function() -> GemmFunction<Self> {
        gemm_f64::gemm::f64::get_gemm_fn()
    }
}

/// # Safety
/// The matrices of `call` hold `T`.
pub unsafe fn of_floats<T: Gemm>(mut call: GemmCall) {
    // The `gemm` function vectorises down the columns of the sums, and wants rising addresses.
    if call.sums.strides[1].abs() < call.sums.strides[0].abs() {
        call = call.transposed();
    }
    if call.sums.strides[0] < 0 {
        call = call.with_rows_reversed(size_of::<T>());
    }
    if call.sums.strides[1] < 0 {
        call = call.transposed().with_rows_reversed(size_of::<T>()).transposed();
    }
    if call.left.strides[1] < 0 {
        call = call.with_terms_reversed(size_of::<T>());
    }
    let GemmCall { rows, columns, depth, left, right, sums, adds } = call;
    // SAFETY: the caller vouches for the matrices.
    #[rustfmt::skip]
    unsafe {
        T::function()(
            rows, columns, depth,
            sums.first.cast(), sums.strides[1], sums.strides[0], adds,
            left.first.cast(), left.strides[1], left.strides[0],
            right.first.cast(), right.strides[1], right.strides[0],
            T::one(), T::one(), false, false, false, Parallelism::None,
        )
    };
}

/// Multiplies packed panels. The rows of the left panel are padded to a multiple of `OWN_ROWS`.
#[inline(always)]
unsafe fn of_integers<T: Copy + Zero + WrappingAdd + WrappingMul>(call: GemmCall) {
    let GemmCall { rows, columns, depth, left, right, sums, adds } = call;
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
