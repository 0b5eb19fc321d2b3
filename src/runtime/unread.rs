//! Finds the bad indices of work whose elements no one reads, as when it is the empty part of a join.
//! A bad index is an error however little of a `take` is read, and that includes none of it.

use std::sync::Arc;

use super::evaluate::evaluate;
use super::graph::{Graph, Member};
use super::value::Value;
use super::viewed;
use crate::error::{Call, Result};
use crate::tree::{Map, View};

/// `value`, such that evaluating it also checks the indices of `unread`, which has the same type.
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

/// An empty view of `value`, if its pending work has a `take`.
fn emptied(call: Call, value: &Arc<Value>) -> Result<Option<Arc<Value>>> {
    let takes = |member: &Member| {
        let mut views = member.expression.iter().flat_map(|own| &own.constants.views);
        views.any(|view| matches!(view.map, Map::Take { .. }))
    };
    if !Graph::gather(&[value]).members().iter().any(takes) {
        return Ok(None);
    }
    let flat = flattened(call, value)?;
    Ok(Some(viewed(call, View::slice_axis(&flat.shape, 0, (..0).into())?, &[&flat])))
}

fn flattened(call: Call, value: &Arc<Value>) -> Result<Arc<Value>> {
    Ok(viewed(call, View::reshape(&value.shape, &[value.shape.count()])?, &[value]))
}
