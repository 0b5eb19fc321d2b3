//! Checks the indices of a `take` whose elements are not read, such as an empty operand of a join.
//! A bad index is an error even if none of the result is used.

use std::sync::Arc;

use foldhash::HashSet;

use super::build::{untraced, viewed};
use super::flush::evaluate_as;
use super::graph::Graph;
use super::member::MemberId;
use super::operation::{Operation, Terms};
use super::value::Value;
use crate::error::{Call, Result};
use crate::tree::{Map, View};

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
    emptied(unread)?.map_or(Ok(()), |nothing| evaluate_as(&[&nothing], true))
}

/// The value as it was before the first compound assignment that brought in a bad index.
pub fn before_bad_index(value: &Arc<Value>) -> Option<Arc<Value>> {
    let is_bad =
        |value: &Arc<Value>| check_indices(value).is_err_and(|error| error.kind().is_in_elements());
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
fn emptied(value: &Arc<Value>) -> Result<Option<Arc<Value>>> {
    if !value.may_fail() {
        return Ok(None);
    }
    let through = |view: View, operand: &Arc<Value>| {
        untraced(
            value.device,
            value.dtype,
            view.shape.clone(),
            Operation::of_view(view, Terms::of(&[operand])),
        )
    };
    let flat = through(View::reshape(&value.shape, &[value.shape.count()])?, value);
    Ok(Some(through(View::slice_axis(&flat.shape, 0, (..0).into())?, &flat)))
}

impl Graph {
    /// A plan that checks indices overwrites nothing, so checks and writes can't share one. This is
    /// what must run first: the checks of work that reads an array before it is written, so that the
    /// write need not copy it; or else the calls, and the updates that no other update follows. The
    /// flag says which.
    #[cold]
    pub fn due_before_check(
        &self,
        may_check_apart: bool,
    ) -> Result<Option<(Vec<Arc<Value>>, bool)>> {
        let is_update = |&id: &MemberId| {
            self[id].operation().is_some_and(|own| matches!(own.map(), Some(Map::Update { .. })))
        };
        let updates = Vec::from_iter(self.ids().filter(is_update));
        let bases = HashSet::from_iter(updates.iter().map(|&id| self[id].operands[0]));
        let (mut reads_base, mut checks) = (Vec::new(), Vec::new());
        for id in self.ids().filter(|_| may_check_apart) {
            let reads = |own: &MemberId| bases.contains(own) || reads_base[own.index()];
            let is_reader = !is_update(&id) && self[id].operands.iter().any(reads);
            let check = if is_reader { emptied(&self[id].value)? } else { None };
            reads_base.push(is_reader && check.is_none());
            checks.extend(check);
        }
        if !checks.is_empty() {
            return Ok(Some((checks, true)));
        }
        let last = updates.iter().filter(|&id| !bases.contains(id) && !self[*id].value.may_fail());
        let mut last = Vec::from_iter(last.map(|&id| Arc::clone(&self[id].value)));
        last.extend(self.call_outputs().into_iter().filter(|own| !own.may_fail()));
        Ok((!last.is_empty()).then_some((last, false)))
    }
}
