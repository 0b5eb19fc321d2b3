//! Breaks a block of positions into runs, along which an address moves in equal steps.

use std::iter;
use std::ops::Range;

use num_traits::PrimInt;
use smallvec::SmallVec;

use crate::ir::{LaunchSizes, Strides};

const MAX_SINGLE_PLACES: usize = 4;

pub type Coordinates = SmallVec<[usize; 4]>;

/// The coordinates of a row-major position.
pub fn coordinates_of(position: usize, extents: &[usize]) -> Coordinates {
    let mut at = Coordinates::from_elem(0, extents.len());
    locate(position, extents, &mut at);
    at
}

/// The same, written to `at`.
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

/// Addresses wrap, since one that a guard rules out may be anything.
#[inline(always)]
pub fn advance(address: i64, count: i64, stride: i64) -> i64 {
    address.wrapping_add(count.wrapping_mul(stride))
}

/// Whether all are equal, at the speed of `memcmp`.
#[inline(always)]
pub fn is_constant<T: PartialEq>(values: &[T]) -> bool {
    values[1..] == values[..values.len() - 1]
}

/// How many of the first `values` are equal, of which there is at least one.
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

    /// Visits each run's places in the block, with the address of the first.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(Range<usize>, i64)) {
        if self.terms.is_empty() {
            return self.for_each_row(visit);
        }
        let with_terms = |address: i64, place: usize| {
            let terms = iter::zip(&self.terms, &self.strides.term_strides);
            terms.fold(address, |sum, (term, &stride)| advance(sum, term[place], stride))
        };
        self.for_each_row(|mut places, mut address| {
            // A roll's terms change twice in a row. Those that keep changing are not worth a search.
            let mut single_places = 0;
            while !places.is_empty() && single_places < MAX_SINGLE_PLACES {
                let first = places.start;
                let len = (self.terms.iter())
                    .fold(places.len(), |len, term| run_length(&term[first..first + len]));
                visit(first..first + len, with_terms(address, first));
                (places.start, address) = (first + len, advance(address, len as i64, self.step()));
                single_places = if len == 1 { single_places + 1 } else { 0 };
            }
            for place in places {
                visit(place..place + 1, with_terms(address, place));
                address = address.wrapping_add(self.step());
            }
        });
    }

    /// The same for the part of the block in each row, and without the terms.
    #[inline(always)]
    fn for_each_row(&self, mut visit: impl FnMut(Range<usize>, i64)) {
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
