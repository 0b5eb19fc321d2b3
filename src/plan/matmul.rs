//! Decides whether a matmul can run in the kernel that reads it, and which operands it can read in
//! place. That kernel is an element-wise one, in which the matmul is one more value.

use std::iter;

use super::Cut;
use super::affine::AffineExpr;
use super::pushdown::Pushdown;

use super::step::{Action, MAX_STEPS_IN_EXPR};
use super::uses::{IndexMap, Route, Use, broadcast_coordinates};
use crate::ir::Precision;
use crate::tree::{Map, NodeId, NodeKind};

/// Rows of a tile that are shorter than this leave much of it idle.
const MIN_PIECE: usize = 32;

impl Pushdown<'_> {
    /// Why the group of `index_map` can't compute `matmul`, if it can't. The map is that of the
    /// matmul itself or of its epilogue.
    pub(super) fn matmul_refusal(&self, matmul: NodeId, index_map: &IndexMap) -> Option<Cut> {
        let group = &self.groups[index_map.group];
        // A kernel with a matmul stores at only one address, which is affine.
        let has_addresses = group.has_pieces() && group.outputs.len() > 1
            || group.outputs.iter().any(|output| output.terms().next().is_some());
        if has_addresses
            || group.reduce_domain.is_some()
            || group.matmul.is_some_and(|other| other != matmul)
        {
            return Some(Cut::Matmul);
        }
        (!index_map.is_affine() || !group.shape.long_axes().all(|axis| index_map.moves_along(axis)))
            .then_some(Cut::MatmulRearranged)
    }

    /// Whether `index_map` reads the matmul in tiles whose rows are rows of the group too.
    pub(super) fn sees_tiles(&self, matmul: NodeId, index_map: &IndexMap) -> bool {
        let (shape, sides) = (
            &self.groups[index_map.group].shape,
            &index_map.coordinates[index_map.coordinates.len() - 2..],
        );
        let moved_by = |axis| sides.iter().filter(move |side| side.coefficient(axis) != 0);
        // A reshape may have cut a side into short pieces.
        let is_wide = |axis| {
            moved_by(axis).any(|side| shape[axis] >= MIN_PIECE || side.coefficients().count() == 1)
        };
        index_map.is_identity(&self.analysis.shapes[matmul])
            || shape.long_axes().all(|axis| moved_by(axis).count() < 2)
                && shape.long_axes().last().is_none_or(is_wide)
    }

    /// Whether a matmul that reads this node through `index_map` can do so without storing the node
    /// itself. It can if the node shows a stored array in place, or is a reshape or an affine view of
    /// something no larger, which is then stored instead.
    pub(super) fn can_be_matmul_operand(&self, id: NodeId, index_map: &IndexMap) -> bool {
        let (tree, count) = (&self.analysis.tree, |id: NodeId| self.analysis.shapes[id].count());
        let operand_if = |id: NodeId, is_wanted: fn(&Map) -> bool| {
            self.analysis
                .request
                .view(id)
                .filter(|view| is_wanted(&view.map))
                .map(|_| tree[id].operands()[0])
        };
        let is_stored = |id: NodeId| {
            self.analysis.is_input(id)
                || self.analysis.is_result(id)
                || self.is_in_place[id] && !self.is_taken_in[id]
        };
        // Such a map has the divisions of a reshape above this node. They cancel in the address of a
        // stored array, and nowhere else.
        if !index_map.is_affine() {
            return is_stored(id);
        }
        let reshaped = |id: NodeId| {
            let inner = operand_if(id, |map| *map == Map::Reshape);
            inner.filter(|&inner| self.analysis.shapes[inner].len() <= MAX_STEPS_IN_EXPR)
        };
        let is_in_place = |id: NodeId| is_stored(id) || reshaped(id).is_some_and(is_stored);
        let under = |&id: &NodeId| operand_if(id, |map| matches!(map, Map::Affine(_)));
        iter::successors(Some(id), under).any(is_in_place)
            || under(&id).or(reshaped(id)).is_some_and(|inner| {
                tree[inner].kind != NodeKind::Number && count(inner) <= count(id)
            })
    }

    /// The action that computes this use of the matmul at `id`. The sums run along an extra axis,
    /// after the group's own.
    pub(super) fn multiply(
        &mut self,
        id: NodeId,
        precision: Precision,
        Use { index_map, route, .. }: &Use,
    ) -> Action {
        let &[left, right] = self.analysis.tree[id].operands() else { unreachable!("it has two") };
        let [batch @ .., row, column] = &index_map.coordinates[..] else {
            unreachable!("and two axes")
        };
        let depth = *self.analysis.shapes[left].last().expect("a matmul operand is a matrix");
        let depth_axis = self.groups[index_map.group].shape.len();
        let term = AffineExpr::of_axis(depth_axis, depth);
        let operands = [(left, [row, &term]), (right, [&term, column])].map(|(operand, matrix)| {
            let shape = &self.analysis.shapes[operand];
            let coordinates = broadcast_coordinates(batch, &shape[..shape.len() - 2])
                .chain(matrix.map(AffineExpr::clone));
            let route = Route { is_matmul_operand: true, ..route.clone() };
            self.read(operand, index_map.with(coordinates.collect()), route)
        });
        Action::Matmul { operands, depth, depth_axis, precision }
    }
}
