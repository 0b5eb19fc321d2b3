//! Keeps the driver's graphs of some launches. A graph spares the host a call for each kernel.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use arrayvec::ArrayVec;
use parking_lot::Mutex;

use super::dispatch::Dispatch;
use crate::backend::{Argument, LaunchGraph};
use crate::device::{Device, Engine};
use crate::error::Result;
use crate::ir::DType;
use crate::plan::Launch;

/// A graph of fewer launches is no quicker than they are, if its arguments must be changed.
const MIN_LAUNCHES: usize = 3;
/// The driver takes some kilobytes for each launch of a graph.
const MAX_LAUNCHES: usize = 1 << 14;
/// A graph takes about as long to make as its launches take to enqueue this many times.
const USES_TO_PAY: usize = 3;
/// Many loops swap between two sets of buffers.
const MAX_ALIKE: usize = 2;
/// A graph of a few launches must run this many times with the same arguments to pay.
const REPEATS_TO_PAY: usize = 16;

/// The graphs of one sequence of launches, each of which runs it some number of `times`.
#[derive(Default)]
pub struct Graphs {
    /// Those that no one is using, the most recently used last.
    idle: Mutex<Vec<Graph>>,
    /// The latest arguments that had no graph, and how many times each has come.
    recent: Mutex<ArrayVec<(Vec<Argument>, usize), MAX_ALIKE>>,
    /// How many times the sequence has been asked for.
    uses: AtomicUsize,
    /// Whether the driver has no graphs, or has refused one.
    is_refused: AtomicBool,
}

pub struct Graph {
    graph: Box<dyn LaunchGraph>,
    pub times: usize,
    launches: u64,
    /// The blocks and numbers that its launches were last given.
    arguments: Vec<Argument>,
}

/// Whether launches should stay out of a graph, so that they can be held back. That is so if the stencils among them
/// take far longer than the host does to enqueue them all.
pub fn prefers_wavefronts<'a>(
    device: Device,
    launches: impl Iterator<Item = (&'a Launch, &'a Dispatch)>,
) -> bool {
    let surplus = launches.map(|(Launch { kernel, sizes, .. }, dispatch)| {
        let written =
            sizes.count as f64 * kernel.store_types().map(DType::size).sum::<usize>() as f64;
        f64::from(dispatch.may_lead_wavefront(device)) * written - device.limits().launch_time()
    });
    surplus.sum::<f64>() > 0.0
}

impl Graphs {
    pub fn count_uses(&self, uses: usize) {
        self.uses.fetch_add(uses.min(MAX_LAUNCHES * USES_TO_PAY), Ordering::Relaxed);
    }

    /// Whether a graph pays, that runs a sequence of so many `launches` so many `times`.
    #[inline(always)]
    pub fn pays(&self, launches: usize, times: usize) -> bool {
        (MIN_LAUNCHES..=MAX_LAUNCHES).contains(&launches.saturating_mul(times))
            && !self.is_refused()
            && times * USES_TO_PAY <= self.uses.load(Ordering::Relaxed)
    }

    /// Whether these `arguments` have a graph, or have come often enough to pay for one.
    pub fn repeats(&self, arguments: &[Argument]) -> bool {
        if self.idle.lock().iter().any(|graph| graph.arguments == arguments) {
            return true;
        }
        let mut recent = self.recent.lock();
        let Some(index) = recent.iter().position(|(own, _)| own == arguments) else {
            if recent.is_full() {
                recent.remove(0);
            }
            recent.push((arguments.to_vec(), 1));
            return false;
        };
        recent[index].1 += 1;
        recent[index].1.is_multiple_of(REPEATS_TO_PAY)
    }

    #[inline(always)]
    pub fn is_refused(&self) -> bool {
        self.is_refused.load(Ordering::Relaxed)
    }

    /// Takes a graph whose launches have these `arguments`. If none has, `give` gives the launches to
    /// one, and counts them. The caller [puts it back](Self::put_back).
    pub fn take(
        &self,
        device: Device,
        times: usize,
        arguments: Vec<Argument>,
        give: impl FnOnce(&mut (dyn LaunchGraph + 'static)) -> Result<u64>,
    ) -> Option<Graph> {
        let known = {
            let mut idle = self.idle.lock();
            let mut alike = (0..idle.len()).filter(|&index| idle[index].times == times);
            let count = alike.clone().count();
            let may_add = count < MAX_ALIKE && self.pays(MIN_LAUNCHES, times * (count + 1));
            let same = alike.clone().find(|&index| idle[index].arguments == arguments);
            same.or(alike.next().filter(|_| !may_add)).map(|index| idle.remove(index))
        };
        let graph = match (known, device.engine()) {
            (Some(known), _) if known.arguments == arguments => return Some(known),
            (Some(known), _) => Some(known.graph),
            (None, Engine::Gpu(gpu, _)) => gpu.new_graph(),
            (None, Engine::Cpu(_)) => None,
        };
        let given = graph.and_then(|mut graph| {
            let outcome = give(&mut *graph).and_then(|launches| graph.end().map(|()| launches));
            let launches = outcome.inspect_err(|error| {
                tracing::debug!(target: "ndexpr::launch", %device, %error, "doing without graphs");
            });
            Some(Graph { graph, times, launches: launches.ok()?, arguments })
        });
        self.is_refused.fetch_or(given.is_none(), Ordering::Relaxed);
        given
    }

    pub fn put_back(&self, graph: Graph) {
        self.idle.lock().push(graph);
    }
}

impl Graph {
    /// Enqueues all of its launches, or none.
    ///
    /// # Safety
    /// Each launch could be enqueued by itself now, with the arguments that it was given.
    pub unsafe fn launch(&mut self, device: Device) -> Result<()> {
        device.catch_up_on_all()?;
        // SAFETY: the caller's promise.
        device.with_idle_memory(|| unsafe { self.graph.launch() })?;
        device.count(|stats| {
            stats.graphs += 1;
            stats.launches += self.launches;
        });
        tracing::trace!(target: "ndexpr::launch", %device, kernels = self.launches, "launched a graph");
        Ok(())
    }
}
