//! Makes pending values. An operand that no one else holds (a temporary) is merged into the new
//! expression at once, in place if possible. An operand that someone else holds is linked as an
//! input, so that storing it serves all its readers.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::bounds::{self, Seam};
use super::footprint::Footprint;
use super::pending_list::PendingList;
use super::value::{Expression, Term, Value};
use super::{memory_pressure, readers};
use crate::device::Device;
use crate::error::{Call, Result};
use crate::ir::{DType, Literal, Op, Precision, Reducer, Scalar, Shape};
use crate::tree::{Node, NodeId, NodeKind, ReducedAxes, View};

/// Applies `op` to `terms`, which are on `device` and broadcast to `shape`. The terms are taken out
/// of a borrowed array, since passing it by value would cost more than the rest of this function.
pub fn apply<const N: usize>(
    call: Call,
    device: Device,
    op: Op,
    dtype: DType,
    shape: Shape,
    terms: &mut [Option<Term>; N],
) -> Arc<Value> {
    let footprint =
        bounds::keep_small(call, Footprint::of_op(op, dtype), shape.count(), Seam::Ordinary, terms);
    extend(device, dtype, shape, footprint, terms, |_, operands| Node::apply(op, dtype, operands))
}

/// Applies `view` to `terms`, which are on `device` and have the shapes that the view expects.
pub fn view(
    call: Call,
    device: Device,
    view: View,
    dtype: DType,
    terms: &mut [Option<Term>],
) -> Arc<Value> {
    let arrays = Vec::from_iter(terms.iter().flatten().filter_map(Term::value));
    let seam = match arrays[..] {
        [array] if view.is_identity(&array.shape) => return Arc::clone(array),
        [array] if view.shows_most_of(&array.shape) => Seam::Natural,
        _ => Seam::Ordinary,
    };
    let footprint =
        bounds::keep_small(call, Footprint::of_view(&view), view.shape.count(), seam, terms);
    extend(device, dtype, view.shape.clone(), footprint, terms, |expression, operands| {
        Node::new(NodeKind::View, dtype, expression.constants.view_slot(&Arc::new(view)), operands)
    })
}

/// A view of operands that have one device and type.
pub fn viewed(call: Call, through: View, operands: &[&Arc<Value>]) -> Arc<Value> {
    let terms = operands.iter().map(|&operand| Some(Term::Value(Arc::clone(operand))));
    view(call, operands[0].device, through, operands[0].dtype, &mut Vec::from_iter(terms))
}

/// `number` at every position of `shape`.
pub fn full(call: Call, device: Device, shape: &[usize], number: Literal) -> Result<Arc<Value>> {
    let spread = View::broadcast(&Shape::default(), shape)?;
    Ok(view(call, device, spread, number.dtype, &mut [Some(Term::Number(number))]))
}

/// Reduces `terms` over `axes`, which are not empty. The first term is on `device` and has `shape`.
pub fn reduce(
    call: Call,
    device: Device,
    reducer: Reducer,
    dtype: DType,
    shape: &Shape,
    axes: ReducedAxes,
    terms: &mut [Option<Term>],
) -> Arc<Value> {
    let shape = axes.remove_from(shape);
    let footprint =
        bounds::keep_small(call, Footprint::REDUCTION, shape.count(), Seam::Ordinary, terms);
    extend(device, dtype, shape, footprint, terms, |_, operands| {
        Node::new(NodeKind::Reduce(reducer), dtype, axes.slot(), operands)
    })
}

/// The matrix product of `operands`, which has `shape`. No operand is empty, nor is the result.
pub fn matmul(
    call: Call,
    shape: Shape,
    operands: [&Arc<Value>; 2],
    precision: Precision,
) -> Arc<Value> {
    let Value { device, dtype, .. } = **operands[0];
    let terms = &mut operands.map(|operand| Some(Term::Value(Arc::clone(operand))));
    let footprint =
        bounds::keep_small(call, Footprint::MATMUL, shape.count(), Seam::Ordinary, terms);
    extend(device, dtype, shape, footprint, terms, |_, nodes| {
        Node::new(NodeKind::Matmul(precision), dtype, 0, nodes)
    })
}

/// A scan along one axis, which is longer than 1.
pub fn scan(call: Call, reducer: Reducer, axis: ReducedAxes, operand: &Arc<Value>) -> Arc<Value> {
    let Value { device, dtype, ref shape, .. } = **operand;
    let terms = &mut [Some(Term::Value(Arc::clone(operand)))];
    let footprint =
        bounds::keep_small(call, Footprint::REDUCTION, shape.count(), Seam::Ordinary, terms);
    extend(device, dtype, shape.clone(), footprint, terms, |_, operands| {
        Node::new(NodeKind::Scan(reducer), dtype, axis.slot(), operands)
    })
}

/// Makes a pending value whose root is the node that `node` builds from the nodes of `terms`.
#[inline(always)]
fn extend(
    device: Device,
    dtype: DType,
    shape: Shape,
    footprint: Footprint,
    terms: &mut [Option<Term>],
    node: impl FnOnce(&mut Expression, &[NodeId]) -> Node,
) -> Arc<Value> {
    let bytes = shape.count().saturating_mul(dtype.size());
    let is_listed = memory_pressure::is_worth_listing(&footprint, bytes);
    if is_listed {
        memory_pressure::review_growth(device);
    }

    let mut shared = terms.iter_mut().find_map(take_temporary).unwrap_or_default();
    let expression = Arc::make_mut(&mut shared);
    let mut operands = [expression.tree.root(); 3];
    for (operand, term) in operands.iter_mut().zip(&mut *terms) {
        if let Some(temporary) = take_temporary(term) {
            *operand = expression.merge(&temporary);
        }
        match term.take() {
            Some(Term::Value(value)) => *operand = expression.link(value),
            Some(Term::Number(number)) => *operand = expression.number(number),
            None => {}
        }
    }
    let node = node(expression, &operands[..terms.len()]);
    expression.tree.push(node);

    let reads_larger = expression.inputs.iter().any(|input| input.bytes > bytes);
    let value = Value::pending(device, dtype, shape, shared, footprint);
    if is_listed {
        PendingList::of(device).values.push(&value);
    }
    if reads_larger {
        readers::enrol(&value);
    }
    value
}

/// Takes the expression out of `term`, if that is a pending value that no one else holds.
///
/// Three kinds of value are left unmerged: one that has been computed before, so that it can be
/// stored if it is needed again; a reduction; and one that has outgrown the bounds, whose tree is
/// too long to search for equal nodes.
#[inline(always)]
fn take_temporary(term: &mut Option<Term>) -> Option<Arc<Expression>> {
    let is_temporary = |value: &Arc<Value>| {
        Arc::strong_count(value) == 1
            && value.is_pending()
            && !value.was_computed.load(Ordering::Relaxed)
            && !value.is_reduction
            && !value.footprint().has_failed()
    };
    let Term::Value(value) = term.take_if(|term| term.value().is_some_and(is_temporary))? else {
        return None;
    };
    value.into_expression().map_err(|value| *term = Some(Term::Value(value))).ok()
}

impl Expression {
    /// Kernels take only real numbers, so a complex one is made from two.
    #[inline]
    fn number(&mut self, number: Literal) -> NodeId {
        let [re, im] = number.scalars();
        if !number.dtype.is_complex() {
            return self.scalar(re);
        }
        let parts = [self.scalar(re), self.scalar(im)];
        self.tree.push(Node::apply(Op::Complex, number.dtype, &parts))
    }

    fn scalar(&mut self, number: Scalar) -> NodeId {
        let node = Node::new(NodeKind::Number, number.dtype, self.constants.numbers.len(), &[]);
        self.constants.numbers.push(number);
        self.tree.push(node)
    }

    fn merge(&mut self, other: &Self) -> NodeId {
        let inputs: SmallVec<[NodeId; 4]> =
            other.inputs.iter().map(|input| self.link(Arc::clone(input))).collect();
        self.tree.append(&other.tree, &self.constants.append(&other.constants), |slot| inputs[slot])
    }

    fn link(&mut self, value: Arc<Value>) -> NodeId {
        let known = self.inputs.iter().position(|input| Arc::ptr_eq(input, &value));
        let node = Node::new(NodeKind::Input, value.dtype, known.unwrap_or(self.inputs.len()), &[]);
        if known.is_some() {
            return self.tree.find(node).expect("every input slot has its node");
        }
        self.inputs.push(value);
        self.tree.push(node)
    }
}
