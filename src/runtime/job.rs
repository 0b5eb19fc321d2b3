//! Splices a graph into one tree, and parts what the planner may see from what it may not.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Device;
use super::executable::Executable;
use super::graph::{Fate, Graph};
use super::value::Formula;
use crate::ir::{Scalar, Shape};
use crate::plan::{self, Lengths, Plan, Request, Signature};
use crate::tree::{Node, NodeId, NodeKind};

pub struct Job {
    pub request: Request,
    pub lengths: Lengths,
    pub numbers: SmallVec<[Scalar; 2]>,
    pub shapes: Vec<Shape>,
    /// The graph's member in each input slot.
    pub inputs: SmallVec<[usize; 4]>,
    /// The graph's member for each of the request's results.
    pub results: SmallVec<[usize; 4]>,
}

/// A plan, and the executable for each of its launches.
pub struct ReadyPlan {
    pub plan: Plan,
    pub executables: Vec<Arc<Executable>>,
}

impl Job {
    #[inline(always)]
    pub fn new(graph: &Graph, fates: &[Fate]) -> Self {
        let members = graph.members();
        let (mut formula, mut result_nodes) = (Formula::default(), SmallVec::new());
        let mut nodes = SmallVec::<[NodeId; 16]>::new();
        let (mut inputs, mut results) =
            (SmallVec::<[usize; 4]>::new(), SmallVec::<[usize; 4]>::new());
        for (place, member) in members.iter().enumerate() {
            let node = match &member.expression {
                Some(expression) => {
                    formula.append(&expression.formula, |slot| nodes[member.inputs[slot] as usize])
                }
                None => {
                    inputs.push(place);
                    formula.tree.push(Node::new(
                        NodeKind::Input,
                        member.value.dtype,
                        inputs.len() - 1,
                        &[],
                    ))
                }
            };
            nodes.push(node);
            if fates[place] == Fate::Result {
                results.push(place);
                result_nodes.push(node);
            }
        }

        let Formula { tree, numbers, shapes } = formula;
        let (signature, lengths) =
            Signature::of(inputs.iter().map(|&place| &members[place].value.shape), &shapes);
        let request = Request { tree, signature, results: result_nodes };
        Self { request, lengths, numbers, shapes, inputs, results }
    }

    pub fn plan(&self, device: Device) -> Arc<ReadyPlan> {
        device.0.plans.get_or_make(&self.request, || {
            let plan = plan::plan(&self.request, device.limits());
            let (nodes, kernels) = (self.request.tree.len(), plan.launches.len());
            tracing::debug!(target: "ndexpr::plan", %device, nodes, kernels, "planned an expression");
            let executables = (plan.launches.iter().map(|launch| &launch.kernel))
                .map(|kernel| device.0.kernels.get_or_make(kernel, || Executable::new(device, kernel)))
                .collect();
            ReadyPlan { plan, executables }
        })
    }
}
