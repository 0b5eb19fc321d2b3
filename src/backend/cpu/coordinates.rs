//! Computes a block of the values that addresses and guards are made of.

use std::sync::atomic::{AtomicU64, Ordering};

use super::walk::{Walk, advance, is_constant};
use crate::ir::Divisor;

pub fn addresses(walk: &Walk<'_>, out: &mut [i64]) {
    map_addresses(walk, out, |address| address, |_, _| false);
}

pub fn quotients(walk: &Walk<'_>, divisor: u64, out: &mut [i64]) {
    let divisor = Divisor::new(divisor, 64);
    let quotient = |address: i64| divisor.divide(address as u64, 64) as i64;
    map_addresses(walk, out, quotient, |least, greatest| {
        least >= 0 && quotient(least) == quotient(greatest)
    });
}

pub fn within(walk: &Walk<'_>, length: u64, out: &mut [u8]) {
    let inside = 0..length as i64;
    let is_inside = |address| u8::from(inside.contains(&address));
    map_addresses(walk, out, is_inside, |least, greatest| {
        greatest < 0 || least >= inside.end || (least >= 0 && greatest < inside.end)
    });
}

/// Applies `function` to each address; but only once to a run between whose ends it `is_flat`.
#[inline(always)]
fn map_addresses<T: Copy>(
    walk: &Walk<'_>,
    out: &mut [T],
    function: impl Fn(i64) -> T,
    is_flat: impl Fn(i64, i64) -> bool,
) {
    let step = walk.step();
    walk.for_each_run(|places, first| {
        let (out, mut address) = (&mut out[places], first);
        let last = step.checked_mul(out.len() as i64 - 1).and_then(|span| first.checked_add(span));
        if last.is_some_and(|last| is_flat(first.min(last), first.max(last))) {
            return out.fill(function(first));
        }
        for out in out {
            (*out, address) = (function(address), advance(address, 1, step));
        }
    });
}

/// Checks indices against the length of an axis.
pub struct Lookup<'a> {
    pub is_signed: bool,
    pub length: u64,
    pub tag: u64,
    pub fault: &'a [AtomicU64; 2],
}

impl Lookup<'_> {
    pub fn run(&self, indices: &[i64], guard: Option<&[u8]>, out: &mut [i64]) {
        let from_start = |index: i64| {
            let wrapped =
                if self.is_signed && index < 0 { index + self.length as i64 } else { index };
            Some(wrapped).filter(|&index| (index as u64) < self.length)
        };
        if let Some(index) = from_start(indices[0]).filter(|_| is_constant(indices)) {
            return out.fill(index);
        }
        for (place, (out, &index)) in out.iter_mut().zip(indices).enumerate() {
            *out = from_start(index).unwrap_or_else(|| {
                if guard.is_none_or(|guard| guard[place] != 0) {
                    self.report(index);
                }
                0
            });
        }
    }

    #[cold]
    fn report(&self, index: i64) {
        let [tag, bits] = self.fault;
        if tag.compare_exchange(0, self.tag, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            bits.store(index as u64, Ordering::Relaxed);
        }
    }
}
