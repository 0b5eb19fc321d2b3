//! Enqueues whole turns as one of the driver's graphs, which spares the host a call for each kernel.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::step::{Step, Work};
use super::turns::Replay;
use crate::backend::{Handle, LaunchGraph};
use crate::device::Engine;
use crate::error::Result;
use crate::exec::fault_buffer::FaultBuffer;

/// A graph of fewer steps is no quicker to launch than its steps are.
const MIN_STEPS: usize = 3;
/// A graph of this many steps hides the gap between two graphs.
const AMPLE_STEPS: usize = 32;
/// The most steps in a graph, which takes some kilobytes for each.
const MAX_STEPS: usize = 1 << 14;
/// A graph takes about as long to make as its steps take to launch this many times.
const USES_TO_PAY: usize = 3;

/// A recording's graphs.
#[derive(Default)]
pub struct Graphs {
    /// Those that no replay is using.
    idle: Mutex<Vec<Graph>>,
    /// How many turns have been asked of the recording.
    turns: AtomicUsize,
    /// Whether the driver has no graphs, or has refused one.
    is_refused: AtomicBool,
}

struct Graph {
    graph: Box<dyn LaunchGraph>,
    turns: usize,
    launches: u64,
    /// The blocks that its launches were last given: by slot, then the scratch and fault buffers.
    blocks: Vec<Handle>,
}

impl Graphs {
    pub fn count_turns(&self, turns: usize) {
        self.turns.fetch_add(turns.min(MAX_STEPS * USES_TO_PAY), Ordering::Relaxed);
    }
}

impl Replay {
    /// Enqueues some of the turns that are left as graphs. Returns `false` if that would not pay, or
    /// the driver refuses.
    pub(super) fn run_graphs(&mut self) -> Result<bool> {
        let Some(mut own) = self.turns_per_graph().and_then(|turns| self.graph_of(turns)) else {
            return Ok(false);
        };
        let device = self.recording.device;
        // After a whole period, each buffer is back where the graph expects it.
        let is_periodic = own.turns.is_multiple_of(self.recording.period());
        for _ in 0..if is_periodic { self.turns_left / own.turns } else { 1 } {
            // SAFETY: its launches have this replay's blocks.
            device.with_idle_memory(|| unsafe { own.graph.launch() })?;
            self.has_started = true;
            for _ in 0..own.turns {
                self.rotate();
                self.end_turn();
            }
            device.count(|stats| {
                stats.graphs += 1;
                stats.launches += own.launches;
            });
            tracing::trace!(target: "ndexpr::launch", %device, kernels = own.launches, "launched a graph");
        }
        self.recording.graphs.idle.lock().push(own);
        Ok(true)
    }

    fn turns_per_graph(&self) -> Option<usize> {
        let (graphs, steps) = (&self.recording.graphs, self.recording.steps.len());
        if steps == 0 || graphs.is_refused.load(Ordering::Relaxed) {
            return None;
        }
        let many = AMPLE_STEPS.div_ceil(steps).checked_next_multiple_of(self.recording.period());
        many.into_iter().chain([1]).find(|&turns| {
            turns <= self.turns_left
                && (MIN_STEPS..=MAX_STEPS).contains(&turns.saturating_mul(steps))
                && turns * USES_TO_PAY <= graphs.turns.load(Ordering::Relaxed)
        })
    }

    /// A graph of the next turns, with this replay's blocks.
    fn graph_of(&mut self, turns: usize) -> Option<Graph> {
        let device = self.recording.device;
        let dispatches = self.recording.steps.iter().filter_map(Step::planned);
        for (launch, dispatch) in dispatches {
            let bytes = dispatch.prepare(device, launch).ok()?.partial_bytes();
            bytes.map(|bytes| self.launcher.reserve_scratch(bytes)).transpose().ok()?;
        }
        let others = [self.launcher.scratch(), self.fault.as_ref().map(FaultBuffer::block)];
        let blocks =
            Vec::from_iter(self.blocks.iter().copied().chain(others.into_iter().flatten()));

        let graphs = &self.recording.graphs;
        let known = {
            let mut idle = graphs.idle.lock();
            let fitting = idle.iter().enumerate().filter(|(_, own)| own.turns == turns);
            let best = fitting.max_by_key(|(_, own)| own.blocks == blocks).map(|(index, _)| index);
            best.map(|index| idle.swap_remove(index))
        };
        let graph = match (known, device.engine()) {
            (Some(known), _) if known.blocks == blocks => return Some(known),
            (Some(known), _) => Some(known.graph),
            (None, Engine::Gpu(gpu, _)) => gpu.new_graph(),
            (None, Engine::Cpu(_)) => None,
        };
        let given = graph.and_then(|mut graph| {
            let launches = self.give(&mut *graph, turns).inspect_err(|error| {
                tracing::debug!(target: "ndexpr::launch", %device, %error, "replaying without graphs");
            });
            Some(Graph { graph, turns, launches: launches.ok()?, blocks })
        });
        graphs.is_refused.fetch_or(given.is_none(), Ordering::Relaxed);
        given
    }

    /// Gives the graph the launches of the next turns, and returns how many there are.
    fn give(&self, graph: &mut (dyn LaunchGraph + 'static), turns: usize) -> Result<u64> {
        let (mut blocks, mut launches) = (self.blocks.clone(), 0);
        for _ in 0..turns {
            for step in &self.recording.steps {
                let mut bindings = step.bind(&blocks, self.fault.as_ref().map(FaultBuffer::block));
                bindings.partials = self.launcher.scratch();
                // SAFETY: as in `run_turn`. The graph is launched only with these blocks, and the
                // recording drops it before its steps.
                launches += unsafe {
                    match &step.work {
                        Work::Planned(planned) => {
                            let (launch, dispatch) = planned.launch();
                            let dispatch = dispatch.prepare(self.recording.device, launch)?;
                            self.launcher.expect_scratch(dispatch)?;
                            dispatch.launch(launch, &bindings, &mut 0, Some(graph))?;
                            dispatch.launch_count()
                        }
                        Work::User(user) => user.launch(&bindings, Some(graph)).map(|()| 1)?,
                    }
                };
            }
            self.recording.rotate(&mut blocks);
        }
        graph.end().map(|()| launches)
    }
}
