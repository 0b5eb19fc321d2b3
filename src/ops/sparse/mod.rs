//! Sparse matrices, whose products are ordinary pending work.
//!
//! ```
//! use ndexpr::{prelude::*, sparse::Csr};
//!
//! let dev = Device::cpu();
//! let [rows, columns] = [[0, 1, 1], [2, 0, 0]].map(|own| Array::from_slice(&dev, [3], &own).unwrap());
//! let m = Csr::from_triplets([2, 3], &rows, &columns, &Array::from_slice(&dev, [3], &[5.0, 1.0, 2.0])?)?;
//! assert_eq!(m.to_dense().to_vec()?, [0.0, 0.0, 5.0, 3.0, 0.0, 0.0]);
//! assert_eq!((m.dot(Array::ones(&dev, [3])) + 0.5).to_vec()?, [5.5, 3.5]);
//! # Ok::<(), ndexpr::Error>(())
//! ```

mod groups;
mod sizes;

use std::borrow::Borrow;
use std::fmt;

use crate::array::{Array, Composite, Integer, Numeric, eval};
use crate::device::Device;
use crate::error::{Call, Result, error};
use crate::ops::Side;
use groups::{Groups, Rows};

/// Rows and columns are numbered in an `i32`.
const MAX_SIDE: usize = i32::MAX as usize;

/// A sparse matrix on a device, in compressed rows. It never changes, and cloning it is cheap.
#[derive(Clone)]
pub struct Csr<T> {
    shape: [usize; 2],
    offsets: Array<i64>,
    column_indices: Array<i32>,
    values: Array<T>,
    groups: Groups<T>,
}

impl<T: Numeric> Csr<T> {
    /// The matrix whose row `i` has the entries from `offsets[i]` up to `offsets[i + 1]`. A row's entries may be in any
    /// order, and those in one column add up.
    ///
    /// # Errors
    /// If the arrays are not vectors of the right lengths on one device, the offsets don't rise from 0 to the number of
    /// entries, or a column is out of range. Also as [`Array::eval`].
    #[track_caller]
    pub fn new<O: Integer, I: Integer>(
        shape: [usize; 2],
        offsets: &Array<O>,
        column_indices: &Array<I>,
        values: &Array<T>,
    ) -> Result<Self> {
        let operands = [&values.untyped, &offsets.untyped, &column_indices.untyped];
        Composite::checking("Csr::new", &operands).run(|_, _| {
            let count = count_entries(shape, values)?;
            expect_length("offsets", offsets, shape[0] + 1)?;
            let offsets = offsets.cast::<i64>().eval()?;
            let [first, last] = [0, -1].map(|own| offsets.index_axis(0, own).item());
            let ends = [first?, last?];
            if ends != [0, count as i64] {
                let [first, last] = ends;
                return Err(error!(
                    InvalidArgument,
                    "the offsets go from {first} to {last}, and not from 0 to the {count} entries"
                ));
            }
            let falls = offsets.slice_axis(0, 1..).less(offsets.slice_axis(0, ..-1));
            if let Some(row) = first_true(&falls)? {
                return Err(error!(InvalidArgument, "the offsets fall at row {row}"));
            }
            Self::of_checked(
                shape,
                offsets,
                indices("column", column_indices, count, shape[1])?,
                values.clone(),
            )
        })
    }

    /// The matrix with each of the `values` at its row and column. They may be in any order, and repeats add up. Each row's
    /// entries are then in the order of their columns.
    ///
    /// # Errors
    /// If the arrays are not vectors of one length on one device, or an index is out of range. Also as [`Array::eval`].
    #[track_caller]
    pub fn from_triplets<R: Integer, C: Integer>(
        shape: [usize; 2],
        row_indices: &Array<R>,
        column_indices: &Array<C>,
        values: &Array<T>,
    ) -> Result<Self> {
        let operands = [&values.untyped, &row_indices.untyped, &column_indices.untyped];
        Composite::checking("Csr::from_triplets", &operands).run(|_, _| {
            let count = count_entries(shape, values)?;
            let rows = indices("row", row_indices, count, shape[0])?;
            Self::of_triplets(
                shape,
                &rows,
                &indices("column", column_indices, count, shape[1])?,
                values,
            )
        })
    }

    fn of_triplets(
        shape: [usize; 2],
        rows: &Array<i32>,
        columns: &Array<i32>,
        values: &Array<T>,
    ) -> Result<Self> {
        let (device, width) = (values.device(), shape[1].max(1) as i64);
        let (positions, order) = (rows.cast::<i64>() * width + columns.cast()).sort_with_indices(0);
        let is_first = positions.not_equal(positions.pad([(1, 0)], -1).slice_axis(0, ..-1));
        let (positions, mut values) = (positions.extract(&is_first)?, values.take(0, order));
        if positions.len() < is_first.len() {
            let entries = is_first.cast::<i64>().cumsum(0) - 1;
            values = Array::zeros(device, [positions.len()]).scatter_add(0, entries, values);
        }
        let offsets =
            positions.searchsorted(Array::arange(device, shape[0] + 1) * width, Side::Left);
        Self::of_checked(shape, offsets, (positions % width).cast(), values)
    }

    fn of_checked(
        shape: [usize; 2],
        offsets: Array<i64>,
        column_indices: Array<i32>,
        values: Array<T>,
    ) -> Result<Self> {
        eval((&offsets, &column_indices, &values))?;
        let column_indices = column_indices.known_below(shape[1]);
        let groups = Groups::new(&Rows {
            offsets: &offsets,
            columns: &column_indices,
            values: Some(&values),
        })?;
        Ok(Self { shape, offsets, column_indices, values, groups })
    }

    /// The product with a vector, or with a dense matrix. It is lazy, and has the same bits on every run.
    #[must_use]
    #[track_caller]
    pub fn dot(&self, x: impl Borrow<Array<T>>) -> Array<T> {
        let x = x.borrow();
        Composite::new("Csr::dot", &[&x.untyped, &self.values.untyped]).array(|call, shape| {
            match shape[..] {
                [length] | [length, _] if length == self.shape[1] => self.groups.dot(call, x),
                _ => Err(error!(
                    Shape,
                    "shape {shape} is not a vector or a matrix for a sparse matrix of shape {:?}",
                    self.shape
                )),
            }
        })
    }

    /// The transpose, as a new matrix.
    ///
    /// # Errors
    /// As [`Array::eval`].
    #[track_caller]
    pub fn t(&self) -> Result<Self> {
        let ([rows, columns], call) = (self.shape, Call::to("Csr::t"));
        Self::of_triplets([columns, rows], &self.column_indices, &self.row_indices(), &self.values)
            .map_err(|error| error.blamed_on(call))
    }

    /// The same matrix, with its zeros.
    #[must_use]
    #[track_caller]
    pub fn to_dense(&self) -> Array<T> {
        Composite::new("Csr::to_dense", &[&self.values.untyped]).array(|_, _| {
            let [rows, columns] =
                [&self.row_indices(), &self.column_indices].map(Array::cast::<i64>);
            let zeros = Array::zeros(self.device(), self.shape).flatten();
            let positions =
                (rows * self.shape[1] as i64 + columns).known_below(zeros.try_shape()?.count());
            Ok(zeros.scatter_add(0, positions, &self.values).reshape(self.shape))
        })
    }

    /// The rows and the columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// How many entries it stores.
    pub fn nnz(&self) -> usize {
        self.values.len()
    }

    /// The device that it lives on.
    pub fn device(&self) -> &Device {
        self.values.device()
    }

    /// Where each row's entries start, and where the last row's end.
    pub fn offsets(&self) -> &Array<i64> {
        &self.offsets
    }

    /// The row of each entry. It is lazy.
    #[must_use]
    pub fn row_indices(&self) -> Array<i32> {
        owners(&self.offsets, self.nnz()).cast()
    }

    /// The column of each entry.
    pub fn column_indices(&self) -> &Array<i32> {
        &self.column_indices
    }

    /// The value of each entry.
    pub fn values(&self) -> &Array<T> {
        &self.values
    }
}

impl<T: Numeric> fmt::Debug for Csr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Csr<{}>{:?} with {} entries on {}",
            T::DTYPE,
            self.shape,
            self.nnz(),
            self.device()
        )
    }
}

/// The row that each of so many entries is in.
fn owners(offsets: &Array<i64>, entries: usize) -> Array<i64> {
    let following = offsets.searchsorted(Array::arange(offsets.device(), entries), Side::Right);
    (following - 1).known_below(offsets.len() - 1)
}

fn count_entries<T: Numeric>(shape: [usize; 2], values: &Array<T>) -> Result<usize> {
    if shape.iter().any(|&side| side > MAX_SIDE) {
        return Err(error!(Shape, "shape {shape:?} has a side longer than {MAX_SIDE}"));
    }
    values.try_shape()?.of_vector()
}

fn expect_length<I: Integer>(name: &str, array: &Array<I>, length: usize) -> Result<()> {
    match array.try_shape()? {
        shape if shape[..] == [length] => Ok(()),
        shape => Err(error!(Shape, "the {name} have shape {shape}, and not [{length}]")),
    }
}

/// Checks that there are so many indices of rows or of columns, all in `0..end`.
fn indices<I: Integer>(
    name: &str,
    given: &Array<I>,
    count: usize,
    end: usize,
) -> Result<Array<i32>> {
    expect_length(&format!("{name} indices"), given, count)?;
    let wide = given.cast::<i64>();
    if let Some(entry) = first_true(&(wide.less(0) | wide.greater_equal(end as i64)))? {
        let index = given.index_axis(0, entry).item()?;
        return Err(error!(
            OutOfRange,
            "entry {entry} is in {name} {index}, of a matrix with {end} {name}s"
        ));
    }
    Ok(given.cast())
}

fn first_true(mask: &Array<bool>) -> Result<Option<i64>> {
    mask.any().item()?.then(|| mask.argmax().item()).transpose()
}
