//! Walks a tree from its results to its leaves, carrying the coordinates at which each node is
//! read. It sorts the work into groups, each of which is computed over one shape.
//!
//! In `exp(x).t()`, position `(i, j)` reads `exp(x)` at `(j, i)`, and so loads `x` at `(j, i)`: the
//! view has become an address. Each distinct way of reading a node is a [`Use`]. A node is either
//! computed for each of its uses, or stored once and then loaded.

use std::mem;
use std::rc::Rc;

use smallvec::SmallVec;

use super::affine::AffineExpr;
use super::group::Group;
use super::overlap::Region;
use super::reduce_domain::reductions_beneath;
use super::step::{Action, StepId, Steps};
use super::storing::StoringRule;
use super::unrolling::unrolled_reductions;
use super::uses::{GroupId, IndexMap, Route, Use, broadcast_coordinates};
use super::{Cut, Request, Write, views};
use crate::ir::{IdVec, Shape};
use crate::tree::{Map, NodeId, NodeKind};

pub struct Pushdown<'a> {
    pub(super) request: &'a Request,
    pub(super) shapes: &'a [Shape],
    pub steps: Steps,
    pub groups: IdVec<GroupId, Group<'a>>,
    /// Nodes that must be stored first, or a write would race with its own reads.
    pub racing: Vec<NodeId>,
    /// The reduction, scan or matmul that each node is, or is an epilogue of.
    pub(super) reductions: Vec<Option<NodeId>>,
    pub(super) is_result: Vec<bool>,
    /// The uses found so far of each node that is yet to be visited.
    uses: Vec<Vec<Use>>,
    /// The coordinates that a write stores at.
    written: Vec<AffineExpr>,
}

impl<'a> Pushdown<'a> {
    /// Walks the whole tree. The `copied` nodes are stored before anything reads them. Without
    /// `fuses`, so is every operation.
    pub fn run(request: &'a Request, shapes: &'a [Shape], copied: &[NodeId], fuses: bool) -> Self {
        let mut is_result = vec![false; request.tree.len()];
        request.results.iter().for_each(|id| is_result[id.index()] = true);
        let mut pushdown = Self {
            request,
            shapes,
            steps: Steps::default(),
            groups: IdVec::default(),
            racing: Vec::new(),
            reductions: reductions_beneath(request, shapes, &unrolled_reductions(request, shapes)),
            is_result,
            uses: shapes.iter().map(|_| Vec::new()).collect(),
            written: Vec::new(),
        };
        if let Some(write) = &request.write {
            pushdown.start_write(write);
        }
        let rule = StoringRule::new(request, shapes, &pushdown.reductions);
        for (id, node) in request.tree.nodes().rev() {
            let mut uses = mem::take(&mut pushdown.uses[id.index()]);
            let cut = if copied.contains(&id) && !uses.is_empty() {
                Some(Cut::Overlap)
            } else if !fuses && node.kind.computes() && !uses.is_empty() {
                Some(Cut::FusionOff)
            } else {
                pushdown.reason_to_cut(id, &uses, &rule)
            };
            let is_asked_for = pushdown.is_result[id.index()] && shapes[id.index()].count() > 0;
            if is_asked_for || cut.is_some() {
                uses = vec![pushdown.store(id, uses, cut)];
            }
            if let (Some(reduction), [usage]) = (pushdown.reductions[id.index()], &uses[..]) {
                pushdown.admit(reduction, usage);
            }
            pushdown.check_unread_indices(id, &uses);
            uses.into_iter().for_each(|usage| pushdown.define(id, &usage));
        }
        pushdown
    }

    fn reason_to_cut(&self, id: NodeId, uses: &[Use], rule: &StoringRule<'_>) -> Option<Cut> {
        let reduction = self.reductions[id.index()];
        let refusal =
            |usage: &Use| self.reduce_domain_for(reduction?, &usage.index_map, &usage.route).err();
        let is_matmul = self.request.tree[id].kind.is_matmul();
        if let Some(cut) = uses.iter().find_map(refusal) {
            Some(cut)
        } else if uses.iter().any(|usage| usage.route.is_matmul_operand)
            && !self.can_be_matmul_operand(id)
        {
            Some(Cut::MatmulOperand)
        } else if is_matmul && !uses.iter().all(|usage| self.sees_tiles(id, &usage.index_map)) {
            Some(Cut::MatmulRearranged)
        } else if self.is_result[id.index()] {
            // A result is stored anyway, so it is never computed twice.
            None
        } else if reduction.is_some() {
            (uses.len() > 1).then_some(Cut::SeveralViews)
        } else {
            let counts = uses.iter().map(|usage| self.groups[usage.index_map.group].count(usage));
            rule.reason(id, uses, counts.fold(0, usize::saturating_add))
        }
    }

    fn start_write(&mut self, Write { region, source, .. }: &'a Write) {
        let Map::Affine(axis_maps) = &region.map else {
            unreachable!("only affine views are written")
        };
        let group = self.group(&region.shape, 0, None);
        let index_map = Rc::new(IndexMap::identity(group, &region.shape));
        self.written = views::operand_coordinates(axis_maps, &index_map.coordinates);
        let address = self.steps.ravel(&self.written, &self.request.inputs[Write::TARGET_SLOT]);
        let step = self.read(*source, index_map, Route::starting_at(*source));
        self.groups[group].write = Some((step, address));
    }

    /// The step that will hold `node` as `index_map` sees it.
    pub(super) fn read(
        &mut self,
        node: NodeId,
        index_map: Rc<IndexMap>,
        mut route: Route,
    ) -> StepId {
        let is_number = self.request.tree[node].kind == NodeKind::Number;
        let uses = &mut self.uses[node.index()];
        if let Some(known) = uses.iter_mut().find(|known| is_number || known.index_map == index_map)
        {
            known.route.is_whole |= route.is_whole;
            known.route.is_in_reduction |= route.is_in_reduction;
            known.route.is_matmul_operand |= route.is_matmul_operand;
            return known.step;
        }
        if self.shapes[node.index()].count() < self.shapes[route.narrowest.index()].count() {
            route.narrowest = node;
        }
        let step = self.steps.promise(node, self.request.tree[node].dtype);
        uses.push(Use { index_map, route, step });
        step
    }

    /// Adds a group that only checks the indices of a `take`, unless some use checks them all. A
    /// bad index must be an error however little is read, or fusion would decide whether it is one.
    /// A write's indices must be checked before the write starts.
    fn check_unread_indices(&mut self, id: NodeId, uses: &[Use]) {
        let Some(&Map::Take { axis, .. }) = self.request.view(id).map(|view| &view.map) else {
            return;
        };
        let indices = self.request.tree[id].operands()[1];
        let shape = &self.shapes[indices.index()];
        if shape.count() > 0 && !uses.iter().any(|usage| self.checks_on_the_way(usage)) {
            let group = self.group(shape, 1, None);
            let index_map = Rc::new(IndexMap::identity(group, shape));
            let lookup = self.look_up(id, axis, index_map, Route::starting_at(indices));
            self.groups[group].checks.push(lookup);
            self.groups[group].cut = Cut::IndexCheck;
        }
    }

    /// Whether the kernel that makes this use of a `take` also checks all its indices.
    pub(super) fn checks_on_the_way(&self, usage: &Use) -> bool {
        usage.route.is_whole && self.groups[usage.index_map.group].write.is_none()
    }

    fn define(&mut self, id: NodeId, usage: &Use) {
        let node = &self.request.tree[id];
        let action = match node.kind {
            NodeKind::Number => Action::Number { slot: node.slot as usize },
            NodeKind::Input => {
                let load = self.load(id, usage);
                if node.slot as usize == Write::TARGET_SLOT && self.races(&load, usage) {
                    self.racing.push(usage.route.narrowest);
                }
                load
            }
            NodeKind::View => self.see_through(id, usage),
            NodeKind::Apply(op) => Action::Apply {
                op,
                operands: self.read_operands(id, id, &usage.index_map, &usage.route),
            },
            NodeKind::Reduce(reducer) if self.reductions[id.index()].is_none() => {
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
                let route = Route { is_in_reduction: true, ..usage.route.clone() };
                Action::Reduce {
                    reducer,
                    operands: self.read_operands(id, first, &index_map, &route),
                }
            }
            NodeKind::Scan(reducer) => {
                let operands = self.read_operands(id, id, &usage.index_map, &usage.route);
                Action::Scan { reducer, operand: operands[0] }
            }
            NodeKind::Matmul(precision) => self.multiply(id, precision, usage),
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
        let operands = self.request.tree[id].operands().iter();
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
        mut reduced: impl FnMut(usize) -> AffineExpr,
    ) -> Rc<IndexMap> {
        let node = &self.request.tree[reduction];
        let (axes, mut kept) = (node.reduced_axes(), index_map.coordinates.iter());
        let coordinate = |(axis, &length): (usize, &usize)| {
            let own = (!axes.contains(axis) || axes.stay()).then(|| kept.next()).flatten();
            match axes.contains(axis) && length > 1 {
                true => reduced(length),
                false => own.cloned().unwrap_or(AffineExpr::constant(0)),
            }
        };
        index_map.with(
            self.shapes[node.operands()[0].index()].iter().enumerate().map(coordinate).collect(),
        )
    }

    pub(super) fn load(&mut self, node: NodeId, Use { index_map, route, .. }: &Use) -> Action {
        let shape = &self.shapes[node.index()];
        let (address, views) =
            (self.steps.ravel(&index_map.coordinates, shape), route.views.to_vec());
        Action::Load { node, address, count: shape.count(), guard: index_map.guard, views }
    }

    /// Whether this load from the target of a write races with the write. `false` if the load's
    /// group does not write.
    fn races(&self, load: &Action, Use { index_map, route, .. }: &Use) -> bool {
        let (Some((_, written)), Some(address)) =
            (&self.groups[index_map.group].write, load.address())
        else {
            return false;
        };
        let (is_guarded, is_read_once) = (index_map.guard.is_some(), !route.is_matmul_operand);
        let read =
            Region { coordinates: &index_map.coordinates, address, is_guarded, is_read_once };
        read.races_with(&Region { coordinates: &self.written, address: written, ..read })
    }

    /// The index map of an `operand` that broadcasts to the shape of `user`.
    fn broadcast(&self, index_map: &Rc<IndexMap>, user: NodeId, operand: NodeId) -> Rc<IndexMap> {
        let (outer, inner) = (&self.shapes[user.index()], &self.shapes[operand.index()]);
        if outer == inner {
            return Rc::clone(index_map);
        }
        index_map.with(broadcast_coordinates(&index_map.coordinates, inner).collect())
    }
}
