//! Splices a graph into one tree, and parts what the planner may see from what it may not.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Device;
use super::executable::Executable;
use super::graph::{Fate, Graph};
use super::value::{Constants, Expression, Value};
use crate::plan::{self, Lengths, Plan, Request};
use crate::tree::{Node, NodeId, NodeKind};

/// It is filled in place, being too large to return cheaply.
#[derive(Default)]
pub struct Job<'a> {
    pub request: Request,
    pub lengths: Lengths,
    pub constants: Constants,
    /// The stored value in each input slot.
    pub inputs: SmallVec<[&'a Value; 4]>,
    /// The pending value for each of the request's results.
    pub results: SmallVec<[&'a Value; 4]>,
}

/// A plan, and the executable for each of its launches.
pub struct ReadyPlan {
    pub plan: Plan,
    pub executables: Vec<Arc<Executable>>,
}

impl<'a> Job<'a> {
    /// The graph's stored members take the input slots, in order.
    pub fn splice(&mut self, graph: &'a Graph, fates: &[Fate]) {
        let tree = &mut self.request.tree;
        let mut nodes = SmallVec::<[NodeId; 16]>::new();
        for (member, &fate) in graph.members().iter().zip(fates) {
            let node = match &member.expression {
                Some(expression) => {
                    let first = self.constants.append(&expression.constants);
                    tree.append(&expression.tree, first, |slot| nodes[member.inputs[slot] as usize])
                }
                None => {
                    let slot = self.inputs.len();
                    self.inputs.push(&member.value);
                    tree.push(Node::new(NodeKind::Input, member.value.dtype, slot, &[]))
                }
            };
            nodes.push(node);
            if fate == Fate::Result {
                self.results.push(&member.value);
                self.request.results.push(node);
            }
        }
        self.sign();
    }

    /// For one value whose expression reads only stored ones.
    pub fn copy(&mut self, value: &'a Value, expression: &'a Expression) {
        self.request.tree.copy_from(&expression.tree);
        self.request.results.push(expression.tree.root());
        self.constants.append(&expression.constants);
        expression.inputs.iter().for_each(|input| self.inputs.push(input));
        self.results.push(value);
        self.sign();
    }

    fn sign(&mut self) {
        let inputs = self.inputs.iter().map(|input| &input.shape);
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
