//! Decides whether work under views is stored, or recomputed for each way that it is read.
//!
//! Recomputing multiplies: 32 steps of a five-point stencil would be 1,089 loads a point.

use super::uses::Use;
use super::{Cut, MAX_COST, Request};
use crate::ir::Shape;
use crate::tree::{Map, NodeId, NodeKind};

/// Work within all three of these limits is quicker to recompute than to write and read back.
const FEW_OPERATIONS: u32 = 8;
const FEW_LOADS: u32 = 3;
const FEW_USES: usize = 16;
/// Work up to this cost is quicker to redo than to read, if it is far larger than its inputs.
pub const CHEAP_COST: u32 = 16;
pub const FAR_LARGER: usize = 4;
const VASTLY_LARGER: usize = 64;
/// Redoing work in more code than this is worse than storing it, whatever that takes.
const MAX_REDONE_COST: usize = FEW_USES * MAX_COST as usize;
/// At fewer positions, no work takes as long to redo as another launch would.
pub const MANY_POSITIONS: usize = 1 << 20;
/// The most nested views that divide a coordinate. With more, a kernel would be cut among their
/// coordinates, which are wide and many, and so costly to store.
const MAX_DIVISIONS: usize = 8;

/// What one element of a node takes. Shared work is counted for each of its users.
#[derive(Clone, Copy, Default)]
struct Weight {
    cost: u32,
    loads: u32,
    /// The number of elements in the largest array that the node reads.
    input_count: usize,
}

pub struct StoringRule<'a> {
    request: &'a Request,
    shapes: &'a [Shape],
    weights: Vec<Weight>,
}

impl<'a> StoringRule<'a> {
    pub fn new(request: &'a Request, shapes: &'a [Shape], reductions: &[Option<NodeId>]) -> Self {
        let mut weights: Vec<Weight> = Vec::with_capacity(shapes.len());
        for ((id, node), shape) in request.tree.nodes().zip(shapes) {
            // A reduction is never recomputed, so its readers see it as a stored array.
            if node.kind == NodeKind::Input || reductions[id.index()].is_some() {
                weights.push(Weight { cost: 0, loads: 1, input_count: shape.count() });
                continue;
            }
            let own = Weight { cost: node.cost(&request.views), ..Weight::default() };
            // A far smaller operand counts as stored: if its work is costly, it is the one to
            // store.
            let operands = node.operands().iter().map(|operand| match weights[operand.index()] {
                own if shapes[operand.index()].count() <= shape.count() / VASTLY_LARGER => {
                    Weight { cost: 0, loads: own.loads.min(1), ..own }
                }
                own => own,
            });
            weights.push(operands.fold(own, |sum, operand| Weight {
                cost: sum.cost.saturating_add(operand.cost),
                loads: sum.loads.saturating_add(operand.loads),
                input_count: sum.input_count.max(operand.input_count),
            }));
        }
        Self { request, shapes, weights }
    }

    /// Why to store a node whose `uses` read it at this many `positions` in all; `None` to fuse it.
    pub fn reason(&self, id: NodeId, uses: &[Use], positions: usize) -> Option<Cut> {
        let is_barely_read = positions <= self.shapes[id.index()].count() / FAR_LARGER;
        let is_deep = |usage: &Use| usage.route.divisions >= MAX_DIVISIONS;
        let has_operands = !self.request.tree[id].operands().is_empty();
        if has_operands && !is_barely_read && uses.iter().any(is_deep) {
            return Some(Cut::DeepViews);
        }
        if self.is_dear_to_redo(id, uses.len(), is_barely_read) {
            return Some(Cut::SeveralViews);
        }
        self.is_dear_to_broadcast(id, positions).then_some(Cut::DearBroadcast)
    }

    fn is_dear_to_broadcast(&self, id: NodeId, positions: usize) -> bool {
        let count = self.shapes[id.index()].count();
        let Weight { cost, loads, input_count } = self.weights[id.index()];
        let is_dear =
            cost > CHEAP_COST && positions >= MANY_POSITIONS.max(count.saturating_mul(FAR_LARGER));
        // Cheap work adds up too, if it merges several arrays for very many positions.
        let adds_up = loads > 1
            && positions / VASTLY_LARGER >= count
            && positions.saturating_mul(cost.saturating_add(loads) as usize)
                > CHEAP_COST as usize * MANY_POSITIONS;
        (is_dear || adds_up)
            && count > 1
            && (input_count >= count / FAR_LARGER || count < MANY_POSITIONS)
    }

    fn is_dear_to_redo(&self, id: NodeId, uses: usize, is_barely_read: bool) -> bool {
        let Weight { cost, loads, input_count } = self.weights[id.index()];
        let is_slight = cost <= FEW_OPERATIONS && loads <= FEW_LOADS && uses <= FEW_USES;
        if uses < 2 || cost == 0 || is_slight || self.defers_to_operand(id) {
            return false;
        }
        let is_cheap_broadcast =
            cost <= CHEAP_COST && input_count < self.shapes[id.index()].count() / FAR_LARGER;
        let redone_cost = uses.saturating_mul(cost.saturating_add(loads) as usize);
        let is_too_long = uses > FEW_USES && redone_cost > MAX_REDONE_COST;
        is_too_long || !(is_cheap_broadcast || is_barely_read)
    }

    /// Whether the node is a view that shows most of its operand. Such a view leaves the choice to
    /// the operand, which may have other readers.
    fn defers_to_operand(&self, id: NodeId) -> bool {
        let operand = || &self.shapes[self.request.tree[id].operands()[0].index()];
        let only_moves =
            |map: &Map| !matches!(map, Map::Index | Map::Take { .. } | Map::Join { .. });
        self.request
            .view(id)
            .is_some_and(|view| only_moves(&view.map) && view.shows_most_of(operand()))
    }
}
