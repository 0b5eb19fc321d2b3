//! Holds back large element-wise launches, and runs them as wavefronts: several in one pass over memory.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use super::job::ReadyPlan;
use super::launcher::Launcher;
use super::wavefront::{self, Outcome};
use crate::backend::{Bindings, cpu};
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
    pub is_large: bool,
}

struct Queue {
    device: Device,
    launches: Mutex<Vec<Held>>,
}

/// Puts a launch in this thread's queue, unless that would gain nothing. Returns whether it has.
///
/// # Safety
/// As for [`Launcher::submit`]. The launch may wait.
#[inline(always)]
pub unsafe fn hold_back(
    device: Device,
    ready: &Arc<ReadyPlan>,
    index: usize,
    bindings: &Bindings,
) -> Result<bool> {
    let (launch, dispatch) = ready.launch(index);
    let is_large = dispatch.may_lead_wavefront(device);
    if !is_large && device.backlog().is_empty() {
        return Ok(false);
    }
    dispatch.prepare(device, launch)?;
    push(device, Held { ready: Arc::clone(ready), index, bindings: bindings.clone(), is_large })
}

/// A small launch, such as a write to a boundary, waits only behind others that it depends on.
#[inline(never)]
fn push(device: Device, held: Held) -> Result<bool> {
    let (backlog, bindings) = (device.backlog(), &held.bindings);
    let own = backlog.own();
    let is_own = |queue: &Arc<_>| own.as_ref().is_some_and(|own| Arc::ptr_eq(own, queue));
    let conflicting = backlog.conflicting(&bindings.inputs, &bindings.outputs);
    let (mine, others): (Vec<_>, Vec<_>) = conflicting.into_iter().partition(is_own);
    if !held.is_large && mine.is_empty() {
        return Ok(false);
    }
    others.into_iter().try_for_each(device::Queue::run)?;

    let queue = match own.map(|own| own as Arc<dyn Any + Send + Sync>) {
        Some(own) => own.downcast().expect("there is one kind of queue"),
        None => Arc::new(Queue { device, launches: Mutex::default() }),
    };
    let mut launches = queue.launches.lock();
    while !launches.is_empty() {
        let large = launches.iter().filter(|own| own.is_large).count();
        let is_full = launches.len() >= MAX_LAUNCHES || large >= MAX_LARGE_LAUNCHES;
        if !queue.advance(&mut launches, is_full)? {
            break;
        }
    }
    if launches.is_empty() && !held.is_large {
        return Ok(false);
    }
    backlog.add(Arc::clone(&queue) as _, bindings);
    launches.push(held);
    // The CPU runs each kernel unchanged. A GPU counts those that it really launches.
    device.count(|stats| stats.launches += u64::from(matches!(device.engine(), Engine::Cpu(_))));
    Ok(true)
}

impl Queue {
    /// Runs some of the first `launches`, and removes them. Returns `false` if they are better left to wait, which
    /// they can't if `is_due`.
    fn advance(&self, launches: &mut Vec<Held>, is_due: bool) -> Result<bool> {
        let (device, backlog) = (self.device, self.device.backlog());
        let (mut done, mut outcome) = (0, Ok(true));
        // SAFETY: the launches were valid when they came, and no one has used their blocks since.
        unsafe {
            match device.engine() {
                Engine::Cpu(_) if is_due => done = run_on_cpu(device, launches),
                Engine::Cpu(_) => return Ok(false),
                Engine::Gpu(..) => {
                    match wavefront::advance(device, launches, &backlog.dead_blocks(self), is_due) {
                        Outcome::Waits => return Ok(false),
                        Outcome::Ran(count) => done = count,
                        Outcome::Apart(count) => {
                            let run = |held| run_alone(device, held).map(|()| done += 1);
                            outcome = launches[..count].iter_mut().try_for_each(run).map(|()| true);
                        }
                    }
                }
            }
        }
        launches.drain(..done);
        backlog.retain(self, launches.iter().map(|own| &own.bindings));
        outcome
    }
}

impl device::Queue for Queue {
    fn run(self: Arc<Self>) -> Result<()> {
        let mut launches = self.launches.lock();
        while !launches.is_empty() {
            self.advance(&mut launches, true)?;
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

unsafe fn run_alone(device: Device, Held { ready, index, bindings, .. }: &mut Held) -> Result<()> {
    let (launch, dispatch) = ready.launch(*index);
    // SAFETY: the caller's promise.
    unsafe { Launcher::new(device, Headroom::UseAll).enqueue(launch, dispatch, bindings) }
}
