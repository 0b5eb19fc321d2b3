//! How the CPU runs a kernel that has a matrix product. No choice depends on the number of threads,
//! so neither does any result.
//!
//! A thread takes a *slab*: one tile of the results, and one part of the length of their sums.

use super::{Problem, Tiles};
use crate::ir::{Geometry, Kernel};

/// A tile packs its own copy of each factor, which takes less of its time the larger it is.
const MAX_SIDE: usize = 1024;
const MIN_SIDE: usize = 256;
/// Tiles are halved, and then sums are split, until there are this many slabs.
const WANTED_SLABS: usize = 32;
/// Multiply-adds that repay handing them to another thread.
const MIN_WORK: usize = 1 << 21;
const MIN_PART_LENGTH: usize = 2048;
/// Tiles of this many rows and columns are whole tiles of registers for every loop.
pub const SLAB_GRAIN: [usize; 2] = [12, 64];

pub struct Slabs {
    pub tiles: Tiles,
    pub part_length: usize,
    pub slabs_per_chunk: usize,
    /// The room for the parts' sums, if there are several.
    pub partial_bytes: usize,
}

impl Slabs {
    pub fn choose(kernel: &Kernel, geometry: &Geometry) -> Option<Self> {
        let (problem, (_, product)) = (Problem::of(kernel, geometry)?, kernel.product()?);
        let Problem { batch, rows, columns, depth, .. } = problem;
        let lengths = [rows, columns];
        let mut cuts = lengths.map(|length| length.div_ceil(MAX_SIDE));
        let sides = |cuts: [usize; 2]| {
            [0, 1].map(|axis| {
                lengths[axis]
                    .div_ceil(cuts[axis])
                    .next_multiple_of(SLAB_GRAIN[axis])
                    .min(lengths[axis])
            })
        };
        let work = |[rows, columns]: [usize; 2]| (rows * columns).saturating_mul(depth);
        while batch * cuts[0] * cuts[1] < WANTED_SLABS && work(sides(cuts)) >= 2 * MIN_WORK {
            let [rows, columns] = sides(cuts);
            if rows.max(columns) < 2 * MIN_SIDE {
                break;
            }
            cuts[usize::from(columns >= rows)] *= 2;
        }
        let [rows, columns] = sides(cuts);
        let tiles = Tiles::unstaged(product.row_axis, rows, columns);

        let (count, work) = (tiles.count(geometry), work([rows, columns]));
        let parts = (WANTED_SLABS / count).min(work / MIN_WORK).min(depth / MIN_PART_LENGTH).max(1);
        let part_length = depth.div_ceil(parts);
        let slabs_per_chunk = (MIN_WORK * parts / work).max(1);
        let partial_bytes =
            if parts > 1 { parts * count * tiles.area() * problem.sum_size() } else { 0 };
        Some(Self { tiles, part_length, slabs_per_chunk, partial_bytes })
    }
}
