//! The parameters of `templates/matmul/portable/`, which sets are valid, and those worth trying.

use std::fmt;

use super::choice::Fields;
use super::problem::{Fetch, Problem, pack};
use super::{MatmulScheduler, is_power_within};
use crate::ir::Limits;
use crate::schedule::{
    GROUP_SIZE, Grid, Layout, PACKET_BYTES, RESERVED_BYTES, Schedule, affordable_lanes,
};

pub const WARP: usize = 32;
/// The banks of local memory, side by side.
const BANKS_BYTES: usize = 128;
/// The local memory that a round of the epilogue may take, if the panels take less.
const ROUND_BYTES: usize = 16 << 10;
/// The same for the states of reductions, and the padding after each column of them.
const STATES_BYTES: usize = 20 << 10;
pub const STATE_SKEW: usize = 4;
/// Pairs of the bytes that a thread keeps in registers, and how many such threads fit a compute
/// unit. A thread keeps its sums, its packs, and an address for each fetch past `FREE_FETCHES`.
/// Spilling must be avoided, because a fetch that spills is waited for at once.
const RESIDENT_THREADS: [(usize, usize); 3] = [(384, 512), (496, 384), (816, 256)];
const FREE_FETCHES: usize = 16;
const FREE_FETCHED_BYTES: usize = 64;
/// Threads with more sums are for matmuls with long sums, whose epilogue takes little of the time.
const MAX_UNROLLED_SUMS: usize = 64;

/// Each entry has a tile's rows, columns and depth; a thread's rows and columns; and `sliced_k`. It
/// also stands for its transpose.
const CATALOGUE: [([usize; 3], [usize; 2], usize); 22] = [
    ([128, 256, 8], [8, 16], 1),
    ([128, 128, 8], [8, 16], 1),
    ([128, 128, 16], [8, 8], 1),
    ([128, 128, 8], [8, 8], 1),
    ([64, 128, 16], [8, 8], 1),
    ([64, 128, 8], [8, 8], 1),
    ([64, 64, 32], [8, 8], 4),
    ([64, 64, 16], [8, 8], 2),
    ([64, 64, 8], [8, 4], 1),
    ([32, 128, 16], [8, 8], 2),
    ([32, 64, 32], [8, 4], 2),
    ([32, 64, 16], [8, 4], 2),
    ([32, 32, 32], [8, 8], 8),
    ([32, 32, 32], [8, 4], 4),
    ([32, 32, 16], [4, 4], 2),
    ([16, 128, 16], [8, 4], 2),
    ([16, 64, 32], [8, 4], 4),
    ([16, 64, 16], [4, 4], 2),
    ([16, 32, 32], [4, 4], 4),
    ([16, 16, 32], [4, 4], 8),
    ([16, 16, 8], [4, 4], 2),
    // For a device whose groups have one thread.
    ([4, 4, 4], [4, 4], 1),
];

/// The entries that are taken whenever they are about as fast as the best.
const COMMON: [([usize; 3], [usize; 2], usize); 3] =
    [([32, 32, 32], [8, 4], 4), ([64, 64, 16], [8, 8], 2), ([64, 64, 8], [8, 4], 1)];

/// The tile sizes that are compiled in. `templates/matmul/portable/kernel.h` says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PortableTileConfig {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub thread_rows: usize,
    pub thread_columns: usize,
    pub warp_columns: usize,
    pub sliced_k: usize,
}

/// What is compiled into the kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Panels {
    pub config: PortableTileConfig,
    pub fetches: [Fetch; 2],
    pub cells: Cells,
    pub resident_groups: usize,
    /// Consecutive rows that a thread's epilogue loads for before it stores.
    pub lines: usize,
    /// Whether the epilogue is unrolled over all of a thread's sums.
    pub is_unrolled: bool,
    /// Whether the epilogue reduces the sums.
    pub reduces: bool,
}

/// How a group lays out its local memory, in cells of one sum each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cells {
    /// For each operand, how far each fetched packet of the depth is moved, to reach other banks.
    pub skews: [usize; 2],
    pub panels: [usize; 2],
    /// The rows that each thread hands to the epilogue in one round.
    pub round: usize,
    pub count: usize,
}

impl PortableTileConfig {
    pub fn catalogue() -> Vec<Self> {
        let mut all = Vec::new();
        for ([rows, columns, depth], [thread_rows, thread_columns], sliced_k) in CATALOGUE {
            all.push(Self::new([rows, columns, depth], [thread_rows, thread_columns], sliced_k));
            if rows != columns {
                all.push(Self::new(
                    [columns, rows, depth],
                    [thread_columns, thread_rows],
                    sliced_k,
                ));
            }
        }
        all
    }

    /// Chooses the squarest warps, which read the fewest cells.
    fn new(
        [rows, columns, depth]: [usize; 3],
        [thread_rows, thread_columns]: [usize; 2],
        sliced_k: usize,
    ) -> Self {
        let squarest = if thread_columns >= 16 { 4 } else { 8 };
        let warp_columns = (WARP * thread_rows / rows).max(squarest).min(columns / thread_columns);
        Self { rows, columns, depth, thread_rows, thread_columns, warp_columns, sliced_k }
    }

    pub fn is_common(&self) -> bool {
        let own = (
            [self.rows, self.columns, self.depth],
            [self.thread_rows, self.thread_columns],
            self.sliced_k,
        );
        COMMON.contains(&own)
    }

    /// The threads down and across one slice.
    pub fn members(&self) -> [usize; 2] {
        [self.rows / self.thread_rows, self.columns / self.thread_columns]
    }

    pub fn threads(&self) -> usize {
        self.members().iter().product::<usize>() * self.sliced_k
    }

    pub fn is_valid(&self) -> bool {
        let Self { rows, columns, depth, thread_rows, thread_columns, warp_columns, sliced_k } =
            *self;
        is_power_within(thread_rows, 4, 16)
            && is_power_within(thread_columns, 4, 16)
            && is_power_within(rows, thread_rows, 512)
            && is_power_within(columns, thread_columns, 512)
            && is_power_within(warp_columns, 1, self.members()[1])
            && is_power_within(sliced_k, 1, 32)
            && is_power_within(depth, 4 * sliced_k, 128)
            && self.threads() <= GROUP_SIZE
    }

    pub fn fits(&self, problem: &Problem, limits: &Limits) -> bool {
        self.threads() <= limits.max_group_size
            && self.resident_groups(problem) > 0
            && self.cells(problem).count * problem.sum_size() + RESERVED_BYTES <= limits.local_bytes
    }

    /// How many packets of each operand a thread fetches for one pair of panels.
    pub fn fetch_counts(&self, fetches: [Fetch; 2]) -> [usize; 2] {
        let sides = [(self.rows, fetches[0]), (self.columns, fetches[1])];
        sides.map(|(lines, fetch)| (lines * self.depth / fetch.width).div_ceil(self.threads()))
    }

    /// How many groups a compute unit has the registers for.
    pub fn resident_groups(&self, problem: &Problem) -> usize {
        let (rows, columns) = (self.thread_rows, self.thread_columns);
        let [left, right] = self.fetch_counts([problem.left, problem.right]);
        let addresses = (left + right).saturating_sub(FREE_FETCHES) * size_of::<u32>();
        // With a prologue or a reduction, fewer registers are left for the fetched packets. So fewer threads fit.
        let is_fused = problem.is_reduced() || problem.has_prologue();
        let fetched =
            (left * problem.left.width + right * problem.right.width) * problem.dtype.size();
        let extra = if is_fused { fetched.saturating_sub(FREE_FETCHED_BYTES) } else { 0 };
        let bytes = (rows * columns + 2 * (rows + columns)) * problem.sum_size() + addresses;
        let bytes = (bytes + extra).min(bytes.max(RESIDENT_THREADS[2].0));
        let entry = RESIDENT_THREADS.iter().find(|&&(most, _)| bytes <= most);
        entry.map_or(0, |(_, threads)| threads / self.threads().max(WARP))
    }

    pub fn cells(&self, problem: &Problem) -> Cells {
        let (size, sides) =
            (problem.sum_size(), [(self.rows, problem.left), (self.columns, problem.right)]);
        let skew = |Fetch { is_deep, width, .. }| {
            usize::from(is_deep)
                * (BANKS_BYTES / size * width / self.depth).max(pack(problem.dtype))
        };
        let panels =
            sides.map(|(lines, fetch)| self.depth * lines + self.depth / fetch.width * skew(fetch));
        let (both, row) = (2 * (panels[0] + panels[1]), self.threads() * self.thread_columns);
        let skews = sides.map(|(_, fetch)| skew(fetch));
        if problem.is_reduced() {
            let [down, across] = self.members();
            let cells = |round: usize| {
                (across * (round * down + STATE_SKEW) * problem.state_bytes)
                    .next_multiple_of(PACKET_BYTES)
                    / size
            };
            let mut rounds = (0..=self.thread_rows.ilog2()).rev().map(|own| 1 << own);
            let round =
                rounds.find(|&own| cells(own) <= both.max(STATES_BYTES / size)).unwrap_or(1);
            return Cells { skews, panels, round, count: both.max(cells(round)) };
        }
        let round = 1 << (both.max(ROUND_BYTES / size) / row).clamp(1, pack(problem.dtype)).ilog2();
        Cells { skews, panels, round, count: both.max(round * row) }
    }

    pub(super) fn launch(self, scheduler: &MatmulScheduler<'_>) -> (Schedule, Grid) {
        let (problem, lanes) = (scheduler.problem, affordable_lanes(scheduler.kernel));
        let (width, cells) = (scheduler.width(pack(problem.dtype)), self.cells(problem));
        let own_lines = cells.round * self.thread_columns / (width * self.sliced_k);
        let layout = Layout::Matmul(Panels {
            config: self,
            // This template ignores two of the fields. Clear them, or one kernel could be compiled
            // twice.
            fetches: [problem.left, problem.right].map(|fetch| Fetch {
                is_addressable: false,
                is_moved: false,
                ..fetch
            }),
            cells,
            resident_groups: self.resident_groups(problem),
            lines: (lanes / width).min(own_lines).clamp(1, cells.round),
            is_unrolled: self.thread_rows * self.thread_columns <= lanes.min(MAX_UNROLLED_SUMS),
            reduces: problem.is_reduced(),
        });
        let (index_type, group_size) = (scheduler.index_type(), self.threads());
        let mut grid = scheduler.grid();
        grid.threads.fill(scheduler.groups().saturating_mul(group_size));
        (Schedule { layout, width, index_type, group_size }, grid)
    }

    pub(super) fn parse(fields: &mut Fields<'_>) -> Option<Self> {
        let [rows, columns, depth] = fields.take("tile")?;
        let [thread_rows, thread_columns] = fields.take("thread")?;
        let ([warp_columns], [sliced_k]) = (fields.take("warp")?, fields.take("slices")?);
        Some(Self { rows, columns, depth, thread_rows, thread_columns, warp_columns, sliced_k })
    }
}

impl fmt::Display for PortableTileConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, columns, depth, thread_rows, thread_columns, warp_columns, sliced_k } =
            *self;
        write!(f, "tile {rows}x{columns}x{depth}, thread {thread_rows}x{thread_columns}, ")?;
        write!(f, "warp {warp_columns}, slices {sliced_k}")
    }
}
