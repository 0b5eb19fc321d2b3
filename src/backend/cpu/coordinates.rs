//! Computes a block of the integers that addresses and guards are made of: indices, quotients and
//! bounds checks.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};

use ndexpr_simd::vectorised;

use super::walk::{Walk, advance};
use crate::ir::Divisor;

/// Fewer equal values than this are quicker to compute one by one.
const SHORT_RUN: u64 = 8;

pub fn addresses(walk: &Walk<'_>, out: &mut [i64]) {
    vectorised(
        #[inline(always)]
        move || {
            let step = walk.step();
            walk.for_each_row(
                #[inline(always)]
                |range, first| {
                    out[range]
                        .iter_mut()
                        .zip(0..)
                        .for_each(|(out, index)| *out = advance(first, index, step));
                },
            );
            for (term, &stride) in walk.terms.iter().zip(&walk.strides.term_strides) {
                out.iter_mut()
                    .zip(*term)
                    .for_each(|(out, &term)| *out = advance(*out, term, stride));
            }
        },
    );
}

pub fn quotients(walk: &Walk<'_>, length: u64, out: &mut [i64]) {
    let divisor = Divisor::new(length, 64);
    let quotient = |address: i64| divisor.divide(address as u64, 64) as i64;
    let has_long_runs = length / SHORT_RUN >= walk.step().unsigned_abs();
    map_addresses(walk, out, quotient, |address| {
        (has_long_runs && address >= 0).then(|| {
            let least = quotient(address) * length as i64;
            least..=least.saturating_add(length as i64 - 1)
        })
    });
}

pub fn within(walk: &Walk<'_>, length: u64, out: &mut [u8]) {
    let end = length as i64;
    let is_inside = |address| u8::from((0..end).contains(&address));
    map_addresses(walk, out, is_inside, |address| Some(region_of(address, end)));
}

/// The addresses before `0..end`, within it or after it: whichever this one is among.
#[inline(always)]
pub fn region_of(address: i64, end: i64) -> RangeInclusive<i64> {
    match address {
        ..0 => i64::MIN..=-1,
        _ if address < end => 0..=end - 1,
        _ => end..=i64::MAX,
    }
}

/// Applies `function` to each address. If `alike` returns a range of addresses that all have the
/// same result, `function` is called once for the whole range.
#[inline(always)]
fn map_addresses<T: Copy>(
    walk: &Walk<'_>,
    out: &mut [T],
    function: impl Fn(i64) -> T,
    alike: impl Fn(i64) -> Option<RangeInclusive<i64>>,
) {
    let step = walk.step();
    walk.for_each_run(
        #[inline(always)]
        |range, mut address| {
            let mut rest = &mut out[range];
            while rest.len() >= SHORT_RUN as usize
                && let Some(alike) = alike(address)
            {
                let distance =
                    address.abs_diff(if step < 0 { *alike.start() } else { *alike.end() });
                let steps = match step.unsigned_abs() {
                    1 => distance,
                    stride => distance.checked_div(stride).unwrap_or(u64::MAX),
                };
                let len = steps.min(rest.len() as u64 - 1) as usize + 1;
                rest[..len].fill(function(address));
                (rest, address) = (&mut rest[len..], advance(address, len as i64, step));
            }
            for out in rest {
                (*out, address) = (function(address), advance(address, 1, step));
            }
        },
    );
}

/// Checks indices against the length of an axis.
pub struct Lookup<'a> {
    pub is_signed: bool,
    pub length: u64,
    /// The tag to report a bad index with, and the fault buffer. `None` if no index can be bad.
    pub check: Option<(u64, &'a [AtomicU64; 2])>,
}

impl Lookup<'_> {
    pub fn run(&self, indices: &[i64], guard: Option<&[u8]>, out: &mut [i64]) {
        let Self { is_signed, length, .. } = *self;
        let from_start = move |index: i64| {
            let wrapped = if is_signed && index < 0 { index + length as i64 } else { index };
            (wrapped, (wrapped as u64) < length)
        };
        let are_inside = vectorised(
            #[inline(always)]
            move || {
                out.iter_mut().zip(indices).fold(true, |are_inside, (out, &index)| {
                    let (wrapped, is_inside) = from_start(index);
                    *out = if is_inside { wrapped } else { 0 };
                    are_inside & is_inside
                })
            },
        );
        let is_bad =
            |&lane: &usize| !from_start(indices[lane]).1 && guard.is_none_or(|own| own[lane] != 0);
        if !are_inside && let Some(lane) = (0..indices.len()).find(is_bad) {
            self.report(indices[lane]);
        }
    }

    #[cold]
    fn report(&self, index: i64) {
        if let Some((own_tag, [tag, bits])) = self.check
            && tag.compare_exchange(0, own_tag, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        {
            bits.store(index as u64, Ordering::Relaxed);
        }
    }
}
