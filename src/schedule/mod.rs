//! The order in which a device visits a kernel's positions. A GPU compiles each schedule of a
//! kernel separately, so offsets may affect the schedule only of a reduction or a matmul.

mod attention;
#[cfg(feature = "fft")]
pub mod fft;
mod library;
#[cfg(feature = "linalg")]
pub mod linalg;
mod macro_tiles;
mod matmul;
mod neighbours;
mod partition;
mod reduce_tiles;
mod streams;
mod teams;
mod tiles;
mod unrolling;
pub mod wavefront;
mod windows;

use smallvec::SmallVec;

use crate::ir::{DType, Kernel, LaunchSizes, Limits};
pub use attention::{AttentionSchedule, AttentionTemplate};
pub use library::{LibrarySchedule, MAX_TILE, longest_sorted_row};
pub use macro_tiles::{MacroTiles, Order};
use matmul::MatmulScheduler;
pub use matmul::{
    Choice, Instruction, Move, Operands, Panel, Panels, Predictor, Problem, PrologueLanes, SQUARE,
    STATE_SKEW, TensorGrid, TensorMap, TensorPanels, Tuned, pack,
};
#[cfg(test)]
pub use matmul::{PortableTileConfig, TensorTileConfig, TileConfig};
pub use neighbours::Neighbour;
pub use partition::{Partition, uniform_in_regions};
pub use reduce_tiles::{MAX_ROW_BLOCK, MAX_TILE_AREA, ReduceTiles};
#[cfg(test)]
pub use teams::MAX_SPLIT_GROUPS;
pub use teams::Teams;
pub use tiles::{StagedLoad, Tiles};
pub use wavefront::{LaunchViews, is_stencil};
pub use windows::WindowTiles;

/// The widest access that GPUs make.
pub const PACKET_BYTES: usize = 16;
/// A driver keeps a little local memory for itself.
const RESERVED_BYTES: usize = 256;
/// The most lanes for a store that is not dense. Its region may be unaligned, and each lane is then
/// a separate write to memory.
const MAX_SCATTERED_LANES: usize = 4;
const GROUP_SIZE: usize = 256;
/// Lanes are unrolled, so their code adds up; past this, arithmetic is the bound anyway.
const MAX_UNROLLED_COST: usize = 1024;
/// A thread holds all its lanes at once, and must not spill them from its registers.
const MAX_BYTES_PER_THREAD: usize = 512;
/// Division by multiplication needs the top bit, and the last group may overshoot the end.
const MAX_32_BIT_SPAN: u64 = (1 << 31) - (GROUP_SIZE * PACKET_BYTES) as u64;

/// How a GPU runs a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub layout: Layout,
    /// How many positions a thread computes at once.
    pub width: usize,
    /// `U32` or `U64`.
    pub index_type: DType,
    pub group_size: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// A thread's lanes are consecutive positions, which with `whole_rows` never straddle two rows.
    Flat { whole_rows: bool },
    /// A group takes a tile, and a thread's lanes lie down one of its columns.
    Tiled(Tiles),
    /// Teams of threads reduce or scan the rows.
    Reduce(Teams),
    /// A group reduces the windows of a tile of results, from local memory.
    Windows(WindowTiles),
    /// A group takes a tile of a matmul, or one split of the tile's sums.
    Matmul(Panels),
    /// The same on the tensor cores.
    Tensor(TensorPanels),
    /// A group copies a square of an operand to where the tensor cores can read it.
    Pack(TensorPanels),
    /// Teams of threads add up the splits of a matmul.
    Merge,
    /// Teams of threads merge the states to which the tiles of a matmul were reduced.
    MergeStates,
}

impl Layout {
    /// The tensor-core instruction that this layout multiplies with, if any.
    pub fn instruction(&self) -> Option<Instruction> {
        match self {
            Self::Tensor(panels) => Some(panels.config.instruction),
            _ => None,
        }
    }
}

/// The sizes that a schedule leaves to each launch.
#[derive(Clone)]
pub struct Grid {
    /// The extents by which a kernel turns its index in the launch into coordinates.
    pub extents: Vec<usize>,
    /// How many threads run in each launch of the kernel. Splits may need a second launch, and stripes take one each.
    pub threads: SmallVec<[usize; 2]>,
    /// The threads in each team.
    pub team_size: usize,
    /// The columns, or the terms of a matmul's sums, in each split.
    pub split_length: usize,
    /// Where a matmul is reduced, the states that each line of its table has until they are merged.
    pub state_count: usize,
    /// The memory for the splits' partial results, and for any packed operands.
    pub partial_bytes: usize,
    /// For a chained scan, how many columns ahead to prefetch.
    pub lookahead: usize,
    /// Present for each launch of a matmul on the tensor cores.
    pub tensor: Option<TensorGrid>,
}

impl Grid {
    pub fn plain(extents: Vec<usize>, threads: usize) -> Self {
        Self {
            extents,
            threads: [threads][..].into(),
            team_size: 1,
            split_length: 1,
            state_count: 0,
            partial_bytes: 0,
            lookahead: 0,
            tensor: None,
        }
    }
}

impl Schedule {
    /// A schedule for each program that the kernel runs as. `choose` is called only for a matmul.
    pub fn choose(
        kernel: &Kernel,
        sizes: &LaunchSizes,
        limits: &Limits,
        choose: impl FnOnce(&Problem) -> Choice,
    ) -> Vec<(Self, Grid)> {
        let (group_size, index_type) = (GROUP_SIZE.min(limits.max_group_size), index_type(sizes));
        if let Some(problem) = Problem::of(kernel, sizes) {
            MatmulScheduler { kernel, sizes, problem: &problem, choice: choose(&problem), limits }
                .launches()
        } else if let Some((tiles, width, grid)) = WindowTiles::choose(kernel, sizes, limits) {
            vec![(Self { layout: Layout::Windows(tiles), width, index_type, group_size }, grid)]
        } else if kernel.has_reduction() {
            let group_size = 1 << group_size.ilog2();
            let (teams, width, grid) = Teams::choose(kernel, sizes, limits, group_size);
            vec![(Self { layout: Layout::Reduce(teams), width, index_type, group_size }, grid)]
        } else {
            vec![Self::elementwise(kernel, sizes, group_size)]
        }
    }

    fn elementwise(kernel: &Kernel, sizes: &LaunchSizes, group_size: usize) -> (Self, Grid) {
        let packet_width = packet_width(kernel);
        let tiles = Tiles::for_gpu(kernel, sizes, packet_width);
        let (width, grid, layout) = match tiles.filter(|_| group_size == GROUP_SIZE) {
            Some(tiles) => {
                let threads = tiles.count(sizes).saturating_mul(group_size);
                let grid = Grid::plain(tiles.grid(sizes), threads);
                (
                    affordable_lanes(kernel).min(tiles.area() / GROUP_SIZE),
                    grid,
                    Layout::Tiled(tiles),
                )
            }
            None => {
                let whole_rows =
                    kernel.rank == 1 || sizes.row_length().is_multiple_of(packet_width);
                let grid = Grid::plain(sizes.extents.clone(), sizes.count.div_ceil(packet_width));
                (packet_width, grid, Layout::Flat { whole_rows })
            }
        };
        (Self { layout, width, index_type: index_type(sizes), group_size }, grid)
    }

    /// Whether the kernel takes a buffer for the partial results of splits.
    pub fn has_partials(&self) -> bool {
        self.is_relaunched()
            || !matches!(
                self.layout,
                Layout::Flat { .. } | Layout::Tiled(_) | Layout::Reduce(_) | Layout::Windows(_)
            )
    }

    /// Whether the kernel may be launched more than once, and is told which launch it is in.
    pub fn is_relaunched(&self) -> bool {
        match &self.layout {
            Layout::Reduce(teams) => teams.is_split,
            Layout::Matmul(panels) => panels.reduces,
            Layout::Tensor(panels) => panels.reduces,
            _ => false,
        }
    }
}

fn index_type(sizes: &LaunchSizes) -> DType {
    index_type_for(sizes.span)
}

/// `reach` bounds every position and address.
pub fn index_type_for(reach: u64) -> DType {
    if reach <= MAX_32_BIT_SPAN { DType::U32 } else { DType::U64 }
}

/// The most positions that a thread should compute at once; a power of two.
fn affordable_lanes(kernel: &Kernel) -> usize {
    let (bytes, cost) =
        (kernel.moved_types().map(DType::size).sum::<usize>(), kernel.cost() as usize);
    let most = (MAX_UNROLLED_COST / cost.max(1)).min(MAX_BYTES_PER_THREAD / bytes.max(1));
    1 << most.max(1).ilog2()
}

/// How many of the affordable lanes a thread can move in one access.
fn packet_width(kernel: &Kernel) -> usize {
    let most_lanes = if kernel.stores_densely() { PACKET_BYTES } else { MAX_SCATTERED_LANES };
    let widest = kernel.moved_types().map(DType::size).max().unwrap_or(PACKET_BYTES);
    affordable_lanes(kernel).min(most_lanes).min(PACKET_BYTES / widest)
}
