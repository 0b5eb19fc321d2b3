//! Enqueues planned launches one after another, and gives them their scratch memory.

use std::sync::Arc;

use super::dispatch::Dispatch;
use super::job::ReadyPlan;
use super::queue;
use crate::backend::{Bindings, Handle, LaunchGraph};
use crate::device::{Buffer, Device, Headroom};
use crate::error::{ErrorKind, Result, error};
use crate::ir::{DType, Limits};
use crate::plan::Launch;

pub struct Launcher {
    pub device: Device,
    pub headroom: Headroom,
    /// For the partial results of splits, with its size.
    scratch: Option<(Buffer, usize)>,
    /// How many of the driver's launches are done, of a planned launch that has failed.
    enqueued: usize,
}

impl Launcher {
    #[inline(always)]
    pub fn new(device: Device, headroom: Headroom) -> Self {
        Self { device, headroom, scratch: None, enqueued: 0 }
    }

    /// Compiles and allocates all that a launch can't do without.
    #[inline(always)]
    pub fn prepare(&mut self, launch: &Launch, dispatch: &Dispatch) -> Result<()> {
        match dispatch.prepare(self.device, launch)?.partial_bytes() {
            Some(bytes) if launch.kernel.matmul().is_none() => self.reserve_scratch(bytes),
            _ => Ok(()),
        }
    }

    /// Enqueues the launch at this index of a plan, or holds it back to share a pass with later ones.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue), except that held launches may still use the blocks.
    #[inline(always)]
    pub unsafe fn submit(
        &mut self,
        ready: &Arc<ReadyPlan>,
        index: usize,
        bindings: &mut Bindings,
    ) -> Result<()> {
        let (launch, dispatch) = ready.launch(index);
        // SAFETY: the caller's promise.
        if dispatch.may_wait() && unsafe { queue::hold_back(self.device, ready, index, bindings) }?
        {
            return Ok(());
        }
        self.device.catch_up(&bindings.inputs, &bindings.outputs)?;
        // SAFETY: the caller's promise, and no launch that must come first is still held.
        unsafe { self.enqueue(launch, dispatch, bindings) }
    }

    /// Enqueues a launch, or the rest of it if it has failed before. A matmul falls back to another
    /// kernel if there is no memory for its scratch buffer, or if the driver refuses it.
    ///
    /// # Safety
    /// As for [`Dispatch::launch`], but for the scratch buffer.
    pub unsafe fn enqueue(
        &mut self,
        launch: &Launch,
        dispatch: &Dispatch,
        bindings: &mut Bindings,
    ) -> Result<()> {
        let (device, is_matmul) = (self.device, || launch.kernel.matmul().is_some());
        let dispatch = dispatch.prepare(device, launch)?;
        if self.enqueued > 0 && is_matmul() {
            // It stores only in its last launch, so it starts again.
            self.enqueued = 0;
        }
        match dispatch.partial_bytes().map(|bytes| self.reserve_scratch(bytes)) {
            Some(Err(cause)) if self.headroom == Headroom::UseAll && is_matmul() => {
                let frugal = dispatch.within(device, launch, |own| Some(own.without_scratch()));
                // SAFETY: the caller's promise holds for any schedule.
                return unsafe { self.enqueue(launch, &frugal.ok_or(cause)?, bindings) };
            }
            outcome => outcome.transpose()?,
        };
        bindings.partials = self.scratch();
        // SAFETY: the caller's promise, and the scratch buffer is large enough.
        let start = || unsafe { dispatch.launch(launch, bindings, &mut self.enqueued, None) };
        match device.with_idle_memory(start) {
            Err(refusal) if refusal.kind() == ErrorKind::Unsupported && is_matmul() => {
                let substitute =
                    dispatch.fall_back(device, launch, refusal, Limits::without_warpgroups)?;
                // SAFETY: as above.
                return unsafe { self.enqueue(launch, substitute, bindings) };
            }
            outcome => outcome?,
        }
        self.enqueued = 0;
        device.count(|stats| stats.launches += dispatch.launch_count());
        tracing::trace!(target: "ndexpr::launch", %device, count = launch.sizes.count, "launched a kernel");
        Ok(())
    }

    /// Whether a launch that has just failed may have changed its outputs. A reduction stores its
    /// element-wise outputs before a second launch merges its splits.
    pub fn has_stored(&self, Launch { kernel, .. }: &Launch) -> bool {
        self.enqueued > 0 && kernel.has_reduction() && !kernel.scans() && kernel.matmul().is_none()
    }

    #[inline(always)]
    pub fn scratch(&self) -> Option<Handle> {
        self.scratch.as_ref().map(|(buffer, _)| buffer.block)
    }

    /// Allocates scratch memory for all of these launches, as a graph of them needs.
    pub fn reserve_for<'a>(
        &mut self,
        mut launches: impl Iterator<Item = (&'a Launch, &'a Dispatch)>,
    ) -> Result<()> {
        launches.try_for_each(|(launch, dispatch)| {
            let bytes = dispatch.prepare(self.device, launch)?.partial_bytes();
            bytes.map_or(Ok(()), |bytes| self.reserve_scratch(bytes))
        })
    }

    /// Gives a launch to `graph`, and returns how many of the driver's launches that is.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue), whenever the graph is launched. It is dropped before `dispatch`.
    pub unsafe fn give(
        &self,
        graph: &mut (dyn LaunchGraph + 'static),
        (launch, dispatch): (&Launch, &Dispatch),
        mut bindings: Bindings,
    ) -> Result<u64> {
        let dispatch = dispatch.prepare(self.device, launch)?;
        if dispatch.partial_bytes().is_some_and(|bytes| self.lacks(bytes)) {
            return Err(error!(OutOfMemory, "another thread has just changed the kernel"));
        }
        bindings.partials = self.scratch();
        // SAFETY: the caller's promise, and the scratch buffer is large enough.
        unsafe { dispatch.launch(launch, &bindings, &mut 0, Some(graph)) }?;
        Ok(dispatch.launch_count())
    }

    fn lacks(&self, bytes: usize) -> bool {
        self.scratch.as_ref().is_none_or(|&(_, own)| own < bytes)
    }

    fn reserve_scratch(&mut self, bytes: usize) -> Result<()> {
        if self.lacks(bytes) {
            self.scratch = None;
            let buffer = self.device.allocate(DType::U8, bytes, self.headroom)?;
            self.device.catch_up(&[], &[buffer.block])?;
            self.scratch = Some((buffer, bytes));
        }
        Ok(())
    }
}
