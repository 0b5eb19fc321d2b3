//! Splices a graph into one tree, and parts what the planner may see from what it may not.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Device;
use super::executable::Executable;
use super::graph::{Fate, Graph};
use super::value::Constants;

use crate::plan::{self, Lengths, Plan, Request};
use crate::tree::{Node, NodeId, NodeKind};

#[derive(Default)]
pub struct Job {
    pub request: Request,
    pub lengths: Lengths,
    pub constants: Constants,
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
    /// Fills a new job. It is too large to return cheaply.
    pub fn fill(&mut self, graph: &Graph, fates: &[Fate]) {
        let (members, tree) = (graph.members(), &mut self.request.tree);
        let mut nodes = SmallVec::<[NodeId; 16]>::new();
        for (place, member) in members.iter().enumerate() {
            let node = match &member.expression {
                Some(expression) => {
                    let first = self.constants.append(&expression.constants);
                    tree.append(&expression.tree, first, |slot| nodes[member.inputs[slot] as usize])
                }
                None => {
                    self.inputs.push(place);
                    tree.push(Node::new(
                        NodeKind::Input,
                        member.value.dtype,
                        self.inputs.len() - 1,
                        &[],
                    ))
                }
            };
            nodes.push(node);
            if fates[place] == Fate::Result {
                self.results.push(place);
                self.request.results.push(node);
            }
        }
        let inputs = self.inputs.iter().map(|&place| &members[place].value.shape);
        self.request.signature.fill(inputs, &self.constants.shapes, &mut self.lengths);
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
