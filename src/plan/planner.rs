//! Takes the groups in order, and gives each of their segments a launch and its buffers.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::affine::AffineExpr;
use super::cut::{Cutter, Segment};
use super::domain::{Domain, Span, Spread};
use super::group::Group;
use super::lower::Lowering;
use super::order::in_order;
use super::pushdown::Pushdown;
use super::step::{Action, StepId, Steps};
use super::{BufferId, BufferRef, Cut, Launch, Plan, Request, Write};
use crate::ir::{Id, Limits, Shape};
use crate::tree::{NodeId, NodeKind};

pub fn plan(request: &Request, limits: &Limits) -> Plan {
    let shapes = request.tree.shapes(&request.inputs, &request.views);
    let (Pushdown { steps, groups, .. }, copied) = without_races(request, &shapes, limits);
    let inputs = request.tree.nodes().filter(|(_, node)| node.kind == NodeKind::Input);
    let mut planner = Planner {
        request,
        shapes: &shapes,
        limits,
        steps: &steps,
        buffers: inputs.map(|(id, node)| (id, BufferRef::Input(node.slot as usize))).collect(),
        launches: Vec::new(),
        buffer_count: 0,
    };
    let mut groups = Vec::from_iter(groups.iter());
    groups.sort_by_key(|group| Reverse(group.level));
    groups.iter().for_each(|group| planner.plan_group(group));

    let bytes =
        |id: &NodeId| shapes[id.index()].count().saturating_mul(request.tree[*id].dtype.size());
    let copied = copied.iter().filter(|id| planner.buffers.contains_key(id));
    let copied_bytes = copied.map(bytes).fold(0, usize::saturating_add);
    let plan = planner.finish(copied_bytes);
    debug_assert_eq!(plan.verify(request), Ok(()));
    plan
}

/// Copies more and more of a write's source to temporaries, until what is left can run in place.
/// Each race is settled by copying the smallest node that leads to it, such as the column of a
/// rank-1 update. Returns the copied nodes too.
fn without_races<'a>(
    request: &'a Request,
    shapes: &'a [Shape],
    limits: &Limits,
) -> (Pushdown<'a>, Vec<NodeId>) {
    let mut copied = Vec::new();
    loop {
        let pushdown = Pushdown::run(request, shapes, &copied, limits.fuses);
        let Some(Write { source, .. }) =
            request.write.as_ref().filter(|_| !pushdown.racing.is_empty())
        else {
            return (pushdown, copied);
        };
        copied.extend(pushdown.racing);
        copied.sort_unstable();
        copied.dedup();
        let count = |id: &NodeId| shapes[id.index()].count();
        if copied.iter().map(count).fold(0, usize::saturating_add) >= count(source) {
            copied = vec![*source];
        }
    }
}

struct Planner<'a> {
    request: &'a Request,
    shapes: &'a [Shape],
    limits: &'a Limits,
    steps: &'a Steps,
    /// The buffer of each input, and of each node that has been stored so far.
    buffers: HashMap<NodeId, BufferRef>,
    launches: Vec<Launch>,
    buffer_count: usize,
}

/// A node that a group stores, and the step that computes it.
struct Output {
    node: NodeId,
    step: StepId,
    count: usize,
}

impl Planner<'_> {
    fn plan_group(&mut self, group: &Group<'_>) {
        let (steps, outputs) = (self.steps, self.outputs(group));
        let written = group.write.as_ref().map(|(step, address)| (steps.resolve(*step), address));
        let results = written.iter().map(|&(step, _)| step);
        let results = Vec::from_iter(results.chain(outputs.iter().map(|output| output.step)));
        let mut order = in_order(steps, &[&results[..], &group.checks].concat());
        let written = written.map(|(_, address)| address);
        let domain = self.domain(group, &order, &outputs, written);
        let per_row = domain.steps_per_row(steps, &order);
        order.retain(|id| !steps.is_leaf(*id) || results.contains(id));

        let max_arguments = self.limits.max_arguments.saturating_sub(domain.own_arguments(written));
        let mut temporaries = HashMap::default();
        for Segment { steps: segment, stores, cut } in
            Cutter::new(steps, &domain, &order, &results, &per_row).segments(max_arguments)
        {
            let mut lowering = Lowering::new(steps, &domain, &self.buffers, &temporaries);
            segment.iter().for_each(|&step| lowering.compute(step));
            let slots = output_slots(&stores, &outputs, &domain, &per_row, cut.is_none());
            if let Some(address) = written.filter(|_| cut.is_none()) {
                let count = self.request.inputs[Write::TARGET_SLOT].count();
                let region = Span { address: address.clone(), count };
                let target = vec![BufferRef::Input(Write::TARGET_SLOT)];
                return self.launches.push(lowering.finish(&slots, &region, target, group.cut));
            }
            let buffers =
                (self.buffer_count..).take(slots.len()).map(BufferId::at).map(BufferRef::Written);
            let launch = lowering.finish(
                &slots,
                &domain.positions,
                buffers.collect(),
                cut.unwrap_or(group.cut),
            );
            for (&(step, spread), &buffer) in slots.iter().zip(&launch.stores) {
                temporaries.insert(step, (buffer, spread));
                let fills = |output: &&Output| {
                    output.step == step && domain.spread_of(output.count) == spread
                };
                self.buffers
                    .extend(outputs.iter().filter(fills).map(|output| (output.node, buffer)));
            }
            self.buffer_count += slots.len();
            self.launches.push(launch);
        }
    }

    /// The nodes that the group has to store. A node that would only copy a buffer, such as a
    /// reshape of a stored array, shares that buffer instead. A write changes its target, so in a
    /// request with a write nothing is shared.
    fn outputs(&mut self, group: &Group<'_>) -> Vec<Output> {
        let mut outputs = Vec::new();
        for &(node, step) in group.stores.iter().rev() {
            let (step, count) = (self.steps.resolve(step), self.shapes[node.index()].count());
            match self.steps[step].action {
                Action::Load {
                    node: source, ref address, count: available, guard: None, ..
                } if available == count
                    && address.coincides_with(&group.address(count))
                    && self.request.write.is_none() =>
                {
                    self.buffers.insert(node, self.buffers[&source]);
                }
                _ => outputs.push(Output { node, step, count }),
            }
        }
        outputs
    }

    fn domain(
        &self,
        group: &Group<'_>,
        order: &[StepId],
        outputs: &[Output],
        written: Option<&AffineExpr>,
    ) -> Domain {
        let actions = Vec::from_iter(order.iter().map(|&id| &self.steps[id].action));
        let reduces = |action: &&Action| action.is_reduction_or_scan();
        let all_have = |count| outputs.iter().all(|output| output.count == count);
        match &group.reduce_domain {
            // Otherwise, another group has taken the reduction that this domain was made for.
            Some(reduce_domain)
                if actions.iter().any(reduces) || !all_have(group.shape.count()) =>
            {
                Domain::reducing(reduce_domain, &actions, !all_have(reduce_domain.row_count()))
            }
            _ => Domain::plain(group.shape, self.steps, &actions, written),
        }
    }

    fn finish(mut self, copied_bytes: usize) -> Plan {
        let results: Vec<_> =
            self.request.results.iter().map(|id| self.buffers.get(id).copied()).collect();
        let mut needed_later: HashSet<_> = results.iter().flatten().copied().collect();
        for launch in self.launches.iter_mut().rev() {
            for &buffer in launch.loads.iter() {
                if let BufferRef::Written(id) = buffer
                    && needed_later.insert(buffer)
                {
                    launch.releases.push(id);
                }
            }
        }
        if let Some(last) = self.launches.last_mut() {
            last.cut = Cut::Finished;
        }
        let checks_indices = self.launches.iter().any(|launch| launch.kernel.checks_indices());
        let Self { launches, buffer_count, .. } = self;
        Plan { launches, buffer_count, results, checks_indices, copied_bytes }
    }
}

/// What fills each output of a kernel that `stores` these steps. One step may be two outputs of
/// different sizes. A step that a later kernel reads is stored once for each row if it can be.
fn output_slots(
    stores: &[StepId],
    outputs: &[Output],
    domain: &Domain,
    per_row: &HashSet<StepId>,
    is_last: bool,
) -> Vec<(StepId, Spread)> {
    let is_wanted = |&(step, spread): &(StepId, Spread)| {
        let own = || outputs.iter().filter(|output| output.step == step);
        let may_be_read = !is_last || own().next().is_none();
        own().any(|output| domain.spread_of(output.count) == spread)
            || may_be_read && per_row.contains(&step) == (spread == Spread::Rows)
    };
    let with = |spread| stores.iter().map(move |&step| (step, spread));
    with(Spread::Positions).chain(with(Spread::Rows)).filter(is_wanted).collect()
}
