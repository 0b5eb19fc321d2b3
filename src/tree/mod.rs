//! The structure of an expression: a flat vector of nodes linked by index.
//!
//! Operands come before their users, so every pass is a loop. Leaves are slot numbers: the arrays,
//! numbers and views that fill the slots are kept elsewhere, so one tree serves any of them.

mod affine;
mod node;
mod rearranged;
mod reduced_axes;
mod view;

use std::ops::Index;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::ir::{Id, Shape};
pub use node::{Node, NodeId, NodeKind};
pub use reduced_axes::ReducedAxes;
pub use view::{AxisMap, Map, View};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tree {
    nodes: SmallVec<[Node; 8]>,
}

/// Where the numbers and views of an appended tree went.
pub struct MovedSlots {
    pub first_number: u32,
    pub views: SmallVec<[u32; 4]>,
}

impl Tree {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId::at(index), node))
    }

    /// The last node, which is the result of a tree that has just one.
    pub fn root(&self) -> NodeId {
        NodeId::at(self.len().saturating_sub(1))
    }

    /// Adds a node, or finds an equal one that is there. A leaf is always added, because only the
    /// caller that hands out its slot knows whether it is new.
    #[inline(always)]
    pub fn push(&mut self, node: Node) -> NodeId {
        debug_assert!(node.operands().iter().all(|operand| operand.index() < self.len()));
        // An equal node has the same operands, so it lies past the newest of them.
        let start = node.newest_operand().map_or(self.len(), |newest| newest.index() + 1);
        self.find_from(start, node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.root()
        })
    }

    pub fn find(&self, node: Node) -> Option<NodeId> {
        self.find_from(0, node)
    }

    #[inline(always)]
    fn find_from(&self, start: usize, node: Node) -> Option<NodeId> {
        let offset = self.nodes[start..].iter().position(|known| *known == node)?;
        Some(NodeId::at(start + offset))
    }

    /// Like `clone_from`, but in one copy and not node by node.
    pub fn copy_from(&mut self, other: &Self) {
        self.nodes.clear();
        self.nodes.insert_from_slice(0, &other.nodes);
    }

    /// Adds all of `other`, with the node that `input` gives for each input slot, and returns where
    /// its root went.
    pub fn append(
        &mut self,
        other: &Self,
        slots: &MovedSlots,
        input: impl Fn(usize) -> NodeId,
    ) -> NodeId {
        let mut moved = SmallVec::<[NodeId; 16]>::new();
        for node in &other.nodes {
            let slot = match node.kind {
                NodeKind::Input => {
                    moved.push(input(node.slot as usize));
                    continue;
                }
                NodeKind::Number => slots.first_number + node.slot,
                NodeKind::View => slots.views[node.slot as usize],
                _ => node.slot,
            };
            moved.push(self.push(node.relinked(&moved, slot)));
        }
        moved[other.root().index()]
    }

    /// The shape of every node, given the shapes of the inputs and what fills the view slots.
    pub fn shapes(&self, inputs: &[Shape], views: &[Arc<View>]) -> Vec<Shape> {
        let mut shapes: Vec<Shape> = Vec::with_capacity(self.len());
        for node in &self.nodes {
            shapes.push(match node.kind {
                NodeKind::Input => inputs[node.slot as usize].clone(),
                NodeKind::Number => Shape::default(),
                NodeKind::View => views[node.slot as usize].shape.clone(),
                NodeKind::Apply(_) => (node.operands().iter())
                    .try_fold(Shape::default(), |joint, id| joint.broadcast(&shapes[id.index()]))
                    .expect("shapes are checked as a tree is built"),
                NodeKind::Reduce(_) => {
                    node.reduced_axes().remove_from(&shapes[node.operands()[0].index()])
                }
                NodeKind::Scan(_) => shapes[node.operands()[0].index()].clone(),
                NodeKind::Matmul(_) => {
                    let [left, right] = [0, 1].map(|side| &shapes[node.operands()[side].index()]);
                    left.times(right).expect("shapes are checked as a tree is built")
                }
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
        Node::new(kind, DType::F32, 0, &[])
    }

    #[test]
    fn a_node_takes_twenty_bytes() {
        assert_eq!(size_of::<Node>(), 20);
    }

    #[test]
    fn appending_shares_equal_nodes_and_keeps_numbers_apart() {
        let mut tree = Tree::default();
        let x = tree.push(leaf(NodeKind::Input));
        let sine = tree.push(Node::apply(Op::Sin, DType::F32, &[x]));
        let number = tree.push(leaf(NodeKind::Number));
        tree.push(Node::apply(Op::Mul, DType::F32, &[sine, number]));

        let slots = MovedSlots { first_number: 1, views: SmallVec::new() };
        let root = tree.append(&tree.clone(), &slots, |_| x);

        assert_eq!(tree.len(), 6);
        let &[left, right] = tree[root].operands() else { panic!("mul is binary") };
        assert_eq!(left, sine);
        assert_eq!((tree[right].kind, tree[right].slot), (NodeKind::Number, 1));
    }
}
