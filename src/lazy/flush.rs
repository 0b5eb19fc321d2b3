//! Runs pending work, for each of the reasons that there are.

use std::fmt;
use std::sync::{Arc, Weak};

use foldhash::HashSet;
use parking_lot::Mutex;

use super::graph::{Graph, MemberId};
use super::loops::Lag;
use super::trace::{self, CutPoint, Due, Trace};
use super::unread_indices::emptied;
use super::value::Value;
use crate::device::{Device, Headroom};
use crate::error::{ErrorKind, Result};
use crate::plan::{self, Hold};
use crate::tree::Map;

/// The most values that one plan is asked for: more than can share a kernel.
const MAX_ASKED: usize = 256;
/// Up to this many values that pin memory share a plan, since they often read the same arrays. Any
/// more are entries of a log, which take the same kernel if each has its own plan.
const MAX_FREED_TOGETHER: usize = 4;
/// How many of the newest pending values are searched for readers of an array that is written.
const MAX_READERS: usize = 256;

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

/// What one flush is about.
#[derive(Clone, Copy)]
pub(super) struct Demand<'a> {
    pub device: Device,
    pub flush: Flush,
    /// These must be stored.
    pub asked: &'a [&'a Arc<Value>],
    /// The planner may store any of these.
    pub offered: &'a [Weak<Value>],
    /// What is known of the held values, if there is no `cut` to tell.
    pub hold: Hold,
    pub cut: Option<CutPoint>,
}

/// Stores all of `values`, which are on one device.
pub fn evaluate(values: &[&Arc<Value>]) -> Result<()> {
    if values.iter().all(|value| !value.is_pending()) {
        return Ok(());
    }
    let device = values[0].device;
    if trace::with_own(device, |trace| trace.is_due(Lag::Any)) == Some(true) {
        flush_what_is_due(device, Lag::Any);
    }
    let outcome = values.chunks(MAX_ASKED).try_for_each(|asked| Demand::of(asked).meet());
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
        let outcome = std::iter::repeat_with(|| demand.meet()).find(|outcome| {
            !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutOfRange)
        });
        let has_failed = outcome.is_some_and(|outcome| outcome.is_err());
        trace::with_own(device, |trace| trace.after_flush(values, has_failed));
    }
}

/// Call this before storing `bytes` that come from no plan.
pub(super) fn before_storing(device: Device, bytes: usize) {
    trace::with_own(device, Trace::restart_if_finished);
    let demand = Demand { flush: Flush::Pinned, ..Demand::nothing(device) };
    if demand.is_review_due(bytes) {
        demand.review(usize::MAX);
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
    let demand = Demand { flush: Flush::OutOfMemory, ..Demand::nothing(device) };
    for value in demand.chosen_among(&trace::all_pending(device), Headroom::UseAll) {
        // A value that fails stays pending. Carry on, since the next may be smaller.
        let _ = Demand { asked: &[&value], ..demand }.attempt(Headroom::UseAll, &mut true);
    }
    device.pool().reset_baseline();
}

impl<'a> Demand<'a> {
    #[inline(always)]
    fn nothing(device: Device) -> Self {
        Self {
            device,
            flush: Flush::Asked,
            asked: &[],
            offered: &[],
            hold: Hold::Unknown,
            cut: None,
        }
    }

    #[inline(always)]
    pub fn of(asked: &'a [&'a Arc<Value>]) -> Self {
        Self { asked, ..Self::nothing(asked[0].device) }
    }

    pub fn meet(&self) -> Result<()> {
        let mut has_reviewed = self.flush == Flush::Pinned;
        with_memory_retry(self.device, |headroom| self.attempt(headroom, &mut has_reviewed))
    }

    /// Fills an empty graph. `others` are offered too, and the first of their members is returned.
    #[inline(always)]
    pub fn gather(
        &self,
        graph: &mut Graph,
        others: &[Weak<Value>],
        headroom: Headroom,
    ) -> Result<usize> {
        graph.gather(self.asked)?;
        graph.offer(self.offered);
        let own = graph.ids().count();
        graph.offer(others);
        graph.job.request.is_short_of_memory = headroom == Headroom::UseAll;
        graph.find_holders(|id, value| match self.cut {
            _ if id.index() >= own => Hold::Unknown,
            Some(cut) => cut.hold_on(value),
            None => self.hold,
        });
        Ok(own)
    }

    fn attempt(&self, headroom: Headroom, has_reviewed: &mut bool) -> Result<()> {
        // A demand for empty values is a check already.
        let mut may_check_apart = self.asked.first().is_none_or(|value| value.bytes > 0);
        loop {
            let mut graph = Graph::default();
            self.gather(&mut graph, &[], headroom)?;
            let request = &graph.job.request;
            if request.asked.is_empty() && request.held.is_empty() {
                return Ok(());
            }
            let first = match graph.has_unchecked_indices() {
                true => graph.due_before_check(std::mem::take(&mut may_check_apart)),
                false => Vec::new(),
            };
            if !first.is_empty() {
                drop(graph);
                Demand { flush: self.flush, ..Demand::of(&Vec::from_iter(&first)) }
                    .attempt(headroom, has_reviewed)?;
                continue;
            }
            let ready = graph.job.plan(self.device);
            if !std::mem::replace(has_reviewed, true) {
                let is_due = self.is_review_due(ready.plan.memory.new_bytes());
                if is_due || ready.plan.copied_bytes > 0 {
                    drop(graph);
                    self.review(if is_due { usize::MAX } else { MAX_READERS });
                    continue;
                }
            }
            tracing::debug!(
                target: "ndexpr::flush",
                device = %self.device,
                reason = %self.flush,
                stored = ?Vec::from_iter(ready.plan.results.iter().map(|own| own.reason.to_string())),
                "ran pending work"
            );
            return graph.run(self.device, ready, self.flush, headroom);
        }
    }

    #[inline(always)]
    fn is_review_due(&self, bytes: usize) -> bool {
        trace::with_own(self.device, |trace| trace.is_review_due(bytes, self.flush)) == Some(true)
    }

    /// Shows the planner up to `most` of the thread's other pending values, and stores those that
    /// it picks: they pin memory, or are in the way of a write.
    #[cold]
    fn review(&self, most: usize) {
        let others = trace::with_own(self.device, |trace| trace.pending_before(self.cut, most));
        let Some(others) = others else { return };
        let chosen = self.chosen_among(&others, Headroom::Keep);
        let together = if chosen.len() <= MAX_FREED_TOGETHER { MAX_FREED_TOGETHER } else { 1 };
        for asked in Vec::from_iter(&chosen).chunks(together) {
            // An error is for whoever asks for these values.
            let _ = Demand { flush: Flush::Pinned, ..Demand::of(asked) }.meet();
        }
        trace::with_own(self.device, |trace| trace.after_review(&others));
    }

    /// The values that the planner would store, besides those that this demand has by itself.
    fn chosen_among(&self, others: &[Weak<Value>], headroom: Headroom) -> Vec<Arc<Value>> {
        let mut graph = Graph::default();
        let Ok(own) = self.gather(&mut graph, others, headroom) else { return Vec::new() };
        let results = plan::results(&graph.job.request, self.device.limits());
        let is_chosen =
            |&id: &MemberId| graph[id].operation.is_some() && results[graph[id].node].is_some();
        graph.ids().skip(own).filter(is_chosen).map(|id| Arc::clone(&graph[id].value)).collect()
    }
}

impl Graph {
    /// A plan that checks indices overwrites nothing, so checks and writes can't share one. This is
    /// what must run first: the checks of work that reads an array before it is written, so that the
    /// write need not copy it; or else the updates that no other update follows.
    fn due_before_check(&self, may_check_apart: bool) -> Vec<Arc<Value>> {
        let is_update = |&id: &MemberId| {
            self[id].operation.as_ref().is_some_and(|own| matches!(own.map(), Some(Map::Update(_))))
        };
        let updates = Vec::from_iter(self.ids().filter(is_update));
        let bases = HashSet::from_iter(updates.iter().map(|&id| self[id].operands[0]));
        let (mut reads_base, mut checks) = (Vec::new(), Vec::new());
        for id in self.ids().filter(|_| may_check_apart) {
            let reads = |own: &MemberId| bases.contains(own) || reads_base[own.index()];
            let is_reader = !is_update(&id) && self[id].operands.iter().any(reads);
            let check = is_reader.then(|| emptied(&self[id].value).ok()?).flatten();
            reads_base.push(is_reader && check.is_none());
            checks.extend(check);
        }
        if !checks.is_empty() {
            return checks;
        }
        let last = updates.iter().filter(|&id| !bases.contains(id) && !self[*id].value.may_fail());
        last.map(|&id| Arc::clone(&self[id].value)).collect()
    }
}
