//! Splices the pending values of a graph into one job, runs it, and stores the results.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::donation::Donation;
use super::extras::Extras;
use super::graph::{Graph, Liveness};
use super::pending_list::RevivalLock;
use super::value::{Constants, Expression, Value};
use crate::device::{Buffer, Device, Headroom};
use crate::error::Result;
use crate::exec::{Client, DonatedBuffers, Job, ReadyPlan, run_plan};
use crate::plan::{Plan, Write};
use crate::tree::{Node, NodeId, NodeKind, View};

/// A job, and the values that wait for its results. Its methods fill it in place, because it is too
/// large to return cheaply.
#[derive(Default)]
pub struct Evaluation<'a> {
    pub job: Job<'a>,
    /// The pending value for each of the request's results.
    pub results: SmallVec<[&'a Value; 4]>,
}

/// The values of an evaluation while its plan runs.
struct Results<'a, 'values, Donate> {
    values: &'values [&'a Value],
    donate: Donate,
    donation: Option<Donation<'a>>,
}

impl<'a, Donate: Fn(&Plan) -> Option<Donation<'a>>> Client for Results<'a, '_, Donate> {
    #[inline(always)]
    fn donate(&mut self, plan: &Plan, donated: &mut DonatedBuffers) {
        self.donation = (self.donate)(plan);
        self.donation.iter().for_each(|donation| donated.extend(donation.buffers()));
    }

    #[inline(always)]
    fn store(&mut self, index: usize, buffer: Arc<Buffer>) {
        let lock = match &mut self.donation {
            Some(donation) => Some(donation.next_store_lock()),
            None => self.values[index].lock_for_store(),
        };
        // Of threads that raced to compute a value, the first one's result is kept.
        if let Some(lock) = lock {
            lock.store(buffer);
        }
    }
}

impl<'a> Evaluation<'a> {
    /// The evaluation that would store the graph's root.
    pub fn preview(graph: &'a Graph) -> Self {
        let mut evaluation = Self::default();
        evaluation.splice(graph, &Extras::Recomputed.liveness(graph));
        evaluation
    }

    /// Joins the members' expressions into the job's tree, and returns the node of each member.
    /// Members that are already stored take the input slots, in order.
    pub fn splice(&mut self, graph: &'a Graph, liveness: &[Liveness]) -> SmallVec<[NodeId; 16]> {
        let (mut nodes, mut constants) = (SmallVec::<[NodeId; 16]>::new(), Constants::default());
        for (member, &state) in graph.members().iter().zip(liveness) {
            let node = match &member.expression {
                Some(expression) => {
                    let slots = constants.append(&expression.constants);
                    let input = |slot: usize| nodes[member.inputs[slot] as usize];
                    self.job.request.tree.append(&expression.tree, &slots, input)
                }
                None => {
                    let node =
                        Node::new(NodeKind::Input, member.value.dtype, self.job.inputs.len(), &[]);
                    self.push_input(&member.value);
                    self.job.request.tree.push(node)
                }
            };
            nodes.push(node);
            if state == Liveness::Stored {
                self.results.push(&member.value);
                self.job.request.results.push(node);
            }
        }
        (self.job.numbers, self.job.request.views) = (constants.numbers, constants.views);
        nodes
    }

    /// Sets up the job for a single value whose inputs are all stored.
    fn copy(&mut self, value: &'a Value, expression: &'a Expression) {
        self.job.request.tree.copy_from(&expression.tree);
        self.job.request.results.push(expression.tree.root());
        self.job.request.views.extend_from_slice(&expression.constants.views);
        expression.constants.numbers.iter().for_each(|&number| self.job.numbers.push(number));
        expression.inputs.iter().for_each(|input| self.push_input(input));
        self.results.push(value);
    }

    /// Sets up the job to write `source` into `region` of the graph's first member, which is
    /// stored.
    pub fn splice_write(&mut self, graph: &'a Graph, region: &Arc<View>, source: &Arc<Value>) {
        let nodes = self.splice(graph, &vec![Liveness::Dead; graph.members().len()]);
        let operand = nodes[graph.index_of(source).expect("the source is a root")];
        let spread =
            View::broadcast(&source.shape, &region.shape).expect("the shapes were checked");
        let node =
            Node::new(NodeKind::View, source.dtype, self.job.request.views.len(), &[operand]);
        self.job.request.views.push(Arc::new(spread));
        self.job.request.write =
            Some(Write { region: Arc::clone(region), source: self.job.request.tree.push(node) });
    }

    /// Stores every result and does the write, or changes nothing. `donate` finds the inputs that the
    /// last launch may overwrite. The returned lock must outlive any donated inputs.
    #[inline(always)]
    pub fn run(
        &self,
        device: Device,
        ready: &ReadyPlan,
        headroom: Headroom,
        donate: impl Fn(&Plan) -> Option<Donation<'a>>,
    ) -> Result<Option<RevivalLock>> {
        let mut client = Results { values: &self.results, donate, donation: None };
        run_plan(device, &self.job, ready, headroom, &mut client)?;
        Ok(client.donation.map(Donation::into_revival_lock))
    }

    #[inline(always)]
    fn push_input(&mut self, input: &'a Value) {
        self.job.request.inputs.push(input.shape.clone());
        self.job.inputs.push(input.buffer());
    }
}

/// Stores every root, or changes nothing.
pub fn attempt(roots: &[&Arc<Value>], extras: Extras, headroom: Headroom) -> Result<()> {
    let device = roots[0].device;
    // The usual case needs no graph: there is one root, and its inputs are stored and still held.
    let is_kept = |input: &Arc<Value>| !input.is_pending() && Arc::strong_count(input) > 1;
    if let [root] = roots
        && let Some(expression) = root.expression()
        && expression.inputs.iter().all(is_kept)
    {
        let mut evaluation = Evaluation::default();
        evaluation.copy(root, &expression);
        return evaluation.run(device, &evaluation.job.plan(device), headroom, |_| None).map(drop);
    }

    // Declared first, to be dropped after the graph.
    let _revival_lock;
    let graph = Graph::gather(roots);
    let liveness = extras.liveness(&graph);
    if !liveness.contains(&Liveness::Stored) {
        return Ok(());
    }
    let mut evaluation = Evaluation::default();
    evaluation.splice(&graph, &liveness);
    _revival_lock = evaluation.run(device, &evaluation.job.plan(device), headroom, |plan| {
        Donation::on(&graph, &liveness, &evaluation.results, plan)
    })?;
    mark_computed(&graph, &liveness);
    Ok(())
}

/// Marks the live pending values that a kernel has just computed without storing them.
#[inline(always)]
pub fn mark_computed(graph: &Graph, liveness: &[Liveness]) {
    for (member, &state) in graph.members().iter().zip(liveness) {
        if state == Liveness::Live && member.is_pending() {
            member.value.was_computed.store(true, Ordering::Relaxed);
        }
    }
}
