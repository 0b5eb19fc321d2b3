//! One node of a tree.

use std::array;
use std::hash::{Hash, Hasher};

use super::{InternedView, ReducedAxes};
use crate::ir::{DType, Matmul, Op, Precision, Reducer, ids};

ids! {
    /// A node of a tree. Its operands have smaller ids.
    NodeId;
}

/// Every kind has the same fields, with the unused ones zero, so that passes seldom branch.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Node {
    operands: [NodeId; 3],
    pub slot: u32,
    pub kind: NodeKind,
    pub dtype: DType,
    arity: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)] // A plain tag is quicker to compare than a niche.
pub enum NodeKind {
    /// The array in its slot.
    Input,
    /// The host number in its slot.
    Number,
    /// The view in its slot, of its operands.
    View,
    /// An element-wise operation, whose operands broadcast.
    Apply(Op),
    /// Reduces the axes in its slot, which are its first operand's. A second operand broadcasts to
    /// the first.
    Reduce(Reducer),
    /// Scans along the one axis in its slot.
    Scan(Reducer),
    /// Multiplies two matrices, or two batches of them that broadcast.
    Matmul(Precision),
    /// A list of arrays: its operands, of which the first may be such a list itself. It is no array.
    Arguments,
    /// Runs the opaque kernel in its slot, on two lists: the inputs and the outputs. An output that is
    /// a [copy](Node::copy) starts with those elements, and any other gives only its shape. It is no array.
    Call,
    /// What a call leaves in the output whose index is in its slot.
    Output,
}

impl NodeKind {
    /// Whether it makes new elements, where the other kinds only supply or rearrange them.
    pub fn computes(self) -> bool {
        matches!(self, Self::Apply(_) | Self::Reduce(_) | Self::Scan(_) | Self::Matmul(_))
    }

    pub fn is_matmul(self) -> bool {
        matches!(self, Self::Matmul(_))
    }
}

impl Node {
    #[inline]
    pub fn new(kind: NodeKind, dtype: DType, slot: usize, operands: &[NodeId]) -> Self {
        let padded = array::from_fn(|index| operands.get(index).copied().unwrap_or(NodeId(0)));
        Self { operands: padded, slot: slot as u32, kind, dtype, arity: operands.len() as u8 }
    }

    #[inline]
    pub fn apply(op: Op, dtype: DType, operands: &[NodeId]) -> Self {
        debug_assert_eq!(operands.len(), op.arity());
        Self::new(NodeKind::Apply(op), dtype, 0, operands)
    }

    /// A copy of an array for one call to overwrite. No other node reads it.
    pub fn copy(dtype: DType, operand: NodeId) -> Self {
        Self::new(NodeKind::Apply(Op::Cast), dtype, 1, &[operand])
    }

    pub fn is_copy(&self) -> bool {
        self.kind == NodeKind::Apply(Op::Cast) && self.slot == 1
    }

    /// Whether it is only a part of a call, and so can't be kept as a result.
    pub fn is_in_call(&self) -> bool {
        matches!(self.kind, NodeKind::Arguments | NodeKind::Call) || self.is_copy()
    }

    #[inline]
    pub fn operands(&self) -> &[NodeId] {
        &self.operands[..self.arity.into()]
    }

    /// The axes that a reduction or scan runs over.
    pub fn reduced_axes(&self) -> ReducedAxes {
        ReducedAxes(self.slot)
    }

    #[inline]
    pub(super) fn newest_operand(&self) -> Option<NodeId> {
        let [a, b, c] = self.operands;
        (self.arity > 0).then(|| a.max(b).max(c))
    }

    /// The node's cost, in the units of `Op::cost`. `views` fill the tree's view slots.
    pub fn cost(&self, views: &[InternedView]) -> u32 {
        match self.kind {
            NodeKind::Input | NodeKind::Number | NodeKind::Arguments | NodeKind::Output => 0,
            NodeKind::View => views[self.slot as usize].cost(),
            NodeKind::Apply(op) => op.cost(self.dtype),
            NodeKind::Reduce(_) | NodeKind::Scan(_) => Reducer::COST,
            NodeKind::Matmul(_) | NodeKind::Call => Matmul::COST,
        }
    }
}

// Without the early exits of a derived comparison, which cost more than they save.
impl PartialEq for Node {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let ([a, b, c], [x, y, z]) = (self.operands, other.operands);
        (a == x)
            & (b == y)
            & (c == z)
            & (self.slot == other.slot)
            & (self.kind == other.kind)
            & (self.dtype == other.dtype)
    }
}

/// One word for each node, since every evaluation hashes its whole tree.
impl Hash for Node {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let op = if let NodeKind::Apply(op) = self.kind { op as u32 } else { self.slot };
        let [NodeId(a), NodeId(b), NodeId(c)] = self.operands;
        let pair = |low: u32, high: u32| u128::from(low) | u128::from(high) << 32;
        state.write_u128(pair(a, b) | pair(c, op << 8 | self.dtype as u32) << 64);
    }
}
