//! The parameters of `templates/product/`, which sets of them are valid, and those worth trying.

use std::fmt;
use std::str::FromStr;

use super::numbers;
use super::problem::{Fetch, Problem, pack};
use crate::ir::Limits;
use crate::schedule::GROUP_SIZE;

pub const WARP: usize = 32;
/// The banks of local memory, side by side.
const BANKS_BYTES: usize = 128;
/// A driver keeps a little local memory for itself.
const RESERVED_BYTES: usize = 256;
/// The room that a round of the epilogue may take, if the panels take less.
const ROUND_BYTES: usize = 16 << 10;
/// How many threads a compute unit has registers for, if each keeps so many bytes: its sums, its
/// packs, and an address for each fetch past `FREE_FETCHES`. A fetch that spills is waited for at once.
const RESIDENT_THREADS: [(usize, usize); 3] = [(384, 512), (496, 384), (816, 256)];
const FREE_FETCHES: usize = 16;
const MAX_PARTIAL_BYTES: usize = 128 << 20;

/// Rows, columns and depth of a tile; rows and columns of a thread; slices. Each also stands for
/// its transpose.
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

/// What is compiled in. `kernel.h` says what each number means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blocking {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub thread_rows: usize,
    pub thread_columns: usize,
    pub warp_columns: usize,
    pub slices: usize,
}

/// A blocking, and the most parts that the grid splits each sum into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub blocking: Blocking,
    pub parts: usize,
}

/// How a group lays out its local memory, in cells of one sum each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cells {
    /// For each factor, how far each fetched packet of the depth is moved, to reach other banks.
    pub skews: [usize; 2],
    pub panels: [usize; 2],
    /// The rows that each thread hands over at a time.
    pub round: usize,
    pub count: usize,
}

impl Blocking {
    pub fn catalogue() -> Vec<Self> {
        let mut all = Vec::new();
        for ([rows, columns, depth], [thread_rows, thread_columns], slices) in CATALOGUE {
            all.push(Self::new([rows, columns, depth], [thread_rows, thread_columns], slices));
            if rows != columns {
                all.push(Self::new([columns, rows, depth], [thread_columns, thread_rows], slices));
            }
        }
        all
    }

    /// With the squarest warps, which read the fewest cells.
    fn new(
        [rows, columns, depth]: [usize; 3],
        [thread_rows, thread_columns]: [usize; 2],
        slices: usize,
    ) -> Self {
        let squarest = if thread_columns >= 16 { 4 } else { 8 };
        let warp_columns = (WARP * thread_rows / rows).max(squarest).min(columns / thread_columns);
        Self { rows, columns, depth, thread_rows, thread_columns, warp_columns, slices }
    }

    /// The threads down and across one slice.
    pub fn members(&self) -> [usize; 2] {
        [self.rows / self.thread_rows, self.columns / self.thread_columns]
    }

    pub fn threads(&self) -> usize {
        self.members().iter().product::<usize>() * self.slices
    }

    /// Whether the template is right with these numbers.
    pub fn is_valid(&self) -> bool {
        let Self { rows, columns, depth, thread_rows, thread_columns, warp_columns, slices } =
            *self;
        let within = |number: usize, least, most| {
            number.is_power_of_two() && (least..=most).contains(&number)
        };
        within(thread_rows, 4, 16)
            && within(thread_columns, 4, 16)
            && within(rows, thread_rows, 512)
            && within(columns, thread_columns, 512)
            && within(warp_columns, 1, self.members()[1])
            && within(slices, 1, 32)
            && within(depth, 4 * slices, 128)
            && self.threads() <= GROUP_SIZE
    }

    pub fn fits(&self, problem: &Problem, limits: &Limits) -> bool {
        self.threads() <= limits.max_group_size
            && self.resident_groups(problem) > 0
            && self.cells(problem).count * problem.sum_size() + RESERVED_BYTES <= limits.local_bytes
    }

    /// How many packets of each factor a thread fetches for one pair of panels.
    pub fn turns(&self, fetches: [Fetch; 2]) -> [usize; 2] {
        let sides = [(self.rows, fetches[0]), (self.columns, fetches[1])];
        sides.map(|(lines, fetch)| (lines * self.depth / fetch.width).div_ceil(self.threads()))
    }

    /// How many groups a compute unit has the registers for.
    pub fn resident_groups(&self, problem: &Problem) -> usize {
        let (rows, columns) = (self.thread_rows, self.thread_columns);
        let [left, right] = self.turns([problem.left, problem.right]);
        let addresses = (left + right).saturating_sub(FREE_FETCHES) * size_of::<u32>();
        let bytes = (rows * columns + 2 * (rows + columns)) * problem.sum_size() + addresses;
        let room = RESIDENT_THREADS.iter().find(|&&(most, _)| bytes <= most);
        room.map_or(0, |(_, threads)| threads / self.threads().max(WARP))
    }

    pub fn cells(&self, problem: &Problem) -> Cells {
        let (size, sides) =
            (problem.sum_size(), [(self.rows, problem.left), (self.columns, problem.right)]);
        let skew = |Fetch { is_deep, width }| {
            usize::from(is_deep)
                * (BANKS_BYTES / size * width / self.depth).max(pack(problem.dtype))
        };
        let panels =
            sides.map(|(lines, fetch)| self.depth * lines + self.depth / fetch.width * skew(fetch));
        let (both, row) = (2 * (panels[0] + panels[1]), self.threads() * self.thread_columns);
        let round = 1 << (both.max(ROUND_BYTES / size) / row).clamp(1, pack(problem.dtype)).ilog2();
        Cells {
            skews: sides.map(|(_, fetch)| skew(fetch)),
            panels,
            round,
            count: both.max(round * row),
        }
    }

    pub fn tile_count(&self, problem: &Problem) -> usize {
        problem.batch * problem.rows.div_ceil(self.rows) * problem.columns.div_ceil(self.columns)
    }

    /// The splits that come nearest to giving each compute unit a whole number of groups.
    pub fn choices(self, problem: &Problem, limits: &Limits) -> Vec<Choice> {
        let turns = problem.depth.div_ceil(self.depth);
        let filling = |groups: usize| {
            let parts = (groups * limits.compute_units / self.tile_count(problem)).max(1);
            Choice { blocking: self, parts: turns.div_ceil(turns.div_ceil(parts)) }
        };
        let mut choices = Vec::from_iter([0, 1, 2, 3, 4, 6, 8].map(filling));
        choices.dedup();
        choices.retain(|choice| choice.fits(problem, limits));
        choices
    }
}

impl Choice {
    pub fn fits(&self, problem: &Problem, limits: &Limits) -> bool {
        self.blocking.fits(problem, limits) && self.partial_bytes(problem) <= MAX_PARTIAL_BYTES
    }

    /// How many terms of each sum a part takes.
    pub fn part_length(&self, problem: &Problem) -> usize {
        problem.depth.div_ceil(self.parts).next_multiple_of(self.blocking.depth)
    }

    /// The room for the parts' sums, if there are several.
    pub fn partial_bytes(&self, problem: &Problem) -> usize {
        match problem.depth.div_ceil(self.part_length(problem)) {
            1 => 0,
            parts => problem.count().saturating_mul(parts.saturating_mul(problem.sum_size())),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Blocking { rows, columns, depth, thread_rows, thread_columns, warp_columns, slices } =
            self.blocking;
        write!(f, "tile {rows}x{columns}x{depth}, thread {thread_rows}x{thread_columns}, ")?;
        write!(f, "warp {warp_columns}, slices {slices}, parts {}", self.parts)
    }
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let mut fields = text.split(',');
            let mut field = |name| fields.next()?.trim().strip_prefix(name);
            let [rows, columns, depth] = numbers(field("tile")?)?;
            let [thread_rows, thread_columns] = numbers(field("thread")?)?;
            let ([warp_columns], [slices]) = (numbers(field("warp")?)?, numbers(field("slices")?)?);
            let [parts] = numbers(field("parts")?)?;
            let blocking = Blocking {
                rows,
                columns,
                depth,
                thread_rows,
                thread_columns,
                warp_columns,
                slices,
            };
            (fields.next().is_none() && blocking.is_valid() && parts > 0)
                .then_some(Self { blocking, parts })
        };
        parse().ok_or_else(|| format!("{text:?} is not a valid schedule"))
    }
}
