//! How a GPU runs a kernel that has a matmul.
//!
//! A group of threads takes a tile of the results. Where there are too few tiles to fill the
//! device, each sum is cut into *splits* for several groups (split-K), and a second launch merges
//! those in order.

mod choice;
mod estimate;
mod portable;
mod predictor;
mod problem;
mod tensor;

pub use choice::{Choice, TileConfig};
pub use portable::{Panels, PortableTileConfig};
pub use predictor::{Predictor, Tuned};
pub use problem::{Problem, pack};
pub use tensor::{
    Instruction, Operands, SQUARE, TensorGrid, TensorMap, TensorPanels, TensorTileConfig,
};

use super::{GROUP_SIZE, Grid, Layout, Schedule, Tiles, index_type, packet_width};
use crate::ir::{DType, Kernel, LaunchSizes, Limits, MatmulOperand};

/// A thread that merges takes this many splits at once. More are shared among a team.
const SPLITS_PER_MEMBER: usize = 8;
const MAX_TEAM_SIZE: usize = 32;
/// This many threads keep a compute unit busy without teams.
const BUSY_THREADS: usize = 1024;

/// A kernel that has a matmul, and how it is to run.
pub(super) struct MatmulScheduler<'a> {
    pub kernel: &'a Kernel,
    pub sizes: &'a LaunchSizes,
    pub problem: &'a Problem,
    pub choice: Choice,
}

impl MatmulScheduler<'_> {
    pub fn launches(&self, limits: &Limits) -> Vec<(Schedule, Grid)> {
        let mut launches = match self.choice.config {
            TileConfig::Portable(config) => vec![config.launch(self)],
            TileConfig::Tensor(config) => config.launches(self, limits),
        };
        if self.choice.merges(self.problem) {
            launches.push(self.merge(limits));
        }
        launches
    }

    fn merge(&self, limits: &Limits) -> (Schedule, Grid) {
        let (width, index_type) = (self.width(pack(self.problem.dtype)), self.index_type());
        let (packets, group_size) =
            (self.sizes.count / width, 1 << GROUP_SIZE.min(limits.max_group_size).ilog2());
        let wanted = (self.choice.split_count(self.problem).div_ceil(SPLITS_PER_MEMBER))
            .min((limits.compute_units * BUSY_THREADS).div_ceil(packets));
        let team_size = wanted.next_power_of_two().min(MAX_TEAM_SIZE).min(group_size);
        let grid = Grid {
            extents: self.sizes.extents.clone(),
            threads: [packets * team_size][..].into(),
            team_size,
            tensor: matches!(self.choice.config, TileConfig::Tensor(_)).then(TensorGrid::default),
            ..self.grid()
        };
        (Schedule { layout: Layout::Merge, width, index_type, group_size }, grid)
    }

    /// The grid of the clusters' tiles and their splits, with no threads yet.
    fn grid(&self) -> Grid {
        let Self { choice, problem, .. } = *self;
        let ([rows, columns, _], [row_axis, _]) = (choice.config.tile(), self.kernel.matmul_axes());
        let tiles = Tiles::unstaged(row_axis, rows * choice.config.cluster(), columns);
        let (split_length, partial_bytes) =
            (choice.split_length(problem), choice.partial_bytes(problem));
        Grid { split_length, partial_bytes, ..Grid::plain(tiles.grid(self.sizes), 0) }
    }

    /// How many groups there are: one for each split of each tile.
    fn groups(&self) -> usize {
        self.choice.config.tile_count(self.problem) * self.choice.split_count(self.problem)
    }

    /// The width of the epilogue's packets, up to `most`.
    fn width(&self, most: usize) -> usize {
        let mut widths = [most, pack(self.problem.dtype)]
            .map(|most| most.min(packet_width(self.kernel)))
            .into_iter();
        widths.find(|&width| is_aligned(self.kernel, self.sizes, width)).unwrap_or(1)
    }

    fn index_type(&self) -> DType {
        index_type(self.sizes)
    }

    fn operands(&self) -> [MatmulOperand; 2] {
        self.kernel.matmul().expect("the kernel has a matmul").1.operands()
    }
}

/// Whether every packet of the epilogue would be aligned at this `width`. Testing that in the
/// kernel would keep its loads from overlapping.
fn is_aligned(kernel: &Kernel, sizes: &LaunchSizes, width: usize) -> bool {
    let accesses = kernel.loads().map(|(_, access)| access).chain(kernel.store_accesses());
    let strides = accesses.map(|access| &sizes.strides[access]);
    let steps = strides.filter(|strides| strides.row_stride() == 1).flat_map(|strides| {
        let outer = &strides.axis_strides[..sizes.last_axis()];
        outer.iter().chain(&strides.term_strides).chain([&strides.offset])
    });
    sizes.row_length().is_multiple_of(width)
        && steps.into_iter().all(|step| step % width as i64 == 0)
}

/// Exactly `N` numbers, with an `x` between each two.
fn numbers<const N: usize>(text: &str) -> Option<[usize; N]> {
    let numbers = text.split('x').map(|number| number.trim().parse().ok());
    numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn is_power_within(number: usize, least: usize, most: usize) -> bool {
    number.is_power_of_two() && (least..=most).contains(&number)
}
