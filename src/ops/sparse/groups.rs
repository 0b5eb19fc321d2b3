//! The form in which a sparse matrix is multiplied: its rows are grouped by length, and each group is padded to a dense
//! matrix of values and one of columns (sliced ELLPACK).
//!
//! A group's product is then a `take` and a sum along an axis. So the schedules of reductions balance the work and fix
//! the order of each sum, and the planner fuses what surrounds them.

use std::iter;

use crate::array::{Array, Numeric, eval};
use crate::error::{Call, Result};
use crate::ops::Side;

/// Rows up to this long lie side by side, so that neighbouring threads each take one. Longer rows lie one after another.
const SHORT_ROW: usize = 16;
/// Long rows are padded to whole packets.
const GRAIN: usize = 4;
/// The column of the padding. It is a valid index, for the last element.
const PADDING: i32 = -1;

#[derive(Clone)]
pub struct Groups<T> {
    groups: Vec<Group<T>>,
    /// Where each row is among those of all the groups. `None` if there is only one.
    places: Option<Array<i32>>,
}

#[derive(Clone)]
struct Group<T> {
    columns: Array<i32>,
    values: Array<T>,
    /// The axis along which each row's entries lie.
    axis: usize,
}

/// The longest row of a group, and how many rows it has.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Size {
    width: usize,
    rows: usize,
}

impl<T: Numeric> Groups<T> {
    pub fn new(offsets: &Array<i64>, columns: &Array<i32>, values: &Array<T>) -> Result<Self> {
        let (device, lengths) = (offsets.device(), offsets.diff(0).eval()?);
        let (widths, counts) = lengths.unique_counts()?;
        let distinct = iter::zip(widths.to_vec()?, counts.to_vec()?)
            .map(|(width, rows)| Size { width: width as usize, rows: rows as usize });
        let launch = device.limits().launch_time() / (T::DTYPE.size() + size_of::<i32>()) as f64;
        let sizes = cheapest_groups(&Vec::from_iter(distinct), launch as usize);

        let widths = Vec::from_iter(sizes.iter().map(|own| own.width as i64));
        let order = match sizes.len() {
            1 => Array::arange(device, lengths.len()),
            count => Array::from_vec(device, [count], widths)?
                .searchsorted(&lengths, Side::Left)
                .argsort(0)
                .eval()?,
        };
        let (mut groups, mut first) = (Vec::new(), 0);
        for Size { width, rows } in sizes {
            let own = order.slice_axis(0, first..first + rows);
            let (axis, width) =
                if width <= SHORT_ROW { (0, width) } else { (1, width.next_multiple_of(GRAIN)) };
            let within = Array::<i64>::arange(device, width).insert_axis(1 - axis);
            let [starts, lengths] =
                [offsets, &lengths].map(|all| all.take(0, &own).insert_axis(axis));
            let is_entry = within.less(lengths);
            let entries = is_entry.select(starts + within, 0).known_below(values.len());
            let columns = is_entry.select(columns.take(0, &entries), PADDING);
            let values = is_entry.select(values.take(0, &entries), T::default());
            drop((is_entry, entries));
            eval((&columns, &values))?;
            groups.push(Group { columns, values, axis });
            first += rows;
        }
        let places =
            (groups.len() > 1).then(|| order.argsort(0).cast::<i32>().known_below(first).eval());
        Ok(Self { groups, places: places.transpose()? })
    }

    /// `x` is a vector or a matrix, with a row for each column.
    pub fn dot(&self, call: Call, x: &Array<T>) -> Result<Array<T>> {
        let sums = |Group { columns, values, axis }: &Group<T>| {
            let (mut is_entry, mut values) = (columns.not_equal(PADDING), values.clone());
            if x.ndim() == 2 {
                (is_entry, values) = (is_entry.insert_axis(2), values.insert_axis(2));
            }
            // The padding's values are zeros, but their products with an infinity would not be.
            let elements = is_entry.select(x.take(0, columns), T::default());
            elements.sum_of_products(call, &values, &[*axis as i128])
        };
        let mut parts: Vec<_> = self.groups.iter().map(sums).collect::<Result<_>>()?;
        Ok(match &self.places {
            Some(places) => Array::concatenate(0, &parts).take(0, places),
            None => parts.remove(0),
        })
    }
}

/// Joins rows of these distinct lengths, in ascending order, into the groups that take the least time. Each costs its
/// padded entries, and a `launch` in the same units.
fn cheapest_groups(distinct: &[Size], launch: usize) -> Vec<Size> {
    // For the first so many lengths: the least cost, where the last group starts, and its rows.
    let mut best = vec![(0, 0, 0)];
    for (last, &Size { width, .. }) in distinct.iter().enumerate() {
        // Once the padding of one length costs more than a launch, a group that stopped short of it would be cheaper.
        let is_worth_padding = |own: &Size| own.rows * (width - own.width) <= launch;
        let starts = (0..=last).rev().take_while(|&start| is_worth_padding(&distinct[start]));
        let choices = starts.scan(0, |rows, start| {
            *rows += distinct[start].rows;
            Some((best[start].0 + launch + *rows * width, start, *rows))
        });
        best.push(choices.min().expect("a length can be a group by itself"));
    }
    let ends =
        iter::successors(Some(distinct.len()), |&end| Some(best[end].1)).take_while(|&end| end > 0);
    let mut groups =
        Vec::from_iter(ends.map(|end| Size { width: distinct[end - 1].width, rows: best[end].2 }));
    groups.reverse();
    // Several groups need one more pass, which puts their rows back in order.
    let rows = distinct.iter().map(|own| own.rows).sum();
    let whole = Size { width: distinct.last().map_or(0, |own| own.width), rows };
    if whole.rows * whole.width <= best[distinct.len()].0 + 2 * rows { vec![whole] } else { groups }
}

#[test]
fn rows_share_a_group_unless_their_padding_costs_more_than_a_launch() {
    let size = |(width, rows)| Size { width, rows };
    let grid = [(3, 4), (4, 4000), (5, 1_000_000)].map(size);
    assert_eq!(cheapest_groups(&grid, 100), [size((5, 1_004_004))]);
    let uneven = [(1, 10), (2, 100_000), (90, 3), (100, 5), (50_000, 1)].map(size);
    assert_eq!(cheapest_groups(&uneven, 1000), [(2, 100_010), (100, 8), (50_000, 1)].map(size));
    assert_eq!(cheapest_groups(&[], 1000), [size((0, 0))]);
}
