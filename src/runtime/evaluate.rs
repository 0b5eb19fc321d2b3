//! Stores pending values: chooses what else to store with them, and runs the plan.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::Device;
use super::graph::{Fate, Fates, Graph, Member};
use super::job::Job;
use super::pool::{Buffer, Room};
use super::relief::with_relief;
use super::reuse::Claim;
use super::value::Value;
use crate::backend::Bindings;
use crate::error::Result;

use crate::plan::{Launch, Place};

/// Roots in one plan. Far more than share a kernel, and few enough to keep planning quick.
const MAX_ROOTS: usize = 1024;
/// Work up to this cost is quicker to redo than to read, if it is larger than its inputs.
const CHEAP_COST: u32 = 16;
const FAR_LARGER: usize = 4;

/// Which values to store, of those that the roots read and that someone else still holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extras {
    None,
    /// Those that an earlier evaluation has computed already.
    Recomputed,
    /// Those too that a loop has grown along with the root.
    RecomputedOrGrown,
}

/// Stores all of `roots`, which are on one device.
pub fn evaluate(roots: &[&Arc<Value>]) -> Result<()> {
    roots.chunks(MAX_ROOTS).try_for_each(|roots| evaluate_with(roots, Extras::Recomputed))
}

pub(super) fn evaluate_overgrown(root: &Arc<Value>) -> Result<()> {
    evaluate_with(&[root], Extras::RecomputedOrGrown)
}

fn evaluate_with(roots: &[&Arc<Value>], extras: Extras) -> Result<()> {
    with_relief(roots[0].device, |room| {
        attempt(roots, if room == Room::UseAll { Extras::None } else { extras }, room)
    })
}

impl Extras {
    pub(super) fn fates(self, graph: &Graph) -> Fates {
        graph.fates(|place| self.includes(&graph.members()[place]))
    }

    fn includes(self, member: &Member) -> bool {
        let footprint = member.value.footprint();
        let was_computed = member.value.was_computed.load(Ordering::Relaxed);
        let is_wanted = match self {
            Self::None => false,
            Self::Recomputed => was_computed,
            Self::RecomputedOrGrown => was_computed || footprint.is_grown(),
        };
        let is_cheap_broadcast = footprint.cost <= CHEAP_COST
            && member.value.bytes() / FAR_LARGER > footprint.input_bytes;
        is_wanted && !is_cheap_broadcast && footprint.cost > 0
    }
}

/// Stores every root, or changes nothing.
pub(super) fn attempt(roots: &[&Arc<Value>], extras: Extras, room: Room) -> Result<()> {
    // Declared first, to be dropped after the graph.
    let _bar;
    let graph = Graph::gather(roots);
    let fates = extras.fates(&graph);
    if !fates.contains(&Fate::Result) {
        return Ok(());
    }
    let job = Job::new(&graph, &fates);
    let device = roots[0].device;
    let ready = job.plan(device);
    let mut run = Run { device, graph: &graph, job: &job, room, written: SmallVec::new() };
    (0..ready.plan.buffer_count).for_each(|_| run.written.push(None));

    let mut claim = None;
    for (place, (launch, executable)) in
        ready.plan.launches.iter().zip(&ready.executables).enumerate()
    {
        let geometry = launch.geometry(&job.lengths);
        let has_work = geometry.count() > 0;
        let variant =
            has_work.then(|| executable.variant_for(&launch.kernel, &geometry)).transpose()?;
        // Only the last launch may overwrite an input, since nothing can fail after it.
        if place + 1 == ready.plan.launches.len() {
            claim = Claim::on(&graph, &fates, &job, launch);
        }
        let mut bindings = Bindings::default();
        run.bind(&mut bindings, launch, geometry.count(), claim.as_mut())?;
        if let Some(variant) = variant {
            // SAFETY: the plan ties each slot to a buffer of the kernel's type and geometry, which
            // `graph` or `run` keeps alive. An output is new, or a dense input that is claimed.
            unsafe { variant.launch(&geometry, &bindings) }?;
            device.count(|stats| stats.launches += 1);
            tracing::trace!(target: "ndexpr::launch", %device, extents = ?geometry.extents, "launched a kernel");
        }
        launch.releases.iter().for_each(|&buffer| run.written[buffer] = None);
    }

    let results = &ready.plan.results;
    let results = results.iter().enumerate().map(|(place, &buffer)| {
        match results[place + 1..].contains(&buffer) {
            true => Arc::clone(run.written(buffer)),
            false => run.written[buffer].take().expect("every result is written"),
        }
    });
    match claim {
        Some(claim) => _bar = claim.publish(results),
        None => job
            .results
            .iter()
            .zip(results)
            .for_each(|(&place, buffer)| publish(&graph.members()[place].value, buffer)),
    }
    for (member, _) in graph.members().iter().zip(fates).filter(|(_, fate)| *fate == Fate::Survives)
    {
        if member.is_pending() {
            member.value.was_computed.store(true, Ordering::Relaxed);
        }
    }
    Ok(())
}

/// Of threads that raced to compute a value, the first one's result is kept.
fn publish(value: &Value, buffer: Arc<Buffer>) {
    if let Some(reservation) = value.reserve() {
        reservation.store(buffer);
    }
}

/// The buffers of a plan that is under way.
struct Run<'a> {
    device: Device,
    graph: &'a Graph,
    job: &'a Job,
    room: Room,
    written: SmallVec<[Option<Arc<Buffer>>; 4]>,
}

impl Run<'_> {
    fn written(&self, buffer: usize) -> &Arc<Buffer> {
        self.written[buffer]
            .as_ref()
            .expect("a plan reads a buffer between its store and its release")
    }

    /// Fills the slots of a launch over `count` positions, and finds memory for its outputs.
    fn bind(
        &mut self,
        bindings: &mut Bindings,
        launch: &Launch,
        count: usize,
        mut claim: Option<&mut Claim<'_>>,
    ) -> Result<()> {
        for &slot in &launch.numbers {
            bindings.numbers.push(self.job.numbers[slot]);
        }
        for &place in &launch.loads {
            bindings.inputs.push(match place {
                Place::Input(slot) => self.graph.members()[self.job.inputs[slot]].buffer().block,
                Place::Written(buffer) => self.written(buffer).block,
            });
        }
        for (&place, dtype) in launch.stores.iter().zip(launch.kernel.store_types()) {
            let buffer = match claim.as_mut().and_then(|claim| claim.take_buffer(dtype)) {
                Some(reused) => reused,
                None => {
                    Arc::new(self.device.allocate(count.saturating_mul(dtype.size()), self.room)?)
                }
            };
            bindings.outputs.push(buffer.block);
            self.written[place] = Some(buffer);
        }
        Ok(())
    }
}
