//! Decides whether a matrix product can run in the kernel that reads it, and what it can read in
//! place. That kernel is an element-wise one, in which the product is one more value.

use std::iter;

use super::Cut;
use super::affine::AffineExpr;
use super::pushdown::Pushdown;
use super::reduce_domain::long_axes;
use super::step::{Action, MAX_STEPS_IN_EXPR};
use super::uses::{IndexMap, Route, Use, broadcast_coordinates};
use crate::ir::Precision;
use crate::tree::{Map, NodeId, NodeKind};

/// Rows of a tile that are shorter than this leave much of it idle.
const MIN_PIECE: usize = 32;

impl Pushdown<'_> {
    /// Why the frame's group can't compute `matmul`, if the frame is its own or an epilogue's.
    pub(super) fn matmul_refusal(&self, matmul: NodeId, index_map: &IndexMap) -> Option<Cut> {
        let group = &self.groups[index_map.group];
        if group.reduce_domain.is_some() || group.matmul.is_some_and(|other| other != matmul) {
            return Some(Cut::Matmul);
        }
        (!index_map.is_affine() || !long_axes(group.shape).all(|axis| index_map.moves_along(axis)))
            .then_some(Cut::MatmulRearranged)
    }

    /// Whether this frame of a product sees tiles of it, whose rows are rows of the group's too.
    pub(super) fn sees_tiles(&self, matmul: NodeId, index_map: &IndexMap) -> bool {
        let (shape, sides) = (
            self.groups[index_map.group].shape,
            &index_map.coordinates[index_map.coordinates.len() - 2..],
        );
        let moved_by = |axis| sides.iter().filter(move |side| side.coefficient(axis) != 0);
        // A reshape may have cut a side into short pieces.
        let is_wide = |axis| {
            moved_by(axis).any(|side| shape[axis] >= MIN_PIECE || side.coefficients().count() == 1)
        };
        index_map.is_identity(&self.shapes[matmul.index()])
            || long_axes(shape).all(|axis| moved_by(axis).count() < 2)
                && long_axes(shape).last().is_none_or(is_wide)
    }

    /// Whether a product can have this node as a factor without storing the node itself: it shows a
    /// stored array in place, or else what lies under it takes no more room.
    pub(super) fn leads_to_factor(&self, id: NodeId) -> bool {
        let (tree, count) = (&self.request.tree, |id: NodeId| self.shapes[id.index()].count());
        let operand_if = |id: NodeId, is_wanted: fn(&Map) -> bool| {
            self.request
                .view(id)
                .filter(|view| is_wanted(&view.map))
                .map(|_| tree[id].operands()[0])
        };
        let is_stored = |id: NodeId| tree[id].kind == NodeKind::Input || self.is_result[id.index()];
        // The divisions of a reshape cancel in the address of a stored array.
        let is_in_place = |id: NodeId| {
            let reshaped = operand_if(id, |map| *map == Map::Reshape);
            is_stored(id)
                || reshaped.is_some_and(|inner| {
                    is_stored(inner) && self.shapes[inner.index()].len() <= MAX_STEPS_IN_EXPR
                })
        };
        let under = |&id: &NodeId| operand_if(id, |map| matches!(map, Map::Affine(_)));
        iter::successors(Some(id), under).any(is_in_place)
            || under(&id).is_some_and(|inner| {
                tree[inner].kind != NodeKind::Number && count(inner) <= count(id)
            })
    }

    /// What computes this reading of the product at `id`. Its sums run along one more axis than
    /// the group has.
    pub(super) fn multiply(
        &mut self,
        id: NodeId,
        precision: Precision,
        Use { index_map, route, .. }: &Use,
    ) -> Action {
        let &[left, right] = self.request.tree[id].operands() else { unreachable!("it has two") };
        let [batch @ .., row, column] = &index_map.coordinates[..] else {
            unreachable!("and two axes")
        };
        let depth = *self.shapes[left.index()].last().expect("a factor is a matrix");
        let depth_axis = self.groups[index_map.group].shape.len();
        let term = AffineExpr::of_axis(depth_axis, depth);
        let factors = [(left, [row, &term]), (right, [&term, column])].map(|(factor, matrix)| {
            let shape = &self.shapes[factor.index()];
            let coordinates = broadcast_coordinates(batch, &shape[..shape.len() - 2])
                .chain(matrix.map(AffineExpr::clone));
            let route = Route { is_matmul_operand: true, ..route.clone() };
            self.read(factor, index_map.with(coordinates.collect()), route)
        });
        Action::Matmul { factors, depth, depth_axis, precision }
    }
}
