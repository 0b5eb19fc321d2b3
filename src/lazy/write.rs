//! Stores a value into a region of an array, in place if no other array would see the change.

use std::sync::Arc;

use super::build::view;
use super::evaluate::evaluate;
use super::evaluation::{Evaluation, mark_computed};
use super::extras::Extras;
use super::graph::{Graph, Liveness};
use super::memory_pressure::with_memory_retry;
use super::pending_indices::check_indices;
use super::pending_list::{PendingList, RevivalLock};
use super::readers;
use super::value::{Term, Value};
use crate::device::Headroom;
use crate::error::{Call, Result};
use crate::tree::View;

/// Replaces `region` of `target` with `source`. On an error, `target` keeps its value. The region
/// is an affine view of the target, and the source broadcasts to the region's shape.
pub fn write(call: Call, target: &mut Arc<Value>, region: View, source: Arc<Value>) -> Result<()> {
    if region.shape.count() == 0 {
        return check_indices(call, &source);
    }
    let write =
        Write { is_whole: region.is_identity(&target.shape), region: region.into(), source };
    if !write.is_whole {
        evaluate(&[target])?;
    }
    if !target.is_pending()
        && let Some(revival_lock) = write.in_place(target)?
    {
        // Drop the values that only the source kept alive before anyone can revive them.
        drop(write);
        drop(revival_lock);
        return Ok(());
    }
    *target = if write.is_whole { write.into_value(call)? } else { write.into_copy_of(target)? };
    Ok(())
}

struct Write {
    region: Arc<View>,
    source: Arc<Value>,
    is_whole: bool,
}

impl Write {
    /// Tries to write into the storage of `target`. Returns `None` if new storage is needed.
    fn in_place(&self, target: &Arc<Value>) -> Result<Option<RevivalLock>> {
        self.store_recomputed();
        let attempt =
            || with_memory_retry(target.device, |headroom| self.attempt(target, headroom));
        if let Some(revival_lock) = attempt()? {
            return Ok(Some(revival_lock));
        }
        // Replacing the whole array takes new memory but no copy, so avoiding it is worth less.
        let budget = if self.is_whole { target.bytes / readers::FAR_SMALLER } else { target.bytes };
        let readers = readers::in_the_way(target, &self.source, budget);
        // A bad index in a reader is reported to whoever evaluates that reader, not to this write.
        let is_freed = readers.is_some_and(|readers| {
            !readers.is_empty() && evaluate(&Vec::from_iter(&readers)).is_ok()
        });
        if is_freed { attempt() } else { Ok(None) }
    }

    /// Stores the values that the source would compute a second time, and that someone still holds.
    fn store_recomputed(&self) {
        let graph = Graph::gather(&[&self.source]);
        let members = graph.members();
        let liveness =
            graph.liveness_without_roots(|index| Extras::Recomputed.includes(&graph, index));
        let wanted = members.iter().zip(liveness).filter(|&(_, state)| state == Liveness::Stored);
        let wanted: Vec<_> = wanted.map(|(member, _)| Arc::clone(&member.value)).collect();
        drop(graph);
        // The write works without these values, and will itself hit any error that concerns it.
        let _ = evaluate(&Vec::from_iter(&wanted));
    }

    /// Overwrites `target` if only the caller and the source can reach its storage.
    fn attempt(&self, target: &Arc<Value>, headroom: Headroom) -> Result<Option<RevivalLock>> {
        let device = target.device;
        let revival_lock = PendingList::of(device).revival_lock();
        let graph = Graph::gather(&[target, &self.source]);
        let liveness = graph.liveness_without_roots(|_| false);
        if liveness[0] != Liveness::Dead || !graph.members()[0].is_unshared() {
            return Ok(None);
        }
        let mut evaluation = Evaluation::default();
        evaluation.splice_write(&graph, &self.region, &self.source);
        let ready = evaluation.job.plan(device);
        let copied_bytes = ready.plan.copied_bytes;
        if self.is_whole && copied_bytes >= target.bytes {
            return Ok(None);
        }
        evaluation.run(device, &ready, headroom, |_| None)?;
        device.count(|stats| stats.bytes_copied += copied_bytes as u64);
        mark_computed(&graph, &liveness);
        Ok(Some(revival_lock))
    }

    /// The source, stored with the region's shape.
    fn into_value(self, call: Call) -> Result<Arc<Value>> {
        let (device, dtype) = (self.source.device, self.source.dtype);
        let spread = View::broadcast(&self.source.shape, &self.region.shape)?;
        let value = view(call, device, spread, dtype, &mut [Some(Term::Value(self.source))]);
        evaluate(&[&value])?;
        Ok(value)
    }

    fn into_copy_of(self, target: &Arc<Value>) -> Result<Arc<Value>> {
        let copy = copy_of(target)?;
        self.into_new(&copy)?;
        Ok(copy)
    }

    fn into_new(self, target: &Arc<Value>) -> Result<()> {
        let revival_lock =
            with_memory_retry(target.device, |headroom| self.attempt(target, headroom))?;
        assert!(revival_lock.is_some(), "no one else has a new array");
        Ok(())
    }
}

/// New storage for `value`. The caller fills all of it before anyone reads it.
pub fn unfilled_like(value: &Value) -> Result<Arc<Value>> {
    let Value { device, dtype, ref shape, .. } = *value;
    let buffer =
        with_memory_retry(device, |headroom| device.allocate(dtype, shape.count(), headroom))?;
    Ok(Value::stored(device, dtype, shape.clone(), Arc::new(buffer)))
}

/// `value` in new storage. A pending one is computed there, and stays pending.
pub fn copy_of(value: &Arc<Value>) -> Result<Arc<Value>> {
    let (copy, copied_bytes) =
        (unfilled_like(value)?, if value.is_pending() { 0 } else { value.bytes });
    if value.bytes > 0 {
        compute_into(&copy, value)?;
    }
    value.device.count(|stats| stats.bytes_copied += copied_bytes as u64);
    Ok(copy)
}

/// Fills `target`, which is new and not empty, with `value`.
pub(super) fn compute_into(target: &Arc<Value>, value: &Arc<Value>) -> Result<()> {
    let region = View::whole(&value.shape).into();
    Write { region, source: Arc::clone(value), is_whole: false }.into_new(target)
}
