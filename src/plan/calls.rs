//! Plans a *call*: a kernel that the planner can't look into, such as a user's.
//!
//! A call's arguments are stored whole before it, but for what `prologues` takes back, and its outputs
//! are loaded after it, but for what `epilogues` takes. It overwrites a copy of each output's old value. That copy costs nothing if it
//! can be computed in its place, or if no one will read the old value again.

use std::iter;
use std::rc::Rc;

use super::analysis::Analysis;
use super::group::{Group, Sharing};
use super::lengths::Lengths;
use super::planner::Planner;
use super::pushdown::Pushdown;
use super::symbolic::Int;
use super::uses::{IndexMap, Route, Use};
use super::{BufferRef, Elements, Launch, RowBlock};
use crate::ir::InputId;
use crate::tree::{NodeId, NodeKind};

#[derive(Clone)]
pub struct CallLaunch {
    /// The call's slot in the tree.
    pub slot: usize,
    /// How many of the plan's other launches come before it.
    pub after: usize,
    /// For each input, which of the plan's fused launches computes it, if any.
    pub prologues: Vec<Option<usize>>,
    /// The fused launch that takes its output, and as which of its inputs.
    pub epilogue: Option<(usize, InputId)>,
    /// Each input, or in its place, all that its prologue loads. Then the rest of what its epilogue loads.
    pub loads: Vec<BufferRef>,
    /// Its outputs, or else those of its epilogue.
    pub stores: Vec<BufferRef>,
    /// Present if it is repeated for each block of rows.
    pub block: Option<RowBlock>,
}

impl CallLaunch {
    /// Its prologues and its epilogue, among the plan's fused launches.
    pub fn fused(&self) -> impl Iterator<Item = usize> {
        self.prologues.iter().flatten().copied().chain(self.epilogue.map(|own| own.0))
    }
}

/// One of the things that a plan enqueues.
pub enum Task<'a, Sizes> {
    /// With its index among the plan's launches.
    Launch(usize, &'a Launch<Sizes>),
    Call(&'a CallLaunch),
}

impl<'a, Sizes> Task<'a, Sizes> {
    /// All of these, in the order in which they run.
    #[inline(always)]
    pub fn merge(
        launches: &'a [Launch<Sizes>],
        calls: &'a [CallLaunch],
    ) -> impl Iterator<Item = Self> {
        let (mut next, mut calls) = (0, calls.iter().peekable());
        iter::from_fn(move || {
            calls.next_if(|call| call.after == next).map(Self::Call).or_else(|| {
                next += 1;
                Some(Self::Launch(next - 1, launches.get(next - 1)?))
            })
        })
    }

    #[inline(always)]
    pub fn loads(&self) -> &'a [BufferRef] {
        match *self {
            Self::Launch(_, launch) => &launch.loads,
            Self::Call(call) => &call.loads,
        }
    }

    #[inline(always)]
    pub fn stores(&self) -> &'a [BufferRef] {
        match *self {
            Self::Launch(_, launch) => &launch.stores,
            Self::Call(call) => &call.stores,
        }
    }

    /// All that it loads or stores.
    pub fn buffers(&self) -> impl Iterator<Item = BufferRef> + use<'a, Sizes> {
        self.loads().iter().chain(self.stores()).copied()
    }

    pub fn block(&self) -> Option<RowBlock> {
        match *self {
            Self::Launch(_, launch) => launch.block,
            Self::Call(call) => call.block,
        }
    }
}

impl Pushdown<'_> {
    /// Puts the output's call before all of these uses, which become loads.
    pub(super) fn visit_output(&mut self, id: NodeId, uses: Vec<Use>) {
        let (node, level) = (&self.analysis.tree[id], self.level_before(id, &uses));
        let call = node.operands()[0];
        let known = self.call_groups.get(&call).copied();
        let group =
            known.unwrap_or_else(|| self.add_group(Lengths::default(), level, Sharing::Call(call)));
        self.call_groups.insert(call, group);
        self.groups[group].level = self.groups[group].level.max(level);
        let step = self.steps.promise(id, node.dtype);
        self.add_output(group, id, step, None);
        self.load_all(id, uses);
    }

    /// Reads the whole of each argument whose elements the call needs.
    pub(super) fn visit_call(&mut self, id: NodeId) {
        let Some(&group) = self.call_groups.get(&id) else { return };
        let tree = self.analysis.tree;
        let [inputs, outputs] = tree.arguments(id);
        for own in inputs.into_iter().chain(outputs.into_iter().filter(|&own| tree[own].is_copy()))
        {
            let index_map = IndexMap::identity(group, &self.analysis.shapes[own]);
            self.read(own, Rc::new(index_map), Route::starting_at(own));
        }
    }

    pub(super) fn is_argument(&self, uses: &[Use]) -> bool {
        uses.iter().any(|usage| self.groups[usage.index_map.group].call().is_some())
    }
}

impl Planner<'_> {
    pub(super) fn plan_call(&mut self, call: NodeId) {
        let (analysis, tree) = (self.analysis, self.analysis.tree);
        let [inputs, outputs] = tree.arguments(call);
        let stored = |own| self.buffer_of(own).expect("an argument is stored before its call");
        let (prologues, loads) =
            (vec![None; inputs.len()], inputs.into_iter().map(stored).collect());
        let stores = Vec::from_iter(outputs.into_iter().map(|own| match tree[own].is_copy() {
            true => self.buffer_of(own).expect("an argument is stored before its call"),
            false => {
                self.add_buffer(Elements { dtype: tree[own].dtype, count: analysis.count(own) })
            }
        }));
        for (id, node) in tree.nodes().skip(call.index()) {
            if node.kind == NodeKind::Output && node.operands() == [call] {
                self.node_buffers[id] = Some(stores[node.slot as usize]);
            }
        }
        let (slot, after) = (tree[call].slot as usize, self.launches.len());
        self.calls.push(CallLaunch {
            slot,
            after,
            prologues,
            epilogue: None,
            loads,
            stores,
            block: None,
        });
    }

    /// How many rows a call has, if it works on each by itself.
    pub(super) fn rows_of(&self, &CallLaunch { slot, .. }: &CallLaunch) -> Option<Int> {
        let Analysis { request, tree, shapes, .. } = self.analysis;
        let (call, _) = tree
            .nodes()
            .find(|(_, own)| own.kind == NodeKind::Call && own.slot as usize == slot)?;
        let [inputs, _] = tree.arguments(call);
        request.calls[slot]
            .is_by_rows
            .then(|| shapes[inputs[0]].iter().rev().skip(1).copied().product())
    }

    /// Whether a call may overwrite this buffer, since no one outside the plan can reach it, and none of
    /// the `later` groups uses it.
    pub(super) fn is_spent(&self, buffer: BufferRef, later: &[Group]) -> bool {
        let is_there = |id: NodeId| self.buffer_of(id) == Some(buffer);
        let is_used = |group: &Group| {
            group.reads.iter().any(|read| is_there(read.node))
                || group.outputs.iter().any(|output| is_there(output.node))
        };
        let mut pinned = self.analysis.is_pinned.entries().filter(|&(_, &is_pinned)| is_pinned);
        !pinned.any(|(id, _)| is_there(id)) && !later.iter().any(is_used)
    }
}
