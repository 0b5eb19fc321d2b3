//! Decides whether a matrix product can run in the kernel that reads it, and what it can read in
//! place. That kernel is an element-wise one, in which the product is one more value.

use std::iter;

use super::Cut;
use super::affine::Form;
use super::pushdown::Pushdown;
use super::reduce_domain::long_axes;
use super::step::{Action, MAX_STEPS_IN_FORM};
use super::uses::{Frame, Reading, Route, broadcast_coordinates};
use crate::ir::Precision;
use crate::tree::{Map, NodeId, NodeKind};

/// Rows of a tile that are shorter than this leave much of it idle.
const MIN_PIECE: usize = 32;

impl Pushdown<'_> {
    /// Why the frame's group can't compute `product`, if the frame is its own or an epilogue's.
    pub(super) fn product_refusal(&self, product: NodeId, frame: &Frame) -> Option<Cut> {
        let group = &self.groups[frame.group];
        if group.sweep.is_some() || group.product.is_some_and(|other| other != product) {
            return Some(Cut::Product);
        }
        (!frame.is_affine() || !long_axes(group.shape).all(|axis| frame.moves_along(axis)))
            .then_some(Cut::ProductRearranged)
    }

    /// Whether this frame of a product sees tiles of it, whose rows are rows of the group's too.
    pub(super) fn sees_tiles(&self, product: NodeId, frame: &Frame) -> bool {
        let (shape, sides) =
            (self.groups[frame.group].shape, &frame.coordinates[frame.coordinates.len() - 2..]);
        let moved_by = |axis| sides.iter().filter(move |side| side.coefficient(axis) != 0);
        // A reshape may have cut a side into short pieces.
        let is_wide = |axis| {
            moved_by(axis).any(|side| shape[axis] >= MIN_PIECE || side.coefficients().count() == 1)
        };
        frame.is_identity(&self.shapes[product.index()])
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
                    is_stored(inner) && self.shapes[inner.index()].len() <= MAX_STEPS_IN_FORM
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
        Reading { frame, route, .. }: &Reading,
    ) -> Action {
        let &[left, right] = self.request.tree[id].operands() else { unreachable!("it has two") };
        let [batch @ .., row, column] = &frame.coordinates[..] else {
            unreachable!("and two axes")
        };
        let depth = *self.shapes[left.index()].last().expect("a factor is a matrix");
        let depth_axis = self.groups[frame.group].shape.len();
        let term = Form::of_axis(depth_axis, depth);
        let factors = [(left, [row, &term]), (right, [&term, column])].map(|(factor, matrix)| {
            let shape = &self.shapes[factor.index()];
            let coordinates = broadcast_coordinates(batch, &shape[..shape.len() - 2])
                .chain(matrix.map(Form::clone));
            let route = Route { is_factor: true, ..route.clone() };
            self.read(factor, frame.with(coordinates.collect()), route)
        });
        Action::Product { factors, depth, depth_axis, precision }
    }
}
