//! The structure of an expression: a flat vector of nodes linked by index.
//!
//! Operands come before their users, so every pass is a loop. Leaves are slot numbers: the arrays,
//! numbers and views that fill the slots are kept elsewhere, so one tree serves any of them.

mod affine;
mod interned;
mod node;
mod readers;
mod rearranged;
mod reduced_axes;
mod view;

use std::ops::Index;

use crate::ir::{Id, IdVec, Shape};
pub use interned::InternedView;
pub use node::{Node, NodeId, NodeKind};
pub use readers::Readers;
pub use reduced_axes::ReducedAxes;
#[cfg(feature = "linalg")]
pub use view::Check;
pub use view::{AxisMap, AxisMaps, Map, View};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tree {
    nodes: Vec<Node>,
}

/// One `T` for each node of a tree.
pub type NodeMap<T> = IdVec<NodeId, T>;

impl Tree {
    #[inline]
    pub fn clear(&mut self) {
        self.nodes.clear();
    }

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

    /// Adds a node, without looking for an equal one as [`Readers::push`] does.
    #[inline(always)]
    pub fn push(&mut self, node: Node) -> NodeId {
        debug_assert!(node.operands().iter().all(|operand| operand.index() < self.len()));
        self.nodes.push(node);
        self.root()
    }

    pub fn filled<T: Clone>(&self, item: T) -> NodeMap<T> {
        NodeMap::filled(self.len(), item)
    }

    /// The inputs and the outputs of a call.
    pub fn arguments(&self, call: NodeId) -> [Vec<NodeId>; 2] {
        [0, 1].map(|side| {
            let mut all = vec![self[call].operands()[side]];
            while let Some(&list) = all.first().filter(|&&id| self[id].kind == NodeKind::Arguments)
            {
                all.splice(..1, self[list].operands().iter().copied());
            }
            all
        })
    }

    /// What an `Output` was before its call.
    pub fn first_value(&self, output: &Node) -> NodeId {
        self.arguments(output.operands()[0])[1][output.slot as usize]
    }

    /// The shape of every node, given the shapes of the inputs and what fills the view slots.
    pub fn shapes(&self, inputs: &[Shape], views: &[InternedView]) -> NodeMap<Shape> {
        let mut shapes = NodeMap::<Shape>::default();
        for node in &self.nodes {
            shapes.push(match node.kind {
                NodeKind::Input => inputs[node.slot as usize].clone(),
                NodeKind::Number | NodeKind::Arguments | NodeKind::Call => Shape::default(),
                NodeKind::Output => shapes[self.first_value(node)].clone(),
                NodeKind::View => views[node.slot as usize].shape.clone(),
                NodeKind::Apply(_) => (node.operands().iter())
                    .try_fold(Shape::default(), |joint, &id| joint.broadcast(&shapes[id]))
                    .expect("shapes are checked as a tree is built"),
                NodeKind::Reduce(_) => node.reduced_axes().remove_from(&shapes[node.operands()[0]]),
                NodeKind::Scan(_) => shapes[node.operands()[0]].clone(),
                NodeKind::Matmul(_) => {
                    let [left, right] = [0, 1].map(|side| &shapes[node.operands()[side]]);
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
    fn equal_nodes_are_stored_once() {
        let (mut tree, mut readers) = (Tree::default(), Readers::default());
        let x = tree.push(leaf(NodeKind::Input));
        let [first, cosine, second] = [Op::Sin, Op::Cos, Op::Sin]
            .map(|op| readers.push(&mut tree, Node::apply(op, DType::F32, &[x])));
        assert_eq!((first, tree.root(), tree.len()), (second, cosine, 3));
    }
}
