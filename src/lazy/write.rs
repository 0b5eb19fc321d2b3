//! Replaces a region of an array. A write is a node like any other, and the planner runs it in place
//! if no other array would see the change.

use std::sync::Arc;

use super::build::{traced, untraced, viewed};
use super::demand::Demand;
use super::flush::evaluate;
use super::operation::{Operation, Term, Terms};
use super::pinning::{before_storing, with_memory_retry};
use super::state::State;
use super::unread_indices::check_indices;
use super::value::Value;
use crate::error::{Call, Result};
use crate::exec::Recorder;
use crate::plan::Hold;
use crate::tree::{Map, View};

/// A part of an array.
#[derive(Clone)]
pub struct Region {
    /// An affine view of the array.
    pub view: View,
    /// An axis of the array, and an `i64` of rank 0 that says how far the view is moved along it. A
    /// negative one counts from the farthest that fits, and none may be farther.
    pub shift: Option<(usize, Arc<Value>)>,
}

impl Region {
    fn is_whole(&self, target: &Value) -> bool {
        self.view.is_identity(&target.shape)
    }
}

/// Replaces `region` of `target` with `source`, which broadcasts to the region's shape. On an error,
/// `target` keeps its value.
pub fn write(
    call: Call,
    target: &mut Arc<Value>,
    region: Region,
    source: Arc<Value>,
) -> Result<()> {
    *target = match change(call, target, region, source)? {
        Change::None => return Ok(()),
        Change::Whole(value) => value,
        Change::Update(own) => traced(call, target.device, target.dtype, target.shape.clone(), own),
    };
    Ok(())
}

/// Like [`write`], but enqueues the work at once.
pub fn write_now(
    call: Call,
    target: &mut Arc<Value>,
    region: Region,
    source: Arc<Value>,
) -> Result<()> {
    if !region.is_whole(target) {
        evaluate(&[target])?;
    }
    match change(call, target, region, source)? {
        Change::None => Ok(()),
        Change::Whole(value) => evaluate(&[&value]).map(|()| *target = value),
        Change::Update(operation) => {
            *target = untraced(target.device, target.dtype, target.shape.clone(), operation);
            // If the plan had begun to overwrite its inputs, the write stands, and ends later.
            evaluate(&[target]).or_else(|error| {
                let Some(base) = operand_of(target, |_| true) else { return Ok(()) };
                *target = base;
                Err(error)
            })
        }
    }
}

enum Change {
    None,
    /// The target has no storage to write into, and none of it is left.
    Whole(Arc<Value>),
    Update(Operation),
}

/// Checks the indices of both arrays, so that no pending update can fail on one.
fn change(call: Call, target: &Arc<Value>, region: Region, source: Arc<Value>) -> Result<Change> {
    check_indices(&source)?;
    let shape = &region.view.shape;
    if shape.count() == 0 {
        return Ok(Change::None);
    }
    let source = match source.shape == *shape {
        true => source,
        false => viewed(call, View::broadcast(&source.shape, shape)?, &[&source]),
    };
    if target.is_pending() {
        check_indices(target)?;
        if region.is_whole(target) {
            return Ok(Change::Whole(source));
        }
        // This takes no launch: the reshape gets its operand's storage, and can be written in place.
        if operand_of(target, |map| *map == Map::Reshape).is_some_and(|own| !own.is_pending()) {
            evaluate(&[target])?;
        }
    }
    let (shifted, shift) = region.shift.unzip();
    let operands = [Arc::clone(target), source].into_iter().chain(shift).map(Term::Value).collect();
    Ok(Change::Update(Operation::of_view(
        View::update(&target.shape, region.view, shifted),
        operands,
    )))
}

/// The first operand of a pending view whose map `is_wanted` accepts.
fn operand_of(value: &Value, is_wanted: impl FnOnce(&Map) -> bool) -> Option<Arc<Value>> {
    let operand = |state: &State| match state {
        State::Pending(own) if own.map().is_some_and(is_wanted) => own.values().next().cloned(),
        _ => None,
    };
    value.is_view.then(|| value.inspect(operand)).flatten()
}

/// New storage for `value`, or with a `recorder`, a placeholder. The caller fills all of it before
/// anyone reads it.
pub fn unfilled_like(value: &Value, recorder: Option<&Arc<Recorder>>) -> Result<Arc<Value>> {
    let Value { device, dtype, ref shape, bytes, .. } = *value;
    before_storing(device, bytes);
    let allocate = |headroom| device.allocate(dtype, shape.count(), headroom).map(Arc::new);
    let buffer = match recorder {
        Some(recorder) => recorder.temporary(bytes),
        None => with_memory_retry(device, allocate),
    };
    Ok(Value::stored(device, dtype, shape.clone(), buffer?, recorder))
}

/// `value` in storage from [`unfilled_like`]. A pending one is computed there, and stays pending.
pub fn copy_of(value: &Arc<Value>, recorder: Option<&Arc<Recorder>>) -> Result<Arc<Value>> {
    let (copy, copied_bytes) =
        (unfilled_like(value, recorder)?, if value.is_pending() { 0 } else { value.bytes });
    let copy = if value.bytes > 0 { compute_into(copy, value)? } else { copy };
    value.device.count(|stats| stats.bytes_copied += copied_bytes as u64);
    Ok(copy)
}

/// Fills `target`, which is not empty and has no other holder, with `value`.
pub(super) fn compute_into(target: Arc<Value>, value: &Arc<Value>) -> Result<Arc<Value>> {
    check_indices(value)?;
    let (buffer, update) =
        (Arc::as_ptr(target.buffer()), View::update(&value.shape, View::whole(&value.shape), None));
    let operation = Operation::of_view(update, Terms::of(&[&target, value]));
    drop(target);
    let filled = untraced(value.device, value.dtype, value.shape.clone(), operation);
    Demand { hold: Hold::Untouched, ..Demand::of(&[&filled]) }.meet()?;
    assert!(
        Arc::as_ptr(filled.buffer()) == buffer,
        "nothing can keep this write from running in place"
    );
    filled.catch_up().map(|()| filled)
}
