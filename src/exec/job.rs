//! Work for a device, and the cached plan for it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Cache;
use super::dispatch::{Basis, Dispatch};
use crate::device::{Buffer, Device};
use crate::ir::Scalar;
use crate::plan::{self, Plan, Request};

/// A request, with the numbers and buffers that fill its slots. The planner sees only the request,
/// so one plan serves any numbers and buffers.
#[derive(Default)]
pub struct Job<'a> {
    pub request: Request,
    pub numbers: SmallVec<[Scalar; 2]>,
    pub inputs: SmallVec<[&'a Arc<Buffer>; 4]>,
}

/// A plan, and how the device runs each of its launches.
pub struct ReadyPlan {
    pub plan: Plan,
    pub dispatches: Vec<Dispatch>,
}

impl Job<'_> {
    /// Plans the request, or takes the plan of an equal request from the device's cache.
    pub fn plan(&self, device: Device) -> Arc<ReadyPlan> {
        let plans = device.state::<Cache<Request, ReadyPlan>>();
        plans.get_or_make(&self.request, || self.plan_afresh(device, Basis::Device))
    }

    pub fn plan_afresh(&self, device: Device, basis: Basis) -> ReadyPlan {
        let plan = plan::plan(&self.request, device.limits());
        let (nodes, kernels) = (self.request.tree.len(), plan.launches.len());
        tracing::debug!(target: "ndexpr::plan", %device, nodes, kernels, "planned an expression");
        let dispatch = |launch| Dispatch::new(device, launch, basis);
        let dispatches = plan.launches.iter().map(dispatch).collect();
        ReadyPlan { plan, dispatches }
    }
}
