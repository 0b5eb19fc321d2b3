//! Breaks a block of positions into *runs*, along which an address moves in equal steps.
//!
//! A run ends with its row (unless the rows are contiguous), or where a *term* changes. A term is a
//! computed value that the address depends on, such as a looked-up index.

use std::iter;
use std::ops::Range;

use num_traits::PrimInt;
use smallvec::SmallVec;

use crate::ir::{LaunchSizes, Strides};

const MAX_SINGLE_RUNS: usize = 4;
const SAMPLED_POSITIONS: usize = 8;

pub type Coordinates = SmallVec<[usize; 4]>;

/// The coordinates of a row-major position.
pub fn coordinates_of(position: usize, extents: &[usize]) -> Coordinates {
    let mut at = Coordinates::from_elem(0, extents.len());
    locate(position, extents, &mut at);
    at
}

/// Writes the coordinates of a row-major position to `at`.
#[inline(always)]
pub fn locate(mut position: usize, extents: &[usize], at: &mut [usize]) {
    for axis in (1..extents.len()).rev() {
        (position, at[axis]) = (position / extents[axis], position % extents[axis]);
    }
    at[0] = position;
}

#[inline(always)]
pub fn address_at(at: &[usize], strides: &Strides) -> i64 {
    let steps = iter::zip(at, &strides.axis_strides);
    steps.fold(strides.offset, |sum, (&at, &stride)| advance(sum, at as i64, stride))
}

/// Moves an address by `count` strides. It wraps, since an address that a guard rules out may be
/// anything.
#[inline(always)]
pub fn advance(address: i64, count: i64, stride: i64) -> i64 {
    address.wrapping_add(count.wrapping_mul(stride))
}

/// Whether all the values are equal, at the speed of `memcmp`.
#[inline(always)]
pub fn is_constant<T: PartialEq>(values: &[T]) -> bool {
    values[1..] == values[..values.len() - 1]
}

/// How many leading values equal the first. `values` must not be empty.
#[inline(always)]
pub fn run_length<T: PrimInt>(values: &[T]) -> usize {
    const AT_ONCE: usize = 16;
    let first = values[0];
    // This vectorises on any processor, which a comparison of 64 bits would not.
    let differences =
        |chunk: &[T; AT_ONCE]| chunk.iter().fold(T::zero(), |bits, &value| bits | (value ^ first));
    let alike = values.as_chunks().0.iter().take_while(|chunk| differences(chunk).is_zero());
    let whole = AT_ONCE * alike.count();
    whole + values[whole..].iter().take_while(|&&value| value == first).count()
}

/// Consecutive positions, seen through one access.
pub struct Walk<'a> {
    pub sizes: &'a LaunchSizes,
    pub strides: &'a Strides,
    /// The coordinates of the first position.
    pub start: &'a [usize],
    pub len: usize,
    /// Each term of the address, at each position.
    pub terms: SmallVec<[&'a [i64]; 2]>,
}

impl Walk<'_> {
    /// What the address gains from one position of a run to the next.
    pub fn step(&self) -> i64 {
        self.strides.row_stride()
    }

    /// Whether terms seem to end a run every few positions, to judge by the middle of the block.
    #[inline(always)]
    pub fn has_varying_terms(&self) -> bool {
        let middle = self.len / 2..self.len / 2 + SAMPLED_POSITIONS;
        self.terms
            .iter()
            .filter_map(|term| term.get(middle.clone()))
            .any(|own| run_length(own) < own.len())
    }

    /// Calls `visit` with each run's range of indices in the block, and the run's first address.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(Range<usize>, i64)) {
        if self.terms.is_empty() {
            return self.for_each_row(visit);
        }
        let with_terms = |address: i64, index: usize| {
            let terms = iter::zip(&self.terms, &self.strides.term_strides);
            terms.fold(address, |sum, (term, &stride)| advance(sum, term[index], stride))
        };
        self.for_each_row(
            #[inline(always)]
            |mut indices, mut address| {
                // A roll's terms change only twice along a row, so its runs are long. After several runs
                // of one element, searching is not worth its cost.
                let mut single_runs = 0;
                while !indices.is_empty() && single_runs < MAX_SINGLE_RUNS {
                    let first = indices.start;
                    let len = (self.terms.iter())
                        .fold(indices.len(), |len, term| run_length(&term[first..first + len]));
                    visit(first..first + len, with_terms(address, first));
                    (indices.start, address) =
                        (first + len, advance(address, len as i64, self.step()));
                    single_runs = if len == 1 { single_runs + 1 } else { 0 };
                }
                let step = self.step();
                if let ([term], &[stride]) = (&self.terms[..], &self.strides.term_strides[..]) {
                    for (index, &term) in indices.clone().zip(&term[indices]) {
                        visit(index..index + 1, advance(address, term, stride));
                        address = address.wrapping_add(step);
                    }
                    return;
                }
                for index in indices {
                    visit(index..index + 1, with_terms(address, index));
                    address = address.wrapping_add(step);
                }
            },
        );
    }

    /// Like `for_each_run`, but a run also ends where the guard changes. A run whose guard is 0 has
    /// no address. Finding such a run takes longer than a call, so one copy of this serves every `visit`.
    pub fn for_each_guarded_run(
        &self,
        guard: &[u8],
        visit: &mut dyn FnMut(Range<usize>, Option<i64>),
    ) {
        self.for_each_run(
            #[inline(always)]
            |mut range, mut address| {
                while !range.is_empty() {
                    let (first, len) = (
                        range.start,
                        if range.len() == 1 { 1 } else { run_length(&guard[range.clone()]) },
                    );
                    visit(first..first + len, (guard[first] != 0).then_some(address));
                    (range.start, address) =
                        (first + len, advance(address, len as i64, self.step()));
                }
            },
        );
    }

    /// Like `for_each_run`, but ignores the terms, so that only the end of a row ends a run.
    #[inline(always)]
    pub fn for_each_row(&self, mut visit: impl FnMut(Range<usize>, i64)) {
        let (extents, strides) = (&self.sizes.extents[..], &self.strides.axis_strides[..]);
        let (&column, row) = self.start.split_last().expect("a kernel has an axis");
        let row_length = self.sizes.row_length();
        let mut row_address = address_at(row, self.strides);
        let mut done =
            if self.strides.is_contiguous { self.len } else { self.len.min(row_length - column) };
        visit(0..done, advance(row_address, column as i64, self.step()));
        if done == self.len {
            return;
        }
        let mut row = Coordinates::from_slice(row);
        let row = &mut row[..];
        while done < self.len {
            for axis in (0..row.len()).rev() {
                row[axis] += 1;
                row_address = row_address.wrapping_add(strides[axis]);
                if row[axis] < extents[axis] {
                    break;
                }
                row[axis] = 0;
                row_address = advance(row_address, -(extents[axis] as i64), strides[axis]);
            }
            let end = self.len.min(done + row_length);
            visit(done..end, row_address);
            done = end;
        }
    }
}

/// Cuts a range into pieces of up to this length.
#[inline(always)]
pub fn pieces(mut range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    // `step_by` would divide.
    std::iter::from_fn(move || {
        let start = range.start;
        range.start = range.end.min(start + length);
        (start < range.end).then_some(start..range.start)
    })
}
