//! Runs a matmul with a schedule that the caller chooses, so that the tuner can time it.

use std::sync::Arc;

use super::evaluation::Evaluation;
use super::graph::Graph;
use super::value::Value;
use crate::device::Headroom;
use crate::error::Result;
use crate::exec::{Basis, ReadyPlan};
use crate::plan::{self, Request};
use crate::schedule::{Choice, Problem};

/// A compiled plan. It serves any value built by the same operations from the same shapes.
pub struct Candidate {
    request: Request,
    ready: ReadyPlan,
}

impl Candidate {
    /// The tiled matmuls that evaluating `value` would run.
    pub fn problems(value: &Arc<Value>) -> Vec<Problem> {
        let graph = Graph::gather(&[value]);
        let plan = plan::plan(&Evaluation::preview(&graph).job.request, value.device.limits());
        plan.launches
            .iter()
            .filter_map(|launch| Problem::of(&launch.kernel, &launch.sizes))
            .collect()
    }

    /// `choice` must be valid, and fit each of the [`problems`](Self::problems) of `value`.
    pub fn new(value: &Arc<Value>, choice: Choice) -> Result<Self> {
        let (graph, device) = (Graph::gather(&[value]), value.device);
        let job = Evaluation::preview(&graph).job;
        let ready = job.plan_afresh(device, Basis::Choice(choice));
        for (launch, dispatch) in ready.plan.launches.iter().zip(&ready.dispatches) {
            dispatch.prepare(device, launch)?;
        }
        Ok(Self { request: job.request, ready })
    }

    /// Runs the plan `times` times, with so little host work that even a short kernel can be timed.
    pub fn evaluate(&self, value: &Arc<Value>, times: u32) -> Result<()> {
        let graph = Graph::gather(&[value]);
        let evaluation = Evaluation::preview(&graph);
        assert!(evaluation.job.request == self.request, "the value was made in another way");
        let run =
            |_| evaluation.run(value.device, &self.ready, Headroom::UseAll, |_| None).map(drop);
        (0..times).try_for_each(run)
    }
}
