//! The facts about a request's nodes that every stage of planning uses.

use super::lengths::Lengths;
use super::structure::Structure;
use super::symbolic::{Int, Real};
use super::{Reason, Request};
use crate::ir::Limits;
use crate::tree::{AxisMap, Map, NodeId, NodeKind, NodeMap, Tree};

pub struct Analysis<'a> {
    /// Its lengths and offsets are all 0.
    pub request: &'a Request,
    pub tree: &'a Tree,
    pub limits: &'a Limits,
    pub shapes: NodeMap<Lengths>,
    /// The offsets of the view in each slot.
    view_offsets: Vec<&'a [Int]>,
    /// Why each node is a result, if it is one.
    pub results: NodeMap<Option<Reason>>,
    /// Whether the node is a result, or lies beneath one.
    pub is_needed: NodeMap<bool>,
    /// Whether someone can still reach the node after the plan has run, so that it must not change.
    pub is_pinned: NodeMap<bool>,
}

/// The operands of a [`Map::Update`].
#[derive(Clone, Copy)]
pub struct Update {
    pub base: NodeId,
    pub source: NodeId,
    /// The axis along which the region is shifted, and the node that says how far.
    pub shift: Option<(usize, NodeId)>,
}

impl<'a> Analysis<'a> {
    /// `sizes` are as [`Request::split`] lists them.
    pub fn new(
        Structure(request): &'a Structure,
        mut sizes: &'a [Int],
        limits: &'a Limits,
    ) -> Self {
        let tree = &request.tree;
        let mut take = |count| sizes.split_off(..count).expect("the sizes are the structure's");
        let inputs = Vec::from_iter(request.inputs.iter().map(|shape| take(shape.len())));
        let views = request
            .views
            .iter()
            .map(|view| (take(view.shape.len()), take(view.map.offset_count())));
        let (view_shapes, view_offsets): (Vec<_>, _) = views.unzip();
        let mut shapes = NodeMap::<Lengths>::default();
        for (_, node) in tree.nodes() {
            let operand = |index: usize| &shapes[node.operands()[index]];
            shapes.push(match node.kind {
                NodeKind::Input => inputs[node.slot as usize].iter().copied().collect(),
                NodeKind::View => view_shapes[node.slot as usize].iter().copied().collect(),
                NodeKind::Reduce(_) => operand(0).without(node.reduced_axes()),
                NodeKind::Matmul(_) => operand(0).times(operand(1)),
                NodeKind::Arguments | NodeKind::Call => Lengths::default(),
                NodeKind::Output => shapes[tree.first_value(node)].clone(),
                NodeKind::Number | NodeKind::Apply(_) | NodeKind::Scan(_) => (node
                    .operands()
                    .iter())
                .fold(Lengths::default(), |joint, &id| Lengths::broadcast(&joint, &shapes[id])),
            });
        }
        let mut analysis = Self {
            request,
            tree,
            limits,
            shapes,
            view_offsets,
            results: tree.filled(None),
            is_needed: NodeMap::default(),
            is_pinned: NodeMap::default(),
        };
        request.asked.iter().for_each(|&id| analysis.results[id] = Some(Reason::Asked));
        if !request.held.is_empty() {
            analysis.add_held_results();
        }
        analysis.is_needed = analysis.beneath(|id| analysis.is_result(id), |_| false);
        analysis.is_pinned = analysis.pinned(|id| analysis.is_result(id));
        analysis
    }

    pub fn count(&self, id: NodeId) -> Int {
        self.shapes[id].count()
    }

    /// The terms in each of a matmul's sums.
    pub fn depth(&self, matmul: NodeId) -> Int {
        let left = self.tree[matmul].operands()[0];
        *self.shapes[left].last().expect("a matmul operand is a matrix")
    }

    pub fn bytes(&self, id: NodeId) -> Real {
        self.count(id).real() * self.tree[id].dtype.size() as f64
    }

    pub fn is_result(&self, id: NodeId) -> bool {
        self.results[id].is_some()
    }

    /// The node whose buffer an update or a call would like to overwrite.
    pub fn overwritten_by(&self, id: NodeId) -> Option<NodeId> {
        (self.update(id).is_some() || self.tree[id].is_copy()).then(|| self.tree[id].operands()[0])
    }

    pub fn is_input(&self, id: NodeId) -> bool {
        self.tree[id].kind == NodeKind::Input
    }

    pub fn map(&self, id: NodeId) -> Option<&'a Map> {
        self.request.view(id).map(|view| &view.map)
    }

    /// The offsets of a view, as `Map::take_offsets` lists them.
    pub fn offsets(&self, id: NodeId) -> &'a [Int] {
        self.view_offsets[self.tree[id].slot as usize]
    }

    /// The axis maps of an affine view, or of the region of an update.
    pub fn axis_maps(&self, id: NodeId) -> Vec<AxisMap<Int>> {
        let Some(Map::Affine(axis_maps) | Map::Update { region: axis_maps, .. }) = self.map(id)
        else {
            unreachable!("no other node has axis maps")
        };
        let pairs = axis_maps.iter().zip(self.offsets(id));
        pairs.map(|(&AxisMap { step, axis, .. }, &start)| AxisMap { start, step, axis }).collect()
    }

    /// Whether a view has at least half as many elements as its first operand.
    pub fn shows_most(&self, id: NodeId) -> bool {
        self.count(id) >= self.count(self.tree[id].operands()[0]) / 2
    }

    /// How many of the needed affine views show most of each node.
    pub fn wide_views(&self) -> NodeMap<usize> {
        let mut counts = self.tree.filled(0);
        for (id, node) in self.tree.nodes().filter(|&(id, _)| self.is_needed[id]) {
            if matches!(self.map(id), Some(Map::Affine(_))) && self.shows_most(id) {
                counts[node.operands()[0]] += 1;
            }
        }
        counts
    }

    pub fn update(&self, id: NodeId) -> Option<Update> {
        match (self.map(id)?, self.tree[id].operands()) {
            (Map::Update { shifted, .. }, &[base, source, ref shift @ ..]) => {
                Some(Update { base, source, shift: shifted.zip(shift.first().copied()) })
            }
            _ => None,
        }
    }

    /// Marks the nodes that `is_root` accepts, and all that they reach without passing a node that
    /// `stops` accepts.
    pub fn beneath(
        &self,
        is_root: impl Fn(NodeId) -> bool,
        stops: impl Fn(NodeId) -> bool,
    ) -> NodeMap<bool> {
        let mut is_reached = self.tree.filled(false);
        for (id, node) in self.tree.nodes().rev() {
            is_reached[id] |= is_root(id);
            if is_reached[id] && !stops(id) {
                node.operands().iter().for_each(|&operand| is_reached[operand] = true);
            }
        }
        is_reached
    }

    /// Marks `target`, and all that reach it without passing a node that `stops` accepts.
    pub fn above(&self, target: NodeId, stops: impl Fn(NodeId) -> bool) -> NodeMap<bool> {
        let mut reaches = self.tree.filled(false);
        reaches[target] = true;
        for (id, node) in self.tree.nodes().skip(target.index() + 1) {
            reaches[id] = !stops(id) && node.operands().iter().any(|&operand| reaches[operand]);
        }
        reaches
    }

    /// The nodes that someone can still reach, once those that `is_stored` accepts are stored.
    pub fn pinned(&self, is_stored: impl Fn(NodeId) -> bool) -> NodeMap<bool> {
        let mut is_held = NodeMap::from_iter(self.tree.nodes().map(|(id, _)| self.is_input(id)));
        self.request.donated.iter().for_each(|&id| is_held[id] = false);
        self.request.held.iter().for_each(|held| is_held[held.node] = true);
        self.beneath(|id| is_held[id] || self.is_result(id), is_stored)
    }

    /// The cheapest nodes to store so that no holder reaches `target` any more, if they take fewer
    /// bytes than `target`. `reaches` marks the nodes above `target`, and `price` gives the bytes
    /// to charge for a node.
    ///
    /// If `row.outer(column)` is held, for example, the row and the column are enough.
    pub fn narrowest_cut(
        &self,
        target: NodeId,
        reaches: &NodeMap<bool>,
        is_holder: impl Fn(NodeId) -> bool,
        price: impl Fn(NodeId) -> Real,
    ) -> Option<Vec<NodeId>> {
        // For each node, the price of the cheapest cut above it; `None` if no holder reaches it.
        let mut above = self.tree.filled(None::<Real>);
        let mut is_cheapest = self.tree.filled(false);
        for (id, node) in self.tree.nodes().rev().filter(|&(id, _)| reaches[id] && id != target) {
            let is_cheaper = |above| !node.is_in_call() && price(id) < above;
            is_cheapest[id] = is_holder(id) || above[id].is_some_and(is_cheaper);
            let Some(own) = is_cheapest[id].then(|| price(id)).or(above[id]) else { continue };
            node.operands()
                .iter()
                .for_each(|&operand| *above[operand].get_or_insert(Real::ZERO) += own);
        }
        let still_reaches = self.above(target, |id| !reaches[id] || is_cheapest[id]);
        let is_cut = |id: NodeId| {
            is_cheapest[id] && self.tree[id].operands().iter().any(|&own| still_reaches[own])
        };
        // A node that holders reach only through another one of the cut need not be stored too.
        let is_exposed = self.beneath(|id| reaches[id] && is_holder(id), is_cut);
        let cut = Vec::from_iter(
            self.tree.nodes().map(|(id, _)| id).filter(|&id| is_exposed[id] && is_cut(id)),
        );
        (cut.iter().copied().map(price).sum::<Real>() < self.bytes(target)).then_some(cut)
    }
}
