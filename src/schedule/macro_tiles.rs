//! How the CPU runs a kernel that has a matmul. No choice depends on the number of threads, so
//! neither does any result.
//!
//! A thread takes a *macro tile*: one tile of the results, and one split of their sums (split-K).

use super::{Problem, Tiles};
use crate::ir::{Kernel, LaunchSizes, Limits};

/// A tile packs its own copy of each operand, which takes less of its time the larger the tile is.
const MAX_SIDE: usize = 1024;
const MIN_SIDE: usize = 256;
/// Tiles are halved, and then sums are split, until there are this many macro tiles.
const WANTED_TILES: usize = 32;
/// Multiply-adds that repay handing them to another thread.
const MIN_WORK: usize = 1 << 21;
const MIN_SPLIT_LENGTH: usize = 2048;
/// Tiles of this many rows and columns are whole tiles of registers for every loop.
const GRAIN: [usize; 2] = [12, 64];

/// With a side this short, a matmul takes about as long as reading its larger operand does, if its
/// sums are long enough to hide the rest.
const SHORT_SIDE: usize = 128;
const LONG_SUMS: usize = 256;
/// With a side this short, it pays to stream the larger operand: to read whole lines of it, as many
/// at a time as the processor prefetches.
const STREAMED_SIDE: usize = 32;
const STREAMED_STEP: usize = 32;
const STREAMED_LINE_BYTES: usize = 8 << 10;
/// A streamed split is at least this many times as long as the short side, so that it reads far
/// more than it stores.
const STREAMED_SPLIT: usize = 16;

pub struct MacroTiles {
    pub tiles: Tiles,
    pub order: Order,
    pub split_length: usize,
    pub tiles_per_chunk: usize,
    /// The memory for the splits' partial sums, if there are several splits.
    pub partial_bytes: usize,
}

/// How one macro tile is multiplied.
#[derive(Clone, Copy)]
pub struct Order {
    /// Whether the tile is transposed: vectors lie down its columns, and operand A is packed.
    pub is_transposed: bool,
    /// The most terms to take at a time.
    pub step: usize,
}

impl Order {
    fn choose(&Problem { rows, columns, depth, left, right, .. }: &Problem) -> Self {
        let (short, long) = (rows.min(columns), rows.max(columns));
        if depth < LONG_SUMS || short > SHORT_SIDE || long <= SHORT_SIDE {
            return Self { is_transposed: false, step: depth };
        }
        // The larger operand is read in place if it is contiguous along the sums, or else packed.
        let is_deep = if rows == long { left.is_deep } else { right.is_deep };
        let step = if !is_deep && short <= STREAMED_SIDE { STREAMED_STEP } else { depth };
        Self { is_transposed: is_deep == (columns == long), step }
    }
}

impl MacroTiles {
    pub fn choose(kernel: &Kernel, sizes: &LaunchSizes, limits: &Limits) -> Option<Self> {
        let (problem, (_, matmul)) = (Problem::of(kernel, sizes)?, kernel.matmul()?);
        let (order, depth) = (Order::choose(&problem), problem.depth);
        let (sides, longest) =
            ([problem.rows, problem.columns], STREAMED_LINE_BYTES / problem.sum_size());
        let ([rows, columns], min_split_length) = match order.step < depth {
            true => (
                sides.map(|side| side.div_ceil(side.div_ceil(longest))),
                STREAMED_SPLIT * sides[0].min(sides[1]),
            ),
            false => (tile_sides(&problem), MIN_SPLIT_LENGTH),
        };
        let tiles = Tiles::unstaged(matmul.row_axis, rows, columns);

        let (count, work) = (tiles.count(sizes), tiles.area().saturating_mul(depth));
        let split_bytes = (count * tiles.area()).saturating_mul(problem.sum_size());
        let split_k = (WANTED_TILES / count).min(work / MIN_WORK).min(depth / min_split_length);
        let split_k = split_k.min(limits.max_partial_bytes / split_bytes).max(1);
        // A power of two of splits divides evenly among a power of two of threads.
        let split_k = 1 << split_k.ilog2();
        let (split_length, tiles_per_chunk) =
            (depth.div_ceil(split_k), (MIN_WORK * split_k / work).max(1));
        let partial_bytes = if split_k > 1 { split_k * split_bytes } else { 0 };
        Some(Self { tiles, order, split_length, tiles_per_chunk, partial_bytes })
    }
}

fn tile_sides(&Problem { batch, rows, columns, depth, .. }: &Problem) -> [usize; 2] {
    let lengths = [rows, columns];
    let mut cuts = lengths.map(|length| length.div_ceil(MAX_SIDE));
    loop {
        let side = |axis: usize| {
            lengths[axis].div_ceil(cuts[axis]).next_multiple_of(GRAIN[axis]).min(lengths[axis])
        };
        let [rows, columns] = [0, 1].map(side);
        let is_large = rows.max(columns) >= 2 * MIN_SIDE
            && (rows * columns).saturating_mul(depth) >= 2 * MIN_WORK;
        if !is_large || batch * cuts[0] * cuts[1] >= WANTED_TILES {
            return [rows, columns];
        }
        cuts[usize::from(columns >= rows)] *= 2;
    }
}
