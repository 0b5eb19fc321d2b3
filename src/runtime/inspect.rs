//! Describes what evaluating a value would do, and runs nothing.

use std::borrow::Borrow;
use std::sync::Arc;

use super::Device;
use super::device::Engine;
use super::evaluate::Extras;
use super::graph::Graph;
use super::job::Job;
use super::value::Value;
use crate::codegen::{self, Target};
use crate::error::Result;
use crate::ir::{self, Definition, Limits, Op};
use crate::plan::{self, Launch, Place, Plan};
use crate::schedule::{Layout, Schedule, Tiles};
use crate::tree::NodeKind;

impl<'a> Job<'a> {
    /// The evaluation that would store the graph's root.
    fn preview(graph: &'a Graph) -> Self {
        let mut job = Job::default();
        job.splice(graph, &Extras::Recomputed.fates(graph));
        job
    }

    fn reads(&self, launch: &Launch) -> Vec<String> {
        let mut views = launch.views.iter();
        let describe = |(_, value): (_, &ir::Value)| match value.definition {
            Definition::Load { slot, .. } => {
                let array = match launch.loads[slot] {
                    Place::Input(slot) => {
                        format!("array {slot} ({}{})", value.dtype, self.inputs[slot].shape)
                    }
                    Place::Written(buffer) => format!("buffer {buffer} ({})", value.dtype),
                };
                Some(
                    views.next()?.iter().map(|view| format!("{view} of ")).chain([array]).collect(),
                )
            }
            Definition::Number { slot } => {
                Some(format!("host scalar {}", self.numbers[launch.numbers[slot]]))
            }
            Definition::Index { .. } => Some("index placeholder".into()),
            _ => None,
        };
        launch.kernel.values().filter_map(describe).collect()
    }
}

fn writes(plan: &Plan, launch: &Launch) -> Vec<String> {
    let describe = |(&place, dtype)| {
        let role = match plan.results.iter().rposition(|&result| result == Some(place)) {
            Some(place) if place + 1 == plan.results.len() => "the result",
            Some(_) => "kept for its other readers",
            None => "temporary",
        };
        let Place::Written(buffer) = place else { unreachable!("only a write stores in an input") };
        format!("buffer {buffer} ({dtype}, {role})")
    };
    launch.stores.iter().zip(launch.kernel.store_types()).map(describe).collect()
}

/// How `device` goes about a launch.
fn manner(device: Device, Launch { kernel, geometry, .. }: &Launch) -> String {
    let tiled = |Tiles { rows, columns, staged, .. }: &Tiles| {
        format!("in tiles of {rows} by {columns} with {} staged, ", staged.len())
    };
    if let Engine::Cpu(_) = device.0.engine {
        let tiles = Tiles::for_cpu(kernel, geometry);
        return tiles.as_ref().map(tiled).unwrap_or_default() + "in SIMD blocks";
    }
    let Schedule { layout, width, index_type, .. } =
        Schedule::choose(kernel, geometry, device.limits());
    let tiles = if let Layout::Tiled(tiles) = layout { tiled(&tiles) } else { String::new() };
    format!("{tiles}{width} per thread, {}-bit indices", index_type.bits())
}

fn listed(items: &[impl Borrow<str>], otherwise: &str) -> String {
    if items.is_empty() { otherwise.into() } else { items.join(", ") }
}

/// One line for each node.
pub fn tree(value: &Arc<Value>) -> String {
    let graph = Graph::gather(&[value]);
    let job = Job::preview(&graph);
    let Job { request, numbers, .. } = &job;
    let shapes = request.tree.shapes(&request.inputs, &request.views);
    let lines = request.tree.nodes().zip(shapes).map(|((id, node), shape)| {
        let operands: String =
            node.operands().iter().map(|operand| format!(" {operand}")).collect();
        let what = match node.kind {
            NodeKind::Input => format!("array {}", node.slot),
            NodeKind::Number => format!("number {}", numbers[node.slot as usize]),
            NodeKind::View => {
                let view = &request.views[node.slot as usize];
                format!("{}{operands}{}", view.name, view.map)
            }
            NodeKind::Apply(op) => format!("{}{operands}", op.name()),
        };
        format!("{id}: {}{shape} = {what}\n", node.dtype)
    });
    lines.collect()
}

/// One paragraph for each kernel.
pub fn explain(value: &Arc<Value>) -> String {
    let graph = Graph::gather(&[value]);
    let (job, device) = (Job::preview(&graph), value.device);
    let plan = plan::plan(&job.request, device.limits());
    let count = plan.launches.len();
    let mut lines =
        vec![format!("{count} kernel{} on {device}", if count == 1 { "" } else { "s" })];
    for (place, launch) in plan.launches.iter().enumerate() {
        let (extents, manner) = (&launch.geometry.extents, manner(device, launch));
        let operations: Vec<_> = launch.kernel.operations().map(Op::name).collect();
        lines.extend([
            format!("kernel {place}: element-wise over {extents:?}, {manner}"),
            format!("  reads     {}", job.reads(launch).join(", ")),
            format!("  computes  {}", listed(&operations, "a copy")),
            format!("  writes    {}", listed(&writes(&plan, launch), "nothing")),
            format!("  ends as   {}", launch.cut),
        ]);
    }
    lines.join("\n") + "\n"
}

/// One file with every kernel, for a typical GPU.
pub fn source(value: &Arc<Value>, target: Target) -> Result<String> {
    let graph = Graph::gather(&[value]);
    let (job, limits) = (Job::preview(&graph), &Limits::PORTABLE);
    let plan = plan::plan(&job.request, limits);
    let schedule = |launch: &Launch| Schedule::choose(&launch.kernel, &launch.geometry, limits);
    let schedules: Vec<_> = plan.launches.iter().map(schedule).collect();
    let kernels = plan.launches.iter().map(|launch| &launch.kernel);
    codegen::source(target, &Vec::from_iter(kernels.zip(&schedules)))
}
