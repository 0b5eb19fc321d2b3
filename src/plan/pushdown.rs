//! Walks a tree from its results to its leaves, carrying the coordinates at which each node is
//! read. It sorts the work into groups, each of which is computed over one shape.
//!
//! In `exp(x).t()`, position `(i, j)` reads `exp(x)` at `(j, i)`, and so loads `x` at `(j, i)`: the
//! view has become an address. Each distinct way of reading a node is a [`Use`]. A node is either
//! computed for each of its uses, or stored once and then loaded.

use std::mem;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Cut;
use super::affine::AffineExpr;
use super::analysis::Analysis;
use super::group::{Group, Read};
use super::reduce_domain::reductions_beneath;
use super::step::{Action, StepId, Steps};
use super::symbolic::{Int, Real};
use super::unrolling::Unrolling;
use super::updates::{Findings, Write};
use super::uses::{GroupId, IndexMap, Route, Use, broadcast_coordinates};
use crate::ir::IdVec;
use crate::tree::{Map, NodeId, NodeKind, NodeMap};

pub struct Pushdown<'a> {
    pub analysis: &'a Analysis<'a>,
    pub unrolling: &'a Unrolling,
    pub findings: &'a Findings,
    /// The reduction, scan or matmul that each node is, or is an epilogue of.
    pub reductions: NodeMap<Option<NodeId>>,
    /// The matmul of which each node is a sample.
    pub samples: NodeMap<Option<NodeId>>,
    pub is_in_place: NodeMap<bool>,
    /// How many affine views show most of each node.
    pub wide_views: NodeMap<usize>,

    pub steps: Steps,
    pub groups: IdVec<GroupId, Group>,
    pub writes: Vec<Write>,
    pub is_stored: NodeMap<bool>,
    /// At how many positions each node is computed.
    pub computed: NodeMap<Real>,

    /// The groups at each level that other work may join.
    pub(super) open_groups: HashMap<usize, Vec<GroupId>>,
    /// For the base of a write, the level of that write.
    pub(super) write_levels: NodeMap<Option<usize>>,
    /// For each call that must run, its group.
    pub(super) call_groups: HashMap<NodeId, GroupId>,
    /// The updates that the write of a later update has taken in.
    pub(super) is_taken_in: NodeMap<bool>,
    /// The uses found so far of each node that is yet to be visited, and which of them each group has.
    uses: NodeMap<Vec<Use>>,
    uses_by_group: HashMap<(NodeId, GroupId), SmallVec<[usize; 2]>>,
}

impl<'a> Pushdown<'a> {
    pub fn run(
        analysis: &'a Analysis<'a>,
        unrolling: &'a Unrolling,
        findings: &'a Findings,
    ) -> Self {
        let tree = analysis.tree;
        let mut pushdown = Self {
            analysis,
            unrolling,
            findings,
            reductions: reductions_beneath(analysis, &unrolling.reductions),
            samples: analysis.samples(findings),
            is_in_place: analysis.updates_in_place(findings),
            wide_views: analysis.wide_views(),
            steps: Steps::default(),
            groups: IdVec::default(),
            writes: Vec::new(),
            is_stored: tree.filled(false),
            computed: tree.filled(Real::ZERO),
            open_groups: HashMap::default(),
            write_levels: tree.filled(None),
            call_groups: HashMap::default(),
            is_taken_in: tree.filled(false),
            uses: tree.nodes().map(|_| Vec::new()).collect(),
            uses_by_group: HashMap::default(),
        };
        let needed = tree.nodes().rev().filter(|&(id, _)| analysis.is_needed[id]);
        needed.for_each(|(id, _)| pushdown.visit(id));
        pushdown
    }

    /// Stores a node or fuses it. All its users have been visited.
    fn visit(&mut self, id: NodeId) {
        let (analysis, mut uses) = (self.analysis, mem::take(&mut self.uses[id]));
        let is_result = analysis.is_result(id) && analysis.count(id) > 0 && !analysis.is_input(id);
        if analysis.tree[id].kind == NodeKind::Call {
            return self.visit_call(id);
        }
        if is_result || !uses.is_empty() || self.write_levels[id].is_some() {
            if analysis.tree[id].kind == NodeKind::Output {
                return self.visit_output(id, uses);
            }
            if self.is_in_place[id] && !self.is_taken_in[id] {
                return self.store_in_place(id, uses);
            }
            let cut = self.reason_to_cut(id, &uses);
            if is_result || cut.is_some() {
                uses = self.store(id, uses, cut);
            }
        }
        if let Some(reduction) = self.reductions[id] {
            uses.iter().for_each(|usage| self.admit(reduction, usage));
        }
        self.check_unread_indices(id, &uses);
        self.computed[id] = uses.iter().map(|usage| self.positions(usage)).sum();
        uses.into_iter().for_each(|usage| self.define(id, &usage));
    }

    /// The step that will hold `node` as `index_map` sees it.
    pub(super) fn read(
        &mut self,
        node: NodeId,
        index_map: Rc<IndexMap>,
        mut route: Route,
    ) -> StepId {
        let (analysis, uses) = (self.analysis, &mut self.uses[node]);
        if let (NodeKind::Number, [only]) = (analysis.tree[node].kind, &uses[..]) {
            return only.step;
        }
        let of_group = self.uses_by_group.entry((node, index_map.group)).or_default();
        if let Some(&index) = of_group.iter().find(|&&index| uses[index].index_map == index_map) {
            let known = &mut uses[index];
            known.route.is_whole |= route.is_whole;
            known.route.is_in_reduction |= route.is_in_reduction;
            known.route.is_matmul_operand |= route.is_matmul_operand;
            return known.step;
        }
        if analysis.count(node) < analysis.count(route.narrowest) {
            route.narrowest = node;
        }
        route.reduced = route.reduced.or(route.is_in_reduction.then_some(node));
        let step = self.steps.promise(node, analysis.tree[node].dtype);
        of_group.push(uses.len());
        uses.push(Use { index_map, route, step });
        step
    }

    /// Adds a group that only checks the indices of a `take`, unless some use checks them all. A
    /// bad index must be an error however little is read, or fusion would decide whether it is one.
    fn check_unread_indices(&mut self, id: NodeId, uses: &[Use]) {
        let Some(&Map::Take { axis, .. }) = self.analysis.map(id) else { return };
        let indices = self.analysis.tree[id].operands()[1];
        let (shape, is_unchecked) =
            (&self.analysis.shapes[indices], self.analysis.request.is_unchecked(id));
        if is_unchecked && shape.count() > 0 && !uses.iter().any(|usage| usage.route.is_whole) {
            let group = self.open_group(shape, 1, |_, _| true);
            let index_map = Rc::new(IndexMap::identity(group, shape));
            let lookup = self.look_up(id, axis, index_map, Route::starting_at(indices));
            self.groups[group].checks.push(lookup);
            self.groups[group].cut = Cut::IndexCheck;
        }
    }

    fn define(&mut self, id: NodeId, usage: &Use) {
        let node = &self.analysis.tree[id];
        let action = match node.kind {
            NodeKind::Number => Action::Number { slot: node.slot as usize },
            NodeKind::Input => self.load(id, usage),
            NodeKind::View => self.see_through(id, usage),
            NodeKind::Apply(_) if node.is_copy() => {
                Action::Same(self.read_operands(id, id, &usage.index_map, &usage.route)[0])
            }
            NodeKind::Apply(op) => Action::Apply {
                op,
                operands: self.read_operands(id, id, &usage.index_map, &usage.route),
            },
            NodeKind::Reduce(reducer) if self.reductions[id].is_none() => {
                self.unroll(id, reducer, usage)
            }
            NodeKind::Reduce(reducer) => {
                let reduce_domain = self.groups[usage.index_map.group].reduce_domain.as_ref();
                let mut reduced_axes =
                    reduce_domain.into_iter().flat_map(|reduce_domain| &reduce_domain.reduced);
                let index_map = self.operand_index_map(id, &usage.index_map, |length| {
                    AffineExpr::of_axis(
                        *reduced_axes.next().expect("the domain was made for this reduction"),
                        length,
                    )
                });
                let first = node.operands()[0];
                let route = Route { is_in_reduction: true, reduced: None, ..usage.route.clone() };
                Action::Reduce {
                    reducer,
                    operands: self.read_operands(id, first, &index_map, &route),
                }
            }
            NodeKind::Scan(reducer) => {
                let operands = self.read_operands(id, id, &usage.index_map, &usage.route);
                Action::Scan { reducer, operand: operands[0] }
            }
            NodeKind::Matmul(_) if self.is_sampling(usage) => self.sample(id, usage),
            NodeKind::Matmul(precision) => self.multiply(id, precision, usage),
            NodeKind::Arguments | NodeKind::Call | NodeKind::Output => {
                unreachable!("a call is never fused")
            }
        };
        self.steps.define(usage.step, action);
    }

    /// The steps for a node's operands. They broadcast to `joint`, which `index_map` reads.
    pub(super) fn read_operands(
        &mut self,
        id: NodeId,
        joint: NodeId,
        index_map: &Rc<IndexMap>,
        route: &Route,
    ) -> SmallVec<[StepId; 3]> {
        let operands = self.analysis.tree[id].operands().iter();
        operands
            .map(|&operand| {
                self.read(operand, self.broadcast(index_map, joint, operand), route.clone())
            })
            .collect()
    }

    /// The index map of a reduction's first operand. `reduced` is called with the length of each
    /// reduced axis that is longer than 1, in order, and gives the coordinate on that axis.
    pub(super) fn operand_index_map(
        &self,
        reduction: NodeId,
        index_map: &IndexMap,
        mut reduced: impl FnMut(Int) -> AffineExpr,
    ) -> Rc<IndexMap> {
        let node = &self.analysis.tree[reduction];
        let (axes, mut kept) = (node.reduced_axes(), index_map.coordinates.iter());
        let coordinate = |(axis, &length): (usize, &Int)| {
            let own = (!axes.contains(axis) || axes.stay()).then(|| kept.next()).flatten();
            match axes.contains(axis) && length > 1 {
                true => reduced(length),
                false => own.cloned().unwrap_or(AffineExpr::constant(0)),
            }
        };
        index_map.with(
            self.analysis.shapes[node.operands()[0]].iter().enumerate().map(coordinate).collect(),
        )
    }

    pub(super) fn load(&mut self, node: NodeId, Use { index_map, route, step }: &Use) -> Action {
        let (shape, group) = (&self.analysis.shapes[node], &mut self.groups[index_map.group]);
        let address = self.steps.ravel(&index_map.coordinates, shape);
        group.reads.push(Read {
            node,
            step: *step,
            index_map: Rc::clone(index_map),
            address: address.clone(),
            shape: group.shape.clone(),
            narrowest: route.narrowest,
            reduced: route.reduced,
            is_matmul_operand: route.is_matmul_operand,
        });
        let (guard, views) = (index_map.guard, route.views.to_vec());
        Action::Load { node, address, count: shape.count(), guard, views }
    }

    /// The index map of an `operand` that broadcasts to the shape of `user`.
    fn broadcast(&self, index_map: &Rc<IndexMap>, user: NodeId, operand: NodeId) -> Rc<IndexMap> {
        let (outer, inner) = (&self.analysis.shapes[user], &self.analysis.shapes[operand]);
        if outer == inner {
            return Rc::clone(index_map);
        }
        index_map.with(broadcast_coordinates(&index_map.coordinates, inner).collect())
    }
}
