//! Finds the pending values that a write can store instead of copying the array that they read.

use std::sync::Arc;

use foldhash::HashSet;
use smallvec::SmallVec;

use super::graph::{Graph, Liveness};
use super::pending_list::PendingList;
use super::value::Value;

/// Up to this many inputs, a linear search is quicker than hashing.
const FEW_INPUTS: usize = 32;
/// Each stored reader may take a launch, whereas a single copy of the array serves them all.
const MAX_STORED_READERS: usize = 64;
/// Readers that are smaller by this factor are tried first, since the others may read the array
/// only through them.
pub const FAR_SMALLER: usize = 16;
/// Divides the price of storing a value that the write must compute anyway, since that value may be
/// needed again.
const OPERAND_DISCOUNT: usize = 3;

/// Adds `reader` to the `readers` of each larger value that it reads, directly or through larger
/// pending values.
pub fn enrol(reader: &Arc<Value>) {
    // After a failure the graph is unbounded, and a walk per operation would take quadratic time.
    if reader.footprint().has_failed() {
        return;
    }
    let (mut seen, mut waiting) = (SmallVec::<[_; FEW_INPUTS]>::new(), SmallVec::<[_; 8]>::new());
    let mut seen_later = HashSet::default();
    let mut next = reader.expression();
    while let Some(expression) = next {
        for input in expression.inputs.iter().filter(|input| input.bytes > reader.bytes) {
            let address = Arc::as_ptr(input);
            let is_new = match seen.len() {
                _ if seen.contains(&address) => false,
                FEW_INPUTS => seen_later.insert(address),
                _ => {
                    seen.push(address);
                    true
                }
            };
            if is_new {
                input.readers.push(reader);
                waiting.extend(input.expression());
            }
        }
        next = waiting.pop();
    }
}

/// The values to store so that only `source` reads `target`, if their price is under `budget`
/// bytes. The caller has one handle to each of the two.
pub fn in_the_way(
    target: &Arc<Value>,
    source: &Arc<Value>,
    budget: usize,
) -> Option<Vec<Arc<Value>>> {
    let readers = PendingList::of(target.device).revive(&target.readers);
    let graph = Graph::gather(&Vec::from_iter([target, source].into_iter().chain(&readers)));
    let members = graph.members();
    let last_operand = graph.index_of(source);
    let price = |index: usize| match Some(index) <= last_operand {
        true => members[index].value.bytes / OPERAND_DISCOUNT,
        false => members[index].value.bytes,
    };
    [budget / FAR_SMALLER, budget].into_iter().find_map(|limit| {
        let liveness = graph.liveness_without_roots(|index| price(index) < limit);
        let chosen =
            Vec::from_iter((0..members.len()).filter(|&at| liveness[at] == Liveness::Stored));
        let total = chosen.iter().copied().map(price).fold(0, usize::saturating_add);
        let is_cheaper = total < budget && chosen.len() <= MAX_STORED_READERS;
        (liveness[0] == Liveness::Dead && is_cheaper)
            .then(|| chosen.into_iter().map(|index| Arc::clone(&members[index].value)).collect())
    })
}
