//! How a GPU runs a matmul whose results are reduced.
//!
//! A *line* is the positions that differ only along the last axis, which is a reduced one. Each tile reduces its part
//! of each line to a state, and a last launch merges the states of each row. So that the states take little memory,
//! the tiles are launched a *stripe* of columns at a time, and each stripe merges its states into those before it.

use super::{MatmulScheduler, TileConfig};
use crate::ir::{DType, Kernel, LaunchSizes};
use crate::schedule::{GROUP_SIZE, Grid, Layout, Schedule, TensorGrid, index_type};

/// The states may take this much memory, or half as much as the operands do. Each stripe reads an operand again.
const STATES_BYTES: usize = 16 << 20;
/// A thread that merges takes this many states, unless its team is a whole group.
const STATES_PER_MEMBER: usize = 8;

/// A bound on the size of the struct that holds a row's states, or 0 if the kernel reduces nothing.
pub fn state_bytes(kernel: &Kernel, sizes: &LaunchSizes) -> usize {
    let each = Vec::from_iter(kernel.reductions().map(|id| match kernel.reduction(id) {
        (reducer, dtype) if reducer.returns_index() && index_type(sizes) == DType::U32 => {
            2 * dtype.size()
        }
        (reducer, dtype) => reducer.state_size(dtype),
    }));
    let alignment = each.iter().fold(1, |most, own| own.next_power_of_two().clamp(most, 16));
    match each[..] {
        [only] => only,
        _ => each.iter().map(|own| own.next_multiple_of(alignment)).sum(),
    }
}

impl MatmulScheduler<'_> {
    /// Narrows the grid of all the tiles to one stripe, and gives it the memory for the states.
    pub(super) fn in_stripes(&self, mut grid: Grid) -> Grid {
        let (problem, last) = (self.problem, self.sizes.last_axis());
        let operands =
            problem.batch * (problem.rows + problem.columns) * problem.depth * problem.dtype.size();
        let room = STATES_BYTES.max(operands / 2).min(self.limits.max_partial_bytes);
        // On the tensor cores, each warp across a tile has states of its own.
        let per_tile = match self.choice.config {
            TileConfig::Tensor(config) => config.columns / config.warp_columns,
            TileConfig::Portable(_) => 1,
        };
        let tile_bytes = problem.batch * problem.rows * per_tile * problem.state_bytes;
        let stripes = grid.extents[last].div_ceil((room / tile_bytes).max(1));
        let across = grid.extents[last].div_ceil(stripes);
        grid.threads = vec![0; grid.extents[last].div_ceil(across)].into();
        grid.extents[last] = across;
        Grid { state_count: across * per_tile, partial_bytes: across * tile_bytes, ..grid }
    }

    pub(super) fn merge_states(&self) -> (Schedule, Grid) {
        let (grid, group_size) =
            (self.grid(), 1 << GROUP_SIZE.min(self.limits.max_group_size).ilog2());
        let states = grid.state_count * (self.sizes.reduce_length / self.sizes.row_length());
        let team_size = states.div_ceil(STATES_PER_MEMBER).next_power_of_two().min(group_size);
        let grid = Grid {
            extents: self.sizes.extents.clone(),
            threads: [self.sizes.row_count() * team_size][..].into(),
            team_size,
            tensor: matches!(self.choice.config, TileConfig::Tensor(_)).then(TensorGrid::default),
            ..grid
        };
        (
            Schedule {
                layout: Layout::MergeStates,
                width: 1,
                index_type: self.index_type(),
                group_size,
            },
            grid,
        )
    }
}
