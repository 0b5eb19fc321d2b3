//! Runs pending work, for each of the reasons that there are.

use std::fmt;
use std::sync::Arc;

use super::demand::Demand;
use super::loops::Lag;
use super::trace::{self, Due, Trace};
use super::value::Value;
use crate::device::Device;
use crate::error::Result;

/// The most values that one plan is asked for: more than can share a kernel.
const MAX_ASKED: usize = 256;

/// Why pending work runs. Only `OutOfMemory` can depend on what other threads do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    Asked,
    Loop,
    Full,
    Pinned,
    OutOfMemory,
}

impl fmt::Display for Flush {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Asked => "a value was asked for",
            Self::Loop => "a loop had repeated",
            Self::Full => "the trace of pending work was full",
            Self::Pinned => "pending work kept far more memory alive than it would take",
            Self::OutOfMemory => "memory ran out",
        })
    }
}

/// Stores all of `values`, which are on one device.
#[inline]
pub fn evaluate(values: &[&Arc<Value>]) -> Result<()> {
    evaluate_as(values, false)
}

/// `is_check` is as in [`Demand`].
pub(super) fn evaluate_as(values: &[&Arc<Value>], is_check: bool) -> Result<()> {
    if values.iter().any(|value| value.is_pending()) {
        store(values, is_check)?;
    }
    values.iter().try_for_each(|value| value.catch_up())
}

#[inline(always)]
fn store(values: &[&Arc<Value>], is_check: bool) -> Result<()> {
    let device = values[0].device;
    if trace::with_own(device, |trace| trace.is_due(Lag::Any)) == Some(true) {
        flush_what_is_due(device, Lag::Any);
    }
    let outcome = values
        .chunks(MAX_ASKED)
        .try_for_each(|asked| Demand { is_check, ..Demand::of(asked) }.meet());
    if trace::with_own(device, Trace::after_asking) == Some(true) {
        flush_what_is_due(device, Lag::WholeTurn);
    }
    outcome
}

#[inline(never)]
pub(super) fn flush_what_is_due(device: Device, lag: Lag) {
    let take_due = || trace::with_own(device, |trace| trace.take_due(lag)).flatten();
    while let Some(Due { flush, cut, values }) = take_due() {
        let demand = Demand { flush, offered: &values, cut: Some(cut), ..Demand::nothing(device) };
        // A bad index fails only the values that depend on it, and the rest can then go ahead.
        let outcome = std::iter::repeat_with(|| demand.meet())
            .find(|outcome| !outcome.as_ref().is_err_and(|error| error.kind().is_in_elements()));
        let has_failed = outcome.is_some_and(|outcome| outcome.is_err());
        trace::with_own(device, |trace| trace.after_flush(values, has_failed));
    }
}
