//! Makes pending values. A temporary's tree is merged at once, and extended in place where it can
//! be; a value that someone else holds is linked, so that storing it serves all its readers.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::Device;
use super::bounds::{self, Footprint};
use super::relief;
use super::value::{Expression, Value};
use crate::error::Call;
use crate::ir::{DType, Op, Scalar, Shape};
use crate::tree::{Node, NodeId, NodeKind};

/// An operand.
pub enum Term {
    Value(Arc<Value>),
    Number(Scalar),
}

impl Term {
    pub(super) fn value(&self) -> Option<&Arc<Value>> {
        match self {
            Self::Value(value) => Some(value),
            Self::Number(_) => None,
        }
    }
}

/// `op` of `terms`, which are on `device` and broadcast to `shape`. It takes them out of their
/// places, since moving them whole would cost more than all else here.
pub fn apply<const N: usize>(
    call: Call,
    device: Device,
    op: Op,
    dtype: DType,
    shape: Shape,
    terms: &mut [Option<Term>; N],
) -> Arc<Value> {
    let footprint = bounds::keep_small(call, op, terms);
    let is_watched = relief::is_worth_watching(&footprint, shape.count(), dtype);
    if is_watched {
        relief::review_growth(device);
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
    expression.tree.push(Node::apply(op, dtype, &operands[..terms.len()]));

    let value = Value::pending(device, dtype, shape, shared, footprint);
    if is_watched {
        device.0.watchlist.watch(&value);
    }
    value
}

/// Takes a pending value that no one else holds, for its expression. Work that has been computed
/// stays a value of its own, to be stored if it is needed again. So does a tree past the bounds,
/// which is too long to search for equal nodes.
#[inline(always)]
fn take_temporary(term: &mut Option<Term>) -> Option<Arc<Expression>> {
    let is_temporary = |value: &Arc<Value>| {
        Arc::strong_count(value) == 1
            && value.is_pending()
            && !value.was_computed.load(Ordering::Relaxed)
            && !value.footprint().has_failed()
    };
    let Term::Value(value) = term.take_if(|term| term.value().is_some_and(is_temporary))? else {
        return None;
    };
    value.into_expression().map_err(|value| *term = Some(Term::Value(value))).ok()
}

/// `number` at every position.
pub fn filled(device: Device, shape: Shape, number: Scalar) -> Arc<Value> {
    generated(device, shape, Footprint::NUMBER, |expression| {
        Node::new(NodeKind::Broadcast, number.dtype, 0, &[expression.number(number)])
    })
}

/// Each element's own row-major position, cast to `dtype`.
pub fn positions(device: Device, shape: Shape, dtype: DType) -> Arc<Value> {
    generated(device, shape, Footprint::of_op(Op::Cast), |expression| {
        let index = expression.tree.push(Node::new(NodeKind::Index, DType::I64, 0, &[]));
        Node::apply(Op::Cast, dtype, &[index])
    })
}

/// A value that reads no array, and has its shape in slot 0.
fn generated(
    device: Device,
    shape: Shape,
    footprint: Footprint,
    root: impl FnOnce(&mut Expression) -> Node,
) -> Arc<Value> {
    let mut expression = Expression::default();
    expression.constants.shapes.push(shape.clone());
    let root = root(&mut expression);
    expression.tree.push(root);
    Value::pending(device, root.dtype, shape, Arc::new(expression), footprint)
}

impl Expression {
    fn number(&mut self, number: Scalar) -> NodeId {
        let node = Node::new(NodeKind::Number, number.dtype, self.constants.numbers.len(), &[]);
        self.constants.numbers.push(number);
        self.tree.push(node)
    }

    fn merge(&mut self, other: &Self) -> NodeId {
        let inputs: SmallVec<[NodeId; 4]> =
            other.inputs.iter().map(|input| self.link(Arc::clone(input))).collect();
        self.tree.append(&other.tree, self.constants.append(&other.constants), |slot| inputs[slot])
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
