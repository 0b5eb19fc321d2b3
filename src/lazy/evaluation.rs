//! Splices a graph into one tree, and parts what the planner may see from what it may not.

use std::sync::Arc;

use smallvec::SmallVec;

use super::evaluate::Extras;
use super::graph::{Fate, Graph};
use super::value::{Constants, Expression, Value};
use crate::device::Device;
use crate::exec::{Basis, Dispatch};
use crate::ir::Scalar;
use crate::plan::{self, Plan, Request, Write};
use crate::tree::{Node, NodeId, NodeKind, View};

/// It is filled in place, being too large to return cheaply.
#[derive(Default)]
pub struct Job<'a> {
    pub request: Request,
    pub numbers: SmallVec<[Scalar; 2]>,
    /// The stored value in each input slot.
    pub inputs: SmallVec<[&'a Value; 4]>,
    /// The pending value for each of the request's results.
    pub results: SmallVec<[&'a Value; 4]>,
}

/// A plan, and how the device runs each of its launches.
pub struct ReadyPlan {
    pub plan: Plan,
    pub dispatches: Vec<Dispatch>,
}

impl<'a> Job<'a> {
    /// The evaluation that would store the graph's root.
    pub fn preview(graph: &'a Graph) -> Self {
        let mut job = Job::default();
        job.splice(graph, &Extras::Recomputed.fates(graph));
        job
    }

    /// The graph's stored members take the input slots, in order. Returns each member's node.
    pub fn splice(&mut self, graph: &'a Graph, fates: &[Fate]) -> SmallVec<[NodeId; 16]> {
        let (mut nodes, mut constants) = (SmallVec::<[NodeId; 16]>::new(), Constants::default());
        for (member, &fate) in graph.members().iter().zip(fates) {
            let node = match &member.expression {
                Some(expression) => {
                    let slots = constants.append(&expression.constants);
                    let input = |slot: usize| nodes[member.inputs[slot] as usize];
                    self.request.tree.append(&expression.tree, &slots, input)
                }
                None => {
                    let node =
                        Node::new(NodeKind::Input, member.value.dtype, self.inputs.len(), &[]);
                    self.push_input(&member.value);
                    self.request.tree.push(node)
                }
            };
            nodes.push(node);
            if fate == Fate::Result {
                self.results.push(&member.value);
                self.request.results.push(node);
            }
        }
        (self.numbers, self.request.views) = (constants.numbers, constants.views);
        nodes
    }

    /// For one value whose expression reads only stored ones.
    pub fn copy(&mut self, value: &'a Value, expression: &'a Expression) {
        self.request.tree.copy_from(&expression.tree);
        self.request.results.push(expression.tree.root());
        self.request.views.extend_from_slice(&expression.constants.views);
        expression.constants.numbers.iter().for_each(|&number| self.numbers.push(number));
        expression.inputs.iter().for_each(|input| self.push_input(input));
        self.results.push(value);
    }

    /// For a write of `source` into `region` of the graph's first member, which is stored.
    pub fn splice_write(&mut self, graph: &'a Graph, region: &Arc<View>, source: &Arc<Value>) {
        let nodes = self.splice(graph, &vec![Fate::Dies; graph.members().len()]);
        let operand = nodes[graph.place_of(source).expect("the source is a root")];
        let spread =
            View::broadcast(&source.shape, &region.shape).expect("the shapes were checked");
        let node = Node::new(NodeKind::View, source.dtype, self.request.views.len(), &[operand]);
        self.request.views.push(Arc::new(spread));
        self.request.write =
            Some(Write { region: Arc::clone(region), source: self.request.tree.push(node) });
    }

    #[inline(always)]
    fn push_input(&mut self, input: &'a Value) {
        self.request.inputs.push(input.shape.clone());
        self.inputs.push(input);
    }

    pub fn plan(&self, device: Device) -> Arc<ReadyPlan> {
        device.0.plans.get_or_make(&self.request, || self.plan_afresh(device, Basis::Device))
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
