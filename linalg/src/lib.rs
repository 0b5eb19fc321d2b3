//! Runs the solvers' routines on the CPU, most through `faer`. It is a crate of its own so that `faer`'s generic code is
//! compiled once. It is no part of the interface of `ndexpr`, and may change with any release.

mod eig;
mod lu;

use std::slice;

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::linalg::{householder, temp_mat_scratch, temp_mat_zeroed, triangular_solve};
use faer::mat::AsMatMut;
use faer::prelude::*;
use faer::traits::ComplexField;
use faer::traits::math_utils::{nan, one, real, zero};
use faer::{Conj, Par};
use ndexpr_core::{DType, Routine, Substitution};
use num_complex::ComplexFloat;

/// A routine, and the arrays of its whole batch.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub routine: Routine,
    pub dtype: DType,
    pub rows: usize,
    pub columns: usize,
    pub outputs: &'a [*mut u8],
    pub inputs: &'a [*mut u8],
}

// SAFETY: whoever runs it vouches that no two threads take one matrix.
unsafe impl Sync for Operands<'_> {}

/// The scratch memory that a thread needs could not be allocated.
pub struct OutOfMemory;

impl Operands<'_> {
    /// Runs the routine on the matrices at these indices. Each may use all of `rayon`'s threads if `is_shared`.
    ///
    /// # Safety
    /// The arrays are those of the routine, and have these matrices. No one else uses their outputs.
    pub unsafe fn run(
        &self,
        indices: &mut dyn Iterator<Item = usize>,
        is_shared: bool,
    ) -> Result<(), OutOfMemory> {
        let par = if is_shared { Par::rayon(0) } else { Par::Seq };
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype {
                DType::F32 => self.run_as::<f32>(indices, par),
                DType::F64 => self.run_as::<f64>(indices, par),
                DType::C32 => self.run_as::<c32>(indices, par),
                _ => self.run_as::<c64>(indices, par),
            }
        }
    }

    unsafe fn run_as<T: ComplexField + ComplexFloat>(
        &self,
        indices: &mut dyn Iterator<Item = usize>,
        par: Par,
    ) -> Result<(), OutOfMemory> {
        let Self { routine, rows, columns, outputs, inputs, .. } = *self;
        if matches!(routine, Routine::Balance | Routine::Schur { .. } | Routine::Eigenvectors) {
            // SAFETY: the caller's promise.
            unsafe { self.run_on_slices::<T>(indices) };
            return Ok(());
        }
        let mut buffer = MemBuffer::try_new(self.scratch::<T>(par)).map_err(|_| OutOfMemory)?;
        let stack = MemStack::new(&mut buffer);
        for index in indices {
            // SAFETY: each array has a matrix of the shape that it is seen with.
            let (read, write) = unsafe {
                (
                    |slot: usize, [rows, columns]: [usize; 2]| {
                        let first = inputs[slot].cast::<T>().add(index * rows * columns);
                        MatRef::from_raw_parts(first, rows, columns, columns as isize, 1)
                    },
                    |slot: usize, [rows, columns]: [usize; 2]| {
                        let first = outputs[slot].cast::<T>().add(index * rows * columns);
                        MatMut::from_raw_parts_mut(first, rows, columns, columns as isize, 1)
                    },
                )
            };
            let (shape, square) = ([rows, columns], [columns; 2]);
            // SAFETY: as above. Only routines that have such a list call this.
            let values = || unsafe { list::<<T as ComplexField>::Real>(outputs[0], index, rows) };
            match routine {
                Routine::Cholesky => cholesky(write(0, shape), read(0, shape), par, stack),
                Routine::Substitute(how) => {
                    let shape = if how.are_sides_transposed { [columns, rows] } else { shape };
                    substitute(write(0, shape), read(0, [rows; 2]), read(1, shape), how, par);
                }
                Routine::Lu(_) => {
                    // SAFETY: as above. Positions are not negative, and a `usize` has 64 bits.
                    let order = unsafe { list(outputs[1], index, rows) };
                    lu::factor(write(0, shape).transpose_mut(), order, read(0, shape), par, stack);
                }
                Routine::Householder => {
                    householder([write(0, shape), write(1, square)], read(0, shape), par, stack);
                }
                Routine::Eigh { has_vectors } => {
                    let (a, vectors) =
                        (read(0, shape), has_vectors.then(|| write(1, shape).transpose_mut()));
                    with_values(values(), a, stack, |values, stack| {
                        evd::self_adjoint_evd(a, values, vectors, par, stack, default()).is_ok()
                    });
                }
                Routine::Svd { has_vectors } => {
                    let [u, v] =
                        [1, 2].map(|own| has_vectors.then(|| write(own, shape).transpose_mut()));
                    let a = read(0, shape);
                    with_values(values(), a, stack, |values, stack| {
                        svd::svd(a, values, u, v, par, stack, default()).is_ok()
                    });
                }
                _ => unreachable!("only a GPU has this routine"),
            }
        }
        Ok(())
    }

    /// Runs one of the routines that don't use `faer`.
    unsafe fn run_on_slices<T: ComplexFloat>(&self, indices: &mut dyn Iterator<Item = usize>) {
        let Self { routine, rows: side, outputs, inputs, .. } = *self;
        let (square, scratch) = (side * side, &mut vec![T::zero(); 3 * side]);
        for index in indices {
            // SAFETY: each array has a list of the length that it is seen with.
            unsafe {
                let a = slice::from_raw_parts(inputs[0].cast::<T>().add(index * square), square);
                let output = |slot: usize, length| list(outputs[slot], index, length);
                match routine {
                    Routine::Balance => eig::balance(list(outputs[0], index, side), a),
                    Routine::Schur { has_vectors } => {
                        let form = output(0, square + side);
                        let transposed_basis = has_vectors.then(|| output(1, square));
                        eig::Schur { side, form, transposed_basis, scratch }.find(a);
                    }
                    _ => eig::eigenvectors(output(0, square), a, &mut scratch[..side]),
                }
            }
        }
    }

    fn scratch<T: ComplexField>(&self, par: Par) -> StackReq {
        let Self { rows, columns, .. } = *self;
        let values = temp_mat_scratch::<T>(rows, 1);
        match self.routine {
            Routine::Cholesky => llt::cholesky_in_place_scratch::<T>(rows, par, default()),
            Routine::Lu(_) => lu::scratch::<T>(rows, par),
            Routine::Householder => {
                let block = qr::recommended_block_size::<T>(rows, columns);
                let forming =
                    householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<T>(
                        rows, block, columns,
                    );
                StackReq::all_of(&[
                    temp_mat_scratch::<T>(rows, columns).array(2),
                    temp_mat_scratch::<T>(block, columns),
                    qr::qr_in_place_scratch::<T>(rows, columns, block, par, default()).or(forming),
                ])
            }
            Routine::Eigh { has_vectors } => {
                let wanted =
                    if has_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
                values.and(evd::self_adjoint_evd_scratch::<T>(rows, wanted, par, default()))
            }
            Routine::Svd { has_vectors } => {
                let wanted =
                    if has_vectors { ComputeSvdVectors::Thin } else { ComputeSvdVectors::No };
                values.and(svd::svd_scratch::<T>(rows, rows, wanted, wanted, par, default()))
            }
            _ => StackReq::EMPTY,
        }
    }
}

/// The list at `index` in an array of lists of this length.
unsafe fn list<'a, T>(array: *mut u8, index: usize, length: usize) -> &'a mut [T] {
    // SAFETY: the caller vouches for the array.
    unsafe { slice::from_raw_parts_mut(array.cast::<T>().add(index * length), length) }
}

fn cholesky<T: ComplexField + Copy>(
    mut factor: MatMut<'_, T>,
    a: MatRef<'_, T>,
    par: Par,
    stack: &mut MemStack,
) {
    // `faer` is quickest on columns. So it works in the upper triangle, which then moves to the lower.
    let mut lower = factor.rb_mut().transpose_mut();
    lower.copy_from_triangular_lower(a);
    if llt::cholesky_in_place(lower, default(), par, stack, default()).is_err() {
        return factor.fill(nan());
    }
    for row in 0..a.nrows() {
        for column in 0..row {
            factor[(row, column)] = std::mem::replace(&mut factor[(column, row)], zero());
        }
    }
}

fn substitute<T: ComplexField>(
    mut solutions: MatMut<'_, T>,
    mut triangle: MatRef<'_, T>,
    sides: MatRef<'_, T>,
    how: Substitution,
    par: Par,
) {
    solutions.copy_from(sides);
    if how.are_sides_transposed {
        solutions = solutions.transpose_mut();
    }
    if how.is_transposed {
        triangle = triangle.transpose();
    }
    let solve = match (how.is_upper, how.has_unit_diagonal) {
        (false, false) => triangular_solve::solve_lower_triangular_in_place,
        (false, true) => triangular_solve::solve_unit_lower_triangular_in_place,
        (true, false) => triangular_solve::solve_upper_triangular_in_place,
        (true, true) => triangular_solve::solve_unit_upper_triangular_in_place,
    };
    solve(triangle, solutions, par);
}

fn householder<T: ComplexField>(
    [mut q, mut r]: [MatMut<'_, T>; 2],
    a: MatRef<'_, T>,
    par: Par,
    stack: &mut MemStack,
) {
    let (rows, columns) = a.shape();
    let block = qr::recommended_block_size::<T>(rows, columns);
    let (mut basis, stack) = temp_mat_zeroed::<T, _, _>(rows, columns, stack);
    let (mut formed, stack) = temp_mat_zeroed::<T, _, _>(rows, columns, stack);
    let (mut blocks, stack) = temp_mat_zeroed::<T, _, _>(block, columns, stack);
    let (mut basis, mut formed, mut blocks) =
        (basis.as_mat_mut(), formed.as_mat_mut(), blocks.as_mat_mut());
    basis.copy_from(a);
    qr::qr_in_place(basis.rb_mut(), blocks.rb_mut(), par, stack, default());
    r.fill(zero());
    r.copy_from_triangular_upper(basis.rb().subrows(0, columns));
    formed.rb_mut().diagonal_mut().fill(one());
    householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
        basis.rb(),
        blocks.rb(),
        Conj::No,
        formed.rb_mut(),
        par,
        stack,
    );
    q.copy_from(formed);
}

/// Sets real `values` to those that `find` gives, or to NaN if it fails or the matrix is not finite.
fn with_values<T: ComplexField>(
    values: &mut [T::Real],
    a: MatRef<'_, T>,
    stack: &mut MemStack,
    find: impl FnOnce(DiagMut<'_, T>, &mut MemStack) -> bool,
) {
    let (mut found, stack) = temp_mat_zeroed::<T, _, _>(values.len(), 1, stack);
    let mut found = found.as_mat_mut().col_mut(0);
    let is_found = a.is_all_finite() && find(found.rb_mut().as_diagonal_mut(), stack);
    for (value, own) in values.iter_mut().zip(found.iter()) {
        *value = if is_found { real(own) } else { nan() };
    }
}
