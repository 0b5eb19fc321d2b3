//! Describes a job and its plan, for people. Nothing is run.

use std::borrow::Borrow;

use super::dispatch::{Basis, LaunchConfig};
use super::job::Job;
use crate::device::Device;
use crate::ir::{self, DType, Definition, InputId, Kernel, ReducePasses};
use crate::plan::{BufferRef, Home, Launch, Plan, RowBlock, Task};
use crate::schedule::{Layout, MacroTiles, Panels, Partition, Schedule, TensorPanels, Tiles};
use crate::tree::NodeKind;

impl Job {
    fn array(&self, buffer: BufferRef, dtype: DType) -> String {
        match buffer {
            BufferRef::Input(slot) => {
                format!("array {slot} ({dtype}{})", self.request.inputs[slot])
            }
            BufferRef::Written(buffer) => format!("buffer {buffer} ({dtype})"),
        }
    }

    fn reads(&self, launch: &Launch) -> Vec<String> {
        let (kernel, mut views) = (&launch.kernel, launch.views.iter());
        let mut array = |slot: InputId| {
            let array = self.array(launch.loads[slot], kernel.inputs[slot]);
            let views = views.next().into_iter().flatten();
            views.map(|view| format!("{view} of ")).chain([array]).collect()
        };
        let describe = |(_, value): (_, &ir::KernelValue)| match value.definition {
            Definition::Load { slot, .. } => vec![array(slot)],
            Definition::Matmul(matmul) => {
                matmul.stored_operands().map(|operand| array(operand.slot)).collect()
            }
            Definition::Number { slot } => {
                vec![format!("host scalar {}", self.numbers[launch.numbers[slot]])]
            }
            Definition::Index { .. } => vec!["index placeholder".into()],
            _ => Vec::new(),
        };
        kernel.values().flat_map(describe).collect()
    }
}

fn dtype_of(job: &Job, plan: &Plan, buffer: BufferRef) -> DType {
    match buffer {
        BufferRef::Input(slot) => {
            let mut inputs =
                job.request.tree.nodes().filter(|(_, own)| own.kind == NodeKind::Input);
            inputs.nth(slot).expect("each slot has a node").1.dtype
        }
        BufferRef::Written(id) => plan.buffers[id].dtype,
    }
}

fn writes(job: &Job, plan: &Plan, stores: &[BufferRef]) -> Vec<String> {
    let describe = |&target| {
        let dtype = dtype_of(job, plan, target);
        let result = plan.results.iter().rfind(|result| result.buffer == Some(target));
        let role = result.map_or("temporary".into(), |result| result.reason.to_string());
        match (target, plan.memory.home(target)) {
            (BufferRef::Input(slot), _) => format!("array {slot} in place ({dtype}, {role})"),
            (BufferRef::Written(id), Home::Input(slot)) => {
                format!("buffer {id} over array {slot} ({dtype}, {role})")
            }
            (BufferRef::Written(id), _) => format!("buffer {id} ({dtype}, {role})"),
        }
    };
    stores.iter().map(describe).collect()
}

/// Describes what a launch runs over, and how `device` divides up the work.
fn describe_launch(device: Device, launch: &Launch) -> String {
    let Launch { kernel, sizes, .. } = launch;
    let (kept, reduced) = sizes.extents.split_at(kernel.kept_rank);
    let what = match ReducePasses::of(kernel).passes.len() {
        _ if kernel.matmul().is_some() => {
            let rest = if reduced.is_empty() {
                String::new()
            } else {
                format!(" and reduces {kept:?} rows of {reduced:?}")
            };
            format!("multiplies to {:?} by sums of {}{rest}", sizes.extents, sizes.depth)
        }
        _ if !kernel.has_reduction() => format!("element-wise over {kept:?}"),
        _ if kernel.scans() => format!("scans {kept:?} rows of {reduced:?}"),
        1 => format!("reduces {kept:?} rows of {reduced:?}"),
        passes => format!("reduces {kept:?} rows of {reduced:?} in {passes} passes"),
    };
    let tiled = |Tiles { rows, columns, staged, .. }: &Tiles| {
        format!("in tiles of {rows} by {columns} with {} staged, ", staged.len())
    };
    let length = if kernel.matmul().is_some() { sizes.depth } else { sizes.reduce_length };
    let split = |how: &str, split_length| match length.div_ceil(split_length) {
        1 => format!("{how}, "),
        split_count => format!("{how} in {split_count} splits, "),
    };
    let reduction = |is_outer, split_length| {
        split(
            if is_outer { "as an outer reduction" } else { "as an inner reduction" },
            split_length,
        )
    };
    let multiplied = |rows, columns, split_length| {
        split(&format!("in tiles of {rows} by {columns}"), split_length)
    };
    let how = match LaunchConfig::choose(device, launch, &Basis::Device) {
        LaunchConfig::Elementwise(Partition::Tiles(tiles)) => tiled(&tiles) + "in SIMD blocks",
        LaunchConfig::Elementwise(_) => "in SIMD blocks".into(),
        LaunchConfig::Reduce(tiles) => {
            let staged = tiles.staging.as_ref().map(tiled).unwrap_or_default();
            let how = match &tiles.matmul {
                Some((own, _)) => multiplied(own.rows, own.columns, length),
                None => reduction(tiles.is_outer, tiles.split_length),
            };
            how + &staged + "in SIMD blocks"
        }
        LaunchConfig::Matmul(MacroTiles { tiles, split_length, .. }) => {
            multiplied(tiles.rows, tiles.columns, split_length) + "in SIMD blocks"
        }
        LaunchConfig::Gpu(mut schedules) => {
            let packs = matches!(schedules[0].0.layout, Layout::Pack(_));
            let (Schedule { layout, width, index_type, .. }, grid) =
                schedules.swap_remove(packs.into());
            let layout = match layout {
                Layout::Flat { .. } | Layout::Merge | Layout::MergeStates | Layout::Pack(_) => {
                    String::new()
                }
                Layout::Tensor(TensorPanels { config, .. }) => {
                    let (name, operands) = (config.instruction.name(), config.operands);
                    let copies = if packs { " from packed copies" } else { "" };
                    format!("on the tensor cores ({name} {operands}){copies}, ")
                        + &multiplied(config.rows, config.columns, grid.split_length)
                }
                Layout::Matmul(Panels { config, .. }) => {
                    multiplied(config.rows, config.columns, grid.split_length)
                }
                Layout::Tiled(tiles) => tiled(&tiles),
                Layout::Windows(tiles) => {
                    let [rows, columns] = tiles.tile(width);
                    format!("as sliding windows, in tiles of {rows} by {columns} in local memory, ")
                }
                Layout::Reduce(teams) => {
                    let held = if teams.is_held { " that hold their rows" } else { "" };
                    let tiles = teams.tiling.map(|own| format!("in tiles of {} rows, ", own.rows));
                    reduction(teams.is_outer, grid.split_length)
                        + &tiles.unwrap_or_default()
                        + &format!("in teams of {}{held}, ", grid.team_size)
                }
            };
            format!("{layout}{width} per thread, {}-bit indices", index_type.bits())
        }
    };
    format!("{what}, {how}")
}

/// The names of a kernel's operations, reductions and scans.
fn operations(kernel: &Kernel) -> Vec<String> {
    let name = |(_, value): (_, &ir::KernelValue)| match value.definition {
        Definition::Apply { op, .. } => Some(op.name().into()),
        Definition::Reduce { reducer, .. } => Some(reducer.name().into()),
        Definition::Scan { reducer, .. } => Some(format!("running {}", reducer.name())),
        Definition::Matmul(_) => Some("matrix product".into()),
        _ => None,
    };
    kernel.values().filter_map(name).collect()
}

fn listed(items: &[impl Borrow<str>], otherwise: &str) -> String {
    if items.is_empty() { otherwise.into() } else { items.join(", ") }
}

/// One line for each node.
pub fn describe_tree(Job { request, numbers, calls, .. }: &Job) -> String {
    let shapes = request.tree.shapes(&request.inputs, &request.views);
    let lines = request.tree.nodes().zip(shapes.iter()).map(|((id, node), shape)| {
        let operands: String =
            node.operands().iter().map(|operand| format!(" %{operand}")).collect();
        let what = match node.kind {
            NodeKind::Input => format!("array {}", node.slot),
            NodeKind::Number => format!("number {}", numbers[node.slot as usize]),
            NodeKind::View => {
                let view = &request.views[node.slot as usize];
                format!("{}{operands}{}", view.name, view.map)
            }
            NodeKind::Apply(op) => format!("{}{operands}", op.name()),
            NodeKind::Reduce(reducer) => {
                format!("{}{operands} over axes {}", reducer.name(), node.reduced_axes())
            }
            NodeKind::Scan(reducer) => {
                format!("running {}{operands} over axes {}", reducer.name(), node.reduced_axes())
            }
            NodeKind::Matmul(_) => format!("matrix product{operands}"),
            NodeKind::Arguments => return format!("%{id} = list{operands}\n"),
            NodeKind::Call => {
                return format!("%{id} = call {}{operands}\n", calls[node.slot as usize].name());
            }
            NodeKind::Output => format!("output {} of{operands}", node.slot),
        };
        format!("%{id}: {}{shape} = {what}\n", node.dtype)
    });
    lines.collect()
}

/// One paragraph for each kernel, but for those that repeat an earlier one on other rows.
pub fn describe_plan(job: &Job, plan: &Plan, device: Device) -> String {
    let count = plan.tasks().count();
    let mut lines =
        vec![format!("{count} kernel{} on {device}", if count == 1 { "" } else { "s" })];
    for (index, task) in plan.tasks().enumerate() {
        let block = match task.block() {
            Some(RowBlock { first: 1.., .. }) => continue,
            Some(RowBlock { len, total, .. }) => {
                format!(" (again for each block of {len} of the {total} rows)")
            }
            None => String::new(),
        };
        let writes =
            format!("  writes    {}", listed(&writes(job, plan, task.stores()), "nothing"));
        let launch = match task {
            Task::Launch(_, launch) => launch,
            Task::Call(call) => {
                let reads = call.loads.iter().map(|&own| job.array(own, dtype_of(job, plan, own)));
                let callee = &job.calls[call.slot];
                let fused = call.fused().map(|own| &plan.fused[own].kernel);
                let computed = Vec::from_iter(fused.flat_map(|kernel| operations(kernel)));
                lines.extend([
                    format!("kernel {index}{block}: {} kernel {}", callee.owner(), callee.name()),
                    format!("  reads     {}", listed(&Vec::from_iter(reads), "nothing")),
                ]);
                lines.extend(
                    (!computed.is_empty())
                        .then(|| format!("  computes  {}", listed(&computed, ""))),
                );
                lines.push(writes);
                continue;
            }
        };
        lines.extend([
            format!("kernel {index}{block}: {}", describe_launch(device, launch)),
            format!("  reads     {}", job.reads(launch).join(", ")),
            format!("  computes  {}", listed(&operations(&launch.kernel), "a copy")),
            writes,
            format!("  ends as   {}", launch.cut),
        ]);
    }
    lines.join("\n") + "\n"
}
