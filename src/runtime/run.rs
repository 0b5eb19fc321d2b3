//! Runs a job's plan, and stores its results.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Device;
use super::executable::Variant;
use super::job::{Job, ReadyPlan};
use super::pool::{Buffer, Room};
use super::relief::Bar;
use super::reuse::Claim;
use crate::backend::Bindings;
use crate::error::Result;
use crate::ir::Geometry;
use crate::plan::{Launch, Place};

/// Stores every result, or changes nothing. `claim` finds the inputs that a launch may overwrite.
/// A bar that it returns must outlive those.
pub fn run_plan<'a>(
    device: Device,
    job: &Job<'a>,
    room: Room,
    claim: impl Fn(&Launch) -> Option<Claim<'a>>,
) -> Result<Option<Bar>> {
    let ReadyPlan { plan, executables } = &*job.plan(device);
    let mut run = Run { device, job, room, written: SmallVec::new(), claim: None };
    (0..plan.buffer_count).for_each(|_| run.written.push(None));
    for (place, (launch, executable)) in plan.launches.iter().zip(executables).enumerate() {
        let geometry = launch.geometry(&job.lengths);
        let variant = (geometry.count() > 0)
            .then(|| executable.variant_for(&launch.kernel, &geometry))
            .transpose()?;
        // Only the last launch may overwrite an input, since nothing can fail after it.
        if place + 1 == plan.launches.len() {
            run.claim = claim(launch);
        }
        run.launch(launch, variant, &geometry)?;
    }
    Ok(run.publish(&plan.results))
}

struct Run<'a, 'job> {
    device: Device,
    job: &'job Job<'a>,
    room: Room,
    written: SmallVec<[Option<Arc<Buffer>>; 4]>,
    claim: Option<Claim<'a>>,
}

impl Run<'_, '_> {
    /// An empty launch has no variant.
    fn launch(
        &mut self,
        launch: &Launch,
        variant: Option<&Variant>,
        geometry: &Geometry,
    ) -> Result<()> {
        let count = geometry.count();
        let mut bindings = Bindings::default();
        self.bind(&mut bindings, launch, count)?;
        if let Some(variant) = variant {
            // SAFETY: the plan ties each slot to a buffer of the kernel's type and geometry, which
            // the job or this run keeps alive. An output is new, or a dense input that is claimed.
            unsafe { variant.launch(geometry, &bindings) }?;
            let device = self.device;
            device.count(|stats| stats.launches += 1);
            tracing::trace!(target: "ndexpr::launch", %device, count, "launched a kernel");
        }
        launch.releases.iter().for_each(|&buffer| self.written[buffer] = None);
        Ok(())
    }

    /// Fills the slots of a launch over `count` positions, and finds memory for its outputs.
    fn bind(&mut self, bindings: &mut Bindings, launch: &Launch, count: usize) -> Result<()> {
        for &slot in &launch.numbers {
            bindings.numbers.push(self.job.constants.numbers[slot]);
        }
        for &place in &launch.loads {
            bindings.inputs.push(match place {
                Place::Input(slot) => self.job.inputs[slot].buffer().block,
                Place::Written(buffer) => self.written[buffer].as_ref().expect(WRITTEN).block,
            });
        }
        for (&place, dtype) in launch.stores.iter().zip(launch.kernel.store_types()) {
            let buffer = match self.claim.as_mut().and_then(|claim| claim.take_buffer(dtype)) {
                Some(reused) => reused,
                None => Arc::new(self.device.allocate(dtype, count, self.room)?),
            };
            bindings.outputs.push(buffer.block);
            self.written[place] = Some(buffer);
        }
        Ok(())
    }

    fn publish(&mut self, results: &[usize]) -> Option<Bar> {
        // Equal results share a buffer.
        let buffers = results.iter().enumerate().map(|(place, buffer)| {
            let written = &mut self.written[*buffer];
            if results[place + 1..].contains(buffer) { written.clone() } else { written.take() }
                .expect(WRITTEN)
        });
        if self.claim.is_some() {
            return self.claim.take().map(|claim| claim.publish(buffers));
        }
        for (result, buffer) in self.job.results.iter().zip(buffers) {
            // Of threads that raced to compute a value, the first one's result is kept.
            if let Some(reservation) = result.reserve() {
                reservation.store(buffer);
            }
        }
        None
    }
}

const WRITTEN: &str = "a plan uses a buffer only between its store and its release";
