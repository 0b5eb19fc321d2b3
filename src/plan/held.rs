//! Decides which of the nodes that someone still holds a plan stores, besides those asked for.
//!
//! A held node that stays pending is computed again by each plan that reads it, and keeps its
//! inputs alive. Storing it takes a write, and memory. Either may be wasted, since the future is
//! mostly unknown. So a node is stored once recomputing it has cost as much as the write would, or
//! when that frees as much memory as it takes.

use std::fmt;

use super::analysis::Analysis;
use super::cost::Work;
use super::symbolic::{Int, Real};
use super::{Held, Hold};
use crate::tree::{Map, NodeId, NodeKind, NodeMap};

/// The waste at which a node has paid for being stored.
pub const PAID: usize = 16;
/// The least waste of a plan that computes even one element. A loop that reads a few elements of
/// its state on each turn would otherwise get a longer kernel each time.
const LEAST_WASTE: usize = PAID / 4;
/// The longest chain of operations that stays pending.
const MAX_DEPTH: usize = 256;

/// Why a node is a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Asked,
    Carried,
    Reread,
    Paid,
    Reduced,
    Written,
    Frees,
    InTheWay,
    TooDeep,
    Anyway,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Asked => "the result",
            Self::Carried => "kept for the next turn of a loop",
            Self::Reread => "kept for later work that reads it",
            Self::Paid => "kept because it has been computed before",
            Self::Reduced => "kept because it is small beside the work behind it",
            Self::Written => "kept because it was written to",
            Self::Frees => "kept because that frees the arrays that it reads",
            Self::InTheWay => "kept so that a write need not copy the array that it reads",
            Self::TooDeep => "kept because the work behind it has grown long",
            Self::Anyway => "kept because it is stored anyway",
        })
    }
}

impl Analysis<'_> {
    pub(super) fn add_held_results(&mut self) {
        let holds = self.holds();
        let hold = |id: NodeId| holds[id].map(|held| held.hold);
        let is_wanted = |id| self.is_result(id) || hold(id) >= Some(Hold::Reread);
        let is_needed = self.beneath(is_wanted, |_| false);

        // The bytes that only pending work keeps alive are shared out among its readers.
        let is_certain = |id| self.is_result(id) || hold(id) == Some(Hold::Carried);
        let may_stay = self.beneath(|id| holds[id].is_some(), is_certain);
        let mut readers = self.tree.filled(0.0);
        for (_, node) in self.tree.nodes().filter(|&(id, _)| may_stay[id] && !is_certain(id)) {
            node.operands().iter().for_each(|&operand| readers[operand] += 1.0);
        }
        let (mut pins, mut depths) = (self.tree.filled(Real::ZERO), self.tree.filled(0));
        self.request.donated.iter().for_each(|&id| pins[id] = self.bytes(id));

        for (id, node) in self.tree.nodes() {
            if !may_stay[id] || self.is_result(id) || self.is_input(id) {
                continue;
            }
            let operands = node.operands().iter();
            let freed = operands.clone().map(|&own| pins[own] / f64::max(readers[own], 1.0)).sum();
            let depth = 1 + operands.map(|&operand| depths[operand]).max().unwrap_or(0);
            let Some(held) = holds[id] else {
                (pins[id], depths[id]) = (freed, depth);
                continue;
            };
            self.results[id] = self.reason_to_keep(held, is_needed[id], freed, depth);
            match self.results[id] {
                // The loop will soon let go of it.
                Some(Reason::Carried) => pins[id] = self.bytes(id),
                Some(_) => {}
                None => depths[id] = depth,
            }
        }
        // A call runs once, for all its outputs.
        let is_needed = self.beneath(|id| self.is_result(id), |_| false);
        for (id, node) in self.tree.nodes() {
            if holds[id].is_some() && self.is_whole_output(id) && is_needed[node.operands()[0]] {
                self.results[id].get_or_insert(Reason::Written);
            }
        }
        self.add_readers_in_the_way(&holds);
    }

    /// Whether a node is an output of a call that can't run in row blocks. One that can is stored anyway, unless
    /// it is huge.
    fn is_whole_output(&self, id: NodeId) -> bool {
        let form_of = |call: NodeId| self.request.calls[self.tree[call].slot as usize];
        self.tree[id].kind == NodeKind::Output && !form_of(self.tree[id].operands()[0]).is_by_rows
    }

    /// The hold on each node. An affine view costs nothing to read through, so one that shows most
    /// of its operand passes its hold on to that operand.
    fn holds(&self) -> NodeMap<Option<Held>> {
        let mut holds = self.tree.filled(None::<Held>);
        let add = |holds: &mut NodeMap<Option<Held>>, held: Held| {
            let known = holds[held.node].get_or_insert(held);
            (known.hold, known.has_paid) =
                (known.hold.max(held.hold), known.has_paid | held.has_paid);
        };
        let arrays = self.request.held.iter().filter(|held| !self.tree[held.node].is_in_call());
        arrays.for_each(|&held| add(&mut holds, held));
        for (id, node) in self.tree.nodes().rev() {
            let Some(held) = holds[id].filter(|held| held.hold >= Hold::Reread) else { continue };
            if !matches!(self.map(id), Some(Map::Affine(_))) {
                continue;
            }
            let operand = node.operands()[0];
            let is_leaf = matches!(self.tree[operand].kind, NodeKind::Input | NodeKind::Number);
            if is_leaf || self.shows_most(id) {
                holds[id] = Some(Held { hold: Hold::Dormant, ..held });
                if !is_leaf {
                    add(&mut holds, Held { node: operand, has_paid: false, ..held });
                }
            }
        }
        holds
    }

    /// Why to store a held node, which would free `freed` bytes. `is_needed` says whether the plan
    /// computes it anyway.
    fn reason_to_keep(
        &self,
        held: Held,
        is_needed: bool,
        freed: Real,
        depth: usize,
    ) -> Option<Reason> {
        let Held { node: id, hold, has_paid } = held;
        let (kind, bytes, is_short) =
            (self.tree[id].kind, self.bytes(id), self.request.is_short_of_memory);
        let is_due = is_needed || hold >= Hold::Dormant;
        match hold {
            Hold::Untouched => return None,
            Hold::Carried => return Some(Reason::Carried),
            _ if is_short => return (freed > bytes).then_some(Reason::Frees),
            _ if is_due && (self.update(id).is_some() || self.is_whole_output(id)) => {
                return Some(Reason::Written);
            }
            _ if is_due && depth > MAX_DEPTH => return Some(Reason::TooDeep),
            _ if freed > bytes * 2.0 => return Some(Reason::Frees),
            _ if !is_due => return None,
            _ => {}
        }
        let work = self.held_work(id);
        let is_reduction = matches!(kind, NodeKind::Reduce(_) | NodeKind::Matmul(_));
        let is_modest = bytes <= work.input_bytes * 2.0;
        // Other held nodes often read the same inputs, so half of them is enough to go ahead.
        let frees_enough = if is_needed { freed >= bytes / 2.0 } else { freed > bytes };
        let time = |work| self.time(id, work, self.count(id).real());
        let pays_at_once = || time(work) > self.write_time(id, work) + time(self.load(id));
        if time(work) <= time(self.load(id)) {
            None
        } else if frees_enough && bytes > 0.0 {
            Some(Reason::Frees)
        } else if is_reduction && hold == Hold::Dormant && bytes < self.limits.launch_time() {
            // An entry of a log, which takes the loop's own kernels if it is computed in its turn.
            Some(Reason::Reduced)
        } else if !is_needed {
            None
        } else if is_reduction && (is_modest || bytes < self.limits.launch_time()) {
            Some(Reason::Reduced)
        } else if is_modest && (hold == Hold::Reread || hold == Hold::Shared && pays_at_once()) {
            Some(Reason::Reread)
        } else {
            has_paid.then_some(Reason::Paid)
        }
    }

    fn held_work(&self, id: NodeId) -> Work {
        let is_elementwise = |id: NodeId| {
            matches!(self.tree[id].kind, NodeKind::Apply(_) | NodeKind::View | NodeKind::Number)
        };
        self.work(id, |id| self.is_result(id) || !is_elementwise(id))
    }

    /// The waste of a plan that computes a held node at so many `positions`, and doesn't store it.
    pub(super) fn waste(&self, id: NodeId, positions: Real) -> Int {
        let work = self.held_work(id);
        let share = self.time(id, work, positions) / self.write_time(id, work);
        let least = if self.bytes(id) <= work.input_bytes { LEAST_WASTE } else { 0 };
        (share * PAID as f64).int().max(least).min(PAID)
    }

    /// Stores the held nodes that read an array which is about to be written, if they are smaller
    /// than the copy of that array which they would force.
    fn add_readers_in_the_way(&mut self, holds: &NodeMap<Option<Held>>) {
        let is_needed = self.beneath(|id| self.is_result(id), |_| false);
        let is_pinned = self.pinned(|id| self.is_result(id));
        for (id, _) in self.tree.nodes().filter(|&(id, _)| is_needed[id]) {
            let Some(base) = self.overwritten_by(id) else { continue };
            let is_lent = self.is_input(base) && !self.request.donated.contains(&base);
            if !is_pinned[base] || is_lent || holds[base].is_some() || self.is_result(base) {
                continue;
            }
            let reaches = self.above(base, |id| self.is_result(id));
            // Storing a node that the plan computes anyway takes only the write.
            let price = |id| match holds[id] {
                Some(Held { hold: Hold::Untouched, .. }) => f64::INFINITY.into(),
                _ if is_needed[id] => self.bytes(id) / 3.0,
                _ => self.bytes(id),
            };
            let cut = self.narrowest_cut(base, &reaches, |id| holds[id].is_some(), price);
            cut.into_iter().flatten().for_each(|id| self.results[id] = Some(Reason::InTheWay));
        }
    }
}
