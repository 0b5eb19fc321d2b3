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
mod prologue;
mod stripes;
mod tensor;

pub use choice::{Choice, TileConfig};
pub use portable::{Panels, PortableTileConfig, STATE_SKEW};
pub use predictor::{Predictor, Tuned};
pub use problem::{Problem, pack};
pub use prologue::{Move, PrologueLanes};
pub use tensor::{
    Instruction, Operands, Panel, SQUARE, TensorGrid, TensorMap, TensorPanels, TensorTileConfig,
};

use super::{GROUP_SIZE, Grid, Layout, Schedule, Tiles, index_type, packet_width};
use crate::ir::{DType, Definition, Kernel, LaunchSizes, Limits, MatmulOperand};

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
    pub limits: &'a Limits,
}

impl MatmulScheduler<'_> {
    pub fn launches(&self) -> Vec<(Schedule, Grid)> {
        let mut launches = match self.choice.config {
            TileConfig::Portable(config) => vec![config.launch(self)],
            TileConfig::Tensor(config) => config.launches(self),
        };
        launches.extend(self.choice.merges(self.problem).then(|| self.merge()));
        launches.extend(self.problem.is_reduced().then(|| self.merge_states()));
        launches
    }

    fn merge(&self) -> (Schedule, Grid) {
        let (width, index_type, limits) =
            (self.width(pack(self.problem.dtype)), self.index_type(), self.limits);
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

    /// The grid of the clusters' tiles and their splits, with no threads yet in any of its launches.
    fn grid(&self) -> Grid {
        let Self { choice, problem, .. } = *self;
        let ([rows, columns, _], [row_axis, _]) = (choice.config.tile(), self.kernel.matmul_axes());
        let tiles = Tiles::unstaged(row_axis, rows * choice.config.cluster(), columns);
        let (split_length, partial_bytes) =
            (choice.split_length(problem), choice.partial_bytes(problem));
        let grid = Grid { split_length, partial_bytes, ..Grid::plain(tiles.grid(self.sizes), 0) };
        if problem.is_reduced() { self.in_stripes(grid) } else { grid }
    }

    /// How many groups a launch has: one for each split of each tile.
    fn groups(&self) -> usize {
        let clusters: usize = self.grid().extents.iter().product();
        clusters * self.choice.config.cluster() * self.choice.split_count(self.problem)
    }

    /// The width of the epilogue's packets, up to `most`.
    fn width(&self, most: usize) -> usize {
        let mut widths = [most, most.min(pack(self.problem.dtype))]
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
    let at_positions = kernel.at_positions();
    let loads = kernel.values().filter_map(|(id, value)| match value.definition {
        Definition::Load { access, .. } if at_positions[id] => Some(access),
        _ => None,
    });
    let accesses = loads.chain(kernel.store_accesses());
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
