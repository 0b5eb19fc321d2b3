//! How the CPU runs a kernel that has a matrix product. No choice depends on the number of threads,
//! so neither does any result.
//!
//! A thread takes a *slab*: one tile of the results, and one part of the length of their sums.

use super::{Problem, Tiles};
use crate::ir::{Kernel, LaunchSizes, Limits};

/// A tile packs its own copy of each factor, which takes less of its time the larger it is.
const MAX_SIDE: usize = 1024;
const MIN_SIDE: usize = 256;
/// Tiles are halved, and then sums are split, until there are this many slabs.
const WANTED_TILES: usize = 32;
/// Multiply-adds that repay handing them to another thread.
const MIN_WORK: usize = 1 << 21;
const MIN_PART_LENGTH: usize = 2048;
/// Tiles of this many rows and columns are whole tiles of registers for every loop.
const GRAIN: [usize; 2] = [12, 64];

/// With a side this short, a product takes about as long as reading its larger factor does, if
/// its sums are long enough to hide the rest.
const SHORT_SIDE: usize = 128;
const LONG_SUMS: usize = 256;
/// With one this short, it pays to read whole lines of that factor, as many at a time as the
/// processor prefetches.
const STREAMED_SIDE: usize = 32;
const STREAMED_STEP: usize = 32;
const STREAMED_LINE_BYTES: usize = 8 << 10;
/// A part of it is this many times as long as that side, so that it reads far more than it stores.
const STREAMED_PART: usize = 16;

pub struct MacroTiles {
    pub tiles: Tiles,
    pub order: Order,
    pub split_length: usize,
    pub tiles_per_chunk: usize,
    /// The room for the parts' sums, if there are several.
    pub partial_bytes: usize,
}

/// How one slab is multiplied.
#[derive(Clone, Copy)]
pub struct Order {
    /// Whether vectors lie down the columns of the sums, so that the left factor is the packed one.
    pub is_turned: bool,
    /// The most terms to take at a time.
    pub step: usize,
}

impl Order {
    fn choose(&Problem { rows, columns, depth, left, right, .. }: &Problem) -> Self {
        let (short, long) = (rows.min(columns), rows.max(columns));
        if depth < LONG_SUMS || short > SHORT_SIDE || long <= SHORT_SIDE {
            return Self { is_turned: false, step: depth };
        }
        // The larger factor is read where it lies if it is deep, and is the packed one otherwise.
        let is_deep = if rows == long { left.is_deep } else { right.is_deep };
        let step = if !is_deep && short <= STREAMED_SIDE { STREAMED_STEP } else { depth };
        Self { is_turned: is_deep == (columns == long), step }
    }
}

impl MacroTiles {
    pub fn choose(kernel: &Kernel, sizes: &LaunchSizes, limits: &Limits) -> Option<Self> {
        let (problem, (_, matmul)) = (Problem::of(kernel, sizes)?, kernel.matmul()?);
        let (order, depth) = (Order::choose(&problem), problem.depth);
        let (sides, longest) =
            ([problem.rows, problem.columns], STREAMED_LINE_BYTES / problem.sum_size());
        let ([rows, columns], least_part) = match order.step < depth {
            true => (
                sides.map(|side| side.div_ceil(side.div_ceil(longest))),
                STREAMED_PART * sides[0].min(sides[1]),
            ),
            false => (tile_sides(&problem), MIN_PART_LENGTH),
        };
        let tiles = Tiles::unstaged(matmul.row_axis, rows, columns);

        let (count, work) = (tiles.count(sizes), tiles.area().saturating_mul(depth));
        let part_bytes = (count * tiles.area()).saturating_mul(problem.sum_size());
        let parts = (WANTED_TILES / count).min(work / MIN_WORK).min(depth / least_part);
        let parts = parts.min(limits.max_partial_bytes / part_bytes).max(1);
        // An even share for each of a power of two of threads.
        let parts = 1 << parts.ilog2();
        let (split_length, tiles_per_chunk) =
            (depth.div_ceil(parts), (MIN_WORK * parts / work).max(1));
        let partial_bytes = if parts > 1 { parts * part_bytes } else { 0 };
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
