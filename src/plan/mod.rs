//! Turns a tree into kernels: pushes views to the leaves, merges axes, and cuts.
//!
//! Take `(a.t() + b).sum()`. `pushdown` walks from the result to the leaves and turns the transpose
//! into the address at which `a` is loaded. What remains is a list of *steps* (two loads, an
//! addition and a reduction) in one *group*, which is the work over one shape. `cut` divides a
//! group that is too large into *segments*, and `lower` makes each segment one launch.

mod affine;
mod axes;
mod cut;
mod domain;
mod group;
mod lower;
mod matmul;
mod order;
mod overlap;
mod planner;
mod pushdown;
mod reduce_domain;
mod step;
mod storing;
#[cfg(test)]
mod tests;
mod unrolling;
mod uses;
mod verify;
mod views;

use std::sync::Arc;

use smallvec::SmallVec;

use crate::error::Error;
use crate::ir::{Access, DType, IdVec, InputId, Kernel, LaunchSizes, NumberId, Shape, ids};
use crate::tree::{Map, NodeId, NodeKind, Tree, View};
pub use cut::{Cut, MAX_COST};
pub use planner::plan;
use step::ViewNames;
pub use storing::{CHEAP_COST, FAR_LARGER, MANY_POSITIONS};

/// All that a plan depends on, and so the key of the plan cache.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub tree: Tree,
    /// The shape in each input slot.
    pub inputs: SmallVec<[Shape; 4]>,
    /// What fills each view slot.
    pub views: Vec<Arc<View>>,
    pub results: SmallVec<[NodeId; 4]>,
    /// A request with a write has no results.
    pub write: Option<Write>,
}

/// Stores a node into a region of an input, in the plan's last launch.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Write {
    /// An affine view, not empty, that shows no element twice.
    pub region: Arc<View>,
    /// The node to store. It has the region's shape, and is not an input.
    pub source: NodeId,
}

impl Write {
    pub const TARGET_SLOT: usize = 0;
}

impl Request {
    fn view(&self, id: NodeId) -> Option<&View> {
        let node = &self.tree[id];
        (node.kind == NodeKind::View).then(|| &*self.views[node.slot as usize])
    }

    /// The error for the `bits` of an index that a kernel reported with `tag`.
    pub fn bad_index(&self, tag: usize, bits: u64) -> Error {
        let (id, node) = self.tree.nodes().nth(tag).expect("a tag is a node's number");
        let (Some(&Map::Take { axis, call }), &[array, indices]) =
            (self.view(id).map(|view| &view.map), node.operands())
        else {
            unreachable!("only a take reports indices")
        };
        let is_unsigned = self.tree[indices].dtype == DType::U64;
        let index = if is_unsigned { bits.into() } else { (bits as i64).into() };
        self.tree.shapes(&self.inputs, &self.views)[array.index()]
            .lacks_index(axis, index)
            .during(call)
    }
}

ids! {
    /// A buffer that one of a plan's launches writes.
    BufferId;
}

pub struct Plan {
    pub launches: Vec<Launch>,
    /// How many buffers the launches write.
    pub buffer_count: usize,
    /// The buffer that holds each requested result afterwards; `None` for an empty array.
    pub results: Vec<Option<BufferRef>>,
    pub checks_indices: bool,
    /// How much of a write's source is copied to temporaries first, because it overlaps the region.
    pub copied_bytes: usize,
}

impl Plan {
    /// Whether the last launch could write a result over the input in this slot. Each position must
    /// load only the element that it then stores, and nothing else may need the input.
    pub fn may_overwrite(&self, slot: usize) -> bool {
        let Some(Launch { kernel, loads, .. }) = self.launches.last() else { return false };
        let input = BufferRef::Input(slot);
        let mut own_loads = kernel.loads().filter(|&(slot, _)| loads[slot] == input);
        let mut operands = kernel.matmul().into_iter().flat_map(|(_, matmul)| matmul.operands());
        let stores_densely = !kernel.stores.is_empty() && kernel.stores_densely();
        stores_densely
            && loads.contains(&input)
            && own_loads.all(|(_, access)| kernel.accesses[access] == Access::Dense)
            && operands.all(|operand| loads[operand.slot] != input)
            && !self.results.contains(&Some(input))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BufferRef {
    /// The array in this input slot of the tree.
    Input(usize),
    /// This buffer, which a launch writes.
    Written(BufferId),
}

/// A kernel, and what fills its slots.
pub struct Launch {
    pub kernel: Kernel,
    pub sizes: LaunchSizes,
    /// The tree's number slot for each of the kernel's.
    pub numbers: IdVec<NumberId, usize>,
    pub loads: IdVec<InputId, BufferRef>,
    pub stores: Vec<BufferRef>,
    /// Temporary buffers that no later launch reads.
    pub releases: Vec<BufferId>,
    /// The views that each of the kernel's loads and matmul operands is read through.
    pub views: Vec<ViewNames>,
    pub cut: Cut,
}
