//! How a GPU runs a kernel that has a matrix product.
//!
//! A group of threads takes a tile of the results. Where there are too few tiles to fill the device,
//! each sum is split into *parts* for several groups, and a second launch merges those in order.

mod blocking;
mod estimate;
mod predictor;
mod problem;

pub use blocking::{Blocking, Cells, Choice};
pub use predictor::{Predictor, Tuned};
pub use problem::{Fetch, Problem, pack};

use super::{
    GROUP_SIZE, Grid, Layout, Schedule, Tiles, affordable_lanes, index_type, packet_width,
};
use crate::ir::{Geometry, Kernel, Limits};

/// Threads with more sums are for deep products, whose epilogue takes little of the time.
const MAX_UNROLLED_SUMS: usize = 64;
/// A thread that merges takes this many parts at once. More are shared among a team.
const PARTS_PER_MEMBER: usize = 8;
const MAX_TEAM_SIZE: usize = 32;
/// This many threads keep a compute unit busy without teams.
const BUSY_THREADS: usize = 1024;

/// What is compiled into a product's kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Panels {
    pub blocking: Blocking,
    pub fetches: [Fetch; 2],
    pub cells: Cells,
    pub resident_groups: usize,
    /// Consecutive rows that a thread's epilogue loads for before it stores.
    pub lines: usize,
    /// Whether the epilogue is spelt out for all of a thread's sums.
    pub is_unrolled: bool,
}

impl Schedule {
    /// The launches for a kernel that has this `problem`.
    pub(super) fn for_product(
        kernel: &Kernel,
        geometry: &Geometry,
        limits: &Limits,
        problem: &Problem,
        choice: Choice,
    ) -> Vec<(Self, Grid)> {
        let (blocking, index_type) = (choice.blocking, index_type(geometry));
        let widest = packet_width(kernel).min(pack(problem.dtype));
        let width = if is_aligned(kernel, geometry, widest) { widest } else { 1 };
        let cells = blocking.cells(problem);
        let own_lines = cells.round * blocking.thread_columns / (width * blocking.slices);
        let panels = Panels {
            blocking,
            fetches: [problem.left, problem.right],
            cells,
            resident_groups: blocking.resident_groups(problem),
            lines: (affordable_lanes(kernel) / width).min(own_lines).clamp(1, cells.round),
            is_unrolled: blocking.thread_rows * blocking.thread_columns
                <= affordable_lanes(kernel).min(MAX_UNROLLED_SUMS),
        };

        let (_, product) = kernel.product().expect("the kernel has a problem");
        let tiles = Tiles::unstaged(product.row_axis, blocking.rows, blocking.columns);
        let (part_length, partial_bytes) =
            (choice.part_length(problem), choice.partial_bytes(problem));
        let (parts, group_size) = (problem.depth.div_ceil(part_length), blocking.threads());
        let threads = tiles.count(geometry).saturating_mul(parts * group_size);
        let mut launches = vec![(
            Self { layout: Layout::Product(panels), width, index_type, group_size },
            Grid { part_length, partial_bytes, ..Grid::plain(tiles.grid(geometry), threads) },
        )];
        if parts > 1 {
            let (packets, group_size) =
                (geometry.count / width, 1 << GROUP_SIZE.min(limits.max_group_size).ilog2());
            let wanted = parts
                .div_ceil(PARTS_PER_MEMBER)
                .min((limits.compute_units * BUSY_THREADS).div_ceil(packets));
            let team_size = wanted.next_power_of_two().min(MAX_TEAM_SIZE).min(group_size);
            let grid = Grid::plain(geometry.extents.clone(), packets * team_size);
            launches.push((
                Self { layout: Layout::Merge, width, index_type, group_size },
                Grid { team_size, part_length, partial_bytes, ..grid },
            ));
        }
        launches
    }
}

/// Whether every packet of the epilogue would be. A test of that in the kernel would keep its loads
/// from overlapping.
fn is_aligned(kernel: &Kernel, geometry: &Geometry, width: usize) -> bool {
    let accesses = kernel.loads().map(|(_, access)| access).chain([kernel.store_access]);
    let placements = accesses.map(|access| &geometry.placements[access]);
    let steps = placements.filter(|placement| placement.row_stride() == 1).flat_map(|placement| {
        let outer = &placement.axis_strides[..geometry.last_axis()];
        outer.iter().chain(&placement.term_strides).chain([&placement.offset])
    });
    geometry.row_length().is_multiple_of(width)
        && steps.into_iter().all(|step| step % width as i64 == 0)
}

/// Exactly `N` numbers, with an `x` between each two.
fn numbers<const N: usize>(text: &str) -> Option<[usize; N]> {
    let numbers = text.split('x').map(|number| number.trim().parse().ok());
    numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
}
