//! Finds the pending values that keep far more memory alive than they would take, and stores them.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::demand::{Demand, Searches};
use super::flush::Flush;
use super::graph::Graph;
use super::member::MemberId;
use super::trace::{self, Trace};
use super::value::Value;
use crate::device::{Device, Headroom};
use crate::error::{ErrorKind, Result};

/// Up to this many values that pin memory share a plan, since they often read the same arrays. Any
/// more are entries of a log, which take the same kernel if each has its own plan.
const MAX_FREED_TOGETHER: usize = 4;

/// Call this before storing `bytes` that come from no plan.
pub(super) fn before_storing(device: Device, bytes: usize) {
    let is_due = |trace: &mut Trace| {
        trace.restart_if_finished();
        trace.is_search_due(bytes, 0, Flush::Pinned)
    };
    if trace::with_own(device, is_due) == Some(true) {
        Demand { flush: Flush::Pinned, ..Demand::nothing(device) }.store_pinning(usize::MAX, &[]);
    }
}

/// Runs `allocating`. If memory runs out, frees pinned storage and runs it once more.
#[inline(always)]
pub fn with_memory_retry<T>(
    device: Device,
    mut allocating: impl FnMut(Headroom) -> Result<T>,
) -> Result<T> {
    match allocating(Headroom::Keep) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            free_pinned_memory(device);
            allocating(Headroom::UseAll)
        }
        outcome => outcome,
    }
}

/// Lets one thread at a time respond to a lack of memory. Two at once would each skip the values
/// that the other is looking at.
#[derive(Default)]
struct Freeing(Mutex<()>);

/// Stores every thread's values that are smaller than the storage which they keep alive.
#[cold]
fn free_pinned_memory(device: Device) {
    let _freeing = device.state::<Freeing>().0.lock();
    #[cfg(feature = "fft")]
    super::constants::forget_constants(device);
    let demand = Demand { flush: Flush::OutOfMemory, ..Demand::nothing(device) };
    for value in demand.chosen_among(&trace::all_pending(device), Headroom::UseAll) {
        // A value that fails stays pending. Carry on, since the next may be smaller.
        let _ = Demand { asked: &[&value], ..demand }
            .attempt(Headroom::UseAll, &mut Searches::default());
    }
    device.pool().reset_baseline();
}

impl Demand<'_> {
    /// Shows the planner up to `most` of the thread's other pending values, and stores those that
    /// it picks: they pin memory, or are in the way of a write. It leaves those made at the
    /// `decided` times, which a plan has just chosen not to store.
    #[cold]
    pub fn store_pinning(&self, most: usize, decided: &[u64]) {
        let others = trace::with_own(self.device, |trace| trace.pending_before(self.cut, most));
        let Some(others) = others else { return };
        let mut chosen = self.chosen_among(&others, Headroom::Keep);
        chosen.retain(|value| !decided.contains(&value.stamp.made()));
        let together = if chosen.len() <= MAX_FREED_TOGETHER { MAX_FREED_TOGETHER } else { 1 };
        for asked in Vec::from_iter(&chosen).chunks(together) {
            // An error is for whoever asks for these values.
            let _ = Demand { flush: Flush::Pinned, ..Demand::of(asked) }.meet();
        }
        trace::with_own(self.device, |trace| trace.after_search(&others));
    }

    /// The values that the planner would store, besides those that this demand has by itself.
    fn chosen_among(&self, others: &[Weak<Value>], headroom: Headroom) -> Vec<Arc<Value>> {
        let mut graph = Graph::default();
        let Ok(own) = self.gather(&mut graph, others, headroom) else { return Vec::new() };
        let results = graph.job.results(self.device);
        let is_chosen = |&id: &MemberId| graph[id].is_pending && results[graph[id].node].is_some();
        graph.ids().skip(own).filter(is_chosen).map(|id| Arc::clone(&graph[id].value)).collect()
    }
}
