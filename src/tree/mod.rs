//! The structure of an expression: a flat vector of nodes linked by index.
//!
//! Operands come before their users, so every pass is a loop. Leaves are slot numbers: the arrays,
//! numbers and shapes that fill the slots are kept elsewhere, so one tree serves any of them.

mod node;

use std::ops::Index;

use smallvec::SmallVec;

use crate::ir::Shape;
pub use node::{Node, NodeId, NodeKind};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tree {
    nodes: SmallVec<[Node; 8]>,
}

/// What the slots of an appended tree become.
pub struct Relink<'a> {
    /// The node that stands for each of its inputs.
    pub inputs: &'a [NodeId],
    pub first_number: u32,
    pub first_shape: u32,
}

impl Tree {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId::at(index), node))
    }

    /// The last node, which is the result of a tree that has just one.
    pub fn root(&self) -> NodeId {
        NodeId::at(self.len() - 1)
    }

    /// Adds a node, or finds the equal one that is there. A leaf is taken to be new: whoever
    /// hands out its slot knows.
    pub fn push(&mut self, node: Node) -> NodeId {
        debug_assert!(node.operands().iter().all(|operand| operand.index() < self.len()));
        // An equal node has the same operands, so it lies past the newest of them.
        let start = node.operands().iter().max().map_or(self.len(), |newest| newest.index() + 1);
        self.find_from(start, node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.root()
        })
    }

    pub fn find(&self, node: Node) -> Option<NodeId> {
        self.find_from(0, node)
    }

    fn find_from(&self, start: usize, node: Node) -> Option<NodeId> {
        let offset = self.nodes[start..].iter().position(|known| *known == node)?;
        Some(NodeId::at(start + offset))
    }

    /// Adds all of `other`, and returns where its root went.
    pub fn append(&mut self, other: &Self, relink: &Relink<'_>) -> NodeId {
        let mut moved = SmallVec::<[NodeId; 16]>::with_capacity(other.len());
        for &Node { mut kind, dtype } in &other.nodes {
            match &mut kind {
                NodeKind::Input { slot } => {
                    moved.push(relink.inputs[*slot as usize]);
                    continue;
                }
                NodeKind::Number { slot } => *slot += relink.first_number,
                NodeKind::Index { shape } => *shape += relink.first_shape,
                NodeKind::Broadcast { operand, shape } => {
                    *operand = moved[operand.index()];
                    *shape += relink.first_shape;
                }
                NodeKind::Apply { operands, .. } => {
                    *operands = operands.map(|operand| moved[operand.index()]);
                }
            }
            moved.push(self.push(Node { kind, dtype }));
        }
        moved[other.root().index()]
    }

    /// The shape of every node, given the shapes of the inputs and those in the shape slots.
    pub fn shapes(&self, inputs: &[Shape], declared: &[Shape]) -> Vec<Shape> {
        let mut shapes: Vec<Shape> = Vec::with_capacity(self.len());
        for node in &self.nodes {
            shapes.push(match node.kind {
                NodeKind::Input { slot } => inputs[slot as usize].clone(),
                NodeKind::Number { .. } => Shape::default(),
                NodeKind::Index { shape } | NodeKind::Broadcast { shape, .. } => {
                    declared[shape as usize].clone()
                }
                NodeKind::Apply { .. } => (node.operands().iter())
                    .try_fold(Shape::default(), |joint, id| joint.broadcast(&shapes[id.index()]))
                    .expect("shapes are checked as a tree is built"),
            });
        }
        shapes
    }
}

impl Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{DType, Op};

    fn leaf(kind: NodeKind) -> Node {
        Node { kind, dtype: DType::F32 }
    }

    #[test]
    fn a_node_takes_twenty_bytes() {
        assert_eq!(size_of::<Node>(), 20);
    }

    #[test]
    fn appending_shares_equal_nodes_and_keeps_numbers_apart() {
        let mut tree = Tree::default();
        let x = tree.push(leaf(NodeKind::Input { slot: 0 }));
        let sine = tree.push(Node::apply(Op::Sin, DType::F32, &[x]));
        let number = tree.push(leaf(NodeKind::Number { slot: 0 }));
        tree.push(Node::apply(Op::Mul, DType::F32, &[sine, number]));

        let relink = Relink { inputs: &[x], first_number: 1, first_shape: 0 };
        let root = tree.append(&tree.clone(), &relink);

        assert_eq!(tree.len(), 6);
        let &[left, right] = tree[root].operands() else { panic!("mul is binary") };
        assert_eq!(left, sine);
        assert_eq!(tree[right].kind, NodeKind::Number { slot: 1 });
    }
}
