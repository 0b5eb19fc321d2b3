//! Runs a job's plan, from input buffers to result buffers.

use std::sync::Arc;

use smallvec::SmallVec;

use super::dispatch::Dispatch;
use super::fault_buffer::FaultBuffer;
use super::job::{Job, ReadyPlan};
use crate::backend::Bindings;
use crate::device::{Buffer, Device, Headroom};
use crate::error::{ErrorKind, Result};
use crate::ir::{DType, Id, Limits};
use crate::plan::{BufferRef, Home, Launch};
use crate::tree::NodeId;

/// The memory and the progress of a plan that is running.
///
/// A plan may overwrite its inputs, so it can't simply start again after a failure. All compiling
/// and allocating therefore comes before the first launch. If the driver then refuses a launch, the
/// execution can carry on from that launch later.
pub struct Execution {
    device: Device,
    headroom: Headroom,
    blocks: SmallVec<[Arc<Buffer>; 2]>,
    /// For the partial results of splits, with its size.
    scratch: Option<(Buffer, usize)>,
    fault: Option<FaultBuffer>,
    /// The buffer shared by all results that have no elements.
    empty: Option<Arc<Buffer>>,
    /// How many of the plan's launches are done, and how many of the driver's for the next one.
    done: usize,
    enqueued: usize,
    has_overwritten: bool,
}

/// A `take`, and the bits of an index that it found out of range.
pub struct BadIndex(pub NodeId, pub u64);

impl Execution {
    /// Compiles and allocates. It changes no input.
    #[inline(always)]
    pub fn new(device: Device, ready: &ReadyPlan, headroom: Headroom) -> Result<Self> {
        let plan = &ready.plan;
        let mut execution = Self {
            device,
            headroom,
            blocks: SmallVec::new(),
            scratch: None,
            fault: plan.checks_indices().then(|| FaultBuffer::new(device, headroom)).transpose()?,
            empty: None,
            done: 0,
            enqueued: 0,
            has_overwritten: false,
        };
        for block in plan.memory.blocks.iter() {
            execution.blocks.push(Arc::new(device.allocate(block.dtype, block.count, headroom)?));
        }
        if plan.results.iter().any(|result| result.buffer.is_none()) {
            execution.empty = Some(Arc::new(device.allocate(DType::U8, 0, headroom)?));
        }
        for (launch, dispatch) in plan.launches.iter().zip(&ready.dispatches) {
            let dispatch = dispatch.prepare(device, launch)?;
            // A matmul can do without.
            if let Some(bytes) =
                dispatch.partial_bytes().filter(|_| launch.kernel.matmul().is_none())
            {
                execution.reserve_scratch(bytes)?;
            }
        }
        Ok(execution)
    }

    /// Enqueues the launches that are left. It waits only if the plan checks indices, and such a
    /// plan overwrites no input.
    #[inline(always)]
    pub fn run(&mut self, job: &Job, ready: &ReadyPlan) -> Result<Option<BadIndex>> {
        while let Some(launch) = ready.plan.launches.get(self.done) {
            let dispatch = ready.dispatches[self.done].prepare(self.device, launch)?;
            let mut bindings = Bindings::default();
            self.bind(&mut bindings, job, ready, launch);
            let outcome = self.enqueue(launch, dispatch, &mut bindings);
            let has_stored =
                outcome.is_ok() || self.enqueued > 0 && !dispatch.stores_last(&launch.kernel);
            if has_stored && ready.plan.memory.first_overwrite == Some(self.done) {
                (self.has_overwritten, self.headroom) = (true, Headroom::UseAll);
            }
            outcome?;
            (self.done, self.enqueued) = (self.done + 1, 0);
        }
        let fault = self.fault.as_ref().map(FaultBuffer::read).transpose()?.flatten();
        Ok(fault.map(|(tag, bits)| BadIndex(NodeId::at(tag), bits)))
    }

    /// Whether some input has lost its elements, so that only this execution can give the results.
    pub fn has_overwritten(&self) -> bool {
        self.has_overwritten
    }

    /// The buffer of the plan's result at this index.
    #[inline(always)]
    pub fn result(&self, job: &Job, ready: &ReadyPlan, index: usize) -> Arc<Buffer> {
        let buffer = ready.plan.results[index].buffer.map(|own| self.buffer(job, ready, own));
        Arc::clone(buffer.or(self.empty.as_ref()).expect("it was allocated before any launch"))
    }

    /// Enqueues a launch. A matmul falls back to another kernel if there is no memory for its
    /// scratch buffer, or if the driver refuses it.
    fn enqueue(
        &mut self,
        launch: &Launch,
        dispatch: &Dispatch,
        bindings: &mut Bindings,
    ) -> Result<()> {
        let (device, is_matmul) = (self.device, || launch.kernel.matmul().is_some());
        if dispatch.launch_count() > 1 && is_matmul() {
            // It stores only in its last launch, so it starts again.
            self.enqueued = 0;
        }
        match dispatch.partial_bytes().map(|bytes| self.reserve_scratch(bytes)) {
            Some(Err(cause)) if self.headroom == Headroom::UseAll && is_matmul() => {
                let frugal = dispatch
                    .within(device, launch, |own| Some(own.without_scratch()))
                    .ok_or(cause)?;
                self.enqueued = 0;
                return self.enqueue(launch, frugal.prepare(device, launch)?, bindings);
            }
            outcome => outcome.transpose()?,
        };
        bindings.partials = self.scratch.as_ref().map(|(buffer, _)| buffer.block);
        // SAFETY: the plan ties each slot to a buffer of the right type and size, which the job or
        // this execution keeps alive. An output is new or donated, and the plan has made sure that
        // no position loads what another one stores.
        let start = || unsafe { dispatch.launch(launch, bindings, &mut self.enqueued) };
        match device.with_idle_memory(start) {
            Err(refusal) if refusal.kind() == ErrorKind::Unsupported && is_matmul() => {
                let substitute =
                    dispatch.fall_back(device, launch, refusal, Limits::without_warpgroups)?;
                self.enqueued = 0;
                return self.enqueue(launch, substitute, bindings);
            }
            outcome => outcome?,
        }
        device.count(|stats| stats.launches += dispatch.launch_count());
        tracing::trace!(target: "ndexpr::launch", %device, count = launch.sizes.count, "launched a kernel");
        Ok(())
    }

    fn reserve_scratch(&mut self, bytes: usize) -> Result<()> {
        if self.scratch.as_ref().is_none_or(|&(_, own)| own < bytes) {
            self.scratch = None;
            self.scratch = Some((self.device.allocate(DType::U8, bytes, self.headroom)?, bytes));
        }
        Ok(())
    }

    #[inline(always)]
    fn bind(&self, bindings: &mut Bindings, job: &Job, ready: &ReadyPlan, launch: &Launch) {
        let block = |buffer| self.buffer(job, ready, buffer).block;
        launch.numbers.iter().for_each(|&slot| bindings.numbers.push(job.numbers[slot]));
        launch.loads.iter().for_each(|&buffer| bindings.inputs.push(block(buffer)));
        launch.stores.iter().for_each(|&buffer| bindings.outputs.push(block(buffer)));
        bindings.fault =
            self.fault.as_ref().filter(|_| launch.kernel.checks_indices()).map(FaultBuffer::block);
    }

    #[inline(always)]
    fn buffer<'a>(&'a self, job: &'a Job, ready: &ReadyPlan, buffer: BufferRef) -> &'a Arc<Buffer> {
        match ready.plan.memory.home(buffer) {
            Home::Input(slot) => &job.inputs[slot],
            Home::Block(block) => &self.blocks[block.index()],
        }
    }
}
