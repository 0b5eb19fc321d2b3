//! Frees the storage that only pending values keep alive, by evaluating those that are smaller
//! than it: the worst of them as memory use grows, and all of them when memory runs short.

use std::sync::Arc;

use super::evaluation::attempt;
use super::extras::Extras;
use super::footprint::Footprint;
use super::graph::{Graph, Liveness};
use super::pending_list::PendingList;
use super::value::Value;
use crate::device::{Device, Headroom, MIN_BLOCK};
use crate::error::{ErrorKind, Result};

/// Values that read less than this are not worth the time that watching them takes, unless they are
/// far smaller still, as the entries of a log are.
const MIN_LISTED_BYTES: usize = 64 << 10;
const FAR_SMALLER: usize = 16;
/// While memory is plentiful, a pending value may keep alive this many times its own size.
const TOLERATED_RATIO: usize = 3;

/// Whether a value of so many `bytes` may come to be smaller than what it pins.
#[inline]
pub fn is_worth_listing(footprint: &Footprint, bytes: usize) -> bool {
    let pinned = footprint.pinnable_bytes;
    pinned > bytes && (pinned >= MIN_LISTED_BYTES || pinned / FAR_SMALLER >= bytes.max(MIN_BLOCK))
}

/// Evaluates the values that pin the most, if memory use has grown much since the last relief.
pub fn review_growth(device: Device) {
    if device.pool().has_grown() {
        free_pinned_memory(device, TOLERATED_RATIO);
    }
}

/// Runs `allocating`; and if it lacks memory, makes room and runs it once more.
pub fn with_memory_retry<T>(
    device: Device,
    allocating: impl Fn(Headroom) -> Result<T>,
) -> Result<T> {
    match allocating(Headroom::Keep) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            free_pinned_memory(device, 1);
            allocating(Headroom::UseAll)
        }
        outcome => outcome,
    }
}

#[cold]
fn free_pinned_memory(device: Device, ratio: usize) {
    let pending_list = PendingList::of(device);
    let _turn = pending_list.turn.lock();
    for value in pinning_more_than(ratio, pending_list.revive(&pending_list.values)) {
        // One that fails stays as it was, and the next may be smaller.
        let _ = attempt(&[&value], Extras::None, Headroom::UseAll);
    }
    device.pool().reset_baseline();
}

/// Those of `listed` whose share of what only `listed` keep alive is over `ratio` times their
/// size. Each value's share is split evenly among its holders.
fn pinning_more_than(ratio: usize, listed: Vec<Arc<Value>>) -> Vec<Arc<Value>> {
    let graph = Graph::gather(&Vec::from_iter(&listed));
    drop(listed);
    let (members, liveness) = (graph.members(), graph.liveness(|_| false));
    let mut readers = vec![0; members.len()];
    members
        .iter()
        .flat_map(|member| &member.inputs)
        .for_each(|&input| readers[input as usize] += 1);

    let (mut chosen, mut per_reader) = (Vec::new(), Vec::new());
    for ((member, state), readers) in members.iter().zip(liveness).zip(readers) {
        let share = match state {
            Liveness::Dead if !member.is_pending() => member.value.bytes,
            _ => member.inputs.iter().map(|&input| per_reader[input as usize]).sum(),
        };
        // The rest are steps on the way to these, and would only be stored in vain.
        let has_handle = member.is_root() && Arc::strong_count(&member.value) > 1 + readers;
        if has_handle && share > member.value.bytes.saturating_mul(ratio) {
            chosen.push(Arc::clone(&member.value));
            per_reader.push(0);
        } else {
            per_reader.push(share / (readers + usize::from(has_handle)).max(1));
        }
    }
    chosen
}
