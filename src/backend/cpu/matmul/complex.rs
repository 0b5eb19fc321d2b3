//! Multiplies complex matrices as real ones of twice the size, with the same four products for each
//! term (Van Zee's 1m method).
//!
//! The left factor and the sums are read as real, with each pair of parts side by side in a row.
//! Each element of the right factor becomes the square `[[re, im], [-im, re]]`.

use num_complex::Complex;

use super::matrix::{GemmCall, Matrix, copy};
use super::multiply::{Gemm, of_floats};

const PANEL_DEPTH: usize = 192;
/// With this many times more columns and terms than rows, it is quicker to expand the left factor.
const FEW_ROWS: usize = 4;

/// # Safety
/// The task's matrices hold `Complex<T>`.
pub unsafe fn multiply<T: Gemm>(task: GemmCall) {
    let is_flat = task.rows * FEW_ROWS <= task.columns.min(task.depth);
    let task @ GemmCall { rows, columns, sums, .. } =
        if is_flat { task.transposed() } else { task };
    // SAFETY: the caller vouches for the task, and the room has a place for each of its sums.
    unsafe {
        if sums.strides[1] == 1 {
            return multiply_into_rows::<T>(task);
        }
        let mut room = vec![Complex::new(T::zero(), T::zero()); rows * columns];
        let packed = Matrix::packed(room.as_mut_ptr().cast(), columns);
        multiply_into_rows::<T>(GemmCall { sums: packed, ..task });
        copy::<Complex<T>>(packed, sums, [rows, columns]);
    }
}

unsafe fn multiply_into_rows<T: Gemm>(
    GemmCall { rows, columns, depth, left, right, sums, .. }: GemmCall,
) {
    let (size, most) = (size_of::<Complex<T>>(), depth.min(PANEL_DEPTH));
    let room = |count| vec![Complex::new(T::zero(), T::zero()); count];
    let is_left_packed = left.strides[1] != 1;
    let (mut left_panel, mut squares) =
        (room(if is_left_packed { rows * most } else { 0 }), room(2 * most * columns));
    let as_real = |Matrix { first, strides }| Matrix { first, strides: [2 * strides[0], 1] };
    for start in (0..depth).step_by(PANEL_DEPTH) {
        let (depth, mut left) = (most.min(depth - start), left.starting_at(0, start, size));
        // SAFETY: these terms are among the task's, and the panels have room for them.
        unsafe {
            if is_left_packed {
                let packed = Matrix::packed(left_panel.as_mut_ptr().cast(), most);
                copy::<Complex<T>>(left, packed, [rows, depth]);
                left = packed;
            }
            let upper = Matrix::packed(squares.as_mut_ptr().cast(), 2 * columns);
            copy::<Complex<T>>(right.starting_at(start, 0, size), upper, [depth, columns]);
            for both in squares.chunks_exact_mut(2 * columns).take(depth) {
                let (upper, lower) = both.split_at_mut(columns);
                lower.iter_mut().zip(upper).for_each(|(to, z)| *to = Complex::new(-z.im, z.re));
            }
            of_floats::<T>(GemmCall {
                rows,
                columns: 2 * columns,
                depth: 2 * depth,
                left: as_real(left),
                right: Matrix::packed(squares.as_mut_ptr().cast(), 2 * columns),
                sums: as_real(sums),
                adds: start > 0,
            });
        }
    }
}
