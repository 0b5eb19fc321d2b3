//! Holds back large element-wise launches, and runs them as wavefronts: several in one pass over memory.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use super::job::ReadyPlan;
use super::launcher::Launcher;
use super::wavefront;
use crate::backend::{Bindings, Handle, cpu};
use crate::device::{self, Device, Engine, Headroom};
use crate::error::Result;

/// A wavefront of more would save little traffic, and spend more on the edges of its tiles.
const MAX_LARGE_LAUNCHES: usize = 16;
const MAX_LAUNCHES: usize = 96;

/// The launch at `index` in a plan, with all that fills its slots.
pub struct Held {
    pub ready: Arc<ReadyPlan>,
    pub index: usize,
    pub bindings: Bindings,
    is_large: bool,
}

struct Queue {
    device: Device,
    launches: Mutex<Vec<Held>>,
}

/// Puts a launch in this thread's queue, unless that would gain nothing. Returns whether it has.
///
/// # Safety
/// As for [`Launcher::submit`]. The launch is compiled, and may wait.
#[inline(always)]
pub unsafe fn hold_back(
    device: Device,
    ready: &Arc<ReadyPlan>,
    index: usize,
    bindings: &Bindings,
) -> Result<bool> {
    let is_large = ready.launch(index).1.may_lead_wavefront(device);
    if !is_large && device.backlog().is_empty() {
        return Ok(false);
    }
    push(device, Held { ready: Arc::clone(ready), index, bindings: bindings.clone(), is_large })
}

/// A small launch, such as a write to a boundary, waits only behind others that it depends on.
#[inline(never)]
fn push(device: Device, held: Held) -> Result<bool> {
    let (backlog, bindings) = (device.backlog(), &held.bindings);
    let own = backlog.own();
    let (mine, others): (Vec<_>, Vec<_>) = (backlog
        .conflicting(&bindings.inputs, &bindings.outputs))
    .into_iter()
    .partition(|queue| own.as_ref().is_some_and(|own| Arc::ptr_eq(own, queue)));
    if !held.is_large && mine.is_empty() {
        return Ok(false);
    }
    others.into_iter().try_for_each(device::Queue::run)?;

    let queue = match own.map(|own| own as Arc<dyn Any + Send + Sync>) {
        Some(own) => own.downcast().expect("there is one kind of queue"),
        None => Arc::new(Queue { device, launches: Mutex::default() }),
    };
    let mut launches = queue.launches.lock();
    while launches.len() >= MAX_LAUNCHES
        || launches.iter().filter(|own| own.is_large).count() >= MAX_LARGE_LAUNCHES
    {
        queue.run_first(&mut launches)?;
    }
    backlog.add(Arc::clone(&queue) as _, bindings);
    launches.push(held);
    // The CPU runs each kernel unchanged. A GPU counts those that it really launches.
    device.count(|stats| stats.launches += u64::from(matches!(device.engine(), Engine::Cpu(_))));
    Ok(true)
}

impl Queue {
    /// Runs one or more of the first `launches`, and removes them.
    fn run_first(&self, launches: &mut Vec<Held>) -> Result<()> {
        let (device, backlog) = (self.device, self.device.backlog());
        // SAFETY: the launches were valid when they came, and no one has used their blocks since.
        let count = unsafe {
            match device.engine() {
                Engine::Cpu(_) => run_on_cpu(device, launches),
                Engine::Gpu(..) => run_on_gpu(device, launches, &backlog.dead_blocks(self))?,
            }
        };
        launches.drain(..count);
        backlog.retain(self, launches.iter().map(|own| &own.bindings));
        Ok(())
    }
}

impl device::Queue for Queue {
    fn run(self: Arc<Self>) -> Result<()> {
        let mut launches = self.launches.lock();
        while !launches.is_empty() {
            self.run_first(&mut launches)?;
        }
        Ok(())
    }
}

unsafe fn run_on_cpu(device: Device, launches: &[Held]) -> usize {
    let all = launches.iter().map(|Held { ready, index, bindings, .. }| {
        let (launch, dispatch) = ready.launch(*index);
        let (program, partition) = dispatch.on_cpu();
        (program, &launch.sizes, partition, bindings)
    });
    // SAFETY: the caller's promise.
    let shared = unsafe { cpu::run_together(all, device.limits()) };
    device.count(|stats| stats.sharing_a_pass += shared as u64);
    launches.len()
}

unsafe fn run_on_gpu(device: Device, launches: &[Held], dead: &[Handle]) -> Result<usize> {
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(count) = wavefront::launch(device, launches, dead) {
            return Ok(count);
        }
        let Held { ready, index, bindings, .. } = &launches[0];
        let (launch, dispatch) = ready.launch(*index);
        Launcher::new(device, Headroom::UseAll).enqueue(launch, dispatch, &mut bindings.clone())?;
    }
    Ok(1)
}
