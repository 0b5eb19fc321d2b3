//! Takes the groups in order, and gives each of their segments a launch and its buffers.

use foldhash::{HashMap, HashSet};

use super::analysis::Analysis;
use super::calls::CallLaunch;
use super::cost::{Estimate, growth_time};
use super::cut::{Cutter, Segment};
use super::domain::{Domain, Span, Spread};
use super::draft::{Draft, DraftSizes};
use super::excess::Excess;
use super::group::Group;
use super::lower::{Lowering, Storing};
use super::memory::Needs;
use super::merge::Merger;
use super::order::in_order;
use super::pushdown::Pushdown;
use super::step::{Action, StepId, Steps};
use super::symbolic::{Int, Real};
use super::unrolling::Unrolling;
use super::updates::Findings;
use super::{BufferId, BufferRef, Cut, Elements, Launch, MemoryPlan, Reason, Stored};
use crate::ir::IdVec;
use crate::tree::{Node, NodeId, NodeMap};

pub fn draft(analysis: &Analysis<'_>) -> Draft {
    let (plain, time) = plan_with(analysis, &Unrolling::none(analysis));
    let unrolling = Unrolling::of(analysis).filter(|_| analysis.limits.fuses);
    let unrolled = unrolling.map(|unrolling| plan_with(analysis, &unrolling));
    unrolled.filter(|(_, own)| own.is_clearly_below(&time)).map_or(plain, |(draft, _)| draft)
}

/// A plan, and its time by the cost model. It tries again until each reduction reads in one order,
/// no write destroys an element that is still to be read, each matmul's kernel can do all that it is given,
/// and no launch leaves a GPU mostly idle.
fn plan_with(analysis: &Analysis<'_>, unrolling: &Unrolling) -> (Draft, Estimate) {
    let mut findings = Findings::none(analysis);
    'attempts: loop {
        let before = findings.clone();
        let pushdown = Pushdown::run(analysis, unrolling, &before);
        if pushdown.find_needless_samples(&mut findings) || pushdown.separate_layouts(&mut findings)
        {
            continue;
        }
        let Some(order) = pushdown.sequence(&mut findings) else { continue };
        let Pushdown { mut steps, groups, writes, is_in_place, computed, .. } = pushdown;

        let mut storage = NodeMap::from_iter(analysis.tree.nodes().map(|(id, _)| id));
        let mut is_overwritten =
            NodeMap::from_iter(analysis.tree.nodes().map(|(_, own)| own.is_copy()));
        for write in writes.iter().rev() {
            storage[write.updates[0]] = storage[write.base];
            is_overwritten[write.base] = true;
        }
        let mut groups = groups.in_order(&order);
        if !writes.is_empty() {
            groups = Merger { analysis, steps: &mut steps, storage: &storage }.merge(groups);
        }
        let input_of = |(id, node): (NodeId, &Node)| {
            analysis.is_input(id).then_some(BufferRef::Input(node.slot as usize))
        };
        let inputs = analysis.tree.nodes().filter(|&(id, _)| analysis.is_input(id));
        let inputs =
            inputs.map(|(id, node)| Elements { dtype: node.dtype, count: analysis.count(id) });
        let mut planner = Planner {
            inputs: inputs.collect(),
            analysis,
            steps: &steps,
            storage,
            is_overwritten,
            node_buffers: analysis.tree.nodes().map(input_of).collect(),
            buffers: IdVec::default(),
            launches: Vec::new(),
            calls: Vec::new(),
            copied_for_calls: Int::ZERO,
        };
        for (index, group) in groups.iter().enumerate() {
            if let Some(call) = group.call() {
                planner.plan_call(call);
            } else if let Err(excess) = planner.plan_group(group, &groups[index + 1..]) {
                excess.note(
                    group.matmul.expect("only a matmul's kernel refuses work"),
                    &mut findings,
                );
                continue 'attempts;
            }
        }
        let copied_bytes = planner.copied_bytes(&findings, &is_in_place, &computed);
        match planner.idling_row_length().filter(|&length| length <= findings.longest_row) {
            Some(length) => findings.longest_row = length - 1,
            None => return planner.finish(&computed, copied_bytes),
        }
    }
}

pub(super) struct Planner<'a> {
    pub analysis: &'a Analysis<'a>,
    steps: &'a Steps,
    /// As in [`Merger`].
    storage: NodeMap<NodeId>,
    /// Whether a write changes the node's buffer.
    is_overwritten: NodeMap<bool>,
    /// The buffer of each input, and of each node that has been stored so far.
    pub node_buffers: NodeMap<Option<BufferRef>>,
    inputs: Vec<Elements<Int>>,
    buffers: IdVec<BufferId, Elements<Int>>,
    pub launches: Vec<Launch<DraftSizes>>,
    pub calls: Vec<CallLaunch>,
    /// The bytes of stored arrays that are copied for calls to overwrite.
    copied_for_calls: Int,
}

/// A step that a group stores in a node's buffer.
struct Output {
    step: StepId,
    buffer: BufferRef,
    /// How many elements it stores.
    count: Int,
    /// `None` if it fills the buffer, in the group's own order.
    span: Option<Span>,
    guard: Option<StepId>,
    /// Whether it must wait for the group's last segment, because earlier ones may load what it
    /// overwrites.
    is_late: bool,
}

impl Planner<'_> {
    fn plan_group(&mut self, group: &Group, later: &[Group]) -> Result<(), Excess> {
        let (steps, outputs) = (self.steps, self.outputs(group, later));
        let stored = Vec::from_iter(outputs.iter().map(|output| output.step));
        // What the stores need besides their values.
        let guards = outputs.iter().filter_map(|output| output.guard);
        let placing =
            Vec::from_iter(guards.chain(group.outputs.iter().flat_map(|own| own.terms())));
        let late = outputs.iter().filter(|output| output.is_late).map(|output| output.step);
        let late = Vec::from_iter(late.chain(placing.iter().copied()));
        let mut order = in_order(steps, &[&placing[..], &stored, &group.checks].concat());
        let domain = self.domain(group, &order, &outputs);
        let per_row = domain.steps_per_row(steps, &order);
        order.retain(|id| !steps.is_leaf(*id) || stored.contains(id));

        let own_arguments =
            domain.own_arguments(outputs.iter().filter_map(|own| own.span.as_ref()));
        let max_arguments = self.analysis.limits.max_arguments.saturating_sub(own_arguments);
        let cutter = Cutter::new(steps, &domain, &order, &stored, &late, &per_row);
        let segments = cutter.segments(max_arguments);
        let stores_positions =
            outputs.iter().any(|own| domain.spread_of(own.count) == Spread::Positions);
        Excess::find(steps, &domain, &segments, stores_positions).map_or(Ok(()), Err)?;
        let mut temporaries = HashMap::default();
        for Segment { steps: segment, carried, cut } in segments {
            let is_due = |own: &&Output| {
                if own.is_late { cut.is_none() } else { segment.contains(&own.step) }
            };
            let mut stores = Vec::from_iter(outputs.iter().filter(is_due).map(|output| {
                let (&Output { step, buffer, guard, .. }, spread) =
                    (output, domain.spread_of(output.count));
                Storing {
                    step,
                    buffer,
                    spread,
                    span: output.span.as_ref().unwrap_or(domain.span(spread)),
                    guard,
                }
            }));
            // A step that a later segment reads is stored once for each row, if it can be.
            let mut reloads = Vec::new();
            for step in carried {
                let spread = if per_row.contains(&step) { Spread::Rows } else { Spread::Positions };
                let span = domain.span(spread);
                let known =
                    stores.iter().find(|own| own.step == step && std::ptr::eq(own.span, span));
                let buffer = known.map(|own| own.buffer).unwrap_or_else(|| {
                    let buffer =
                        self.add_buffer(Elements { dtype: steps[step].dtype, count: span.count });
                    stores.push(Storing { step, buffer, spread, span, guard: None });
                    buffer
                });
                reloads.push((step, (buffer, spread)));
            }
            let buffer_of =
                |node| self.buffer_of(node).expect("a node is stored before it is loaded");
            let mut lowering = Lowering::new(steps, &domain, &buffer_of, &temporaries);
            segment.iter().for_each(|&step| lowering.compute(step));
            let launch = lowering.finish(stores, cut.unwrap_or(group.cut));
            self.launches.push(launch);
            temporaries.extend(reloads);
        }
        Ok(())
    }

    pub fn buffer_of(&self, node: NodeId) -> Option<BufferRef> {
        self.node_buffers[self.storage[node]]
    }

    pub fn add_buffer(&mut self, elements: Elements<Int>) -> BufferRef {
        BufferRef::Written(self.buffers.push(elements))
    }

    /// What the group has to store. A node that would only copy a buffer, such as a reshape of a
    /// stored array, shares that buffer instead, unless a write changes either of the two.
    fn outputs(&mut self, group: &Group, later: &[Group]) -> Vec<Output> {
        let mut own = Vec::from_iter(&group.outputs);
        own.sort_by_key(|output| output.node);
        let (mut outputs, mut unchanged) = (Vec::new(), HashMap::default());
        for output in own {
            let (node, step, guard) = (output.node, self.steps.resolve(output.step), output.guard);
            let (count, is_late) = (self.analysis.count(node), self.storage[node] != node);
            let span = (output.placed.as_ref())
                .filter(|placed| {
                    let is_whole = count == group.shape.count() && guard.is_none();
                    is_late || !is_whole || !placed.address.coincides_with(&group.address(count))
                })
                .map(|placed| Span { address: placed.address.clone(), count });
            let may_share = span.is_none() && !self.is_overwritten[node];
            let source = match self.steps[step].action {
                Action::Load {
                    node: source, ref address, count: available, guard: None, ..
                } if available == count && address.coincides_with(&group.address(count)) => {
                    Some(source).filter(|_| span.is_none())
                }
                _ => None,
            };
            let shared = if self.analysis.tree[node].is_copy() {
                let spent = source
                    .and_then(|own| self.buffer_of(own))
                    .filter(|&own| self.is_spent(own, later));
                if source.is_some() && spent.is_none() {
                    self.copied_for_calls += self.analysis.bytes(node).int();
                }
                spent
            } else {
                let shared = source
                    .filter(|&own| !self.is_overwritten[own])
                    .and_then(|own| self.buffer_of(own));
                shared.or(unchanged.get(&(step, count)).copied()).filter(|_| may_share)
            };
            if let Some(shared) = shared {
                self.node_buffers[node] = Some(shared);
                continue;
            }
            let buffer = self.buffer_of(node).unwrap_or_else(|| {
                self.add_buffer(Elements { dtype: self.analysis.tree[node].dtype, count })
            });
            self.node_buffers[node] = Some(buffer);
            if may_share {
                unchanged.insert((step, count), buffer);
            }
            let count = if span.is_some() { group.shape.count() } else { count };
            outputs.push(Output { step, buffer, count, span, guard, is_late });
        }
        outputs
    }

    fn domain(&self, group: &Group, order: &[StepId], outputs: &[Output]) -> Domain {
        let actions = Vec::from_iter(order.iter().map(|&id| &self.steps[id].action));
        let placed =
            Vec::from_iter(outputs.iter().filter_map(|own| Some(&own.span.as_ref()?.address)));
        let reduces = |action: &&Action| action.is_reduction_or_scan();
        let all_have = |count| outputs.iter().all(|output| output.count == count);
        let mut domain = match &group.reduce_domain {
            // Otherwise, another group has taken the reduction that this domain was made for.
            Some(own) if actions.iter().any(reduces) || !all_have(group.shape.count()) => {
                Domain::reducing(own, &actions, &placed, !all_have(own.row_count()))
            }
            _ => Domain::plain(&group.shape, &actions, &placed),
        };
        for action in actions {
            if let Action::Matmul { operands, depth_axis, .. } = *action {
                domain.tile(self.steps, operands, depth_axis);
            }
        }
        domain
    }

    pub fn elements(&self, buffer: BufferRef) -> Elements<Int> {
        match buffer {
            BufferRef::Input(slot) => self.inputs[slot],
            BufferRef::Written(id) => self.buffers[id],
        }
    }

    /// The length of the rows of a launch that would be quicker as a launch for each pass.
    fn idling_row_length(&self) -> Option<Int> {
        let idles = |launch: &&Launch<DraftSizes>| {
            let counts = launch.loads.iter().map(|&own| self.elements(own).count);
            launch.idles(counts, self.analysis.limits)
        };
        self.launches.iter().find(idles).map(|launch| launch.sizes.reduce_length)
    }

    fn copied_bytes(
        &self,
        findings: &Findings,
        is_in_place: &NodeMap<bool>,
        computed: &NodeMap<Real>,
    ) -> Int {
        let analysis = self.analysis;
        let is_copy = |id: NodeId| match analysis.update(id) {
            Some(update) if !is_in_place[id] => {
                let (is_partial, base) =
                    (analysis.count(update.source) < analysis.count(id), update.base);
                is_partial
                    && analysis.is_pinned[base]
                    && self.node_buffers[base].is_some()
                    && computed[id] > 0.0
            }
            _ => findings.set_aside[id] == Some(Cut::Overlap) && self.node_buffers[id].is_some(),
        };
        let copied = analysis.tree.nodes().filter(|&(id, _)| is_copy(id));
        copied.map(|(id, _)| analysis.bytes(id)).sum::<Real>().int() + self.copied_for_calls
    }

    fn finish(mut self, computed: &NodeMap<Real>, copied_bytes: Int) -> (Draft, Estimate) {
        self.run_in_row_blocks();
        let mut fused = self.take_prologues();
        self.take_epilogues(&mut fused);
        let mut launches = std::mem::take(&mut self.launches);
        let Self { analysis, node_buffers, inputs, buffers, .. } = &self;
        let Analysis { request, tree, limits, .. } = analysis;
        let ends_in_call = self.calls.last().is_some_and(|call| call.after == launches.len());
        if let Some(last) = launches.last_mut().filter(|_| !ends_in_call) {
            last.cut = Cut::Finished;
        }
        let is_stored =
            |id| node_buffers[id].is_some() && !tree[id].is_copy() || analysis.is_result(id);
        let is_pinned = analysis.pinned(is_stored);
        let kept = || tree.nodes().map(|(id, _)| id).filter(|&id| is_pinned[id] && is_stored(id));
        let is_kept = HashSet::from_iter(kept().filter_map(|id| node_buffers[id]));
        let results = kept().filter(|&id| !analysis.is_input(id)).map(|node| Stored {
            node,
            buffer: node_buffers[node],
            reason: analysis.results[node].unwrap_or(Reason::Anyway),
        });

        let elements = |buffer| self.elements(buffer);
        let needs = Needs { elements: &elements, is_kept: &|buffer| is_kept.contains(&buffer) };
        let memory = MemoryPlan::new(&launches, &self.calls, buffers.len(), &needs);

        let bytes = |all: &[Elements<Int>]| all.iter().map(|own| own.bytes().real()).sum::<Real>();
        let traffic = |launch: &Launch<DraftSizes>| {
            launch.bytes(launch.loads.iter().map(|&own| elements(own).count)) + limits.launch_time()
        };
        let time = Estimate {
            operations: launches.iter().map(|launch| launch.operation_time(limits)).sum(),
            traffic: launches.iter().map(traffic).sum::<Real>()
                + growth_time(bytes(&memory.blocks) - bytes(inputs)),
        };

        let wasted = request
            .held
            .iter()
            .map(|held| held.node)
            .filter(|&id| !is_stored(id) && computed[id] > 0.0);
        let mut wasted = Vec::from_iter(wasted);
        wasted.sort_unstable();
        wasted.dedup();
        let checked = request.takes.iter().map(|&(id, _)| id);
        let plan = Draft {
            results: results.collect(),
            waste: wasted.into_iter().map(|id| (id, analysis.waste(id, computed[id]))).collect(),
            checked: checked
                .filter(|&id| analysis.is_needed[id] && request.is_unchecked(id))
                .collect(),
            launches,
            calls: self.calls.clone(),
            fused,
            buffers: buffers.clone(),
            memory,
            copied_bytes,
        };
        (plan, time)
    }
}
