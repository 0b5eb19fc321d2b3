//! Unrolls short axes, so that the work along them stays in one thread's registers.
//!
//! Take the forces among `n` bodies, whose positions have shape `[n, 3]`. The sum over the three
//! coordinates becomes two additions, so the table of distances is never stored. The forces are
//! then stored as three pieces from one group of shape `[n]`, so each distance is computed once.
//!
//! Unrolling takes a kernel for each length, and may take too much code. So the planner plans with
//! it and without, and keeps it only if the cost model finds it clearly quicker.

use super::Indices;
use super::affine::AffineExpr;
use super::analysis::Analysis;
use super::piece::Piece;
use super::pushdown::Pushdown;
use super::step::{Action, StepId, Steps};
use super::symbolic::Int;
use super::uses::{Route, Use};
use crate::ir::{DType, Op, Reducer};
use crate::tree::{Map, NodeId, NodeKind, NodeMap};

/// The longest axis that is unrolled.
pub const MAX_UNROLLED: usize = 32;
/// The most elements along all the short axes of an unrolled reduction's operand, since those axes
/// may all be unrolled in turn.
const MAX_NESTED: usize = 256;
/// With fewer positions left, unrolling saves too little to pay for a kernel of its own.
const MIN_POSITIONS: usize = 1 << 12;

/// A bit for each axis.
type AxisSet = u32;

pub struct Unrolling {
    /// The reductions that become element-wise work.
    pub reductions: NodeMap<bool>,
    /// The axes along which each node is best read at fixed indices.
    axes: NodeMap<AxisSet>,
}

impl Unrolling {
    pub fn none(Analysis { tree, .. }: &Analysis<'_>) -> Self {
        Self { reductions: tree.filled(false), axes: tree.filled(0) }
    }

    /// All that could be unrolled, or `None` if there is nothing.
    pub fn of(analysis: &Analysis<'_>) -> Option<Self> {
        let Analysis { tree, shapes, .. } = analysis;
        let (mut unrolling, has_more_work) = (Self::none(analysis), more_work_after(analysis));
        // On the CPU, vectors then lie along the long axis, which is a gain in itself.
        let may_gain = |id| has_more_work[id] || !analysis.limits.hides_arithmetic;
        // Whether an unrolled reduction is among the node's element-wise work.
        let mut has_sums = tree.filled(false);
        for (id, node) in tree.nodes().filter(|&(id, _)| analysis.is_needed[id]) {
            let mut axes = 0;
            if let NodeKind::Reduce(reducer) = node.kind {
                let (first, reduced) = (node.operands()[0], node.reduced_axes());
                let marked = unrolling.among_operands(analysis, id, first, &has_sums);
                let is_marked = members(marked).any(|axis| reduced.contains(axis));
                let short = shapes[first].iter().filter(|&&length| length <= MAX_UNROLLED);
                unrolling.reductions[id] = (reducer.operation(node.dtype).is_some()
                    || reducer == Reducer::Mean
                    || reducer.returns_index()
                    || reducer == Reducer::Norm && !node.dtype.is_complex())
                    && shapes[first].count_along(reduced) <= MAX_UNROLLED
                    && short.copied().product::<Int>() <= MAX_NESTED
                    && (is_marked || may_gain(id) && analysis.count(id) >= MIN_POSITIONS);
                let stays = |&axis: &usize| reduced.stay() || !reduced.contains(axis);
                let kept = (0..shapes[first].len()).filter(stays).enumerate();
                axes = set_of(kept.filter(|&(_, axis)| has(marked, axis)).map(|(own, _)| own));
            } else if let NodeKind::Apply(_) = node.kind {
                axes = unrolling.among_operands(analysis, id, id, &has_sums);
            } else if let Some(map) = analysis.map(id) {
                axes = unrolling.through_view(analysis, id, map, &has_sums);
            }
            let is_elementwise = matches!(node.kind, NodeKind::Apply(_) | NodeKind::View);
            has_sums[id] = unrolling.reductions[id]
                || is_elementwise && node.operands().iter().any(|&operand| has_sums[operand]);
            // Keep the axes that are short, for as long as they are short together.
            let mut pieces = Int::from(1);
            unrolling.axes[id] = set_of(members(axes).filter(|&axis| {
                let more = pieces * shapes[id][axis];
                let fits = shapes[id][axis] > 1 && more <= MAX_UNROLLED;
                pieces = if fits { more } else { pieces };
                fits
            }));
        }
        let is_fused = |id| analysis.map(id).is_none();
        let has_pieces = unrolling.axes.entries().any(|(id, &axes)| axes != 0 && is_fused(id));
        (has_pieces || unrolling.reductions.contains(&true)).then_some(unrolling)
    }

    /// The axes of `joint`, the node that the operands of `id` broadcast to, along which an operand
    /// is best read at fixed indices, or an unrolled reduction would be repeated.
    fn among_operands(
        &self,
        analysis: &Analysis<'_>,
        id: NodeId,
        joint: NodeId,
        has_sums: &NodeMap<bool>,
    ) -> AxisSet {
        let rank = analysis.shapes[joint].len();
        analysis.tree[id].operands().iter().fold(0, |axes, &operand| {
            let shape = &analysis.shapes[operand];
            let added = rank - shape.len();
            let is_repeated =
                |&axis: &usize| has_sums[operand] && (axis < added || shape[axis - added] == 1);
            axes | self.axes[operand] << added | set_of((0..rank).filter(is_repeated))
        })
    }

    fn through_view(
        &self,
        analysis: &Analysis<'_>,
        id: NodeId,
        map: &Map,
        has_sums: &NodeMap<bool>,
    ) -> AxisSet {
        let (shape, operands) = (&analysis.shapes[id], analysis.tree[id].operands());
        let Some(&first) = operands.first() else { return 0 };
        match *map {
            Map::Affine(ref axis_maps) => {
                let moved = || axis_maps.iter().enumerate().filter(|(_, own)| own.step != 0);
                let marked = moved().filter(|&(axis, _)| has(self.axes[first], axis));
                let is_repeated =
                    |&axis: &usize| has_sums[first] && moved().all(|(_, own)| own.axis != axis);
                set_of(marked.map(|(_, own)| own.axis).chain((0..shape.len()).filter(is_repeated)))
            }
            Map::Join { axis } if shape[axis] <= MAX_UNROLLED => {
                let is_large = shape.count() >= shape[axis] * MIN_POSITIONS;
                let shares_work =
                    || analysis.join(id).is_some_and(|join| analysis.parts_share_work(&join));
                if is_large || shares_work() { 1 << axis } else { 0 }
            }
            Map::Take { axis, .. } if shape.len() == analysis.shapes[first].len() => {
                let is_listed = matches!(analysis.request.indices(id), Some(Indices::Listed(_)));
                if is_listed { self.axes[first] } else { self.axes[first] & !(1 << axis) }
            }
            Map::Cycle { .. } | Map::Pad { .. } | Map::Band { .. } => self.axes[first],
            _ => 0,
        }
    }
}

/// Whether each node is broadcast or reduced on its way to a result. On a GPU, a reduction that
/// is neither gains nothing from being unrolled.
fn more_work_after(analysis: &Analysis<'_>) -> NodeMap<bool> {
    let mut has_more = analysis.tree.filled(false);
    for (id, node) in analysis.tree.nodes().rev().filter(|&(id, _)| analysis.is_needed[id]) {
        for &operand in node.operands() {
            has_more[operand] |= match node.kind {
                NodeKind::Reduce(_) => true,
                NodeKind::Scan(_) | NodeKind::Matmul(_) | NodeKind::Arguments => false,
                _ => has_more[id] || analysis.count(id) > analysis.count(operand),
            };
        }
    }
    has_more
}

fn has(axes: AxisSet, axis: usize) -> bool {
    axes & 1 << axis != 0
}

fn members(axes: AxisSet) -> impl Iterator<Item = usize> {
    (0..(AxisSet::BITS - axes.leading_zeros()) as usize).filter(move |&axis| has(axes, axis))
}

fn set_of(axes: impl Iterator<Item = usize>) -> AxisSet {
    axes.fold(0, |all, axis| all | 1 << axis)
}

impl Pushdown<'_> {
    /// One piece of the node for each index along its unrolled axes. Empty if it has none.
    pub(super) fn pieces(&self, id: NodeId) -> Vec<Piece> {
        let (shape, axes) = (&self.analysis.shapes[id], self.unrolling.axes[id]);
        let is_plain = |own: NodeId| matches!(self.analysis.tree[own].kind, NodeKind::Reduce(_));
        let length = |axis: usize| shape[axis].fixed() as usize;
        let count = members(axes).map(length).product();
        if axes == 0
            || !self.reductions[id].is_none_or(is_plain)
            || !self.analysis.can_store_at_once(count, id)
        {
            return Vec::new();
        }
        members(axes).fold(vec![Piece::unmoved(id, shape)], |pieces, axis| {
            let at = |piece: &Piece, index: usize| {
                let mut piece = piece.clone();
                piece.ranges[axis] = index.into()..(index + 1).into();
                piece
            };
            pieces
                .iter()
                .flat_map(|piece| (0..length(axis)).map(move |index| at(piece, index)))
                .collect()
        })
    }

    /// The action that computes this use of an unrolled reduction.
    pub(super) fn unroll(
        &mut self,
        id: NodeId,
        reducer: Reducer,
        Use { index_map, route, .. }: &Use,
    ) -> Action {
        let node = &self.analysis.tree[id];
        let first = node.operands()[0];
        // Halves are rounded only at the end.
        let dtype = Op::Add.working_type(self.analysis.tree[first].dtype);
        let length = self.analysis.shapes[first].count_along(node.reduced_axes()).fixed();
        let (mut terms, mut seconds) = (Vec::new(), Vec::new());
        for index in 0..length {
            let (mut span, mut rest) = (length, index);
            let index_map = self.operand_index_map(id, index_map, |length| {
                span /= length.fixed();
                let coordinate = rest / span;
                rest %= span;
                AffineExpr::constant(coordinate)
            });
            let route = Route { is_whole: false, ..route.clone() };
            let operands = self.read_operands(id, first, &index_map, &route);
            let mut operands = operands.into_iter().map(|step| self.steps.cast(dtype, step));
            terms.extend(operands.next());
            seconds.extend(operands.next());
        }
        let result = match (reducer, reducer.operation(dtype)) {
            (Reducer::Dot, _) => self.steps.dot(dtype, &terms, &seconds),
            (Reducer::Norm, _) => self.steps.norm(dtype, &terms),
            (Reducer::ArgMin, _) => self.steps.index_of_best(Op::GreaterEqual, dtype, &terms),
            (Reducer::ArgMax, _) => self.steps.index_of_best(Op::LessEqual, dtype, &terms),
            (_, Some(op)) => self.steps.pairwise(op, dtype, &terms),
            _ => self.steps.mean(dtype, &terms, seconds[0]),
        };
        Action::Same(self.steps.cast(node.dtype, result))
    }
}

impl Steps {
    fn apply(&mut self, op: Op, dtype: DType, operands: &[StepId]) -> StepId {
        self.derive(dtype, Action::Apply { op, operands: operands.into() })
    }

    pub(super) fn cast(&mut self, dtype: DType, step: StepId) -> StepId {
        if self[step].dtype == dtype { step } else { self.apply(Op::Cast, dtype, &[step]) }
    }

    fn pairwise(&mut self, op: Op, dtype: DType, terms: &[StepId]) -> StepId {
        if let [term] = *terms {
            return term;
        }
        let (early, late) = terms.split_at(terms.len().next_power_of_two() / 2);
        let halves = [early, late].map(|half| self.pairwise(op, dtype, half));
        self.apply(op, dtype, &halves)
    }

    /// A chain of multiply-adds.
    fn dot(&mut self, dtype: DType, left: &[StepId], right: &[StepId]) -> StepId {
        let first = self.apply(Op::Mul, dtype, &[left[0], right[0]]);
        let rest = left.iter().zip(right).skip(1);
        rest.fold(first, |sum, (&x, &y)| self.apply(Op::MulAdd, dtype, &[x, y, sum]))
    }

    /// `hypot` neither overflows nor underflows on the way, but it lets an infinity hide a NaN.
    fn norm(&mut self, dtype: DType, terms: &[StepId]) -> StepId {
        let sizes = Vec::from_iter(terms.iter().map(|&term| self.apply(Op::Abs, dtype, &[term])));
        let [sum, norm] = [Op::Add, Op::Hypot].map(|op| self.pairwise(op, dtype, &sizes));
        let has_nan = self.apply(Op::IsNan, DType::Bool, &[sum]);
        self.apply(Op::Select, dtype, &[has_nan, sum, norm])
    }

    /// The index of the first NaN, or else of the first best term. `no_better` compares a term with the
    /// best one before it.
    fn index_of_best(&mut self, no_better: Op, dtype: DType, terms: &[StepId]) -> StepId {
        let indices = Vec::from_iter((0..terms.len()).map(|index| {
            let address = AffineExpr::constant(index);
            self.derive(DType::I64, Action::Index { address, count: Int::ZERO })
        }));
        let (mut best, mut best_index) = (terms[0], indices[0]);
        for (&term, &index) in terms.iter().zip(&indices).skip(1) {
            let mut stays = self.apply(no_better, DType::Bool, &[term, best]);
            if dtype.is_float() {
                let has_nan = self.apply(Op::IsNan, DType::Bool, &[best]);
                stays = self.apply(Op::Or, DType::Bool, &[stays, has_nan]);
            }
            best = self.apply(Op::Select, dtype, &[stays, best, term]);
            best_index = self.apply(Op::Select, DType::I64, &[stays, best_index, index]);
        }
        best_index
    }

    /// Where the sum overflows, the terms are divided before they are added.
    fn mean(&mut self, dtype: DType, terms: &[StepId], divisor: StepId) -> StepId {
        let sum = self.pairwise(Op::Add, dtype, terms);
        let is_finite = self.apply(Op::IsFinite, DType::Bool, &[sum]);
        let divided_last = self.apply(Op::Div, dtype, &[sum, divisor]);
        let weight = self.apply(Op::Recip, dtype, &[divisor]);
        let divided_first = self.dot(dtype, terms, &vec![weight; terms.len()]);
        self.apply(Op::Select, dtype, &[is_finite, divided_last, divided_first])
    }
}
