//! How the CPU runs a kernel that has a matmul.
//!
//! A thread takes a *macro tile*: one tile of the results, and one split of their sums (split-K). Only the
//! splits and the steps decide how a sum is rounded. Neither depends on the number of threads, so the tiles may.

use super::{Problem, Tiles};
use crate::ir::{Kernel, LaunchSizes, Limits};

/// A tile packs its own copy of each operand, which takes less of its time the larger the tile is. So it is cut
/// below the good side only if some thread would otherwise have none.
const MAX_SIDE: usize = 1024;
const GOOD_SIDE: usize = 256;
const TILES_PER_THREAD: usize = 4;
/// Long sums are split until there are this many macro tiles of a good size.
const WANTED_TILES: usize = 32;
/// Multiply-adds that repay handing them to another thread.
const MIN_WORK: usize = 1 << 18;
const MIN_SPLIT_LENGTH: usize = 2048;
/// Small matrices share a tile of this many sums, which stay in the L1 cache.
const BATCH_AREA: usize = 4096;
/// Tiles of this many rows and columns are whole tiles of registers for every loop.
const GRAIN: [usize; 2] = [12, 64];

/// The terms that a tile takes at a time.
const STEP: usize = 256;
/// A large operand that is read in place takes longer steps, so that the processor prefetches it.
const DEEP_STEP_BYTES: usize = 4 << 10;

/// A prologue computes about this many bytes at a time, which stay in the L2 cache beside the other operand.
const PANEL_BYTES: usize = 256 << 10;

/// With a side this short, a matmul takes about as long as reading its larger operand does, if its
/// sums are long enough to hide the rest.
const SHORT_SIDE: usize = 128;
const LONG_SUMS: usize = 256;
/// With a side this short, it pays to stream the larger operand: to read long runs of it, as many
/// at a time as the processor prefetches.
const STREAMED_SIDE: usize = 6;
const STREAMED_STEP: usize = 32;
/// A streamed split is at least this many times as long as the short side, so that it reads far
/// more than it stores.
const STREAMED_SPLIT: usize = 32;

pub struct MacroTiles {
    /// The largest tiles, for a single thread.
    pub tiles: Tiles,
    /// How many whole matrices a tile takes, along the axis before the rows.
    pub batch: usize,
    pub order: Order,
    pub split_length: usize,
    /// The memory for the splits' partial sums, if there are several splits. Each has a sum for each position.
    pub partial_bytes: usize,
}

/// How one macro tile is multiplied.
#[derive(Clone, Copy)]
pub struct Order {
    /// Whether the tile is transposed, so that vectors lie down its columns.
    pub is_transposed: bool,
    /// The most terms to take at a time.
    pub step: usize,
    /// For each operand, whether neighbours in memory lie along the sums.
    pub is_deep: [bool; 2],
    /// Whether the larger operand is streamed.
    is_streamed: bool,
}

impl Order {
    pub(super) fn choose(
        problem @ &Problem { rows, columns, depth, left, right, .. }: &Problem,
    ) -> Self {
        let (short, long) = (rows.min(columns), rows.max(columns));
        let is_deep = [left.is_deep, right.is_deep];
        let plain = Self { is_transposed: false, step: STEP, is_deep, is_streamed: false };
        if depth < LONG_SUMS || short > SHORT_SIDE || long <= SHORT_SIDE {
            return plain;
        }
        // The larger operand is read in place if it is contiguous along the sums, or else packed.
        let larger = if rows == long { left } else { right };
        let (is_streamed, deep_step) =
            (!larger.is_deep && short <= STREAMED_SIDE, DEEP_STEP_BYTES / problem.sum_size());
        let step = match larger.is_deep {
            // The other operand is packed again for each panel, and a longer step leaves a panel fewer lines.
            true if larger.is_computed => deep_step.min(STEP * (SHORT_SIDE / short)),
            true => deep_step,
            false if is_streamed => STREAMED_STEP,
            false => STEP,
        };
        Self { is_transposed: larger.is_deep == (columns == long), step, is_deep, is_streamed }
    }

    /// How many of its `lines` the prologue on this side computes at a time, if each has so many bytes.
    pub fn panel_lines(&self, side: usize, lines: usize, line_bytes: usize) -> usize {
        let panels = (lines * line_bytes).div_ceil(PANEL_BYTES);
        lines.div_ceil(panels).next_multiple_of(self.grain(side)).min(lines)
    }

    fn grain(&self, axis: usize) -> usize {
        GRAIN[axis ^ usize::from(self.is_transposed)]
    }

    /// The rows and columns of a tile, if matrices with these `sides` are cut into so many pieces.
    fn sides_of_tile(&self, sides: [usize; 2], cuts: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| {
            sides[axis].div_ceil(cuts[axis]).next_multiple_of(self.grain(axis)).min(sides[axis])
        })
    }
}

impl MacroTiles {
    pub fn choose(kernel: &Kernel, sizes: &LaunchSizes, limits: &Limits) -> Option<Self> {
        let (problem, (_, matmul)) = (Problem::of(kernel, sizes)?, kernel.matmul()?);
        let (order, depth, sides) =
            (Order::choose(&problem), problem.depth, [problem.rows, problem.columns]);
        let (good_side, min_split_length) = match order.is_streamed {
            true => (MAX_SIDE, STREAMED_SPLIT * sides[0].min(sides[1])),
            false => (GOOD_SIDE, MIN_SPLIT_LENGTH),
        };
        let good_tiles =
            problem.batch * sides[0].div_ceil(good_side) * sides[1].div_ceil(good_side);
        let (work, split_bytes) =
            (sizes.count.saturating_mul(depth), sizes.count.saturating_mul(problem.sum_size()));
        let split_k =
            (WANTED_TILES / good_tiles).min(work / MIN_WORK).min(depth / min_split_length);
        // A power of two of splits divides evenly among a power of two of threads.
        let split_k = 1 << split_k.min(limits.max_partial_bytes / split_bytes).max(1).ilog2();

        let [rows, columns] = order.sides_of_tile(sides, sides.map(|side| side.div_ceil(MAX_SIDE)));
        let tiles = Tiles::unstaged(matmul.row_axis, rows, columns);
        let is_whole =
            [rows, columns] == sides && split_k == 1 && matmul.row_axis + 1 == sizes.last_axis();
        let batch = match matmul.row_axis.checked_sub(1).filter(|_| is_whole) {
            Some(axis) => {
                (BATCH_AREA.min(MIN_WORK / depth) / tiles.area()).clamp(1, sizes.extents[axis])
            }
            None => 1,
        };
        let partial_bytes = if split_k > 1 { split_k * split_bytes } else { 0 };
        Some(Self { tiles, batch, order, split_length: depth.div_ceil(split_k), partial_bytes })
    }

    /// The tiles for so many threads, with at most so many sums, and how many macro tiles a thread takes at a time.
    pub fn for_threads(
        &self,
        sizes: &LaunchSizes,
        threads: usize,
        most_sums: usize,
    ) -> (Tiles, usize) {
        let (mut tiles, splits) = (self.tiles.clone(), sizes.depth.div_ceil(self.split_length));
        let sides = [sizes.extents[tiles.row_axis], sizes.row_length()];
        let mut cuts = sides.map(|side| side.div_ceil(MAX_SIDE));
        loop {
            let work = (self.batch * tiles.area()).saturating_mul(self.split_length);
            let (count, longer) = (tiles.count(sizes) * splits, tiles.rows.max(tiles.columns));
            let is_wanted = count < threads && longer > GRAIN[1]
                || count < TILES_PER_THREAD * threads
                    && longer >= 2 * GOOD_SIDE
                    && !self.order.is_streamed;
            if tiles.area() <= most_sums && (!is_wanted || work < 2 * MIN_WORK) {
                return (tiles, (MIN_WORK / work).max(1));
            }
            cuts[usize::from(tiles.columns >= tiles.rows)] *= 2;
            [tiles.rows, tiles.columns] = self.order.sides_of_tile(sides, cuts);
        }
    }
}
