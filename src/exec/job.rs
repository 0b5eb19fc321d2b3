//! Work for a device, and the cached plan for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::dispatch::{Basis, Dispatch};
use super::fused::FusedLaunch;
use super::graphs::{Graphs, prefers_wavefronts};
use super::{Cache, Callee, Fused, Opaque, describe_plan};
use crate::device::{Buffer, Device, Engine};
use crate::error::Result;
use crate::ir::{DType, Scalar};
use crate::plan::{self, CallLaunch, Generic, Launch, Plan, Reason, Request, Structure};
use crate::tree::NodeMap;

/// A request, with the numbers, buffers and calls that fill its slots. The planner sees only the request,
/// so one plan serves any numbers and buffers.
#[derive(Default)]
pub struct Job {
    pub request: Request,
    pub numbers: Vec<Scalar>,
    pub inputs: Vec<Arc<Buffer>>,
    pub calls: Vec<Arc<dyn Callee>>,
}

/// A plan, and how the device runs each of its launches.
pub struct ReadyPlan {
    /// Dropped first, since a graph needs the dispatches' programs.
    pub(super) graphs: Graphs,
    pub(super) graph_use: GraphUse,
    pub plan: Plan,
    dispatches: Vec<Dispatch>,
    is_new: AtomicBool,
}

/// When a plan that has run often is enqueued as one graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GraphUse {
    Never,
    /// Only if its buffers and numbers are the same again and again.
    WhenRepeated,
    Always,
}

/// The plans of one structure, the most recently used first. Each serves other sizes.
#[derive(Default)]
struct Generics(Mutex<Vec<Arc<Generic>>>);

struct KnownResults(Cache<Request, NodeMap<Option<Reason>>>);

/// A loop asks for the results of only a few requests, and any others never come again.
impl Default for KnownResults {
    fn default() -> Self {
        Self(Cache::new(128))
    }
}

/// A loop over shrinking slices passes through this many ranges of sizes, or fewer.
const MAX_GENERICS: usize = 32;
/// A shorter plan gains too little from a graph to pay for the times that its buffers change.
const MANY_LAUNCHES: usize = 8;
/// A kernel is brief if its work takes less than this share of the time of a launch.
const BRIEF_SHARE: f64 = 0.125;
/// A larger tree is a log that grows, and never comes again.
const MAX_REMEMBERED_NODES: usize = 256;

impl Job {
    #[inline]
    pub fn clear(&mut self) {
        self.request.clear();
        self.numbers.clear();
        self.inputs.clear();
        self.calls.clear();
    }

    /// The plan of an equal request, from the device's cache. Failing that, the plan of a request
    /// that differs only in its offsets and lengths, or else a new one.
    pub fn plan(&self, device: Device) -> Arc<ReadyPlan> {
        let plans = device.state::<Cache<Request, ReadyPlan>>();
        plans.get_or_make_cheaply(&self.request, || {
            ReadyPlan::new(device, self.bind_or_plan(device), Basis::Device)
        })
    }

    /// Why each node would be a result. A loop asks this on each turn, while the device waits.
    pub fn results(&self, device: Device) -> Arc<NodeMap<Option<Reason>>> {
        let find = || plan::results(&self.request, device.limits());
        match self.request.tree.len() {
            ..=MAX_REMEMBERED_NODES => {
                device.state::<KnownResults>().0.get_or_make(&self.request, find)
            }
            _ => Arc::new(find()),
        }
    }

    pub(super) fn compile(&self, plan: &Plan, call: &CallLaunch) -> Result<Arc<dyn Opaque>> {
        Arc::clone(&self.calls[call.slot]).compile(&self.fused_with(plan, call))
    }

    pub(super) fn fused_with<'a>(&self, plan: &'a Plan, call: &CallLaunch) -> Fused<'a> {
        let fused = |index: usize| {
            let launch = &plan.fused[index];
            FusedLaunch {
                launch,
                numbers: launch.numbers.iter().map(|&own| self.numbers[own]).collect(),
            }
        };
        Fused {
            prologues: call.prologues.iter().map(|own| own.map(fused)).collect(),
            epilogue: call.epilogue.map(|(index, given)| (fused(index), given)),
            block: call.block,
        }
    }

    fn bind_or_plan(&self, device: Device) -> Plan {
        let (structure, sizes) = self.request.split();
        let generics =
            device.state::<Cache<Structure, Generics>>().get_or_make(&structure, Generics::default);
        let plan = generics.bind(&sizes).unwrap_or_else(|| {
            let earlier = generics.0.lock().first().cloned();
            let generic = Generic::new(&structure, &sizes, earlier.as_deref(), device.limits());
            let plan = generic.bind(&sizes).expect("they are its own");
            generics.add(generic);
            device.count(|stats| stats.plans += 1);
            let (nodes, kernels) = (self.request.tree.len(), plan.launches.len());
            tracing::debug!(target: "ndexpr::plan", %device, nodes, kernels, "planned an expression");
            tracing::trace!(target: "ndexpr::plan", "{}", describe_plan(self, &plan, device));
            plan
        });
        debug_assert_eq!(plan.verify(&self.request), Ok(()));
        plan
    }
}

impl Generics {
    fn bind(&self, sizes: &[i128]) -> Option<Plan> {
        let mut all = self.0.lock();
        let (index, plan) =
            all.iter().enumerate().find_map(|(index, own)| Some((index, own.bind(sizes)?)))?;
        all[..=index].rotate_right(1);
        Some(plan)
    }

    fn add(&self, generic: Generic) {
        let mut all = self.0.lock();
        all.truncate(MAX_GENERICS - 1);
        all.insert(0, Arc::new(generic));
    }
}

impl GraphUse {
    fn of(device: Device, Plan { launches, calls, .. }: &Plan, dispatches: &[Dispatch]) -> Self {
        // One graph can't start while another runs, so a short one gains only if the host is the bound.
        let is_brief = |Launch { kernel, sizes, .. }: &Launch| {
            let work = kernel.moved_types().map(DType::size).sum::<usize>() as f64
                + f64::from(kernel.cost()) * device.limits().operation_time(DType::F64);
            kernel.matmul().is_none()
                && work * (sizes.count as f64) < BRIEF_SHARE * device.limits().launch_time()
        };
        match launches.len() {
            _ if matches!(device.engine(), Engine::Cpu(_)) || !calls.is_empty() => Self::Never,
            _ if prefers_wavefronts(device, launches.iter().zip(dispatches)) => Self::Never,
            MANY_LAUNCHES.. => Self::Always,
            1.. if launches.iter().all(is_brief) => Self::WhenRepeated,
            _ => Self::Never,
        }
    }
}

impl ReadyPlan {
    pub fn new(device: Device, plan: Plan, basis: Basis) -> Self {
        let dispatch = |launch| Dispatch::new(device, launch, basis);
        let dispatches = Vec::from_iter(plan.launches.iter().map(dispatch));
        let graph_use = GraphUse::of(device, &plan, &dispatches);
        Self { graphs: Graphs::default(), graph_use, plan, dispatches, is_new: true.into() }
    }

    #[inline(always)]
    pub fn launches(&self) -> impl Iterator<Item = (&Launch, &Dispatch)> {
        self.plan.launches.iter().zip(&self.dispatches)
    }

    #[inline(always)]
    pub fn launch(&self, index: usize) -> (&Launch, &Dispatch) {
        (&self.plan.launches[index], &self.dispatches[index])
    }

    /// True only the first time that it is called.
    #[inline(always)]
    pub(super) fn is_first_run(&self) -> bool {
        self.is_new.load(Ordering::Relaxed) && self.is_new.swap(false, Ordering::Relaxed)
    }
}
