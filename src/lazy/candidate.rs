//! Runs a product with a schedule of the caller's choosing.

use std::sync::Arc;

use super::evaluation::{Job, ReadyPlan};
use super::graph::Graph;
use super::value::Value;
use crate::device::Room;
use crate::error::Result;
use crate::exec::{Basis, run_plan};
use crate::plan::{self, Request};
use crate::schedule::{Choice, Problem};

/// A compiled plan for any value that is made in one way, from arrays of the same shapes.
pub struct Trial {
    request: Request,
    ready: ReadyPlan,
}

impl Trial {
    /// The matrix products that evaluating `value` would take in tiles.
    pub fn problems(value: &Arc<Value>) -> Vec<Problem> {
        let graph = Graph::gather(&[value]);
        let plan = plan::plan(&Job::preview(&graph).request, value.device.limits());
        plan.launches
            .iter()
            .filter_map(|launch| Problem::of(&launch.kernel, &launch.geometry))
            .collect()
    }

    /// The choice must be valid, and fit each of those products.
    pub fn new(value: &Arc<Value>, choice: Choice) -> Result<Self> {
        let (graph, device) = (Graph::gather(&[value]), value.device);
        let job = Job::preview(&graph);
        let ready = job.plan_afresh(device, Basis::Choice(choice));
        for (launch, dispatch) in ready.plan.launches.iter().zip(&ready.dispatches) {
            dispatch.prepare(device, launch)?;
        }
        Ok(Self { request: job.request, ready })
    }

    /// So many `times`, with so little work on the host that a short kernel's own time shows.
    pub fn evaluate(&self, value: &Arc<Value>, times: u32) -> Result<()> {
        let graph = Graph::gather(&[value]);
        let job = Job::preview(&graph);
        assert!(job.request == self.request, "the value is made in another way than the trial's");
        let run = |_| run_plan(value.device, &job, &self.ready, Room::UseAll, |_| None).map(drop);
        (0..times).try_for_each(run)
    }
}
