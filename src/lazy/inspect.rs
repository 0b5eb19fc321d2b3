//! Describes what evaluating a value would do, and runs nothing.

use std::sync::Arc;

use super::flush::{Demand, Flush};
use super::graph::Graph;
use super::value::{State, Value};
use crate::device::Headroom;
use crate::error::Result;
use crate::exec::{describe_plan, describe_tree};
use crate::plan::{self, Reason};

/// The graph that evaluating `value` would gather.
pub(super) fn preview(value: &Arc<Value>) -> Result<Graph> {
    let mut graph = Graph::default();
    Demand::of(&[value]).gather(&mut graph, &[], Headroom::Keep)?;
    Ok(graph)
}

pub fn tree(value: &Arc<Value>) -> Result<String> {
    Ok(describe_tree(&preview(value)?.job))
}

/// The plan, and then why each input that no one asked for was stored.
pub fn explain(value: &Arc<Value>) -> Result<String> {
    let graph = preview(value)?;
    let plan = plan::plan(&graph.job.request, value.device.limits());
    let mut text = describe_plan(&graph.job, &plan, value.device);
    let inputs = graph.ids().map(|id| &graph[id]).filter(|member| member.operation.is_none());
    for (slot, input) in inputs.enumerate() {
        if let State::Stored(Some((flush, reason))) = input.value.take()
            && (flush, reason) != (Flush::Asked, Reason::Asked)
        {
            text += &format!("array {slot} was stored when {flush}: {reason}\n");
        }
    }
    Ok(text)
}
