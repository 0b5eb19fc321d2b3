//! Decides whether work that is read in several ways is stored, or done again for each.
//!
//! Doing it again multiplies: 32 steps of a five-point stencil would be 1,089 loads a point.

use super::Request;
use crate::ir::Shape;
use crate::tree::{Map, NodeId, NodeKind};

/// Work within both of these is quicker to redo than to write and read back.
const FEW_OPERATIONS: u32 = 8;
const FEW_LOADS: u32 = 3;
/// Work up to this cost is quicker to redo than to read, if it is far larger than its inputs.
pub const CHEAP_COST: u32 = 16;
pub const FAR_LARGER: usize = 4;
/// Past this many readings, redoing the work takes too much code, whatever storing it takes.
const MAX_READINGS: usize = 16;

/// What one element of a node takes. Shared work is counted for each of its users.
#[derive(Clone, Copy, Default)]
struct Weight {
    cost: u32,
    loads: u32,
    /// In the largest array that it reads.
    input_count: usize,
}

pub struct StoringRule<'a> {
    request: &'a Request,
    shapes: &'a [Shape],
    weights: Vec<Weight>,
}

impl<'a> StoringRule<'a> {
    pub fn new(request: &'a Request, shapes: &'a [Shape]) -> Self {
        let mut weights: Vec<Weight> = Vec::with_capacity(shapes.len());
        for ((_, node), shape) in request.tree.nodes().zip(shapes) {
            let own = match node.kind {
                NodeKind::Input => Weight { cost: 0, loads: 1, input_count: shape.count() },
                _ => Weight { cost: node.cost(&request.views), ..Weight::default() },
            };
            let operands = node.operands().iter().map(|operand| weights[operand.index()]);
            weights.push(operands.fold(own, |sum, operand| Weight {
                cost: sum.cost.saturating_add(operand.cost),
                loads: sum.loads.saturating_add(operand.loads),
                input_count: sum.input_count.max(operand.input_count),
            }));
        }
        Self { request, shapes, weights }
    }

    /// For a node that is read in this many ways, at `positions` places in all.
    pub fn stores(&self, id: NodeId, readings: usize, positions: usize) -> bool {
        let Weight { cost, loads, input_count } = self.weights[id.index()];
        let is_slight = cost <= FEW_OPERATIONS && loads <= FEW_LOADS;
        if readings < 2 || is_slight || self.defers_to_operand(id) {
            return false;
        }
        let far_smaller = self.shapes[id.index()].count() / FAR_LARGER;
        let is_cheap_broadcast = cost <= CHEAP_COST && input_count < far_smaller;
        readings > MAX_READINGS || !(is_cheap_broadcast || positions <= far_smaller)
    }

    /// A view that shows most of its operand leaves the choice to it, as it may have other readers.
    fn defers_to_operand(&self, id: NodeId) -> bool {
        let (node, count) = (&self.request.tree[id], |id: NodeId| self.shapes[id.index()].count());
        let only_moves =
            |map: &Map| !matches!(map, Map::Index | Map::Take { .. } | Map::Join { .. });
        self.request.view(id).is_some_and(|view| only_moves(&view.map))
            && count(id) >= count(node.operands()[0]) / 2
    }
}
