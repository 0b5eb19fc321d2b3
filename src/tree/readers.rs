//! Finds the node of a tree that equals a new one, so that equal nodes are stored once.

use super::{Node, NodeId, Tree};

/// For each node, a linked list of the nodes whose newest operand it is. An equal node has the same
/// operands, so it is in one short list. Node 0 reads nothing, and so marks a list's end.
#[derive(Default)]
pub struct Readers(Vec<Links>);

#[derive(Clone, Copy, Default)]
struct Links {
    first_reader: NodeId,
    /// The next node in the list that this one is in.
    next: NodeId,
}

impl Readers {
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds a node to the tree, or finds an equal one that this method has added.
    #[inline(always)]
    pub fn push(&mut self, tree: &mut Tree, node: Node) -> NodeId {
        let Some(newest) = node.newest_operand() else {
            let known = tree.nodes().find(|(_, known)| **known == node).map(|(id, _)| id);
            return known.unwrap_or_else(|| tree.push(node));
        };
        self.0.resize(tree.len() + 1, Links::default());
        let first = self.0[newest.index()].first_reader;
        let mut reader = first;
        while reader.index() > 0 {
            if tree[reader] == node {
                return reader;
            }
            reader = self.0[reader.index()].next;
        }
        let id = tree.push(node);
        (self.0[newest.index()].first_reader, self.0[id.index()].next) = (id, first);
        id
    }
}
