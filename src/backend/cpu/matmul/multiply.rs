//! Multiplies two strided matrices on one thread.
//!
//! The `gemm` crates take `f32` and `f64` where they lie. Other types are widened first, a panel at
//! a time: halves to `f32`, since they would round their sums after each panel.

use std::{array, slice};

use gemm_common::Parallelism;
use ndexpr_simd::{Isa, Loop, Procedure, by_size, casts};
use num_traits::{Float, WrappingAdd, WrappingMul, Zero};

use super::complex;
use super::matrix::{GemmCall, Matrix, copy};
use crate::ir::DType;
use crate::schedule::Order;

const PANEL_DEPTH: usize = 256;
/// The integer sums that are taken together, and stay in the L1 cache.
const OWN_ROWS: usize = 4;
const OWN_COLUMNS: usize = 256;

pub struct Multiplier {
    element_size: usize,
    sum_size: usize,
    is_complex: bool,
    /// For the types that are not multiplied where they lie.
    widen: Option<Loop>,
    multiply: Procedure<GemmCall>,
}

impl Multiplier {
    pub fn new(isa: Isa, element: DType, sum: DType) -> Self {
        // SAFETY: only `Procedure::run` calls these, and its caller vouches for the task.
        let multiply = unsafe {
            match sum {
                DType::F32 => isa.procedure(|task| of_floats::<f32>(task)),
                DType::F64 => isa.procedure(|task| of_floats::<f64>(task)),
                DType::C32 => isa.procedure(|task| complex::multiply::<f32>(task)),
                DType::C64 => isa.procedure(|task| complex::multiply::<f64>(task)),
                DType::I32 | DType::U32 => isa.procedure(
                    #[inline(always)]
                    |task| of_integers::<u32>(task),
                ),
                _ => isa.procedure(
                    #[inline(always)]
                    |task| of_integers::<u64>(task),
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
    /// The task's matrices hold elements and sums of this multiplier's types. No one else uses the
    /// sums, and each has its own place.
    pub unsafe fn run(&self, task: GemmCall, order: Order) {
        // SAFETY: the caller vouches for the task.
        unsafe {
            match &self.widen {
                Some(widen) => self.run_widened(task, widen),
                None if self.is_complex => self.multiply.run(task),
                None if order.is_turned => self.run_turned(task, order.step),
                None => self.run_in_steps(task, order.step),
            }
        }
    }

    unsafe fn run_in_steps(&self, task: GemmCall, step: usize) {
        for start in (0..task.depth).step_by(step) {
            let (left, right) = (
                task.left.starting_at(0, start, self.sum_size),
                task.right.starting_at(start, 0, self.sum_size),
            );
            let (depth, adds) = (step.min(task.depth - start), start > 0);
            // SAFETY: these terms are among the task's.
            unsafe { self.multiply.run(GemmCall { depth, left, right, adds, ..task }) };
        }
    }

    /// The `gemm` crates lay their vectors along whichever way the sums are neighbours.
    unsafe fn run_turned(&self, task: GemmCall, step: usize) {
        let GemmCall { rows, columns, sums, .. } = task;
        let mut room = vec![0_u64; (rows * columns * self.sum_size).div_ceil(size_of::<u64>())];
        let turned = Matrix { first: room.as_mut_ptr().cast(), strides: [1, rows as isize] };
        // SAFETY: both have a place for each of the task's sums.
        unsafe {
            self.run_in_steps(GemmCall { sums: turned, ..task }, step);
            by_size!(self.sum_size, copy(turned, sums, [rows, columns]));
        }
    }

    unsafe fn run_widened(&self, task: GemmCall, widen: &Loop) {
        let GemmCall { rows, columns, depth, .. } = task;
        let most = depth.min(PANEL_DEPTH);
        let mut panels =
            [rows.next_multiple_of(OWN_ROWS), columns].map(|lines| vec![0_u64; lines * most]);
        let mut spare = vec![0_u64; most * rows.max(columns)];
        let [left, right] = panels.each_mut().map(|panel| panel.as_mut_ptr().cast());
        let (left, right) = (Matrix::packed(left, most), Matrix::packed(right, columns));
        let size = self.element_size;
        // SAFETY: `from` is a part of a factor, and both the spare room and the panel cover it.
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
            pack(task.left.starting_at(0, start, size), left, [rows, depth]);
            pack(task.right.starting_at(start, 0, size), right, [depth, columns]);
            let adds = start > 0;
            // SAFETY: the panels are filled, and the caller vouches for the sums.
            unsafe { self.multiply.run(GemmCall { depth, left, right, adds, ..task }) };
        }
    }
}

/// A type that the `gemm` crates multiply. Their front, `gemm` itself, would also build two crates
/// for complex numbers, which take as long as all the rest.
pub trait Gemm: Float {
    fn function() -> GemmFunction<Self>;
}

/// Sizes; the sums, and whether to read them; two factors; two coefficients; three conjugations.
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
/// The task's matrices hold `T`.
pub unsafe fn of_floats<T: Gemm>(mut task: GemmCall) {
    // The routine wants its vectors down the columns of the sums, and addresses that rise.
    if task.sums.strides[1].abs() < task.sums.strides[0].abs() {
        task = task.transposed();
    }
    if task.sums.strides[0] < 0 {
        task = task.with_rows_reversed(size_of::<T>());
    }
    if task.sums.strides[1] < 0 {
        task = task.transposed().with_rows_reversed(size_of::<T>()).transposed();
    }
    if task.left.strides[1] < 0 {
        task = task.with_terms_reversed(size_of::<T>());
    }
    let GemmCall { rows, columns, depth, left, right, sums, adds } = task;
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

/// For panels, which are packed. The left one has a multiple of `OWN_ROWS`.
#[inline(always)]
unsafe fn of_integers<T: Copy + Zero + WrappingAdd + WrappingMul>(task: GemmCall) {
    let GemmCall { rows, columns, depth, left, right, sums, adds } = task;
    let size = size_of::<T>();
    for first_column in (0..columns).step_by(OWN_COLUMNS) {
        let width = OWN_COLUMNS.min(columns - first_column);
        for first_row in (0..rows).step_by(OWN_ROWS) {
            let mut own = [[T::zero(); OWN_COLUMNS]; OWN_ROWS];
            // SAFETY: the panels cover these rows and columns, and only the task's sums are stored.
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
