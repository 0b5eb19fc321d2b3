//! Decides whether a matrix product can run in the kernel that reads it, and what it can read in
//! place. That kernel is an element-wise one, in which the product is one more value.

use super::Cut;
use super::form::Form;
use super::pushdown::Pushdown;
use super::reading::{Frame, Reading, Route};
use super::step::{Action, MAX_STEPS_IN_FORM};
use super::sweep::long_axes;
use crate::ir::Shape;
use crate::tree::{Map, NodeId, NodeKind};

impl Pushdown<'_> {
    /// Why the frame's group can't compute `product`, if the frame is its own or an epilogue's.
    pub(super) fn product_refusal(&self, product: NodeId, frame: &Frame) -> Option<Cut> {
        let group = &self.groups[frame.group];
        let is_read_along = |axis| frame.coordinates.iter().any(|at| at.coefficient(axis) != 0);
        if group.sweep.is_some() || group.product.is_some_and(|other| other != product) {
            return Some(Cut::Product);
        }
        (!frame.is_affine() || !long_axes(group.shape).all(is_read_along))
            .then_some(Cut::ProductRearranged)
    }

    /// Whether this frame of a product sees tiles of it, whose rows are rows of the group's too.
    pub(super) fn sees_tiles(&self, product: NodeId, frame: &Frame) -> bool {
        let [.., row, column] = &frame.coordinates[..] else { unreachable!("it has two axes") };
        let moved = |axis| [row, column].iter().filter(|at| at.coefficient(axis) != 0).count();
        let axes = || long_axes(self.groups[frame.group].shape);
        frame.is_identity(&self.shapes[product.index()])
            || axes().all(|axis| moved(axis) < 2)
                && axes().last().is_none_or(|axis| moved(axis) > 0)
    }

    /// Whether a product can have this node as a factor without storing the node itself.
    pub(super) fn leads_to_factor(&self, id: NodeId) -> bool {
        let operand = |id: NodeId| self.request.tree[id].operands()[0];
        let is_stored = |id: NodeId| {
            self.request.tree[id].kind == NodeKind::Input || self.request.results.contains(&id)
        };
        let mut beneath = id;
        while !is_stored(beneath) {
            let map = self.request.view(beneath).map(|view| &view.map);
            // The divisions of a reshape cancel in the address of a stored array.
            let cancels =
                |inner| is_stored(inner) && self.shapes[inner.index()].len() <= MAX_STEPS_IN_FORM;
            match map {
                Some(Map::Affine(_)) => beneath = operand(beneath),
                Some(Map::Reshape) if cancels(operand(beneath)) => return true,
                _ => {
                    let count = |id: NodeId| self.shapes[id.index()].count();
                    let is_number = |id| self.request.tree[id].kind == NodeKind::Number;
                    return beneath != id && count(beneath) <= count(id) && !is_number(operand(id));
                }
            }
        }
        true
    }

    /// What computes this reading of the product at `id`. Its sums run along one more axis than
    /// the group has.
    pub(super) fn multiply(
        &mut self,
        id: NodeId,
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
            let coordinates =
                in_batch(batch, &self.shapes[factor.index()]).chain(matrix.map(Form::clone));
            let route = Route { is_factor: true, ..route.clone() };
            self.read(factor, frame.with(coordinates.collect()), route)
        });
        Action::Product { factors, depth, depth_axis }
    }
}

/// The leading coordinates of a factor of this shape, which broadcasts to a `batch`.
fn in_batch(batch: &[Form], factor: &Shape) -> impl Iterator<Item = Form> {
    let lengths = &factor[..factor.len() - 2];
    let pairs = batch[batch.len() - lengths.len()..].iter().zip(lengths);
    pairs.map(|(at, &length)| if length == 1 { Form::constant(0) } else { at.clone() })
}
