//! All that a plan depends on, and so the key of the plan cache.

use std::hash::{Hash, Hasher};

use crate::error::Error;
use crate::ir::{DType, Shape};
use crate::tree::{InternedView, Map, NodeId, NodeKind, Tree, View};

#[derive(Clone, Default, Eq)]
pub struct Request {
    pub tree: Tree,
    /// The shape in each input slot.
    pub inputs: Vec<Shape>,
    /// What fills each view slot.
    pub views: Vec<InternedView>,
    /// The nodes that must be stored.
    pub asked: Vec<NodeId>,
    /// The pending nodes that someone outside the tree still holds.
    pub held: Vec<Held>,
    /// The inputs that no one outside the tree holds.
    pub donated: Vec<NodeId>,
    /// In order. The indices of any other `take` are known to be in range.
    pub takes: Vec<(NodeId, Indices)>,
    /// For each call slot.
    pub calls: Vec<CallForm>,
    /// Whether memory has run out, so that it matters more than time.
    pub is_short_of_memory: bool,
}

/// All that the planner knows of a call's kernel.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct CallForm {
    /// How many of its first inputs may have a prologue.
    pub fused_inputs: usize,
    /// Whether those prologues must be mere views of stored arrays, whose rows are aligned runs.
    pub takes_only_views: bool,
    /// Whether its one output may have an epilogue.
    pub has_epilogue: bool,
    /// Whether it works on each row of its first input by itself. All its arrays then have those rows first.
    pub is_by_rows: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Held {
    pub node: NodeId,
    pub hold: Hold,
    /// Whether earlier plans have spent as long recomputing the node as it takes to store it.
    pub has_paid: bool,
}

/// What is known about the future of a held node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Hold {
    /// It must stay pending, unless the plan stores it anyway.
    Untouched,
    /// Nothing is known: it may be a variable that is about to go out of scope.
    Unknown,
    /// The last operation to read it is outside the tree, and may be needed in its turn.
    Shared,
    /// It has outlived the work around it, but later work has not read it yet.
    Dormant,
    /// Later work reads it.
    Reread,
    /// One turn of a loop makes it, and a later turn reads it.
    Carried,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Indices {
    /// The plan must check them.
    Unchecked,
    /// They are these few, counted from the start.
    Listed(Box<[usize]>),
}

/// The derived code would pass empty lists to `memcmp`. With AVX-512 that takes as long as a page
/// walk, since their pointers dangle.
impl PartialEq for Request {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let Self { tree, inputs, views, asked, held, donated, takes, calls, is_short_of_memory } =
            self;
        *tree == other.tree
            && *inputs == other.inputs
            && *views == other.views
            && asked.iter().eq(&other.asked)
            && *held == other.held
            && donated.iter().eq(&other.donated)
            && *takes == other.takes
            && calls.iter().eq(&other.calls)
            && *is_short_of_memory == other.is_short_of_memory
    }
}

/// Every flush hashes its request, so this leaves out what seldom tells two of them apart.
impl Hash for Request {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.tree.nodes().for_each(|(_, node)| node.hash(state));
        self.inputs.iter().for_each(|shape| shape.iter().for_each(|length| length.hash(state)));
        self.views.iter().for_each(|view| view.hash(state));
        self.held.iter().for_each(|held| held.hash(state));
        self.donated.iter().for_each(|id| id.hash(state));
        self.takes.iter().for_each(|take| take.hash(state));
    }
}

impl Request {
    #[inline]
    pub fn clear(&mut self) {
        let Self { tree, inputs, views, asked, held, donated, takes, calls, is_short_of_memory } =
            self;
        tree.clear();
        inputs.clear();
        views.clear();
        asked.clear();
        held.clear();
        donated.clear();
        takes.clear();
        calls.clear();
        *is_short_of_memory = false;
    }

    pub(super) fn view(&self, id: NodeId) -> Option<&View> {
        let node = &self.tree[id];
        (node.kind == NodeKind::View).then(|| &*self.views[node.slot as usize])
    }

    pub(super) fn indices(&self, take: NodeId) -> Option<&Indices> {
        let found = self.takes.binary_search_by_key(&take, |&(node, _)| node);
        found.ok().map(|index| &self.takes[index].1)
    }

    pub(super) fn is_unchecked(&self, take: NodeId) -> bool {
        self.indices(take) == Some(&Indices::Unchecked)
    }

    /// The error for the `bits` of an index that a kernel reported for this `take`.
    pub fn bad_index(&self, take: NodeId, bits: u64) -> Error {
        let (Some(&Map::Take { axis, call, ref check }), &[array, indices]) =
            (self.view(take).map(|view| &view.map), self.tree[take].operands())
        else {
            unreachable!("only a take reports indices")
        };
        if let Some(check) = check {
            return check.error(bits as usize).during(call);
        }
        let is_unsigned = self.tree[indices].dtype == DType::U64;
        let index = if is_unsigned { bits.into() } else { (bits as i64).into() };
        self.tree.shapes(&self.inputs, &self.views)[array].lacks_index(axis, index).during(call)
    }
}
