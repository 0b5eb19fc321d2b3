//! Strided matrices in host memory, and the arguments of a matrix product.

const COPIED_COLUMNS: usize = 16;
/// A shorter run is not worth a call to `memcpy`.
const LONG_RUN_BYTES: usize = 128;

#[derive(Clone, Copy)]
pub struct Matrix {
    pub first: *mut u8,
    /// From one row to the next, and from one column to the next, in elements.
    pub strides: [isize; 2],
    /// From this matrix to the next of its batch.
    pub next: isize,
}

/// The arguments of `sums = left × right`, or of `sums += left × right` if `adds` is set.
#[derive(Clone, Copy)]
pub struct GemmCall {
    /// How many such products there are.
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub left: Matrix,
    pub right: Matrix,
    pub sums: Matrix,
    pub adds: bool,
    /// Each sum is a chain of multiply-adds over so many terms, plus the chains before it.
    pub step: usize,
}

impl Matrix {
    pub fn packed(first: *mut u8, [rows, columns]: [usize; 2]) -> Self {
        Self { first, strides: [columns as isize, 1], next: (rows * columns) as isize }
    }

    /// The submatrix that starts at this row and column, for elements of `size` bytes.
    pub fn starting_at(self, row: usize, column: usize, size: usize) -> Self {
        Self { first: self.at(row, column, size), ..self }
    }

    pub fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize, size: usize) -> *mut u8 {
        let offset = row as isize * self.strides[0] + column as isize * self.strides[1];
        self.first.wrapping_offset(offset * size as isize)
    }
}

impl GemmCall {
    /// One product of the batch, for elements and sums of these sizes.
    pub fn nth(self, index: usize, [size, sum_size]: [usize; 2]) -> Self {
        let moved = |own: Matrix, size: usize| Matrix {
            first: own.first.wrapping_offset((index * size) as isize * own.next),
            ..own
        };
        Self {
            batch: 1,
            left: moved(self.left, size),
            right: moved(self.right, size),
            sums: moved(self.sums, sum_size),
            ..self
        }
    }

    /// The equivalent call `sumsᵀ = rightᵀ × leftᵀ`.
    pub fn transposed(self) -> Self {
        let [left, right, sums] = [self.right, self.left, self.sums].map(Matrix::transposed);
        Self { rows: self.columns, columns: self.rows, left, right, sums, ..self }
    }
}

/// # Safety
/// Both matrices hold `rows` by `columns` elements of type `T`, and they don't overlap.
pub unsafe fn copy<T: Copy>(from: Matrix, to: Matrix, [rows, columns]: [usize; 2]) {
    let size = size_of::<T>();
    let runs = (0..rows).map(|row| [from, to].map(|matrix| matrix.at(row, 0, size)));
    // SAFETY: the caller vouches for both.
    unsafe {
        match ([from.strides[1], to.strides[1]], columns * size) {
            ([1, 1], bytes @ LONG_RUN_BYTES..) => {
                return runs.for_each(|[from, to]| to.copy_from_nonoverlapping(from, bytes));
            }
            ([1, 1], bytes @ 64..) => return copy_ends::<64>(runs, bytes),
            ([1, 1], bytes @ 32..) => return copy_ends::<32>(runs, bytes),
            ([1, 1], bytes @ 16..) => return copy_ends::<16>(runs, bytes),
            ([1, 1], bytes @ 8..) => return copy_ends::<8>(runs, bytes),
            ([0, 1], _) => {
                return runs.for_each(|[from, to]| {
                    std::slice::from_raw_parts_mut(to.cast(), columns).fill(*from.cast::<T>());
                });
            }
            _ => {}
        }
    }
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

/// Copies runs of `N` to `2 * N` bytes, each as its first `N` and its last.
#[inline(always)]
unsafe fn copy_ends<const N: usize>(runs: impl Iterator<Item = [*mut u8; 2]>, bytes: usize) {
    for [from, to] in runs {
        for start in [0, bytes - N] {
            // SAFETY: both are within the run.
            unsafe { to.add(start).copy_from_nonoverlapping(from.add(start), N) };
        }
    }
}
