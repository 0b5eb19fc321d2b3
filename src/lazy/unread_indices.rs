//! Checks the indices of a `take` whose elements are not read, such as an empty operand of a join.
//! A bad index is an error even if none of the result is used.

use std::sync::Arc;

use super::build::{terms, unrecorded, viewed};
use super::flush::evaluate;
use super::value::{Operation, Value};
use crate::error::{Call, ErrorKind, Result};
use crate::tree::View;

/// Wraps `value` so that evaluating it also checks the indices of `unread`, of the same type.
pub fn with_indices_of(call: Call, value: Arc<Value>, unread: &Arc<Value>) -> Result<Arc<Value>> {
    let Some(nothing) = emptied(unread)? else { return Ok(value) };
    let flat = viewed(call, View::reshape(&value.shape, &[value.shape.count()])?, &[&value]);
    let joined = viewed(call, View::join(&flat.shape, &nothing.shape, 0)?, &[&flat, &nothing]);
    Ok(viewed(call, View::reshape(&joined.shape, &value.shape)?, &[&joined]))
}

/// Checks the indices of `unread` at once.
#[inline]
pub fn check_indices(unread: &Arc<Value>) -> Result<()> {
    emptied(unread)?.map_or(Ok(()), |nothing| evaluate(&[&nothing]))
}

/// The value as it was before the first compound assignment that brought in a bad index.
pub fn before_bad_index(value: &Arc<Value>) -> Option<Arc<Value>> {
    let is_bad = |value: &Arc<Value>| {
        check_indices(value).is_err_and(|error| error.kind() == ErrorKind::OutOfRange)
    };
    let mut found = None::<Arc<Value>>;
    loop {
        let value = found.as_ref().unwrap_or(value);
        // The first check fails the `take`, and the second all that depends on it.
        if !(0..2).all(|_| is_bad(value)) {
            return found;
        }
        found = Some(value.failure()?.earlier?);
    }
}

/// An empty view of `value`, if its pending work may have a bad index.
#[inline]
pub(super) fn emptied(value: &Arc<Value>) -> Result<Option<Arc<Value>>> {
    if !value.may_fail() {
        return Ok(None);
    }
    let through = |view: View, operand: &Arc<Value>| {
        unrecorded(
            value.device,
            value.dtype,
            view.shape.clone(),
            Operation::of_view(view, terms(&[operand])),
        )
    };
    let flat = through(View::reshape(&value.shape, &[value.shape.count()])?, value);
    Ok(Some(through(View::slice_axis(&flat.shape, 0, (..0).into())?, &flat)))
}
