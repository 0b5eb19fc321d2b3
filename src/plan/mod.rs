//! Turns a tree into kernels, seeing only its structure and signature.

mod axes;
mod cut;
mod planner;
mod signature;

use smallvec::SmallVec;

use crate::ir::{Geometry, Kernel};
use crate::tree::{NodeId, Tree};
use axes::Axes;
pub use cut::{Cut, MAX_COST};
pub use planner::plan;
pub use signature::{Lengths, Signature};

/// All that a plan depends on, and so the key of the plan cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub tree: Tree,
    pub signature: Signature,
    pub results: SmallVec<[NodeId; 4]>,
}

#[derive(Debug)]
pub struct Plan {
    pub launches: Vec<Launch>,
    /// How many buffers the launches write.
    pub buffer_count: usize,
    /// The written buffer that holds each requested result.
    pub results: Vec<usize>,
}

/// A buffer that a launch reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The array in this input slot of the tree.
    Input(usize),
    /// This buffer, which an earlier launch wrote.
    Written(usize),
}

/// A kernel, and what fills its slots.
#[derive(Debug)]
pub struct Launch {
    pub kernel: Kernel,
    axes: Axes,
    /// The tree's number slot for each of the kernel's.
    pub numbers: Vec<usize>,
    pub loads: Vec<Place>,
    pub stores: Vec<usize>,
    /// Temporary buffers that no later launch reads.
    pub releases: Vec<usize>,
    pub cut: Cut,
}

impl Launch {
    #[inline(always)]
    pub fn geometry(&self, lengths: &Lengths) -> Geometry {
        Geometry::packed(&self.kernel, self.axes.extents(lengths))
    }
}
