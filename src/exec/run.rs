//! Runs a job's plan, from input buffers to result buffers.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Opaque;
use super::compile::compile_together;
use super::fault_buffer::FaultBuffer;
use super::job::{GraphUse, Job, ReadyPlan};
use super::launcher::Launcher;
use crate::backend::{Argument, Bindings};
use crate::device::{Buffer, Device, Headroom};
use crate::error::Result;
use crate::ir::{DType, Id, LaunchSizes};
use crate::plan::{BufferRef, Home, Task};
use crate::tree::NodeId;

/// The memory and the progress of a plan that is running.
///
/// A plan may overwrite its inputs, so it can't simply start again after a failure. All compiling
/// and allocating therefore comes before the first launch that does. If the driver then refuses a
/// launch, the execution can carry on from that launch later.
pub struct Execution {
    launcher: Launcher,
    blocks: SmallVec<[Arc<Buffer>; 2]>,
    /// For each of the plan's calls.
    kernels: Vec<Arc<dyn Opaque>>,
    fault: Option<FaultBuffer>,
    /// The buffer shared by all results that have no elements.
    empty: Option<Arc<Buffer>>,
    /// How many of the plan's tasks are done.
    done: usize,
    has_overwritten: bool,
}

/// A `take`, and the bits of an index that it found out of range.
pub struct BadIndex(pub NodeId, pub u64);

impl Execution {
    /// Compiles and allocates. It changes no input. On a plan's first run, the launches before the first that
    /// would do so are enqueued as soon as they are compiled.
    #[inline(always)]
    pub fn new(
        device: Device,
        job: &Job,
        ready: &Arc<ReadyPlan>,
        headroom: Headroom,
    ) -> Result<Self> {
        let allocate = |dtype, count| device.allocate(dtype, count, headroom).map(Arc::new);
        let mut execution = Self::with_buffers(Launcher::new(device, headroom), ready, allocate)?;
        if ready.plan.checks_indices() {
            execution.fault = Some(FaultBuffer::new(device, headroom)?);
        }
        if ready.is_first_run() {
            let harmless = ready.plan.memory.first_overwrite.unwrap_or(usize::MAX);
            compile_together(device, ready.launches(), Some((job, &ready.plan)), || {
                execution.compile_calls(job, ready)?;
                execution.enqueue_until(harmless, job, ready)
            })?;
        }
        ready.launches().try_for_each(|(launch, own)| execution.launcher.prepare(launch, own))?;
        execution.compile_calls(job, ready)?;
        Ok(execution)
    }

    #[inline(always)]
    fn compile_calls(&mut self, job: &Job, ready: &ReadyPlan) -> Result<()> {
        for call in &ready.plan.calls[self.kernels.len()..] {
            self.kernels.push(job.compile(&ready.plan, call)?);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn with_buffers(
        launcher: Launcher,
        ReadyPlan { plan, .. }: &ReadyPlan,
        mut allocate: impl FnMut(DType, usize) -> Result<Arc<Buffer>>,
    ) -> Result<Self> {
        let (blocks, kernels, fault, empty) = Default::default();
        let mut execution =
            Self { launcher, blocks, kernels, fault, empty, done: 0, has_overwritten: false };
        for block in plan.memory.blocks.iter() {
            execution.blocks.push(allocate(block.dtype, block.count)?);
        }
        if plan.results.iter().any(|result| result.buffer.is_none()) {
            execution.empty = Some(allocate(DType::U8, 0)?);
        }
        Ok(execution)
    }

    /// Enqueues the launches that are left. It waits only if the plan checks indices, and such a
    /// plan overwrites no input.
    #[inline(always)]
    pub fn run(&mut self, job: &Job, ready: &Arc<ReadyPlan>) -> Result<Option<BadIndex>> {
        if ready.graph_use != GraphUse::Never
            && !ready.graphs.is_refused()
            && self.done == 0
            && !self.has_overwritten
        {
            self.run_graph(job, ready)?;
        }
        self.enqueue_until(usize::MAX, job, ready)?;
        let fault = self.fault.as_ref().map(FaultBuffer::read).transpose()?.flatten();
        Ok(fault.map(|(tag, bits)| BadIndex(NodeId::at(tag), bits)))
    }

    /// Enqueues the tasks that are left before the one at `end`.
    #[inline(always)]
    fn enqueue_until(&mut self, end: usize, job: &Job, ready: &Arc<ReadyPlan>) -> Result<()> {
        for task in ready.plan.tasks().take(end).skip(self.done) {
            let mut bindings = Bindings::default();
            self.bind(&mut bindings, job, ready, &task);
            // SAFETY: the plan ties each slot to a buffer of the right type and size, which the job
            // or this execution keeps alive. An output is new or donated, and the plan has made sure
            // that no position loads what another one stores.
            let outcome = unsafe {
                match task {
                    Task::Launch(index, _) => self.launcher.submit(ready, index, &mut bindings),
                    Task::Call(call) => self.kernels[self.done - call.after]
                        .enqueue(self.launcher.device, &bindings),
                }
            };
            if ready.plan.memory.first_overwrite == Some(self.done)
                && (outcome.is_ok()
                    || matches!(task, Task::Launch(_, own) if self.launcher.has_stored(own)))
            {
                (self.has_overwritten, self.launcher.headroom) = (true, Headroom::UseAll);
            }
            outcome?;
            self.done += 1;
        }
        Ok(())
    }

    /// Enqueues all the launches as one graph, if the plan has run often enough for that to pay. The
    /// pool gives a loop the same buffers on each turn, so the graph seldom needs other arguments.
    #[inline(never)]
    fn run_graph(&mut self, job: &Job, ready: &ReadyPlan) -> Result<()> {
        let (device, graphs) = (self.launcher.device, &ready.graphs);
        graphs.count_uses(1);
        if ready.graph_use == GraphUse::Always && !graphs.pays(ready.plan.launches.len(), 1)
            || self.launcher.reserve_for(ready.launches()).is_err()
        {
            return Ok(());
        }
        let blocks = job.inputs.iter().chain(&self.blocks).map(|buffer| buffer.block);
        let blocks = blocks
            .chain(self.fault.as_ref().map(FaultBuffer::block))
            .chain(self.launcher.scratch());
        let arguments = blocks.map(Argument::from).chain(job.numbers.iter().map(|&own| own.into()));
        let arguments = Vec::from_iter(arguments);
        if ready.graph_use == GraphUse::WhenRepeated && !graphs.repeats(&arguments) {
            return Ok(());
        }
        let graph = graphs.take(device, 1, arguments, |graph| {
            let give = |(index, own @ (launch, _))| {
                let mut bindings = Bindings::default();
                self.bind(&mut bindings, job, ready, &Task::Launch(index, launch));
                // SAFETY: as in `run`, and the plan drops its graphs before its dispatches.
                unsafe { self.launcher.give(graph, own, bindings) }
            };
            ready.launches().enumerate().map(give).sum()
        });
        if let Some(mut graph) = graph {
            // SAFETY: as in `run`.
            unsafe { graph.launch(device) }?;
            graphs.put_back(graph);
            self.done = ready.plan.launches.len();
            self.has_overwritten = ready.plan.memory.first_overwrite.is_some();
        }
        Ok(())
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

    #[inline(always)]
    fn bind(
        &self,
        bindings: &mut Bindings,
        job: &Job,
        ready: &ReadyPlan,
        task: &Task<'_, LaunchSizes>,
    ) {
        let block = |buffer| self.buffer(job, ready, buffer).block;
        task.loads().iter().for_each(|&buffer| bindings.inputs.push(block(buffer)));
        task.stores().iter().for_each(|&buffer| bindings.outputs.push(block(buffer)));
        if let Task::Launch(_, launch) = task {
            launch.numbers.iter().for_each(|&slot| bindings.numbers.push(job.numbers[slot]));
            let fault = self.fault.as_ref().filter(|_| launch.kernel.checks_indices());
            bindings.fault = fault.map(FaultBuffer::block);
        }
    }

    #[inline(always)]
    pub(super) fn buffer<'a>(
        &'a self,
        job: &'a Job,
        ready: &ReadyPlan,
        buffer: BufferRef,
    ) -> &'a Arc<Buffer> {
        match ready.plan.memory.home(buffer) {
            Home::Input(slot) => &job.inputs[slot],
            Home::Block(block) => &self.blocks[block.index()],
        }
    }
}
