//! Stores pending values: chooses what else to store with them, and when to try again.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::broadcast::Broadcast;
use super::donation::Claim;
use super::evaluation::Job;
use super::graph::{Fate, Fates, Graph};
use super::memory_pressure::with_relief;
use super::value::Value;
use crate::device::Room;
use crate::error::Result;
use crate::exec::run_plan;
use crate::plan::{CHEAP_COST, FAR_LARGER, MANY_POSITIONS};

/// Roots in one plan. More than share a kernel, and so few that searching among them stays quick.
const MAX_ROOTS: usize = 256;

/// Which values to store, of those that the roots read and that someone else still holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extras {
    None,
    /// Reductions, and those that an earlier evaluation has computed already.
    Recomputed,
    /// Those too that a loop has grown along with the root.
    RecomputedOrGrown,
    All,
}

/// Stores all of `roots`, which are on one device.
pub fn evaluate(roots: &[&Arc<Value>]) -> Result<()> {
    roots.chunks(MAX_ROOTS).try_for_each(|roots| evaluate_with(roots, Extras::Recomputed))
}

pub(super) fn evaluate_with(roots: &[&Arc<Value>], extras: Extras) -> Result<()> {
    let Some(first) = roots.first() else { return Ok(()) };
    with_relief(first.device, |room| {
        attempt(roots, if room == Room::UseAll { Extras::None } else { extras }, room)
    })
}

impl Extras {
    pub(super) fn fates(self, graph: &Graph) -> Fates {
        graph.fates(|place| self.includes(graph, place))
    }

    pub(super) fn includes(self, graph: &Graph, place: usize) -> bool {
        let value = &graph.members()[place].value;
        let footprint = value.footprint();
        let was_computed = value.was_computed.load(Ordering::Relaxed);
        let is_wanted = match self {
            Self::None => false,
            Self::Recomputed => was_computed || value.is_reduction,
            Self::RecomputedOrGrown => was_computed || value.is_reduction || footprint.is_grown(),
            Self::All => true,
        };
        let is_spared = || match Broadcast::at(graph, place) {
            Some(Broadcast { cost, .. }) => cost <= CHEAP_COST || is_barely_read(graph, place),
            // A table of distances, say, which the plan may well do without.
            None => {
                value.is_reduction
                    && value.shape.count() >= MANY_POSITIONS
                    && value.bytes / 2 > footprint.input_bytes
                    && (!was_computed || !value.is_product && is_barely_read(graph, place))
            }
        };
        is_wanted && footprint.cost > 0 && !is_spared()
    }
}

/// Whether a member is far larger than the roots and the operands of folds that may read it.
fn is_barely_read(graph: &Graph, place: usize) -> bool {
    let (members, later) = (graph.members(), &graph.members()[place + 1..]);
    let folds = later.iter().filter(|member| member.value.is_reduction);
    let folded = folds.flat_map(|fold| &fold.inputs).map(|&input| &members[input as usize]);
    let mut readers = later.iter().filter(|member| member.is_root()).chain(folded);
    readers
        .all(|reader| members[place].value.shape.count() / FAR_LARGER > reader.value.shape.count())
}

/// Stores every root, or changes nothing.
pub(super) fn attempt(roots: &[&Arc<Value>], extras: Extras, room: Room) -> Result<()> {
    let device = roots[0].device;
    // The usual case has nothing to splice, store besides or overwrite, and so needs no graph.
    let is_kept = |input: &Arc<Value>| !input.is_pending() && Arc::strong_count(input) > 1;
    if let [root] = roots
        && let Some(expression) = root.expression()
        && expression.inputs.iter().all(is_kept)
    {
        let mut job = Job::default();
        job.copy(root, &expression);
        return run_plan(device, &job, &job.plan(device), room, |_| None).map(drop);
    }

    // Declared first, to be dropped after the graph.
    let _bar;
    let graph = Graph::gather(roots);
    let fates = extras.fates(&graph);
    if !fates.contains(&Fate::Result) {
        return Ok(());
    }
    let mut job = Job::default();
    job.splice(&graph, &fates);
    _bar = run_plan(device, &job, &job.plan(device), room, |plan| {
        Claim::on(&graph, &fates, &job, plan)
    })?;
    mark_computed(&graph, &fates);
    Ok(())
}

/// Notes which pending values a kernel has just computed on its way.
#[inline(always)]
pub(super) fn mark_computed(graph: &Graph, fates: &[Fate]) {
    for (member, &fate) in graph.members().iter().zip(fates) {
        if fate == Fate::Survives && member.is_pending() {
            member.value.was_computed.store(true, Ordering::Relaxed);
        }
    }
}
