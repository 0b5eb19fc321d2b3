//! Sorts along the last axis.
//!
//! A short row is sorted by one kernel. A long one takes a radix sort from the lowest digit up. Each pass
//! counts the digits in each span of the row, finds by a running sum where each span's elements with each
//! digit go, and then moves them there.

use crate::array::{Array, Element, LibraryLaunch, Ordered};
use crate::backend::cpu;
use crate::device::{Device, Engine};
use crate::error::{Call, Result};
use crate::ir::library::{Algorithm, DIGIT_BITS, LibrarySizes, RADIX};
use crate::ir::{DType, Shape};
use crate::schedule::{MAX_TILE, longest_sorted_row};

/// Enough spans to even out the end of a pass, and few enough that their counts are quickly summed.
const SPANS_PER_UNIT: usize = 32;
/// A span's counts have 32 bits.
const MAX_SPAN: usize = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Ascending,
    Descending,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Values,
    /// The values, but either zero or any NaN will do for another.
    Numbers,
    Indices,
    Both,
}

/// Elements, and the columns that they came from. Whichever was not [`Wanted`] is as before the sort.
#[derive(Clone)]
pub struct Sorted<T> {
    pub values: Array<T>,
    pub columns: Array<i64>,
}

impl<T: Element> Sorted<T> {
    /// Swaps `axis` with the last.
    pub fn swap_axes(self, axis: usize) -> Self {
        Self { values: self.values.swap_axes(axis, -1), columns: self.columns.swap_axes(axis, -1) }
    }
}

/// The longest row that one kernel sorts.
pub fn longest_short_row(device: &Device, dtype: DType) -> usize {
    match device.engine() {
        Engine::Cpu(_) => cpu::library::LONGEST_SORTED_ROW,
        Engine::Gpu(..) => longest_sorted_row(dtype, device.limits()),
    }
}

/// The sizes for a pass over rows of this shape, which is not empty.
pub fn sizes_for(device: &Device, shape: &Shape, order: Order) -> LibrarySizes {
    let row_length = shape[shape.len() - 1];
    let unit = match device.engine() {
        Engine::Cpu(_) => cpu::library::MIN_SPAN,
        Engine::Gpu(..) => MAX_TILE,
    };
    let spans = device.limits().compute_units * SPANS_PER_UNIT;
    let span_length =
        shape.count().div_ceil(spans).min(row_length).next_multiple_of(unit).min(MAX_SPAN);
    let is_descending = order == Order::Descending;
    LibrarySizes { row_length, span_length, is_descending, ..LibrarySizes::default() }
}

impl<T: Ordered> Array<T> {
    pub(super) fn sort_rows(&self, call: Call, order: Order, wanted: Wanted) -> Result<Sorted<T>> {
        self.sort_rows_keeping(call, order, wanted, usize::MAX)
    }

    /// Gives at least the `first` of each row's order. A short row stores no more.
    pub(super) fn sort_rows_keeping(
        &self,
        call: Call,
        order: Order,
        wanted: Wanted,
        first: usize,
    ) -> Result<Sorted<T>> {
        let (device, shape) = (self.device(), self.try_shape()?);
        let length = shape[shape.len() - 1];
        let is_short = length <= longest_short_row(device, T::DTYPE);
        let kept =
            [&shape[..shape.len() - 1], &[if is_short { length.min(first) } else { length }]]
                .concat();
        let columns = Array::arange(device, length).broadcast(&shape[..]);
        let unsorted = Sorted { values: self.clone(), columns };
        if length == 1 || shape.count() == 0 {
            return Ok(unsorted);
        }
        let has_indices = matches!(wanted, Wanted::Indices | Wanted::Both);
        let mut sizes = sizes_for(device, shape, order);
        if let Engine::Gpu(..) = device.engine() {
            // With short spans, the groups that run together write side by side, and complete each other's
            // cache lines. That matters most where indices move too.
            sizes.span_length = sizes.span_length.min(MAX_TILE * if has_indices { 1 } else { 2 });
        }
        let with_outputs = |launch: LibraryLaunch| {
            launch
                .output("sorted", T::DTYPE, (wanted != Wanted::Indices).then_some(&kept[..]))
                .output("columns", DType::I64, has_indices.then_some(&kept[..]))
        };
        let last = if is_short {
            sizes.span_length = length.min(first);
            let is_stable = has_indices || wanted == Wanted::Values && T::DTYPE.is_float();
            LibraryLaunch::new(call, Algorithm::SortRows { is_stable }, sizes).input("values", self)
        } else if u32::try_from(length).is_ok() {
            let indices = has_indices.then(|| unsorted.columns.cast::<u32>());
            self.all_passes_but_the_last(call, sizes, indices)?
        } else {
            let indices = has_indices.then(|| unsorted.columns.clone());
            self.all_passes_but_the_last(call, sizes, indices)?
        };
        let outputs = with_outputs(last).run()?;
        Ok(Sorted {
            values: outputs.get("sorted").unwrap_or(unsorted.values),
            columns: outputs.get("columns").map_or(unsorted.columns, |own| own.known_below(length)),
        })
    }

    /// Returns the last pass, which has yet to be given its outputs.
    fn all_passes_but_the_last<I: Element>(
        &self,
        call: Call,
        mut sizes: LibrarySizes,
        mut indices: Option<Array<I>>,
    ) -> Result<LibraryLaunch> {
        let (shape, mut values) = (self.shape(), self.clone());
        loop {
            let counts = values.count_digits(call, sizes, None)?;
            let counts = counts.reshape([counts.shape()[0], RADIX * sizes.span_count()]);
            let pass = LibraryLaunch::new(call, Algorithm::Distribute, sizes)
                .input("values", &values)
                .input("indices", indices.as_ref())
                .input("starts", &(counts.cumsum(1) - counts.cast::<u64>()));
            sizes.shift += DIGIT_BITS;
            if sizes.shift == T::DTYPE.bits() {
                return Ok(pass);
            }
            let pass = pass.output("sorted", T::DTYPE, shape);
            let outputs =
                pass.output("columns", I::DTYPE, indices.is_some().then_some(shape)).run()?;
            (values, indices) =
                (outputs.get("sorted").expect("it is listed"), outputs.get("columns"));
        }
    }

    /// The counts by row, digit and span.
    pub(super) fn count_digits(
        &self,
        call: Call,
        sizes: LibrarySizes,
        prefixes: Option<&Array<u64>>,
    ) -> Result<Array<u32>> {
        LibraryLaunch::new(call, Algorithm::CountDigits, sizes)
            .input("values", self)
            .input("prefixes", prefixes)
            .giving("counts", &[self.len() / sizes.row_length, RADIX, sizes.span_count()])
    }
}
