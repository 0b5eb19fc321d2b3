//! Decides whether a matmul can run in the kernel that reads it, which operands it reads in place, and which it
//! computes as it loads them. In that kernel, the matmul is one more value.

use std::iter;

use super::Cut;
use super::affine::AffineExpr;
use super::cost::Work;
use super::pushdown::Pushdown;
use super::step::{Action, MAX_STEPS_IN_EXPR};
use super::symbolic::{Int, Real};
use super::uses::{IndexMap, Route, Use, broadcast_coordinates};
use crate::ir::{DType, Precision};
use crate::tree::{Map, NodeId, NodeKind};

/// Rows of a tile that are shorter than this leave much of it idle.
const MIN_PIECE: usize = 32;
/// The side of a typical tile, on a GPU and on the CPU. An operand is loaded once for each tile along the other
/// operand's side.
const TILE_SIDES: [f64; 2] = [128.0, 512.0];
/// A matmul that is reduced can't split its sums. So it needs this many results for each compute unit.
const MIN_RESULTS_PER_UNIT: usize = 64 * 64;
/// The most operations in a prologue, which is unrolled in the main loop.
const MAX_PROLOGUE_OPERATIONS: f64 = 16.0;
/// What the address of a view costs a GPU's prologue. Where rows divide into packets of this length, each packet has one.
const VIEW_OPERATIONS: f64 = 16.0;
const PACKET_LENGTH: usize = 8;
/// What it costs the CPU to start a prologue on a matrix.
const START_OPERATIONS: f64 = 16_384.0;

impl Pushdown<'_> {
    /// Why the group of `index_map` can't compute `matmul`, if it can't. The map is that of the
    /// matmul itself or of its epilogue.
    pub(super) fn matmul_refusal(
        &self,
        matmul: NodeId,
        index_map: &IndexMap,
        route: &Route,
    ) -> Option<Cut> {
        let group = &self.groups[index_map.group];
        // A kernel with a matmul stores at only one address, which is affine.
        let has_addresses = group.has_pieces() && group.outputs.len() > 1
            || group.outputs.iter().any(|output| output.terms().next().is_some());
        let is_reduced_there =
            || route.is_in_reduction && !group.has_pieces() && self.may_be_reduced(matmul);
        if has_addresses
            || group
                .reduce_domain
                .as_ref()
                .is_some_and(|own| !own.is_appended || !is_reduced_there())
            || group.matmul.is_some_and(|other| other != matmul)
        {
            return Some(Cut::Matmul);
        }
        let reads_each_once =
            group.shape_for(route).long_axes().all(|axis| index_map.moves_along(axis));
        (!index_map.is_affine() || !reads_each_once).then_some(Cut::MatmulRearranged)
    }

    fn may_be_reduced(&self, matmul: NodeId) -> bool {
        let (limits, shape) = (self.analysis.limits, &self.analysis.shapes[matmul]);
        limits.reduces_matmuls
            // Every portable tile that has the registers for such wide sums cuts them into slices.
            && self.analysis.tree[matmul].dtype != DType::C64
            && !self.findings.is_reduced_apart[matmul]
            && shape.count() >= limits.compute_units * MIN_RESULTS_PER_UNIT
            && shape[shape.len() - 2..].iter().all(|&side| side > MIN_PIECE)
    }

    /// Whether a use reads the matmul in tiles whose rows are rows of the group too.
    pub(super) fn sees_tiles(&self, matmul: NodeId, Use { index_map, route, .. }: &Use) -> bool {
        let (shape, sides) = (
            self.groups[index_map.group].shape_for(route),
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
        // Such a map has the divisions of a reshape above this node. They cancel in the address of a
        // stored array, and nowhere else.
        if !index_map.is_affine() {
            return self.is_stored_anyway(id);
        }
        let tree = self.analysis.tree;
        self.shows_stored_array(id)
            || self.under_affine_view(id).or(self.under_reshape(id)).is_some_and(|inner| {
                tree[inner].kind != NodeKind::Number
                    && self.analysis.count(inner) <= self.analysis.count(id)
            })
    }

    fn is_stored_anyway(&self, id: NodeId) -> bool {
        self.analysis.is_input(id)
            || self.analysis.tree[id].kind == NodeKind::Output
            || self.analysis.is_result(id)
            || self.is_in_place[id] && !self.is_taken_in[id]
    }

    /// Whether each element of the node lies in a stored array, at an affine address.
    fn shows_stored_array(&self, id: NodeId) -> bool {
        let is_stored = |own| self.is_stored_anyway(own);
        iter::successors(Some(id), |&own| self.under_affine_view(own))
            .any(|own| is_stored(own) || self.under_reshape(own).is_some_and(is_stored))
    }

    fn under_affine_view(&self, id: NodeId) -> Option<NodeId> {
        matches!(self.analysis.map(id)?, Map::Affine(_))
            .then(|| self.analysis.tree[id].operands()[0])
    }

    fn under_reshape(&self, id: NodeId) -> Option<NodeId> {
        let inner =
            (*self.analysis.map(id)? == Map::Reshape).then(|| self.analysis.tree[id].operands()[0]);
        inner.filter(|&inner| self.analysis.shapes[inner].len() <= MAX_STEPS_IN_EXPR)
    }

    /// At how many positions a matmul would compute this operand as a prologue, if that is quicker than storing it.
    /// Each of its elements meets so many of the other operand's `lines`.
    fn prologue_positions(&self, matmul: NodeId, operand: NodeId, lines: Int) -> Option<Real> {
        let analysis = self.analysis;
        // A copy that takes less time than a launch is not worth kernels of its own.
        let is_large =
            || analysis.bytes(operand) * analysis.scarcity() > analysis.limits.launch_time();
        if !(analysis.limits.has_prologues && analysis.limits.fuses && is_large())
            || self.findings.has_stored_operands[matmul]
            || self.shows_stored_array(operand)
        {
            return None;
        }
        let under = |&own: &NodeId| self.under_affine_view(own).or(self.under_reshape(own));
        let computed = iter::successors(Some(operand), under).last()?;
        let work @ Work { operations, .. } = self.work(computed);
        let is_view = |own: NodeId| analysis.map(own).is_some() && !self.is_stored_anyway(own);
        let mut views = iter::successors(Some(operand), |&own| {
            analysis.tree[own].operands().first().copied().filter(|_| is_view(own))
        });
        // The CPU copies a view in rectangles, whatever their width.
        let is_cpu = !analysis.limits.hides_arithmetic;
        let shares_addresses = is_cpu
            || views.all(|own| {
                analysis.shapes[own].last().is_none_or(|&length| length % PACKET_LENGTH == 0)
            });
        let operations = match is_view(computed) || self.is_stored_anyway(computed) {
            false if operations > MAX_PROLOGUE_OPERATIONS => return None,
            false => operations,
            true if shares_addresses => (VIEW_OPERATIONS / PACKET_LENGTH as f64).into(),
            true => VIEW_OPERATIONS.into(),
        };
        let repeats = (lines.real() / TILE_SIDES[usize::from(is_cpu)]).max(1.0);
        let (positions, product) =
            (analysis.count(operand).real() * repeats, &analysis.shapes[matmul]);
        let matrices = product[..product.len() - 2].iter().copied().product::<Int>().real();
        let starts = matrices * if is_cpu { START_OPERATIONS } else { 0.0 };
        let storing = analysis.write_time(operand, work) + analysis.bytes(operand);
        let time = (positions * operations + starts)
            * analysis.limits.operation_time(analysis.tree[operand].dtype);
        (time < storing).then_some(positions)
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
        let depth = self.analysis.depth(id);
        let depth_axis = self.groups[index_map.group].shape_for(route).len();
        let term = AffineExpr::of_axis(depth_axis, depth);
        let operands = [(left, row, 0), (right, column, 1)].map(|(operand, line, side)| {
            let shape = &self.analysis.shapes[operand];
            let lines = self.analysis.count(id) * depth / shape.count();
            // Other precisions multiply packed copies.
            let in_prologue = (precision == Precision::Full)
                .then(|| self.prologue_positions(id, operand, lines))
                .flatten();
            // Where a reshape follows the matmul, a prologue's own could undo it, and keep the line's axes from merging.
            let mut matrix = match in_prologue.is_some()
                && line.coefficients().count() > 1
                && self.under_reshape(operand).is_some()
            {
                true => [self.steps.conceal(line.clone()), term.clone()],
                false => [line.clone(), term.clone()],
            };
            matrix.rotate_left(side);
            let coordinates = broadcast_coordinates(batch, &shape[..shape.len() - 2]).chain(matrix);
            let route = Route {
                is_matmul_operand: true,
                is_in_reduction: false,
                in_prologue,
                ..route.clone()
            };
            self.read(operand, index_map.with(coordinates.collect()), route)
        });
        Action::Matmul { operands, depth, depth_axis, precision }
    }
}
