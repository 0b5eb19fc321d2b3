//! The launches that pack a matmul's operands, and multiply them on the tensor cores.

use super::{BLOCK_ROWS, Instruction, Operands, Panel, SQUARE, TensorTileConfig, WARP};
use crate::ir::{DType, InputId, StoredOperand};
use crate::schedule::matmul::MatmulScheduler;
use crate::schedule::{
    GROUP_SIZE, Grid, Layout, MAX_32_BIT_SPAN, PACKET_BYTES, Schedule, affordable_lanes,
};

/// The most bytes of sums in a packet of the epilogue: enough to store a whole packet of halves.
const MAX_PACKET_BYTES: usize = 2 * PACKET_BYTES;
/// The most positions that a thread's epilogue loads for before it stores.
const MAX_LANES: usize = 32;
/// Each packed copy starts at a multiple of this many bytes.
const ALIGNMENT: usize = 256;

/// What is compiled into the kernels that pack and multiply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorPanels {
    pub config: TensorTileConfig,
    pub panels: [Panel; 2],
    pub resident_groups: usize,
    /// Consecutive rows that a thread's epilogue loads for before it stores.
    pub lines: usize,
    /// With `Operands::Split`, the steps whose large products the tensor cores add up.
    pub chained_steps: usize,
    /// Whether the epilogue reduces the sums.
    pub reduces: bool,
}

impl TensorPanels {
    /// The operands that the copy engine brings, through tensor maps.
    pub fn mapped_sides(&self) -> impl Iterator<Item = usize> {
        (0..2).filter(|&side| {
            self.config.instruction == Instruction::Wgmma && !self.panels[side].is_computed
        })
    }
}

/// What each launch of a matmul on the tensor cores needs beyond its threads.
#[derive(Clone, Default)]
pub struct TensorGrid {
    pub packed: [Packed; 2],
    pub local_bytes: usize,
    /// The groups in each cluster, if there are clusters.
    pub cluster: Option<usize>,
    /// The kernel's last parameters.
    pub tensor_maps: Vec<TensorMap>,
}

/// Where an operand's packed copy lies in the buffer of partial sums, in elements.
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
    /// The input that holds the matrix, or `None` for a packed copy in the buffer of partial sums.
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
        scheduler: &MatmulScheduler<'_>,
    ) -> Vec<(Schedule, Grid)> {
        let (limits, reduces) = (scheduler.limits, scheduler.problem.is_reduced());
        let (panels, grid) = (self.panels(scheduler.problem), scheduler.grid());
        let (packed, partial_bytes) = self.place_copies(scheduler, grid.partial_bytes);
        let is_long = partial_bytes as u64 > MAX_32_BIT_SPAN;
        let index_type = if is_long { DType::U64 } else { scheduler.index_type() };
        let launch = |layout, width, group_size, groups: usize, tensor| {
            let count = if matches!(layout, Layout::Pack(_)) { 1 } else { grid.threads.len() };
            let (threads, tensor) =
                (vec![groups.saturating_mul(group_size); count].into(), Some(tensor));
            let grid = Grid { threads, partial_bytes, tensor, ..grid.clone() };
            (Schedule { layout, width, index_type, group_size }, grid)
        };

        // A reduction takes the sums as they lie in a thread's registers, in pairs.
        let width =
            scheduler.width(if reduces { 2 } else { MAX_PACKET_BYTES / self.operands.sum_size() });
        let resident_groups = self.resident_groups(scheduler.problem, limits);
        let lanes = (BLOCK_ROWS * self.round() / WARP).min(affordable_lanes(scheduler.kernel));
        // Lines past the edge are computed too, from sums that could pass for bad indices.
        let most_lines = if scheduler.kernel.checks_indices() { 1 } else { BLOCK_ROWS };
        let lines = (lanes.min(MAX_LANES) / width).clamp(1, most_lines);
        let chained_steps = if self.operands == Operands::Split {
            self.chained_steps(scheduler.problem)
        } else {
            1
        };
        let compiled =
            TensorPanels { config: self, panels, resident_groups, lines, chained_steps, reduces };
        let tensor_maps = compiled
            .mapped_sides()
            .map(|side| self.tensor_map(scheduler, side, panels[side], packed[side]))
            .collect();
        let mut groups = scheduler.groups();
        if self.instruction == Instruction::Wgmma && !self.gathers {
            groups =
                groups.min(limits.compute_units / self.cluster * self.cluster * resident_groups);
        }

        let mut launches = Vec::new();
        if let squares @ 1.. = packed[0].squares + packed[1].squares {
            let tensor = TensorGrid { packed, ..TensorGrid::default() };
            launches.push(launch(Layout::Pack(compiled.clone()), 1, GROUP_SIZE, squares, tensor));
        }
        let cluster =
            Some(scheduler.choice.cluster(scheduler.problem)).filter(|&groups| groups > 1);
        let tensor = TensorGrid {
            packed,
            local_bytes: self.local_bytes(scheduler.problem),
            cluster,
            tensor_maps,
        };
        launches.push(launch(
            Layout::Tensor(compiled),
            width,
            self.threads(scheduler.problem.has_prologue()),
            groups,
            tensor,
        ));
        launches
    }

    /// Lays out the packed copies after the first `bytes` of the buffer, and says where they end.
    fn place_copies(
        &self,
        scheduler: &MatmulScheduler<'_>,
        mut bytes: usize,
    ) -> ([Packed; 2], usize) {
        let shapes = self.packed_shapes(scheduler.problem);
        let packed = [0, 1].map(|side| {
            let [rows, pitch] = shapes[side];
            let axes = scheduler.operands()[side]
                .stored()
                .into_iter()
                .flat_map(|own| scheduler.kernel.batch_axes(own));
            let matrices: usize = axes.map(|axis| scheduler.sizes.extents[axis]).product();
            let start = bytes.next_multiple_of(ALIGNMENT);
            bytes = start + matrices * rows * pitch * self.operands.size();
            let squares = matrices * rows.div_ceil(SQUARE) * pitch.div_ceil(SQUARE);
            Packed { offset: start / self.operands.piece_size(), pitch, squares }
        });
        (packed, bytes)
    }

    fn tensor_map(
        &self,
        scheduler: &MatmulScheduler<'_>,
        side: usize,
        panel: Panel,
        packed: Packed,
    ) -> TensorMap {
        let (StoredOperand { slot, access }, problem) = (
            scheduler.operands()[side].stored().expect("a prologue has no map"),
            scheduler.problem,
        );
        let line = ([problem.rows, problem.columns][side], scheduler.kernel.matmul_axes()[side]);
        let term = (problem.depth, scheduler.kernel.rank);
        let [(length, _), (height, axis)] = if panel.is_deep { [term, line] } else { [line, term] };
        let (slot, pitch) = match panel.is_packed {
            true => (None, packed.pitch),
            false => (Some(slot), scheduler.sizes.strides[access].axis_strides[axis] as usize),
        };
        let dtype = self.operands.piece_type(problem.dtype);
        debug_assert!((pitch * dtype.size()).is_multiple_of(PACKET_BYTES));
        let strip = [panel.pitch / dtype.size(), panel.copied_rows / [1, self.cluster][side]];
        TensorMap { slot, dtype, lengths: [length, height], pitch, strip }
    }
}
