//! Chooses which other pending values an evaluation stores along with its roots.

use std::sync::atomic::Ordering;

use super::broadcast::Broadcast;
use super::graph::{Graph, LivenessMap};
use crate::plan::{CHEAP_COST, FAR_LARGER, MANY_POSITIONS};

/// Which values to store, of those that the roots read and that someone else still holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extras {
    None,
    /// Reductions, and those that an earlier evaluation has computed already.
    Recomputed,
    /// As `Recomputed`, and also the values that a loop has grown along with the root.
    RecomputedOrGrown,
    All,
}

impl Extras {
    pub fn liveness(self, graph: &Graph) -> LivenessMap {
        graph.liveness(|index| self.includes(graph, index))
    }

    pub fn includes(self, graph: &Graph, index: usize) -> bool {
        let value = &graph.members()[index].value;
        let footprint = value.footprint();
        let was_computed = value.was_computed.load(Ordering::Relaxed);
        let is_wanted = match self {
            Self::None => false,
            Self::Recomputed => was_computed || value.is_reduction,
            Self::RecomputedOrGrown => was_computed || value.is_reduction || footprint.is_grown(),
            Self::All => true,
        };
        let is_better_recomputed = || match Broadcast::at(graph, index) {
            Some(Broadcast { cost, .. }) => cost <= CHEAP_COST || is_barely_read(graph, index),
            // A reduction much larger than its inputs, such as a table of distances. The plan may
            // never need to store it.
            None => {
                value.is_reduction
                    && value.shape.count() >= MANY_POSITIONS
                    && value.bytes / 2 > footprint.input_bytes
                    && (!was_computed || !value.is_matmul && is_barely_read(graph, index))
            }
        };
        is_wanted && footprint.cost > 0 && !is_better_recomputed()
    }
}

/// Whether the member at `index` is far larger than every later root and every input of a later
/// reduction, so that few of its elements are likely to be read.
fn is_barely_read(graph: &Graph, index: usize) -> bool {
    let (members, later) = (graph.members(), &graph.members()[index + 1..]);
    let reductions = later.iter().filter(|member| member.value.is_reduction);
    let reduced =
        reductions.flat_map(|reduction| &reduction.inputs).map(|&input| &members[input as usize]);
    let mut readers = later.iter().filter(|member| member.is_root()).chain(reduced);
    readers
        .all(|reader| members[index].value.shape.count() / FAR_LARGER > reader.value.shape.count())
}
