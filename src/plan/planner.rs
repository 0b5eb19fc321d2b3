//! Takes the groups in order, and gives each run of each its launch and its buffers.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::axes::Axes;
use super::cut::Cutter;
use super::form::Form;
use super::lower::{Domain, Lowering};
use super::order::in_order;
use super::pushdown::{Group, Pushdown};
use super::step::{Action, StepId, Steps};
use super::{Cut, Launch, Place, Plan, Request, Write};
use crate::ir::{Limits, Shape};
use crate::tree::{NodeId, NodeKind};

pub fn plan(request: &Request, limits: &Limits) -> Plan {
    let shapes = request.tree.shapes(&request.inputs, &request.views);
    let (Pushdown { steps, mut groups, .. }, staged) = without_races(request, &shapes);
    let inputs = request.tree.nodes().filter(|(_, node)| node.kind == NodeKind::Input);
    let mut planner = Planner {
        request,
        limits,
        steps: &steps,
        places: inputs.map(|(id, node)| (id, Place::Input(node.slot as usize))).collect(),
        launches: Vec::new(),
        buffer_count: 0,
    };
    groups.sort_by_key(|group| Reverse(group.level));
    groups.iter().for_each(|group| planner.plan_group(group));

    let bytes =
        |id: &NodeId| shapes[id.index()].count().saturating_mul(request.tree[*id].dtype.size());
    let staged = staged.iter().filter(|id| planner.places.contains_key(id));
    let staged_bytes = staged.map(bytes).fold(0, usize::saturating_add);
    planner.finish(staged_bytes)
}

/// Stages more and more of a write's source, until what is left can run in place. A race is
/// settled at the narrowest node that leads to it, such as the column of a rank-1 update.
fn without_races<'a>(request: &'a Request, shapes: &'a [Shape]) -> (Pushdown<'a>, Vec<NodeId>) {
    let mut staged = Vec::new();
    loop {
        let pushdown = Pushdown::run(request, shapes, &staged);
        let Some(Write { source, .. }) =
            request.write.as_ref().filter(|_| !pushdown.racing.is_empty())
        else {
            return (pushdown, staged);
        };
        staged.extend(pushdown.racing);
        staged.sort_unstable();
        staged.dedup();
        let count = |id: &NodeId| shapes[id.index()].count();
        if staged.iter().map(count).fold(0, usize::saturating_add) >= count(source) {
            staged = vec![*source];
        }
    }
}

struct Planner<'a> {
    request: &'a Request,
    limits: &'a Limits,
    steps: &'a Steps,
    /// Of the inputs, and the nodes that have been stored so far.
    places: HashMap<NodeId, Place>,
    launches: Vec<Launch>,
    buffer_count: usize,
}

impl Planner<'_> {
    fn plan_group(&mut self, group: &Group<'_>) {
        let (steps, dense) = (self.steps, Domain::dense_address(group.shape));
        let mut results = Vec::from_iter(group.write.iter().map(|(step, _)| steps.resolve(*step)));
        let mut stores = Vec::new();
        for &(node, step) in group.stores.iter().rev() {
            let step = steps.resolve(step);
            if let Some(place) = self.stored_already(step, group.shape, &dense) {
                self.places.insert(node, place);
            } else {
                stores.push((node, step));
                results.push(step);
            }
        }
        let mut order = in_order(steps, &[&results[..], &group.checks].concat());
        let addresses = order.iter().filter_map(|&id| steps[id].action.address());
        let written = group.write.as_ref().map(|(_, address)| address);
        let axes = Axes::merged(group.shape, &Vec::from_iter(addresses.chain(written)));
        order.retain(|id| !steps.is_leaf(*id) || results.contains(id));

        let domain = Domain { axes, count: group.shape.count(), dense };
        let max_arguments = self.limits.max_arguments.saturating_sub(domain.own_arguments(written));
        let cutter = Cutter::new(steps, &order, &results);
        let mut temporaries = HashMap::default();
        for run in cutter.runs(max_arguments, |id| domain.arguments(&steps[id].action)) {
            let mut lowering = Lowering::new(steps, &domain, &self.places, &temporaries);
            run.steps.iter().for_each(|&step| lowering.compute(step));
            let cut = run.cut.unwrap_or(group.cut);
            let launch = match written.filter(|_| run.cut.is_none()) {
                Some(address) => {
                    let count = self.request.inputs[Write::TARGET_SLOT].count();
                    let target = vec![Place::Input(Write::TARGET_SLOT)];
                    lowering.finish(&run.stores, (address, count), target, cut)
                }
                None => {
                    let buffers = self.buffer_count..self.buffer_count + run.stores.len();
                    self.buffer_count = buffers.end;
                    let places = buffers.map(Place::Written).collect();
                    lowering.finish(&run.stores, (&domain.dense, domain.count), places, cut)
                }
            };
            temporaries.extend(run.stores.iter().copied().zip(launch.stores.iter().copied()));
            self.launches.push(launch);
        }
        self.places.extend(stores.into_iter().map(|(node, step)| (node, temporaries[&step])));
    }

    /// The buffer that a step would only copy, as a reshape of a stored array would. A write
    /// changes its target, so there a copy is never in vain.
    fn stored_already(&self, step: StepId, shape: &Shape, dense: &Form) -> Option<Place> {
        let Action::Load { node, ref address, count, guard: None, .. } = self.steps[step].action
        else {
            return None;
        };
        let is_copy = count == shape.count() && address.coincides_with(dense);
        (is_copy && self.request.write.is_none()).then(|| self.places[&node])
    }

    fn finish(mut self, staged_bytes: usize) -> Plan {
        let results: Vec<_> =
            self.request.results.iter().map(|id| self.places.get(id).copied()).collect();
        let mut needed_later: HashSet<_> = results.iter().flatten().copied().collect();
        for launch in self.launches.iter_mut().rev() {
            for &place in &launch.loads {
                if let Place::Written(buffer) = place
                    && needed_later.insert(place)
                {
                    launch.releases.push(buffer);
                }
            }
        }
        if let Some(last) = self.launches.last_mut() {
            last.cut = Cut::Finished;
        }
        let checks_indices = self.launches.iter().any(|launch| launch.kernel.checks_indices());
        let Self { launches, buffer_count, .. } = self;
        Plan { launches, buffer_count, results, checks_indices, staged_bytes }
    }
}
