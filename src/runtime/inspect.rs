//! Describes what evaluating a value would do, and runs nothing.

use std::borrow::Borrow;
use std::sync::Arc;

use super::Device;
use super::evaluate::Extras;
use super::executable::Manner;
use super::graph::Graph;
use super::job::Job;
use super::value::Value;
use crate::codegen::{self, Target};
use crate::error::Result;
use crate::ir::{self, Definition, Kernel, Limits, Stages};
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
    launch.stores.iter().zip(launch.kernel.output_types()).map(describe).collect()
}

/// What a launch runs over, and how `device` goes about it.
fn manner(device: Device, launch: &Launch) -> String {
    let Launch { kernel, geometry, .. } = launch;
    let (kept, folded) = geometry.extents.split_at(kernel.kept_rank);
    let what = match Stages::of(kernel).passes.len() {
        _ if !kernel.is_staged() => format!("element-wise over {kept:?}"),
        _ if kernel.scans() => format!("scans {kept:?} rows of {folded:?}"),
        1 => format!("folds {kept:?} rows of {folded:?}"),
        passes => format!("folds {kept:?} rows of {folded:?} in {passes} passes"),
    };
    let tiled = |Tiles { rows, columns, staged, .. }: &Tiles| {
        format!("in tiles of {rows} by {columns} with {} staged, ", staged.len())
    };
    let swept = |is_across, part_length| {
        let direction = if is_across { "across the rows" } else { "along the rows" };
        match geometry.fold_length.div_ceil(part_length) {
            1 => format!("{direction}, "),
            parts => format!("{direction} in {parts} parts, "),
        }
    };
    let how = match Manner::choose(device, launch) {
        Manner::Blocks(tiles) => tiles.as_ref().map(tiled).unwrap_or_default() + "in SIMD blocks",
        Manner::Patches(patches) => {
            swept(patches.is_across, patches.part_length) + "in SIMD blocks"
        }
        Manner::Gpu(Schedule { layout, width, index_type, .. }, grid) => {
            let layout = match layout {
                Layout::Flat { .. } => String::new(),
                Layout::Tiled(tiles) => tiled(&tiles),
                Layout::Staged(teams) => {
                    let held = if teams.is_held { " that hold their rows" } else { "" };
                    swept(teams.is_across, grid.part_length)
                        + &format!("in teams of {}{held}, ", grid.team_size)
                }
            };
            format!("{layout}{width} per thread, {}-bit indices", index_type.bits())
        }
    };
    format!("{what}, {how}")
}

/// The names of its operations, folds and scans.
fn operations(kernel: &Kernel) -> Vec<String> {
    let name = |(_, value): (_, &ir::Value)| match value.definition {
        Definition::Apply { op, .. } => Some(op.name().into()),
        Definition::Fold { reducer, .. } => Some(reducer.name().into()),
        Definition::Scan { reducer, .. } => Some(format!("running {}", reducer.name())),
        _ => None,
    };
    kernel.values().filter_map(name).collect()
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
            NodeKind::Fold(reducer) => {
                format!("{}{operands} over axes {}", reducer.name(), node.folded_axes())
            }
            NodeKind::Scan(reducer) => {
                format!("running {}{operands} over axes {}", reducer.name(), node.folded_axes())
            }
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
        lines.extend([
            format!("kernel {place}: {}", manner(device, launch)),
            format!("  reads     {}", job.reads(launch).join(", ")),
            format!("  computes  {}", listed(&operations(&launch.kernel), "a copy")),
            format!("  writes    {}", listed(&writes(&plan, launch), "nothing")),
            format!("  ends as   {}", launch.cut),
        ]);
    }
    lines.join("\n") + "\n"
}

/// One file with every kernel, for a typical GPU.
pub fn source(value: &Arc<Value>, target: Target) -> Result<String> {
    let graph = Graph::gather(&[value]);
    let job = Job::preview(&graph);
    let limits = if target == Target::Cuda { &Limits::CUDA } else { &Limits::PORTABLE };
    let plan = plan::plan(&job.request, limits);
    let schedule = |launch: &Launch| Schedule::choose(&launch.kernel, &launch.geometry, limits).0;
    let schedules: Vec<_> = plan.launches.iter().map(schedule).collect();
    let kernels = plan.launches.iter().map(|launch| &launch.kernel);
    codegen::source(target, &Vec::from_iter(kernels.zip(&schedules)))
}
