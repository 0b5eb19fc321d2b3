//! Strided matrices in host memory, and a product of them.

const COPIED_COLUMNS: usize = 16;

#[derive(Clone, Copy)]
pub struct Matrix {
    pub first: *mut u8,
    /// From one row to the next, and from one column to the next, in elements.
    pub strides: [isize; 2],
}

/// `sums` becomes `left` times `right`, or gains that if it is a step that `adds`.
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

    /// The part whose corner is there.
    pub fn starting_at(self, row: usize, column: usize, size: usize) -> Self {
        Self { first: self.at(row, column, size), ..self }
    }

    fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize, size: usize) -> *mut u8 {
        let place = row as isize * self.strides[0] + column as isize * self.strides[1];
        self.first.wrapping_offset(place * size as isize)
    }
}

impl GemmCall {
    /// The same sums, each with its row for its column.
    pub fn transposed(self) -> Self {
        let [left, right, sums] = [self.right, self.left, self.sums].map(Matrix::transposed);
        Self { rows: self.columns, columns: self.rows, left, right, sums, ..self }
    }

    /// The same sums, from the last row to the first.
    pub fn with_rows_reversed(self, size: usize) -> Self {
        let [left, sums] = [self.left, self.sums].map(|matrix| Matrix {
            first: matrix.at(self.rows - 1, 0, size),
            strides: [-matrix.strides[0], matrix.strides[1]],
        });
        Self { left, sums, ..self }
    }

    /// The same sums, from the last term to the first.
    pub fn with_terms_reversed(self, size: usize) -> Self {
        let [left, right] = [self.left.transposed(), self.right].map(|matrix| Matrix {
            first: matrix.at(self.depth - 1, 0, size),
            strides: [-matrix.strides[0], matrix.strides[1]],
        });
        Self { left: left.transposed(), right, ..self }
    }
}

/// # Safety
/// Each matrix has a `T` in so many rows and columns, and they share none.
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
