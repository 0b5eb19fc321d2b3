//! The launches that pack a product's factors, and multiply them on the tensor cores.

use super::{BLOCK_ROWS, Instruction, Operands, Panel, SQUARE, TensorTileConfig, WARP};
use crate::ir::{DType, InputId, Limits, MatmulOperand};
use crate::schedule::matmul::MatmulScheduler;
use crate::schedule::{
    GROUP_SIZE, Grid, Layout, MAX_32_BIT_SPAN, PACKET_BYTES, Schedule, affordable_lanes,
};

/// Of sums, in a packet of the epilogue: enough for a whole packet of halves.
const MAX_PACKET_BYTES: usize = 2 * PACKET_BYTES;
/// That a thread loads for before it stores.
const MAX_LANES: usize = 32;
/// Of the packed copies' starts.
const ALIGNMENT: usize = 256;

/// What is compiled into the kernels that pack and multiply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorPanels {
    pub config: TensorTileConfig,
    pub panels: [Panel; 2],
    pub resident_groups: usize,
    /// Consecutive rows that a thread's epilogue loads for before it stores.
    pub lines: usize,
    /// For a split, the steps whose large products the tensor cores add up.
    pub chained_steps: usize,
}

/// What each launch of a product on the tensor cores needs beyond its threads.
#[derive(Clone, Default)]
pub struct TensorGrid {
    pub packed: [Packed; 2],
    pub local_bytes: usize,
    /// The groups in each cluster, if there are clusters.
    pub cluster: Option<usize>,
    /// The kernel's last parameters.
    pub tensor_maps: Vec<TensorMap>,
}

/// Where a factor's packed copy lies in the room for partials, in elements.
#[derive(Clone, Copy, Default)]
pub struct Packed {
    pub offset: usize,
    pub pitch: usize,
    /// How many groups pack it.
    pub squares: usize,
}

/// A matrix as the copy engine sees it, which may start at any 16 bytes of a buffer. Sizes are in
/// elements, and across before down.
#[derive(Clone, Copy)]
pub struct TensorMap {
    /// The input, or else the room for partials.
    pub slot: Option<InputId>,
    pub dtype: DType,
    pub lengths: [usize; 2],
    pub pitch: usize,
    /// What one copy moves.
    pub strip: [usize; 2],
}

impl TensorTileConfig {
    pub(in crate::schedule) fn launches(
        self,
        task: &MatmulScheduler<'_>,
        limits: &Limits,
    ) -> Vec<(Schedule, Grid)> {
        let (panels, grid) = (self.panels(task.problem), task.grid());
        let (packed, partial_bytes) = self.place_copies(task, grid.partial_bytes);
        let is_long = partial_bytes as u64 > MAX_32_BIT_SPAN;
        let index_type = if is_long { DType::U64 } else { task.index_type() };
        let launch = |layout, width, group_size, groups: usize, tensor| {
            let (threads, tensor) = ([groups.saturating_mul(group_size)][..].into(), Some(tensor));
            let grid = Grid { threads, partial_bytes, tensor, ..grid.clone() };
            (Schedule { layout, width, index_type, group_size }, grid)
        };

        let width = task.width(MAX_PACKET_BYTES / self.operands.sum_size());
        let resident_groups = self.resident_groups(task.problem, limits);
        let lanes = (BLOCK_ROWS * self.round() / WARP).min(affordable_lanes(task.kernel));
        // Lines past the edge are computed too, from sums that could pass for bad indices.
        let most_lines = if task.kernel.checks_indices() { 1 } else { BLOCK_ROWS };
        let lines = (lanes.min(MAX_LANES) / width).clamp(1, most_lines);
        let chained_steps =
            if self.operands == Operands::Split { self.chained_steps(task.problem) } else { 1 };
        let compiled = TensorPanels { config: self, panels, resident_groups, lines, chained_steps };
        let (mut groups, mut tensor_maps) = (task.groups(), Vec::new());
        if self.instruction == Instruction::Wgmma {
            tensor_maps
                .extend([0, 1].map(|side| self.tensor_map(task, side, panels[side], packed[side])));
            if !self.gathers {
                groups = groups
                    .min(limits.compute_units / self.cluster * self.cluster * resident_groups);
            }
        }

        let mut launches = Vec::new();
        if let squares @ 1.. = packed[0].squares + packed[1].squares {
            let tensor = TensorGrid { packed, ..TensorGrid::default() };
            launches.push(launch(Layout::Pack(compiled.clone()), 1, GROUP_SIZE, squares, tensor));
        }
        let cluster = Some(task.choice.cluster(task.problem)).filter(|&groups| groups > 1);
        let tensor = TensorGrid {
            packed,
            local_bytes: self.local_bytes(task.problem),
            cluster,
            tensor_maps,
        };
        launches.push(launch(Layout::Tensor(compiled), width, self.threads(), groups, tensor));
        launches
    }

    /// After the first `bytes`; and where they end.
    fn place_copies(&self, task: &MatmulScheduler<'_>, mut bytes: usize) -> ([Packed; 2], usize) {
        let shapes = self.packed_shapes(task.problem);
        let packed = [0, 1].map(|side| {
            let [rows, pitch] = shapes[side];
            let axes = task.kernel.batch_axes(task.factors()[side]);
            let matrices: usize = axes.map(|axis| task.sizes.extents[axis]).product();
            let start = bytes.next_multiple_of(ALIGNMENT);
            bytes = start + matrices * rows * pitch * self.operands.size();
            let squares = matrices * rows.div_ceil(SQUARE) * pitch.div_ceil(SQUARE);
            Packed { offset: start / self.operands.piece_size(), pitch, squares }
        });
        (packed, bytes)
    }

    fn tensor_map(
        &self,
        task: &MatmulScheduler<'_>,
        side: usize,
        panel: Panel,
        packed: Packed,
    ) -> TensorMap {
        let (MatmulOperand { slot, access }, problem) = (task.factors()[side], task.problem);
        let line = ([problem.rows, problem.columns][side], task.kernel.line_axes()[side]);
        let term = (problem.depth, task.kernel.rank);
        let [(length, _), (height, axis)] = if panel.is_deep { [term, line] } else { [line, term] };
        let (slot, pitch) = match panel.is_packed {
            true => (None, packed.pitch),
            false => (Some(slot), task.sizes.strides[access].axis_strides[axis] as usize),
        };
        let dtype = self.operands.piece_type(problem.dtype);
        debug_assert!((pitch * dtype.size()).is_multiple_of(PACKET_BYTES));
        let strip = [panel.pitch / dtype.size(), panel.copied_rows / [1, self.cluster][side]];
        TensorMap { slot, dtype, lengths: [length, height], pitch, strip }
    }
}
