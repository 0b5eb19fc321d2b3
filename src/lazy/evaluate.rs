//! Stores pending values, and tries again if memory runs short.

use std::sync::Arc;

use super::evaluation::attempt;
use super::extras::Extras;
use super::memory_pressure::with_memory_retry;
use super::value::Value;
use crate::device::Headroom;
use crate::error::Result;

/// The most roots in one plan: more than can share a kernel, but few enough to search quickly.
const MAX_ROOTS: usize = 256;

/// Stores all of `roots`, which are on one device.
pub fn evaluate(roots: &[&Arc<Value>]) -> Result<()> {
    roots.chunks(MAX_ROOTS).try_for_each(|roots| evaluate_with(roots, Extras::Recomputed))
}

pub(super) fn evaluate_with(roots: &[&Arc<Value>], extras: Extras) -> Result<()> {
    let Some(first) = roots.first() else { return Ok(()) };
    with_memory_retry(first.device, |headroom| {
        attempt(roots, if headroom == Headroom::UseAll { Extras::None } else { extras }, headroom)
    })
}
