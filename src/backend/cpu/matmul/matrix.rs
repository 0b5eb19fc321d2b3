//! Strided matrices in host memory, and the arguments of a matrix product.

const COPIED_COLUMNS: usize = 16;

#[derive(Clone, Copy)]
pub struct Matrix {
    pub first: *mut u8,
    /// From one row to the next, and from one column to the next, in elements.
    pub strides: [isize; 2],
}

/// The arguments of `sums = left × right`, or of `sums += left × right` if `adds` is set.
#[derive(Clone, Copy)]
pub struct GemmCall {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub left: Matrix,
    pub right: Matrix,
    pub sums: Matrix,
    pub adds: bool,
}

impl Matrix {
    pub fn packed(first: *mut u8, columns: usize) -> Self {
        Self { first, strides: [columns as isize, 1] }
    }

    /// The submatrix that starts at this row and column, for elements of `size` bytes.
    pub fn starting_at(self, row: usize, column: usize, size: usize) -> Self {
        Self { first: self.at(row, column, size), ..self }
    }

    fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize, size: usize) -> *mut u8 {
        let offset = row as isize * self.strides[0] + column as isize * self.strides[1];
        self.first.wrapping_offset(offset * size as isize)
    }
}

impl GemmCall {
    /// The equivalent call `sumsᵀ = rightᵀ × leftᵀ`.
    pub fn transposed(self) -> Self {
        let [left, right, sums] = [self.right, self.left, self.sums].map(Matrix::transposed);
        Self { rows: self.columns, columns: self.rows, left, right, sums, ..self }
    }

    /// An equivalent call that goes from the last row to the first.
    pub fn with_rows_reversed(self, size: usize) -> Self {
        let [left, sums] = [self.left, self.sums].map(|matrix| Matrix {
            first: matrix.at(self.rows - 1, 0, size),
            strides: [-matrix.strides[0], matrix.strides[1]],
        });
        Self { left, sums, ..self }
    }

    /// An equivalent call that goes from the last term of each sum to the first.
    pub fn with_terms_reversed(self, size: usize) -> Self {
        let [left, right] = [self.left.transposed(), self.right].map(|matrix| Matrix {
            first: matrix.at(self.depth - 1, 0, size),
            strides: [-matrix.strides[0], matrix.strides[1]],
        });
        Self { left: left.transposed(), right, ..self }
    }
}

/// # Safety
/// Both matrices hold `rows` by `columns` elements of type `T`, and they don't overlap.
pub unsafe fn copy<T: Copy>(from: Matrix, to: Matrix, [rows, columns]: [usize; 2]) {
    // A few columns at a time, so that both sides stay in the cache.
    for first in (0..columns).step_by(COPIED_COLUMNS) {
        for row in 0..rows {
            for column in first..columns.min(first + COPIED_COLUMNS) {
                let [from, to] =
                    [from, to].map(|matrix| matrix.at(row, column, size_of::<T>()).cast::<T>());
                // SAFETY: the caller vouches for both.
                unsafe { *to = *from };
            }
        }
    }
}
