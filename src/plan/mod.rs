//! Turns a tree into kernels: decides what to store, pushes views to the leaves, and cuts.
//!
//! Take `(a.t() + b).sum()`. `held` decides which nodes are results, besides those that were asked
//! for. `pushdown` walks from the results to the leaves and turns the transpose into the address at
//! which `a` is loaded. What remains is a list of *steps* (two loads, an addition and a reduction)
//! in one *group*, which is the work over one shape. `sequence` orders the groups, and `merge` lets
//! writes share launches. `cut` divides a group that is too large into *segments*, `lower` makes
//! each segment one launch, `row_blocks` keeps huge tables out of memory, and `memory` finds a place
//! for each buffer. All of this computes with the numbers of `symbolic`, so that one plan can serve
//! many offsets and lengths.

mod affine;
mod analysis;
mod axes;
mod calls;
mod cost;
mod cut;
mod domain;
mod draft;
mod epilogues;
mod excess;
mod group;
mod held;
mod joins;
mod layouts;
mod lengths;
mod lower;
mod matmul;
mod memory;
mod merge;
mod order;
mod overlap;
mod piece;
mod planner;
mod prologues;
mod pushdown;
mod reduce_domain;
mod request;
mod row_blocks;
mod samples;
mod sequence;
mod siblings;
mod step;
mod storing;
mod structure;
mod symbolic;
#[cfg(test)]
mod tests;
mod unrolling;
mod updates;
mod uses;
mod verify;
mod views;

use std::sync::Arc;

use crate::ir::{DType, IdVec, InputId, Kernel, LaunchSizes, NumberId, ids};
use crate::tree::NodeId;
pub use calls::{CallLaunch, Task};
pub use cost::FAR_SMALLER;
pub use cut::{Cut, MAX_COST};
pub use held::{PAID, Reason};
pub use memory::{Home, MemoryPlan};
pub use request::{CallForm, Held, Hold, Indices, Request};
pub use row_blocks::RowBlock;
use step::ViewNames;
pub use structure::{Generic, Structure, plan, results};
pub use unrolling::MAX_UNROLLED;

ids! {
    /// A buffer that a plan's launches fill.
    BufferId;
}

/// The planner makes a plan with other types of numbers and sizes: see `draft`.
pub struct Plan<Number = usize, Sizes = LaunchSizes> {
    pub launches: Vec<Launch<Sizes>>,
    pub calls: Vec<CallLaunch>,
    /// Launches that run within calls. What passes between one and its call has no memory.
    pub fused: Vec<Launch<Sizes>>,
    pub buffers: IdVec<BufferId, Elements<Number>>,
    pub memory: MemoryPlan<Number>,
    /// The nodes whose buffers outlive the plan, in order.
    pub results: Vec<Stored>,
    /// The held nodes that the plan computes but does not store, each with the time that this
    /// takes. Storing the node would take [`PAID`].
    pub waste: Vec<(NodeId, Number)>,
    /// The `take`s whose indices the plan checks.
    pub checked: Vec<NodeId>,
    /// What writes copy: the overlapping parts of their sources, and arrays that others still hold.
    pub copied_bytes: Number,
}

#[derive(Clone)]
pub struct Stored {
    pub node: NodeId,
    /// `None` for an empty array.
    pub buffer: Option<BufferRef>,
    pub reason: Reason,
}

/// What a buffer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Elements<Number = usize> {
    pub dtype: DType,
    pub count: Number,
}

impl Elements {
    pub fn bytes(self) -> usize {
        self.count.saturating_mul(self.dtype.size())
    }
}

impl Plan {
    #[inline(always)]
    pub fn tasks(&self) -> impl Iterator<Item = Task<'_, LaunchSizes>> {
        Task::merge(&self.launches, &self.calls)
    }

    #[inline]
    pub fn checks_indices(&self) -> bool {
        !self.checked.is_empty()
    }

    /// The index of this node among the results.
    #[inline]
    pub fn result_of(&self, node: NodeId) -> Option<usize> {
        self.results.binary_search_by_key(&node, |result| result.node).ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BufferRef {
    /// The array in this input slot of the tree.
    Input(usize),
    /// This buffer, which a launch writes.
    Written(BufferId),
}

/// A kernel, and what fills its slots.
#[derive(Clone)]
pub struct Launch<Sizes = LaunchSizes> {
    pub kernel: Arc<Kernel>,
    pub sizes: Sizes,
    /// The tree's number slot for each of the kernel's.
    pub numbers: IdVec<NumberId, usize>,
    pub loads: IdVec<InputId, BufferRef>,
    pub stores: Vec<BufferRef>,
    /// The views that each of the kernel's loads and matmul operands is read through.
    pub views: Arc<[ViewNames]>,
    pub cut: Cut,
    /// Present if it is repeated for each block of rows.
    pub block: Option<RowBlock>,
}
