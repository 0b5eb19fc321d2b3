//! Makes pending values. A temporary's tree is merged at once, and extended in place where it can
//! be; a value that someone else holds is linked, so that storing it serves all its readers.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::Device;
use super::bounds::{self, Footprint};
use super::value::{Expression, State, Value};
use crate::error::Call;
use crate::ir::{DType, Op, Scalar, Shape};
use crate::tree::{Node, NodeId, NodeKind};

/// An operand.
pub enum Term {
    Value(Arc<Value>),
    Number(Scalar),
}

/// `op` of `terms`, which are on `device` and broadcast to `shape`.
pub fn apply(
    call: Call,
    device: Device,
    op: Op,
    dtype: DType,
    shape: Shape,
    terms: SmallVec<[Term; 3]>,
) -> Arc<Value> {
    let footprint = bounds::keep_small(call, op, &terms);

    let mut parts: SmallVec<[Part; 3]> = terms.into_iter().map(Part::of).collect();
    let mut shared = parts.iter_mut().find_map(Part::take_as_base).unwrap_or_default();
    let expression = Arc::make_mut(&mut shared);
    let operands: SmallVec<[NodeId; 3]> =
        parts.into_iter().map(|part| expression.add(part)).collect();
    expression.formula.tree.push(Node::apply(op, dtype, &operands));
    expression.footprint = footprint;

    let value = Value::new(device, dtype, shape, State::Pending(shared));
    device.0.watchlist.consider(&value, &footprint);
    value
}

/// `number` at every position.
pub fn filled(device: Device, shape: Shape, number: Scalar) -> Arc<Value> {
    generated(device, number.dtype, shape, Footprint::NUMBER, |expression| NodeKind::Broadcast {
        operand: expression.add(Part::Number(number)),
        shape: 0,
    })
}

/// Each element's own row-major position, cast to `dtype`.
pub fn positions(device: Device, shape: Shape, dtype: DType) -> Arc<Value> {
    generated(device, dtype, shape, Footprint::of_op(Op::Cast), |expression| {
        let index = expression
            .formula
            .tree
            .push(Node { kind: NodeKind::Index { shape: 0 }, dtype: DType::I64 });
        Node::apply(Op::Cast, dtype, &[index]).kind
    })
}

/// A value that reads no array, and has its shape in slot 0.
fn generated(
    device: Device,
    dtype: DType,
    shape: Shape,
    footprint: Footprint,
    root: impl FnOnce(&mut Expression) -> NodeKind,
) -> Arc<Value> {
    let mut expression = Expression::default();
    expression.footprint = footprint;
    expression.formula.shapes.push(shape.clone());
    let kind = root(&mut expression);
    expression.formula.tree.push(Node { kind, dtype });
    Value::new(device, dtype, shape, State::Pending(Arc::new(expression)))
}

/// How an operand joins an expression.
enum Part {
    Temporary(Arc<Expression>),
    Link(Arc<Value>),
    Number(Scalar),
    /// It is the root of the tree being extended.
    Base(NodeId),
}

impl Part {
    fn of(term: Term) -> Self {
        match term {
            Term::Number(number) => Self::Number(number),
            // Work that has been computed stays a value of its own, to be stored if needed again.
            Term::Value(value) if value.was_computed.load(Ordering::Relaxed) => Self::Link(value),
            Term::Value(value) => match Arc::try_unwrap(value) {
                Ok(Value { device, dtype, shape, state, .. }) => match state.into_inner() {
                    State::Pending(expression) => Self::Temporary(expression),
                    stored => Self::Link(Value::new(device, dtype, shape, stored)),
                },
                Err(value) => Self::Link(value),
            },
        }
    }

    fn take_as_base(&mut self) -> Option<Arc<Expression>> {
        let Self::Temporary(expression) = self else { return None };
        let base = Self::Base(expression.formula.tree.root());
        match std::mem::replace(self, base) {
            Self::Temporary(expression) => Some(expression),
            _ => None,
        }
    }
}

impl Expression {
    fn add(&mut self, part: Part) -> NodeId {
        match part {
            Part::Base(root) => root,
            Part::Link(value) => self.link(value),
            Part::Number(number) => {
                let slot = self.formula.numbers.len() as u32;
                self.formula.numbers.push(number);
                self.formula
                    .tree
                    .push(Node { kind: NodeKind::Number { slot }, dtype: number.dtype })
            }
            Part::Temporary(other) => {
                let inputs: SmallVec<[NodeId; 4]> =
                    other.inputs.iter().map(|input| self.link(Arc::clone(input))).collect();
                self.formula.append(&other.formula, &inputs)
            }
        }
    }

    fn link(&mut self, value: Arc<Value>) -> NodeId {
        let known = self.inputs.iter().position(|input| Arc::ptr_eq(input, &value));
        let slot = known.unwrap_or(self.inputs.len()) as u32;
        let node = Node { kind: NodeKind::Input { slot }, dtype: value.dtype };
        if known.is_some() {
            return self.formula.tree.find(node).expect("every input slot has its node");
        }
        self.inputs.push(value);
        self.formula.tree.push(node)
    }
}
