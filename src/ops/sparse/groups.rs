//! The form in which a sparse matrix is multiplied: its rows are grouped by length, and each group is padded to a dense
//! matrix of values and one of columns (sliced ELLPACK).
//!
//! A group's product is then a `take` and a sum along an axis. So the schedules of reductions balance the work and fix
//! the order of each sum, and the planner fuses what surrounds them.
//!
//! Rows of many different lengths would need many groups. The long ones are then cut into pieces, which share a group.
//! Adding up their pieces is a product with another, far smaller sparse matrix.

use std::iter;

use super::owners;
use super::sizes::{Grouping, PIECE, Size};
use crate::array::{Array, Element, Numeric, eval};
use crate::error::{Call, Result};
use crate::ops::Side;

/// Rows that lie one after another are padded to whole packets.
const GRAIN: usize = 4;
/// An index that stands for nothing. It is valid, for the last element.
const NONE: i32 = -1;

#[derive(Clone)]
pub struct Groups<T> {
    groups: Vec<Group<T>>,
    /// Where each row, or its first piece, is among those of all the groups. `None` if they are in order.
    places: Option<Array<i32>>,
    cut_rows: Option<Box<CutRows<T>>>,
}

#[derive(Clone)]
struct Group<T> {
    columns: Array<i32>,
    /// `None` stands for ones, which would turn a complex infinity into NaN.
    values: Option<Array<T>>,
    /// The axis along which each row's entries lie.
    axis: usize,
}

#[derive(Clone)]
struct CutRows<T> {
    /// It has a row for each of them, and a column for each place in the groups.
    pieces: Groups<T>,
    /// For each row of the matrix, its row in `pieces`, or [`NONE`].
    ranks: Array<i32>,
}

/// A matrix in compressed rows.
pub struct Rows<'a, T> {
    pub offsets: &'a Array<i64>,
    pub columns: &'a Array<i32>,
    pub values: Option<&'a Array<T>>,
}

impl<T: Numeric> Groups<T> {
    pub fn new(rows: &Rows<'_, T>) -> Result<Self> {
        let (device, lengths) = (rows.offsets.device(), rows.offsets.diff(0).eval()?);
        let (widths, counts) = lengths.unique_counts()?;
        let distinct = iter::zip(widths.to_vec()?, counts.to_vec()?)
            .map(|(width, rows)| Size { width: width as usize, rows: rows as usize });
        let time = device.limits().launch_time().max(device.limits().drain_time());
        let launch = time as usize / (T::DTYPE.size() + size_of::<i32>());
        // The sum of a piece is stored, which would round it to 16 bits.
        let choose = if T::DTYPE.is_half() { Grouping::of_whole_rows } else { Grouping::cheapest };
        match choose(&Vec::from_iter(distinct), launch) {
            Grouping { sizes, cuts_rows: true, .. } => Self::of_pieces(rows, &lengths, &sizes),
            Grouping { sizes, .. } if sizes.len() == 1 => {
                let group =
                    Group::new(rows, &Array::arange(device, lengths.len()), sizes[0].width)?;
                Ok(Self { groups: vec![group], places: None, cut_rows: None })
            }
            Grouping { sizes, .. } => {
                let (groups, places) = grouped(rows, &sizes, &Array::scalar(device, 0))?;
                Ok(Self { groups, places: Some(places), cut_rows: None })
            }
        }
    }

    /// A piece has neighbouring columns, and pieces are grouped in the order of their columns. Those that are multiplied
    /// at one time then read the same part of the operand, which stays in the cache.
    fn of_pieces(rows: &Rows<'_, T>, lengths: &Array<i64>, sizes: &[Size]) -> Result<Self> {
        let (device, entries) = (lengths.device(), rows.columns.len());
        let order = ((owners(rows.offsets, entries) << 32) + rows.columns.cast()).argsort(0);
        let columns = rows.columns.take(0, &order).eval()?;
        let values = rows.values.map(|own| own.take(0, &order).eval()).transpose()?;
        drop(order);

        let counts = (lengths - 1) / PIECE as i64 + 1;
        let (firsts, total) = (starts_of(&counts)?, sizes.iter().map(|own| own.rows).sum());
        let row = owners(&firsts, total);
        let within = (Array::arange(device, total) - firsts.take(0, &row)) * PIECE as i64;
        let starts = (rows.offsets.take(0, &row) + within).eval()?;
        let offsets = starts.pad([(0, 1)], entries as i64).eval()?;
        let pieces = Rows { offsets: &offsets, columns: &columns, values: values.as_ref() };
        let first_columns = columns.take(0, starts.minimum(entries as i64 - 1));
        let (groups, places) = grouped(&pieces, sizes, &first_columns.cast())?;

        let is_cut = counts.greater(1);
        let offsets = starts_of(&counts.extract(&is_cut)?)?;
        let columns = places.extract(is_cut.take(0, &row))?.eval()?.known_below(total);
        let pieces = Self::new(&Rows { offsets: &offsets, columns: &columns, values: None })?;
        let ranks =
            (is_cut.cast::<i32>().cumsum(0).cast::<i32>() - 1).known_below(offsets.len() - 1);
        let ranks = is_cut.select(ranks, NONE).eval()?;
        let places = places.take(0, firsts.slice_axis(0, ..-1)).eval()?;
        Ok(Self {
            groups,
            places: Some(places),
            cut_rows: Some(Box::new(CutRows { pieces, ranks })),
        })
    }

    /// `x` is a vector or a matrix, with a row for each column.
    pub fn dot(&self, call: Call, x: &Array<T>) -> Result<Array<T>> {
        let mut parts: Vec<_> =
            self.groups.iter().map(|own| own.dot(call, x)).collect::<Result<_>>()?;
        let Some(places) = &self.places else { return Ok(parts.remove(0)) };
        let sums = Array::concatenate(0, &parts);
        let Some(CutRows { pieces, ranks }) = self.cut_rows.as_deref() else {
            return Ok(sums.take(0, places));
        };
        let totals = pieces.dot(call, &sums)?.take(0, ranks);
        Ok(for_each_column(&ranks.equal(NONE), x).select(sums.take(0, places), totals))
    }
}

impl<T: Numeric> Group<T> {
    /// The `chosen` rows, of which none is longer than `width`.
    fn new(rows: &Rows<'_, T>, chosen: &Array<i64>, width: usize) -> Result<Self> {
        // Short rows lie side by side, so that neighbouring threads each take one.
        let (axis, width) =
            if width <= PIECE { (0, width) } else { (1, width.next_multiple_of(GRAIN)) };
        let within = Array::<i64>::arange(chosen.device(), width).insert_axis(1 - axis);
        let [starts, ends] = [0, 1].map(|own| rows.offsets.take(0, chosen + own).insert_axis(axis));
        let is_entry = (&starts + &within).less(ends);
        let entries = is_entry.select(starts + within, 0).known_below(rows.columns.len());
        let columns = is_entry.select(rows.columns.take(0, &entries), NONE);
        let values = rows.values.map(|own| is_entry.select(own.take(0, &entries), T::default()));
        drop((is_entry, entries));
        eval((&columns, Vec::from_iter(&values)))?;
        Ok(Self { columns, values, axis })
    }

    fn dot(&self, call: Call, x: &Array<T>) -> Result<Array<T>> {
        // The padding's values are zeros, but their products with an infinity would not be.
        let is_entry = for_each_column(&self.columns.not_equal(NONE), x);
        let elements = is_entry.select(x.take(0, &self.columns), T::default());
        match &self.values {
            Some(own) => {
                elements.sum_of_products(call, &for_each_column(own, x), &[self.axis as i128])
            }
            None => Ok(elements.sum_axis(self.axis).cast()),
        }
    }
}

/// The groups, and each row's place among them. Within a group, rows are in the order of their `keys`, each below 2³¹.
fn grouped<T: Numeric>(
    rows: &Rows<'_, T>,
    sizes: &[Size],
    keys: &Array<i64>,
) -> Result<(Vec<Group<T>>, Array<i32>)> {
    let widths = Vec::from_iter(sizes.iter().map(|own| own.width as i64));
    let widths = Array::from_vec(keys.device(), [sizes.len()], widths)?;
    let group = widths.searchsorted(rows.offsets.diff(0), Side::Left);
    let order = ((group << 32) + keys).argsort(0).eval()?;
    let (mut groups, mut first) = (Vec::new(), 0);
    for size in sizes {
        groups.push(Group::new(rows, &order.slice_axis(0, first..first + size.rows), size.width)?);
        first += size.rows;
    }
    Ok((groups, order.argsort(0).cast::<i32>().known_below(first).eval()?))
}

/// The offsets of rows that have these lengths.
fn starts_of(lengths: &Array<i64>) -> Result<Array<i64>> {
    lengths.cumsum(0).pad([(1, 0)], 0).eval()
}

/// Makes an array broadcast along the columns of `x`, if that is a matrix.
fn for_each_column<T: Element, U: Element>(array: &Array<T>, x: &Array<U>) -> Array<T> {
    if x.ndim() == 2 { array.insert_axis(-1) } else { array.clone() }
}
