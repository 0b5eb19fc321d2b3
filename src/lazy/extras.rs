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
    /// Those too that a loop has grown along with the root.
    RecomputedOrGrown,
    All,
}

impl Extras {
    pub fn liveness(self, graph: &Graph) -> LivenessMap {
        graph.liveness(|place| self.includes(graph, place))
    }

    pub fn includes(self, graph: &Graph, place: usize) -> bool {
        let value = &graph.members()[place].value;
        let footprint = value.footprint();
        let was_computed = value.was_computed.load(Ordering::Relaxed);
        let is_wanted = match self {
            Self::None => false,
            Self::Recomputed => was_computed || value.is_reduction,
            Self::RecomputedOrGrown => was_computed || value.is_reduction || footprint.is_grown(),
            Self::All => true,
        };
        let is_spared = || match Broadcast::at(graph, place) {
            Some(Broadcast { cost, .. }) => cost <= CHEAP_COST || is_barely_read(graph, place),
            // A table of distances, say, which the plan may well do without.
            None => {
                value.is_reduction
                    && value.shape.count() >= MANY_POSITIONS
                    && value.bytes / 2 > footprint.input_bytes
                    && (!was_computed || !value.is_matmul && is_barely_read(graph, place))
            }
        };
        is_wanted && footprint.cost > 0 && !is_spared()
    }
}

/// Whether a member is far larger than the roots and the operands of folds that may read it.
fn is_barely_read(graph: &Graph, place: usize) -> bool {
    let (members, later) = (graph.members(), &graph.members()[place + 1..]);
    let reductions = later.iter().filter(|member| member.value.is_reduction);
    let folded =
        reductions.flat_map(|reduce| &reduce.inputs).map(|&input| &members[input as usize]);
    let mut readers = later.iter().filter(|member| member.is_root()).chain(folded);
    readers
        .all(|reader| members[place].value.shape.count() / FAR_LARGER > reader.value.shape.count())
}
