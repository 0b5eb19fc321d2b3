//! Frees storage that only pending values keep alive (pin), by evaluating the values that are
//! smaller than what they pin: the worst as memory use grows, and all when memory runs short.

use std::sync::Arc;

use super::evaluation::attempt;
use super::extras::Extras;
use super::footprint::Footprint;
use super::graph::{Graph, Liveness};
use super::pending_list::PendingList;
use super::value::Value;
use crate::device::{Device, Headroom, MIN_BLOCK};
use crate::error::{ErrorKind, Result};

/// A value that pins less than this is not worth tracking in the `PendingList`, unless it is far
/// smaller still, as the entries of a log are.
const MIN_LISTED_BYTES: usize = 64 << 10;
const FAR_SMALLER: usize = 16;
/// While memory is plentiful, a pending value may keep alive this many times its own size.
const TOLERATED_RATIO: usize = 3;

/// Whether a value of size `bytes` may become smaller than the storage that it pins.
#[inline]
pub fn is_worth_listing(footprint: &Footprint, bytes: usize) -> bool {
    let pinned = footprint.pinnable_bytes;
    pinned > bytes && (pinned >= MIN_LISTED_BYTES || pinned / FAR_SMALLER >= bytes.max(MIN_BLOCK))
}

/// Evaluates the values that pin the most, if memory use has grown much since that was last done.
pub fn review_growth(device: Device) {
    if device.pool().has_grown() {
        free_pinned_memory(device, TOLERATED_RATIO);
    }
}

/// Runs `allocating`. If memory runs out, frees pinned storage and runs it once more.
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
    let _freeing = pending_list.freeing.lock();
    for value in pinning_more_than(ratio, pending_list.revive(&pending_list.values)) {
        // A value that fails stays pending. Carry on, since the next may be smaller.
        let _ = attempt(&[&value], Extras::None, Headroom::UseAll);
    }
    device.pool().reset_baseline();
}

/// Selects the values in `listed` that pin more than `ratio` times their own size. Only storage
/// that nothing but `listed` keeps alive counts, and it is split evenly among its holders.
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
        // A value that only other members hold is an intermediate, which is not worth storing.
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
