//! One node of a tree.

use std::{array, fmt, slice};

use crate::ir::{DType, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    pub(super) fn at(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: NodeKind,
    pub dtype: DType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    /// Another array.
    Input { slot: u32 },
    /// A host number.
    Number { slot: u32 },
    /// Each element's row-major position in the shape in that slot.
    Index { shape: u32 },
    /// The operand, repeated to fill the shape in that slot.
    Broadcast { operand: NodeId, shape: u32 },
    /// An element-wise operation, whose operands broadcast. Spare places repeat the last operand.
    Apply { op: Op, operands: [NodeId; 3] },
}

impl Node {
    pub fn apply(op: Op, dtype: DType, operands: &[NodeId]) -> Self {
        debug_assert_eq!(operands.len(), op.arity());
        let operands = array::from_fn(|place| operands[place.min(operands.len() - 1)]);
        Self { kind: NodeKind::Apply { op, operands }, dtype }
    }

    pub fn operands(&self) -> &[NodeId] {
        match &self.kind {
            NodeKind::Input { .. } | NodeKind::Number { .. } | NodeKind::Index { .. } => &[],
            NodeKind::Broadcast { operand, .. } => slice::from_ref(operand),
            NodeKind::Apply { op, operands } => &operands[..op.arity()],
        }
    }

    pub fn cost(&self) -> u32 {
        match self.kind {
            NodeKind::Apply { op, .. } => op.cost(),
            _ => 0,
        }
    }
}
