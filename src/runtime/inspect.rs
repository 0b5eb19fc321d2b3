//! Describes what evaluating a value would do, and runs nothing.

use std::sync::Arc;

use super::device::Engine;
use super::evaluate::Extras;
use super::graph::Graph;
use super::job::Job;
use super::value::{Constants, Value};
use crate::codegen::{self, Target};
use crate::error::Result;
use crate::ir::{self, Definition, Limits, Op, Shape};
use crate::plan::{self, Launch, Place, Plan};
use crate::schedule::Schedule;
use crate::tree::NodeKind;

impl<'a> Job<'a> {
    /// The evaluation that would store the graph's root.
    fn preview(graph: &'a Graph) -> Self {
        let mut job = Job::default();
        job.splice(graph, &Extras::Recomputed.fates(graph));
        job
    }

    fn schedule(&self, launch: &Launch, limits: &Limits) -> Schedule {
        Schedule::for_kernel(&launch.kernel, limits).fitted(&launch.geometry(&self.lengths))
    }

    fn reads(&self, launch: &Launch) -> Vec<String> {
        let describe = |(_, value): (_, &ir::Value)| match value.definition {
            Definition::Load { slot, .. } => Some(match launch.loads[slot] {
                Place::Input(slot) => {
                    format!("array {slot} ({}{})", value.dtype, self.inputs[slot].shape)
                }
                Place::Written(buffer) => format!("buffer {buffer} ({})", value.dtype),
            }),
            Definition::Number { slot } => {
                Some(format!("host scalar {}", self.constants.numbers[launch.numbers[slot]]))
            }
            Definition::Index { .. } => Some("index placeholder".into()),
            Definition::Apply { .. } => None,
        };
        launch.kernel.values().filter_map(describe).collect()
    }
}

fn writes(plan: &Plan, launch: &Launch) -> Vec<String> {
    let describe = |(buffer, dtype)| {
        let role = match plan.results.iter().rposition(|result| result == buffer) {
            Some(place) if place + 1 == plan.results.len() => "the result",
            Some(_) => "kept for its other readers",
            None => "temporary",
        };
        format!("buffer {buffer} ({dtype}, {role})")
    };
    launch.stores.iter().zip(launch.kernel.store_types()).map(describe).collect()
}

/// One line for each node.
pub fn tree(value: &Arc<Value>) -> String {
    let graph = Graph::gather(&[value]);
    let job = Job::preview(&graph);
    let Job { request, constants: Constants { numbers, shapes }, inputs, .. } = &job;
    let input_shapes: Vec<Shape> = inputs.iter().map(|input| input.shape.clone()).collect();
    let shapes = request.tree.shapes(&input_shapes, shapes);
    let lines = request.tree.nodes().zip(shapes).map(|((id, node), shape)| {
        let what = match node.kind {
            NodeKind::Input => format!("array {}", node.slot),
            NodeKind::Number => format!("number {}", numbers[node.slot as usize]),
            NodeKind::Index => "index".into(),
            NodeKind::Broadcast => "broadcast".into(),
            NodeKind::Apply(op) => op.name().into(),
        };
        let operands: String =
            node.operands().iter().map(|operand| format!(" {operand}")).collect();
        format!("{id}: {}{shape} = {what}{operands}\n", node.dtype)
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
        let extents = launch.geometry(&job.lengths).extents;
        let Schedule { width, index_type, .. } = job.schedule(launch, device.limits());
        let manner = match device.0.engine {
            Engine::Cpu(_) => "in SIMD blocks".into(),
            Engine::Gpu(..) => format!("{width} per thread, {}-bit indices", index_type.bits()),
        };
        let operations: Vec<_> = launch.kernel.operations().map(Op::name).collect();
        lines.extend([
            format!("kernel {place}: element-wise over {extents:?}, {manner}"),
            format!("  reads     {}", job.reads(launch).join(", ")),
            format!(
                "  computes  {}",
                if operations.is_empty() { "a copy".into() } else { operations.join(", ") }
            ),
            format!("  writes    {}", writes(&plan, launch).join(", ")),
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
    let kernels: Vec<_> =
        plan.launches.iter().map(|launch| (&launch.kernel, job.schedule(launch, limits))).collect();
    codegen::source(target, &kernels)
}
