//! Runs a job's plan, from input buffers to result buffers.

use std::sync::Arc;

use smallvec::SmallVec;

use super::dispatch::Dispatch;
use super::fault_buffer::FaultBuffer;
use super::job::{Job, ReadyPlan};
use crate::backend::Bindings;
use crate::device::{Buffer, Device, Headroom};
use crate::error::{ErrorKind, Result};
use crate::ir::{DType, Limits};
use crate::plan::{BufferRef, Launch, Plan};

/// Input buffers that no one will read again, with their element types.
pub type DonatedBuffers = SmallVec<[(DType, Arc<Buffer>); 4]>;

/// Whoever runs a plan: it may donate inputs, and it gets the results.
pub trait Client {
    /// Called just before the last launch, if that launch may overwrite inputs.
    fn donate(&mut self, plan: &Plan, donated: &mut DonatedBuffers);

    /// Called for each result in order, once nothing can fail any more.
    fn store(&mut self, index: usize, buffer: Arc<Buffer>);
}

/// Does the job's write, and gives the client a buffer for each result. If it fails, no input has changed.
pub fn run_plan(
    device: Device,
    job: &Job<'_>,
    ReadyPlan { plan, dispatches }: &ReadyPlan,
    headroom: Headroom,
    client: &mut impl Client,
) -> Result<()> {
    let fault = plan.checks_indices.then(|| FaultBuffer::new(device, headroom)).transpose()?;
    let (written, donations) = (SmallVec::new(), DonatedBuffers::new());
    let mut run = Execution { device, job, headroom, written, donations, fault, empty: None };
    (0..plan.buffer_count).for_each(|_| run.written.push(None));
    if let Some(index) = plan.results.iter().position(Option::is_none) {
        let dtype = job.request.tree[job.request.results[index]].dtype;
        run.empty = Some(Arc::new(device.allocate(dtype, 0, headroom)?));
    }
    for (index, (launch, dispatch)) in plan.launches.iter().zip(dispatches).enumerate() {
        let dispatch = dispatch.prepare(device, launch)?;
        // Only the last launch may overwrite an input, and only if nothing can fail after it.
        if index + 1 == plan.launches.len() {
            if job.request.write.is_some() {
                run.check_indices()?;
            } else if !plan.checks_indices && dispatch.stores_last(&launch.kernel) {
                client.donate(plan, &mut run.donations);
            }
        }
        run.launch(launch, dispatch)?;
    }
    if job.request.write.is_none() {
        run.check_indices()?;
    }
    (0..plan.results.len()).for_each(|index| client.store(index, run.result(&plan.results, index)));
    Ok(())
}

struct Execution<'a, 'job> {
    device: Device,
    job: &'job Job<'a>,
    headroom: Headroom,
    written: SmallVec<[Option<Arc<Buffer>>; 4]>,
    donations: DonatedBuffers,
    fault: Option<FaultBuffer>,
    /// The buffer shared by all results that have no elements.
    empty: Option<Arc<Buffer>>,
}

impl Execution<'_, '_> {
    fn check_indices(&self) -> Result<()> {
        let fault = self.fault.as_ref().map(FaultBuffer::read).transpose()?.flatten();
        fault.map_or(Ok(()), |(tag, bits)| Err(self.job.request.bad_index(tag, bits)))
    }

    fn launch(&mut self, launch: &Launch, dispatch: &Dispatch) -> Result<()> {
        let mut bindings = Bindings::default();
        self.bind(&mut bindings, launch)?;
        self.enqueue(launch, dispatch, &mut bindings)?;
        launch.releases.iter().for_each(|&buffer| self.written[buffer.index()] = None);
        Ok(())
    }

    /// Enqueues a launch. A matmul falls back to another kernel if there is no memory for its
    /// scratch buffer, or if the driver refuses it.
    fn enqueue(&self, launch: &Launch, dispatch: &Dispatch, bindings: &mut Bindings) -> Result<()> {
        let Self { device, headroom, .. } = *self;
        let partials =
            match dispatch.partial_bytes().map(|bytes| device.allocate(DType::U8, bytes, headroom))
            {
                Some(Err(cause))
                    if headroom == Headroom::UseAll && launch.kernel.matmul().is_some() =>
                {
                    let frugal = dispatch
                        .within(device, launch, |own| Some(own.without_scratch()))
                        .ok_or(cause)?;
                    return self.enqueue(launch, frugal.prepare(device, launch)?, bindings);
                }
                outcome => outcome.transpose()?,
            };
        bindings.partials = partials.as_ref().map(|buffer| buffer.block);
        // SAFETY: the plan ties each slot to a buffer of the right type and size, which the job or
        // this execution keeps alive. An output is new, or a donated dense input, or the target of
        // a write, whose overlapping reads the plan has copied to a temporary.
        match device.with_idle_memory(|| unsafe { dispatch.launch(launch, bindings) }) {
            Err(refusal)
                if refusal.kind() == ErrorKind::Unsupported && launch.kernel.matmul().is_some() =>
            {
                drop(partials);
                let substitute =
                    dispatch.fall_back(device, launch, refusal, Limits::without_warpgroups)?;
                return self.enqueue(launch, substitute, bindings);
            }
            outcome => outcome?,
        }
        device.count(|stats| stats.launches += dispatch.launch_count());
        tracing::trace!(target: "ndexpr::launch", %device, count = launch.sizes.count, "launched a kernel");
        Ok(())
    }

    /// Fills the slots of a launch, and finds memory for its outputs.
    fn bind(&mut self, bindings: &mut Bindings, launch: &Launch) -> Result<()> {
        for &slot in launch.numbers.iter() {
            bindings.numbers.push(self.job.numbers[slot]);
        }
        for &buffer_ref in launch.loads.iter() {
            bindings.inputs.push(self.buffer(buffer_ref).block);
        }
        let Launch { kernel, sizes, .. } = launch;
        for (slot, (&buffer_ref, dtype)) in
            launch.stores.iter().zip(kernel.output_types()).enumerate()
        {
            if let BufferRef::Written(buffer) = buffer_ref {
                let (donated, count) = match slot < kernel.stores.len() {
                    true => (self.take_donation(dtype), sizes.count),
                    false => (None, sizes.row_count()),
                };
                self.written[buffer.index()] = Some(match donated {
                    Some(donated) => donated,
                    None => Arc::new(self.device.allocate(dtype, count, self.headroom)?),
                });
            }
            bindings.outputs.push(self.buffer(buffer_ref).block);
        }
        bindings.fault =
            self.fault.as_ref().filter(|_| launch.kernel.checks_indices()).map(FaultBuffer::block);
        Ok(())
    }

    #[inline(always)]
    fn buffer(&self, buffer_ref: BufferRef) -> &Arc<Buffer> {
        match buffer_ref {
            BufferRef::Input(slot) => self.job.inputs[slot],
            BufferRef::Written(buffer) => self.written[buffer.index()].as_ref().expect(WRITTEN),
        }
    }

    fn take_donation(&mut self, dtype: DType) -> Option<Arc<Buffer>> {
        let found = self.donations.iter().position(|&(own, _)| own == dtype)?;
        Some(self.donations.remove(found).1)
    }

    #[inline(always)]
    fn result(&mut self, results: &[Option<BufferRef>], index: usize) -> Arc<Buffer> {
        // Equal results share a buffer, and the last of them takes it.
        match results[index] {
            Some(BufferRef::Written(buffer)) if !results[index + 1..].contains(&results[index]) => {
                self.written[buffer.index()].take().expect(WRITTEN)
            }
            Some(buffer) => Arc::clone(self.buffer(buffer)),
            None => self.empty.clone().expect("it was allocated before any launch"),
        }
    }
}

const WRITTEN: &str = "a plan uses a buffer only between its store and its release";
