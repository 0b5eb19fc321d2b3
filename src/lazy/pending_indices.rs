//! Checks the indices of a `take` whose elements are never read, such as an empty operand of a
//! join. A bad index is an error even if none of the result is used.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::build::viewed;
use super::evaluate::evaluate;
use super::value::Value;
use crate::error::{Call, ErrorKind, Result};
use crate::tree::View;

/// Wraps `value` so that evaluating it also checks the indices of `unread`, of the same type.
pub fn with_indices_of(call: Call, value: Arc<Value>, unread: &Arc<Value>) -> Result<Arc<Value>> {
    let Some(nothing) = emptied(call, unread)? else { return Ok(value) };
    let flat = flattened(call, &value)?;
    let joined = viewed(call, View::join(&flat.shape, &nothing.shape, 0)?, &[&flat, &nothing]);
    Ok(viewed(call, View::reshape(&joined.shape, &value.shape)?, &[&joined]))
}

/// Checks the indices of `unread` at once.
pub fn check_indices(call: Call, unread: &Arc<Value>) -> Result<()> {
    emptied(call, unread)?.map_or(Ok(()), |nothing| evaluate(&[&nothing]))
}

/// Notes that a compound assignment made `value` while someone held the old one.
pub fn mark_update(value: &Value) {
    value.is_update.store(true, Ordering::Relaxed);
}

/// The value as it was before the first compound assignment that brought in a bad index.
pub fn before_bad_index(call: Call, value: &Arc<Value>) -> Option<Arc<Value>> {
    let history = Vec::from_iter(iter::successors(Some(Arc::clone(value)), before_update));
    let bad_count = history.partition_point(|value| {
        check_indices(call, value).is_err_and(|error| error.kind() == ErrorKind::OutOfRange)
    });
    history.get(bad_count).filter(|_| bad_count > 0).cloned()
}

fn before_update(value: &Arc<Value>) -> Option<Arc<Value>> {
    let expression = value.expression().filter(|_| value.is_update.load(Ordering::Relaxed))?;
    let tree = &expression.tree;
    let old = tree[tree[tree.root()].operands()[0]];
    Some(Arc::clone(&expression.inputs[old.slot as usize]))
}

/// An empty view of `value`, if its pending work has a `take`.
fn emptied(call: Call, value: &Arc<Value>) -> Result<Option<Arc<Value>>> {
    if !value.has_pending_take() {
        return Ok(None);
    }
    let flat = flattened(call, value)?;
    Ok(Some(viewed(call, View::slice_axis(&flat.shape, 0, (..0).into())?, &[&flat])))
}

fn flattened(call: Call, value: &Arc<Value>) -> Result<Arc<Value>> {
    Ok(viewed(call, View::reshape(&value.shape, &[value.shape.count()])?, &[value]))
}
