//! Multiplies two strided matrices on one thread.
//!
//! The `gemm` crate takes `f32` and `f64` where they lie. Other types are widened first, a panel at
//! a time: halves to `f32`, since that crate would round their sums after each panel.

use std::ops::Range;

use num_traits::{WrappingAdd, WrappingMul, Zero};

use crate::backend::cpu::casts;
use crate::backend::cpu::isa::{Isa, Loop, Routine};
use crate::backend::cpu::loops::by_size;
use crate::ir::DType;

const PANEL_DEPTH: usize = 256;
/// The integer sums that stay in registers.
const OWN_ROWS: usize = 4;
const OWN_COLUMNS: usize = 16;

#[derive(Clone, Copy)]
pub struct Matrix {
    pub first: *mut u8,
    /// From one row to the next, and from one column to the next, in elements.
    pub strides: [isize; 2],
}

/// `sums` becomes `left` times `right`, or gains that if the task `adds`.
#[derive(Clone, Copy)]
pub struct Task {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub left: Matrix,
    pub right: Matrix,
    pub sums: Matrix,
    pub adds: bool,
}

pub struct Multiplier {
    element_size: usize,
    sum_size: usize,
    /// For the types that are not multiplied where they lie.
    widen: Option<Loop>,
    multiply: Routine<Task>,
}

impl Matrix {
    pub fn packed(first: *mut u8, columns: usize) -> Self {
        Self { first, strides: [columns as isize, 1] }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize, size: usize) -> *mut u8 {
        let place = row as isize * self.strides[0] + column as isize * self.strides[1];
        self.first.wrapping_offset(place * size as isize)
    }
}

impl Multiplier {
    pub fn new(isa: Isa, element: DType, sum: DType) -> Self {
        // SAFETY: only `Routine::run` calls these, and its caller vouches for the task.
        let multiply = unsafe {
            match sum {
                DType::F32 => isa.routine(|task| of_floats(task, 1_f32)),
                DType::F64 => isa.routine(|task| of_floats(task, 1_f64)),
                DType::I32 | DType::U32 => isa.routine(
                    #[inline(always)]
                    |task| of_integers::<u32>(task),
                ),
                _ => isa.routine(
                    #[inline(always)]
                    |task| of_integers::<u64>(task),
                ),
            }
        };
        let widen = (element != sum || !sum.is_float()).then(|| casts::for_cast(isa, element, sum));
        Self { element_size: element.size(), sum_size: sum.size(), widen, multiply }
    }

    /// # Safety
    /// The task's matrices hold elements and sums of this multiplier's types. No one else uses the
    /// sums, and each has its own place.
    pub unsafe fn run(&self, task: Task) {
        let Some(widen) = &self.widen else {
            // SAFETY: the caller vouches for the task.
            return unsafe { self.multiply.run(task) };
        };
        let Task { rows, columns, depth, .. } = task;
        // The panels have whole tiles of registers, whose spare sums are never stored.
        let (most, pitch) = (depth.min(PANEL_DEPTH), columns.next_multiple_of(OWN_COLUMNS));
        let mut panels =
            [rows.next_multiple_of(OWN_ROWS), pitch].map(|lines| vec![0_u64; lines * most]);
        let mut line = vec![0_u64; most.max(columns)];
        let [left, right] = panels.each_mut().map(|panel| panel.as_mut_ptr().cast());
        let (left, right) = (Matrix::packed(left, most), Matrix::packed(right, pitch));
        let mut pack = |from: Matrix, rows: Range<usize>, columns: Range<usize>, to: Matrix| {
            for (place, row) in rows.enumerate() {
                let (first, spare) =
                    (from.at(row, columns.start, self.element_size), line.as_mut_ptr().cast());
                // SAFETY: the row is one of the factor's, and both the line and the panel have room.
                unsafe {
                    let run = by_size!(
                        self.element_size,
                        side_by_side(first, from.strides[1], columns.len(), spare)
                    );
                    widen.run(to.at(place, 0, self.sum_size), [run; 3], columns.len());
                }
            }
        };
        for start in (0..depth).step_by(PANEL_DEPTH) {
            let terms = start..depth.min(start + PANEL_DEPTH);
            pack(task.left, 0..rows, terms.clone(), left);
            pack(task.right, terms.clone(), 0..columns, right);
            let adds = task.adds || start > 0;
            // SAFETY: the panels are filled, and the caller vouches for the sums.
            unsafe { self.multiply.run(Task { depth: terms.len(), left, right, adds, ..task }) };
        }
    }
}

/// Where `count` elements lie as neighbours: at `first` if they do, or else in `spare`.
unsafe fn side_by_side<T: Copy>(
    first: *const u8,
    stride: isize,
    count: usize,
    spare: *mut u8,
) -> *const u8 {
    if stride == 1 {
        return first;
    }
    for place in 0..count {
        // SAFETY: the caller vouches for the elements and the room.
        unsafe {
            *spare.cast::<T>().add(place) = *first.cast::<T>().offset(place as isize * stride)
        };
    }
    spare
}

unsafe fn of_floats<T: Copy + 'static>(task: Task, one: T) {
    let Task { rows, columns, depth, left, right, sums, adds } = task;
    // SAFETY: the caller vouches for the matrices.
    unsafe {
        gemm::gemm(
            rows,
            columns,
            depth,
            sums.first.cast(),
            sums.strides[1],
            sums.strides[0],
            adds,
            left.first.cast(),
            left.strides[1],
            left.strides[0],
            right.first.cast(),
            right.strides[1],
            right.strides[0],
            one,
            one,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}

/// For panels, which are packed and have whole tiles of registers.
#[inline(always)]
unsafe fn of_integers<T: Copy + Zero + WrappingAdd + WrappingMul>(task: Task) {
    let Task { rows, columns, depth, left, right, sums, adds } = task;
    let size = size_of::<T>();
    for first_column in (0..columns).step_by(OWN_COLUMNS) {
        for first_row in (0..rows).step_by(OWN_ROWS) {
            let mut own = [[T::zero(); OWN_COLUMNS]; OWN_ROWS];
            // SAFETY: the panels cover the whole tile, and only sums within the task are stored.
            unsafe {
                for term in 0..depth {
                    let across = *right.at(term, first_column, size).cast::<[T; OWN_COLUMNS]>();
                    for (row, own) in own.iter_mut().enumerate() {
                        let factor = *left.at(first_row + row, term, size).cast::<T>();
                        *own = std::array::from_fn(|lane| {
                            own[lane].wrapping_add(&factor.wrapping_mul(&across[lane]))
                        });
                    }
                }
                for (row, own) in (first_row..rows).zip(own) {
                    for (column, own) in (first_column..columns).zip(own) {
                        let sum = sums.at(row, column, size).cast::<T>();
                        *sum = if adds { own.wrapping_add(&*sum) } else { own };
                    }
                }
            }
        }
    }
}
