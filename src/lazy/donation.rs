//! Buffer donation: a kernel writes its outputs over inputs that no one can read again.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use smallvec::SmallVec;

use super::graph::{Graph, Liveness};
use super::pending_list::{PendingList, RevivalLock};
use super::value::{StoreLock, Value};
use crate::device::Buffer;
use crate::ir::DType;
use crate::plan::Plan;

/// The right to overwrite some inputs.
///
/// Other threads can reach those inputs only through the results' expressions or through weak
/// references, and a donation locks both. A thread that wants a result meanwhile waits for it. That
/// can't deadlock, because a launch never waits for other work, even on the CPU.
pub struct Donation<'a> {
    dead_inputs: SmallVec<[&'a Value; 4]>,
    results: SmallVec<[StoreLock<'a>; 4]>,
    revival_lock: RevivalLock,
}

impl<'a> Donation<'a> {
    /// Takes the dead inputs that the last launch reads only at the positions that it writes.
    /// Returns `None` if there are no such inputs, or another thread holds one of the locks.
    pub fn on(
        graph: &'a Graph,
        liveness: &[Liveness],
        results: &[&'a Value],
        plan: &Plan,
    ) -> Option<Self> {
        let dead_inputs = |liveness: &[Liveness]| -> SmallVec<[&'a Value; 4]> {
            let inputs =
                graph.members().iter().zip(liveness).filter(|(member, _)| !member.is_pending());
            let dead = inputs.enumerate().filter(|&(slot, (member, &state))| {
                state == Liveness::Dead && member.is_unshared() && plan.may_overwrite(slot)
            });
            dead.map(|(_, (member, _))| &*member.value).collect()
        };

        let revival_lock =
            PendingList::of(dead_inputs(liveness).first()?.device).try_revival_lock()?;
        let results =
            results.iter().map(|result| result.try_lock_for_store()).collect::<Option<_>>()?;
        // Another thread may have started to read before the locks were taken.
        let dead_inputs = dead_inputs(&graph.liveness(|index| liveness[index] == Liveness::Stored));
        Some(Self { dead_inputs, results, revival_lock })
    }

    pub fn buffers(&self) -> impl Iterator<Item = (DType, Arc<Buffer>)> {
        self.dead_inputs.iter().map(|input| (input.dtype, Arc::clone(input.buffer())))
    }

    /// The lock on each result, in order.
    pub(super) fn next_store_lock(&mut self) -> StoreLock<'a> {
        self.results.remove(0)
    }

    /// The overwritten inputs can be revived until the graph is dropped, so the returned lock must
    /// outlive the graph.
    pub fn into_revival_lock(self) -> RevivalLock {
        self.revival_lock
    }
}

/// Whether `value` is stored, and the caller's handle is the only way to its storage. No weak
/// reference revives a stored value.
pub fn has_one_holder(value: &Arc<Value>) -> bool {
    let is_only_value = Arc::strong_count(value) == 1 && !value.is_pending();
    // Reference counts are relaxed loads. Each fence makes all that a former holder did before
    // dropping its reference happen before what follows.
    fence(Ordering::Acquire);
    let is_only_holder = is_only_value && Arc::strong_count(value.buffer()) == 1;
    fence(Ordering::Acquire);
    is_only_holder
}
