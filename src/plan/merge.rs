//! Lets a write share a launch with other writes, and with the element-wise work around it.
//!
//! The launch runs over a shape that contains each group's. A smaller group's loads and stores get
//! a guard, so the four edges of a plate are one launch along the longest of them.

use std::iter;

use foldhash::HashSet;

use super::MAX_COST;
use super::affine::AffineExpr;
use super::analysis::Analysis;
use super::group::{Group, Output, Placed, Read, Sharing};
use super::lengths::Lengths;
use super::order::in_order;
use super::step::{Action, Inside, StepId, Steps};
use super::symbolic::Real;
use crate::tree::{NodeId, NodeMap};

/// How many launches a group may move ahead of, to find one to share.
const MAX_OVERTAKEN: usize = 8;
/// Each count of outputs is another kernel to compile.
const MAX_OUTPUTS: usize = 16;

pub struct Merger<'a> {
    pub analysis: &'a Analysis<'a>,
    pub steps: &'a mut Steps,
    /// For each node, the first node that had its buffer. Only an update in place has another's.
    pub storage: &'a NodeMap<NodeId>,
}

/// How a group depends on an earlier one.
enum Dependence {
    None,
    /// Each position depends only on the same position. Each of these loads, if there are any,
    /// reads what the step beside it stores.
    InStep(Vec<(StepId, StepId)>),
    Other,
}

/// The size of a group's kernel.
#[derive(Default)]
struct Size {
    cost: u32,
    arguments: usize,
}

impl Merger<'_> {
    pub fn merge(mut self, groups: Vec<Group>) -> Vec<Group> {
        let mut merged = Vec::<Group>::new();
        for mut group in groups {
            group.place_outputs();
            match self.find_partner(&merged, &group) {
                Some((index, forwarded)) => self.absorb(&mut merged[index], group, forwarded),
                None => merged.push(group),
            }
        }
        merged.iter_mut().for_each(|group| self.add_guards(group));
        merged
    }

    fn find_partner(
        &self,
        earlier: &[Group],
        group: &Group,
    ) -> Option<(usize, Vec<(StepId, StepId)>)> {
        if !group.is_elementwise() || group.sharing == Sharing::Part {
            return None;
        }
        for (index, other) in earlier.iter().enumerate().rev().take(MAX_OVERTAKEN) {
            match self.dependence(other, group) {
                Dependence::None if self.is_worth_merging(other, group) => {
                    return Some((index, vec![]));
                }
                Dependence::None => {}
                Dependence::InStep(forwarded) if self.is_worth_merging(other, group) => {
                    return Some((index, forwarded));
                }
                _ => break,
            }
        }
        None
    }

    fn dependence(&self, earlier: &Group, later: &Group) -> Dependence {
        let (mut is_in_step, mut forwarded) = (false, Vec::new());
        let shares = |a: NodeId, b: NodeId| self.storage[a] == self.storage[b];
        let meets = |read: &Read, output: &Output| {
            shares(read.node, output.node)
                && (output.placed.is_none() || read.region().overlaps(&output.region()))
        };
        let keeps_step = |read: &Read, output: &Output| {
            output.placed.is_some()
                && read.shape == output.shape
                && read.region().is_in_step_with(&output.region())
        };
        for output in &earlier.outputs {
            let overwrites = |other: &Output| {
                shares(output.node, other.node)
                    && (output.placed.is_none() || other.region().overlaps(&output.region()))
            };
            if later.outputs.iter().any(overwrites) {
                return Dependence::Other;
            }
            for read in later.reads.iter().filter(|read| meets(read, output)) {
                if !keeps_step(read, output) || read.index_map.guard.is_some() {
                    return Dependence::Other;
                }
                forwarded.push((read.step, output.step));
            }
        }
        for output in &later.outputs {
            for read in earlier.reads.iter().filter(|read| meets(read, output)) {
                if !keeps_step(read, output) {
                    return Dependence::Other;
                }
                is_in_step = true;
            }
        }
        if is_in_step || !forwarded.is_empty() {
            Dependence::InStep(forwarded)
        } else {
            Dependence::None
        }
    }

    fn is_worth_merging(&self, first: &Group, second: &Group) -> bool {
        let (limits, both) = (self.analysis.limits, [first, second]);
        let may_share = first.is_elementwise()
            && first.sharing != Sharing::Part
            && both.iter().any(|group| group.sharing == Sharing::Write)
            && first.shape.len().max(1) == second.shape.len().max(1)
            && first.outputs.len() + second.outputs.len() <= MAX_OUTPUTS;
        if !may_share || !limits.fuses {
            return false;
        }
        let (shape, sizes) =
            (containing(&first.shape, &second.shape), both.map(|own| self.size(own)));
        let arguments = sizes[0].arguments + sizes[1].arguments + 3 * shape.len();
        if sizes[0].cost + sizes[1].cost > MAX_COST || arguments > limits.max_arguments {
            return false;
        }
        let count = |shape: &Lengths| shape.count().real();
        let added =
            iter::zip(both, sizes).filter(|(own, _)| own.shape != shape).map(|(own, size)| {
                let guards = (own.reads.len() + own.outputs.len()) as f64;
                count(&shape) * guards + (count(&shape) - count(&own.shape)) * f64::from(size.cost)
            });
        let nodes = |group: &Group| HashSet::from_iter(group.reads.iter().map(|read| read.node));
        let (own, other, least) =
            (nodes(first), nodes(second), count(&first.shape).min(count(&second.shape)));
        let shared = own.intersection(&other).map(|&id| {
            least.min(self.analysis.count(id)) * self.analysis.tree[id].dtype.size() as f64
        });
        let dtype = self.analysis.tree[second.outputs[0].node].dtype;
        added.sum::<Real>() * limits.operation_time(dtype)
            <= shared.sum::<Real>() + limits.launch_time()
    }

    /// An upper bound, with room for the guards.
    fn size(&self, group: &Group) -> Size {
        let arguments = |address: &AffineExpr| {
            3 + address.coefficients().filter(|&stride| stride != 1).count()
                + address.steps().count()
        };
        let (rank, mut size) = (group.shape.len().max(1), Size::default());
        let roots = group.outputs.iter().flat_map(|output| output.terms().chain([output.step]));
        for id in in_order(self.steps, &Vec::from_iter(roots)) {
            let action = &self.steps[id].action;
            size.cost += self.steps[id].cost();
            size.arguments += match action {
                Action::Number { .. } => 1,
                Action::Lookup { .. } => 3,
                Action::Quotient { address, .. } => arguments(address),
                _ => action.address().map_or(0, |address| arguments(address) - 1),
            };
        }
        for output in &group.outputs {
            size.cost += 2 * rank as u32;
            size.arguments += arguments(output.region().address) + 2 * rank;
        }
        size
    }

    fn absorb(&mut self, group: &mut Group, mut other: Group, forwarded: Vec<(StepId, StepId)>) {
        other.reads.retain(|read| forwarded.iter().all(|&(load, _)| load != read.step));
        forwarded
            .into_iter()
            .for_each(|(load, stored)| self.steps.define(load, Action::Same(stored)));
        group.shape = containing(&group.shape, &other.shape);
        group.outputs.append(&mut other.outputs);
        group.reads.append(&mut other.reads);
        (group.sharing, group.cut) = (Sharing::Write, other.cut);
    }

    fn add_guards(&mut self, group: &mut Group) {
        for read in group.reads.iter().filter(|read| read.shape != group.shape) {
            let mut action = self.steps[read.step].action.clone();
            if let (Action::Load { guard, .. }, Some(inside)) =
                (&mut action, self.inside(&read.shape, &group.shape))
            {
                *guard = Some(self.steps.both(*guard, inside));
            }
            self.steps.define(read.step, action);
        }
        for output in &mut group.outputs {
            output.guard = self.inside(&output.shape, &group.shape);
        }
    }

    /// The guard for the positions of `shape` that `own` has too.
    fn inside(&mut self, own: &Lengths, shape: &Lengths) -> Option<StepId> {
        shape.iter().enumerate().fold(None, |guard, (axis, &length)| {
            let own_length = own.get(axis).copied().unwrap_or(1.into());
            match self.steps.within(&AffineExpr::of_axis(axis, length), own_length) {
                Inside::Where(step) => Some(self.steps.both(guard, step)),
                _ => guard,
            }
        })
    }
}

impl Group {
    /// Fixes the address of each output, so that it no longer depends on the group's shape.
    fn place_outputs(&mut self) {
        if self.is_elementwise() {
            let address = self.address(self.shape.count());
            for output in &mut self.outputs {
                let placed = || Placed { coordinates: Vec::new(), address: address.clone() };
                output.placed.get_or_insert_with(placed);
            }
        }
    }
}

/// The smallest shape that contains both. They have one rank, unless one has no axis.
fn containing(first: &Lengths, second: &Lengths) -> Lengths {
    let length = |shape: &Lengths, axis| shape.get(axis).copied().unwrap_or(1.into());
    (0..first.len().max(second.len()))
        .map(|axis| length(first, axis).max(length(second, axis)))
        .collect()
}
