//! Stores pending values: chooses what else to store with them, and runs the plan.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::{SmallVec, smallvec};

use super::Device;
use super::graph::{Fate, Fates, Graph, Member};
use super::job::Job;
use super::pool::{Buffer, Room};
use super::relief::with_relief;
use super::reuse::Claim;
use super::value::{State, Value};
use crate::backend::{Bindings, Handle};
use crate::error::Result;
use crate::ir::{Geometry, Scalar};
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
        let Some(footprint) = member.expression().map(|expression| expression.footprint) else {
            return false;
        };
        let was_computed = member.value.was_computed.load(Ordering::Relaxed);
        let is_wanted = match self {
            Self::None => false,
            Self::Recomputed => was_computed,
            Self::RecomputedOrGrown => was_computed || footprint.fullness() > 0.25,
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
    let mut run = Run {
        device,
        graph: &graph,
        job: &job,
        room,
        written: smallvec![None; ready.plan.buffer_count],
    };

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
        let outputs = run.place_outputs(launch, &geometry, claim.as_mut())?;
        if let Some(variant) = variant {
            let (inputs, numbers) = (run.inputs(launch), run.numbers(launch));
            // SAFETY: the plan ties each slot to a buffer of the kernel's type and geometry, which
            // `graph` or `run` keeps alive. An output is new, or a dense input that is claimed.
            unsafe {
                variant.launch(
                    &geometry,
                    &Bindings { inputs: &inputs, outputs: &outputs, numbers: &numbers },
                )
            }?;
            device.count(|stats| stats.launches += 1);
            tracing::trace!(target: "ndexpr::launch", %device, extents = ?geometry.extents, "launched a kernel");
        }
        launch.releases.iter().for_each(|&buffer| run.written[buffer] = None);
    }

    let results = ready.plan.results.iter().map(|&buffer| Arc::clone(run.written(buffer)));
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
        if member.expression().is_some() {
            member.value.was_computed.store(true, Ordering::Relaxed);
        }
    }
    Ok(())
}

/// Of threads that raced to compute a value, the first one's result is kept.
fn publish(value: &Value, buffer: Arc<Buffer>) {
    let mut state = value.state.lock();
    if matches!(*state, State::Pending(_)) {
        *state = State::Stored(buffer);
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

    fn place_outputs(
        &mut self,
        launch: &Launch,
        geometry: &Geometry,
        mut claim: Option<&mut Claim<'_>>,
    ) -> Result<SmallVec<[Handle; 4]>> {
        let mut blocks = SmallVec::new();
        for (&place, dtype) in launch.stores.iter().zip(launch.kernel.store_types()) {
            let buffer = match claim.as_mut().and_then(|claim| claim.take_buffer(dtype)) {
                Some(reused) => reused,
                None => Arc::new(
                    self.device
                        .allocate(geometry.count().saturating_mul(dtype.size()), self.room)?,
                ),
            };
            blocks.push(buffer.block);
            self.written[place] = Some(buffer);
        }
        Ok(blocks)
    }

    fn inputs(&self, launch: &Launch) -> SmallVec<[Handle; 8]> {
        let buffer = |place: &Place| match *place {
            Place::Input(slot) => {
                self.graph.members()[self.job.inputs[slot]].buffer().expect("inputs are stored")
            }
            Place::Written(buffer) => self.written(buffer),
        };
        launch.loads.iter().map(|place| buffer(place).block).collect()
    }

    fn numbers(&self, launch: &Launch) -> SmallVec<[Scalar; 4]> {
        launch.numbers.iter().map(|&slot| self.job.numbers[slot]).collect()
    }
}
