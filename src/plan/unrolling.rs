//! Unrolls a short reduction into element-wise work, where that lets another reduction take its
//! results as they come. To find each point's nearest neighbour, for example, the sum over three
//! coordinates becomes two additions, and the table of all distances is never stored.

use foldhash::HashSet;

use super::Request;
use super::affine::AffineExpr;
use super::pushdown::Pushdown;
use super::step::{Action, StepId, Steps};
use super::storing::MANY_POSITIONS;
use super::uses::Use;
use crate::ir::{DType, Op, Reducer, Shape};
use crate::tree::{NodeId, NodeKind};

/// At three arguments a load, more loads would not fit in one kernel with the outer reduction.
const MAX_LOADS: usize = 32;
const MAX_COST: usize = super::MAX_COST as usize / 2;

/// For each node, whether it is a reduction to unroll.
pub fn unrolled_reductions(request: &Request, shapes: &[Shape]) -> Vec<bool> {
    let tree = &request.tree;
    // Whether anything but a reduction needs the node.
    let mut is_exposed = vec![false; tree.len()];
    let roots = request.results.iter().chain(request.write.as_ref().map(|write| &write.source));
    roots.for_each(|root| is_exposed[root.index()] = true);
    let mut is_unrolled = vec![false; tree.len()];
    for (id, node) in tree.nodes().rev() {
        if let NodeKind::Reduce(reducer) = node.kind {
            is_unrolled[id.index()] = !is_exposed[id.index()]
                && (reducer.operation(node.dtype).is_some() || reducer == Reducer::Mean)
                && !node.dtype.is_half()
                && is_short_and_vast(request, shapes, id);
        } else if is_exposed[id.index()] || node.kind.is_matmul() {
            node.operands().iter().for_each(|operand| is_exposed[operand.index()] = true);
        }
    }
    is_unrolled
}

/// Whether a reduction fits a kernel when unrolled, and has many more results than any input has
/// elements.
fn is_short_and_vast(request: &Request, shapes: &[Shape], reduction: NodeId) -> bool {
    let (node, count) = (&request.tree[reduction], shapes[reduction.index()].count());
    let length = node.reduced_axes().length(&shapes[node.operands()[0].index()]);
    if count < MANY_POSITIONS || length > MAX_LOADS {
        return false;
    }
    let (mut loads, mut cost, mut largest) = (0, 1, 0);
    let (mut waiting, mut seen) = (node.operands().to_vec(), HashSet::default());
    while let Some(id) = waiting.pop() {
        match request.tree[id].kind {
            _ if !seen.insert(id) => {}
            NodeKind::Input | NodeKind::Reduce(_) | NodeKind::Scan(_) | NodeKind::Matmul(_) => {
                (loads, largest) = (loads + 1, largest.max(shapes[id.index()].count()));
            }
            _ => {
                cost += request.tree[id].cost(&request.views) as usize;
                waiting.extend(request.tree[id].operands());
            }
        }
    }
    loads * length <= MAX_LOADS && cost * length <= MAX_COST && largest <= count / 2
}

impl Pushdown<'_> {
    /// The action that computes this use of an unrolled reduction.
    pub(super) fn unroll(
        &mut self,
        id: NodeId,
        reducer: Reducer,
        Use { index_map, route, .. }: &Use,
    ) -> Action {
        let node = &self.request.tree[id];
        let (first, dtype) = (node.operands()[0], node.dtype);
        let length = node.reduced_axes().length(&self.shapes[first.index()]);
        let (mut terms, mut seconds) = (Vec::new(), Vec::new());
        for index in 0..length {
            let (mut span, mut rest) = (length, index);
            let index_map = self.operand_index_map(id, index_map, |length| {
                span /= length;
                let coordinate = rest / span;
                rest %= span;
                AffineExpr::constant(coordinate as i128)
            });
            let operands = self.read_operands(id, first, &index_map, route);
            terms.push(operands[0]);
            seconds.extend(operands.get(1));
        }
        Action::Same(match (reducer, reducer.operation(dtype)) {
            (Reducer::Dot, _) => self.steps.dot(dtype, &terms, &seconds),
            (_, Some(op)) => self.steps.pairwise(op, dtype, &terms),
            _ => self.steps.mean(dtype, &terms, seconds[0]),
        })
    }
}

impl Steps {
    fn apply(&mut self, op: Op, dtype: DType, operands: &[StepId]) -> StepId {
        self.derive(dtype, Action::Apply { op, operands: operands.into() })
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
