//! Finds pending values that are far larger than their inputs together, such as a table of pairwise
//! differences. Storing one is seldom worth the memory.

use std::sync::Arc;

use super::graph::Graph;
use super::value::Value;
use crate::plan::FAR_LARGER;

pub struct Broadcast {
    /// The cost of the operations that run at the value's full size.
    pub cost: u32,
    /// The graph indices of the far smaller members that those operations read.
    sources: Vec<usize>,
}

impl Broadcast {
    /// Describes the member at `index`, or returns `None` if it is not such a broadcast.
    pub fn at(graph: &Graph, index: usize) -> Option<Self> {
        if graph.members()[index].value.is_reduction {
            return None;
        }
        let (members, bytes) = (&graph.members()[..=index], graph.members()[index].value.bytes);
        let (mut cost, mut sources, mut source_bytes) = (0_u32, Vec::new(), 0_usize);
        let mut is_read = vec![false; index];
        is_read.push(true);
        for (at, member) in members.iter().enumerate().rev() {
            let is_small =
                member.value.shape.count() <= members[index].value.shape.count() / FAR_LARGER;
            match &member.expression {
                _ if !is_read[at] => {}
                Some(expression) if !is_small && !member.value.is_reduction => {
                    cost = cost.saturating_add(expression.cost());
                    member.inputs.iter().for_each(|&input| is_read[input as usize] = true);
                }
                _ => {
                    source_bytes = source_bytes.saturating_add(member.value.bytes);
                    sources.push(at);
                }
            }
        }
        (bytes / FAR_LARGER > source_bytes).then_some(Self { cost, sources })
    }

    /// If `value` is a broadcast, those of its sources that take work to compute.
    pub fn pending_sources(value: &Arc<Value>) -> Option<Vec<Arc<Value>>> {
        if value.is_reduction || value.shape.count() < FAR_LARGER {
            return None;
        }
        let graph = Graph::gather(&[value]);
        let Self { sources, .. } = Self::at(&graph, graph.members().len() - 1)?;
        let sources = sources.into_iter().map(|index| &graph.members()[index].value);
        Some(sources.filter(|source| source.footprint().cost > 0).cloned().collect())
    }
}
