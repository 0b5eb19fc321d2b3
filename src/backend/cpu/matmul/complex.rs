//! Multiplies complex matrices as real ones of twice the size, with the same four products for each
//! term (Van Zee's 1m method).
//!
//! The left operand and the sums are read as real, with each real and imaginary part side by side in
//! a row. Each element of the right operand becomes the square `[[re, im], [-im, re]]`.

use num_complex::Complex;

use super::matrix::{GemmCall, Matrix, copy};
use super::multiply::{Gemm, of_floats};

const PANEL_DEPTH: usize = 192;
/// With this many times more columns and terms than rows, it is quicker to expand the left operand
/// into squares, so the product is transposed.
const FEW_ROWS: usize = 4;

/// # Safety
/// The matrices of `call` hold `Complex<T>`.
pub unsafe fn multiply<T: Gemm>(call: GemmCall) {
    let is_flat = call.rows * FEW_ROWS <= call.columns.min(call.depth);
    let call @ GemmCall { rows, columns, sums, .. } =
        if is_flat { call.transposed() } else { call };
    // SAFETY: the caller vouches for `call`, and the temporary has room for all of its sums.
    unsafe {
        if sums.strides[1] == 1 {
            return multiply_into_rows::<T>(call);
        }
        let mut temporary = vec![Complex::new(T::zero(), T::zero()); rows * columns];
        let packed = Matrix::packed(temporary.as_mut_ptr().cast(), columns);
        multiply_into_rows::<T>(GemmCall { sums: packed, ..call });
        copy::<Complex<T>>(packed, sums, [rows, columns]);
    }
}

unsafe fn multiply_into_rows<T: Gemm>(
    GemmCall { rows, columns, depth, left, right, sums, .. }: GemmCall,
) {
    let (size, most) = (size_of::<Complex<T>>(), depth.min(PANEL_DEPTH));
    let zeros = |count| vec![Complex::new(T::zero(), T::zero()); count];
    let is_left_packed = left.strides[1] != 1;
    let (mut left_panel, mut squares) =
        (zeros(if is_left_packed { rows * most } else { 0 }), zeros(2 * most * columns));
    let as_real = |Matrix { first, strides }| Matrix { first, strides: [2 * strides[0], 1] };
    for start in (0..depth).step_by(PANEL_DEPTH) {
        let (depth, mut left) = (most.min(depth - start), left.starting_at(0, start, size));
        // SAFETY: these terms are within the depth of the call, and the panels have room for them.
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
