//! Runs a product with a schedule of the caller's choosing.

use std::sync::Arc;

use super::evaluation::Evaluation;
use super::graph::Graph;
use super::value::Value;
use crate::device::Headroom;
use crate::error::Result;
use crate::exec::{Basis, ReadyPlan};
use crate::plan::{self, Request};
use crate::schedule::{Choice, Problem};

/// A compiled plan for any value that is made in one way, from arrays of the same shapes.
pub struct Candidate {
    request: Request,
    ready: ReadyPlan,
}

impl Candidate {
    /// The matrix products that evaluating `value` would take in tiles.
    pub fn problems(value: &Arc<Value>) -> Vec<Problem> {
        let graph = Graph::gather(&[value]);
        let plan = plan::plan(&Evaluation::preview(&graph).job.request, value.device.limits());
        plan.launches
            .iter()
            .filter_map(|launch| Problem::of(&launch.kernel, &launch.sizes))
            .collect()
    }

    /// The choice must be valid, and fit each of those products.
    pub fn new(value: &Arc<Value>, choice: Choice) -> Result<Self> {
        let (graph, device) = (Graph::gather(&[value]), value.device);
        let job = Evaluation::preview(&graph).job;
        let ready = job.plan_afresh(device, Basis::Choice(choice));
        for (launch, dispatch) in ready.plan.launches.iter().zip(&ready.dispatches) {
            dispatch.prepare(device, launch)?;
        }
        Ok(Self { request: job.request, ready })
    }

    /// So many `times`, with so little work on the host that a short kernel's own time shows.
    pub fn evaluate(&self, value: &Arc<Value>, times: u32) -> Result<()> {
        let graph = Graph::gather(&[value]);
        let evaluation = Evaluation::preview(&graph);
        assert!(evaluation.job.request == self.request, "the value was made in another way");
        let run =
            |_| evaluation.run(value.device, &self.ready, Headroom::UseAll, |_| None).map(drop);
        (0..times).try_for_each(run)
    }
}
