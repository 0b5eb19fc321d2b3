//! How the CPU runs a kernel that reduces or scans. No choice depends on the number of threads, so
//! neither does any result.
//!
//! A thread takes a *unit*, which is a *row block* or one *split* of the block's length, and
//! reduces it one cache-sized *tile* at a time. A tile's *lines* follow memory. To sum the rows of
//! a row-major matrix (an inner reduction), each line is a piece of one row. In an outer reduction,
//! each line has one element from every row of the block.

use std::cmp::Ordering;

use ndexpr_simd::reduce::{COLUMNS_AT_ONCE, ROWS_AT_ONCE};

use super::Tiles;
use super::streams::Streams;
use crate::ir::{DType, Definition, Kernel, LaunchSizes, Pass, ReducePasses, ValueId};

/// Positions in a tile whose operands are computed first. They stay in the L1 or L2 cache.
const TILE_AREA: usize = 4096;
/// A tile may be this large where that keeps a row whole between passes.
pub const MAX_TILE_AREA: usize = 16_384;
/// An error grows with the length of a chain of additions, so these bound what one state takes in.
const MAX_LINE_LENGTH: usize = 8192;
pub const MAX_COLUMNS_PER_STATE: usize = 256;
pub const MAX_ROW_BLOCK: usize = 4096;
/// The length of a line where a tile needs many, to read a transposed input in whole cache lines.
const STAGED_LINE: usize = 256;
/// A chunk seldom ends with a staged tile, so it wastes part of its last one.
const TILES_PER_CHUNK: usize = 2;
/// Positions that repay handing them to another thread.
const UNIT_AREA: usize = 1 << 16;
/// Positions that stay in the L2 cache from one pass to the next.
const CACHED_AREA: usize = 1 << 16;
const MIN_OUTER_ROW_BLOCK: usize = 64;
/// Each run of positions has a cost, which one this short does not repay.
const SHORT_RUN: usize = 8;
/// With fewer row blocks than this, rows are split.
const WANTED_UNITS: usize = 256;

pub struct ReduceTiles {
    /// Whether this is an outer reduction, whose lines are columns.
    pub is_outer: bool,
    /// For each pass, whether its reductions' operands are read in place.
    pub is_direct: Vec<bool>,
    /// Whether one tile covers a row block, so that values can be kept between passes.
    pub holds_rows: bool,
    /// The most rows in a row block, and the most columns in a split and in a tile.
    pub row_block: usize,
    pub split_length: usize,
    pub tile_length: usize,
    /// How many units a thread takes at a time.
    pub units_per_chunk: usize,
    /// The launch's sizes with the axes in the order of the lines, and with the kept axes alone.
    pub positions: LaunchSizes,
    pub rows: LaunchSizes,
    /// How a kernel of one pass stages the loads that cut across its lines, by the axes of `positions`.
    pub staging: Option<Tiles>,
}

impl ReduceTiles {
    pub fn choose(kernel: &Kernel, sizes: &LaunchSizes) -> Self {
        let (analysis, is_outer) = (ReducePasses::of(kernel), is_outer_reduction(kernel, sizes));
        let (row_count, length) = (sizes.row_count(), sizes.reduce_length);
        let has_one_pass = analysis.passes.len() == 1;
        let is_direct = Vec::from_iter(
            analysis.passes.iter().map(|pass| reads_in_place(kernel, sizes, pass, is_outer)),
        );
        let (kept, reduced) = (0..kernel.kept_rank, kernel.kept_rank..kernel.rank);
        let order =
            if is_outer { reduced.chain(kept.clone()) } else { kept.clone().chain(reduced) };
        let (positions, rows) =
            (sizes.over(&Vec::from_iter(order)), sizes.over(&Vec::from_iter(kept)));

        let staging = (Streams::of(kernel, sizes).crosswise_axis(is_outer))
            .filter(|_| has_one_pass && is_direct == [false])
            .and_then(|_| Tiles::for_cpu(kernel, &positions));
        // How the positions in a row of a staged tile compare with those in a whole line.
        let line_length = if is_outer { row_count } else { length };
        let staged_row =
            staging.as_ref().map(|own| positions.count_after(own.row_axis).cmp(&line_length));

        let (row_block, tile_length) = match (is_outer, is_direct == [true]) {
            (false, _) if staged_row == Some(Ordering::Equal) && length > STAGED_LINE => {
                (MAX_TILE_AREA / STAGED_LINE, STAGED_LINE)
            }
            (true, _) if staged_row.is_some_and(Ordering::is_ne) => {
                let row_block = MAX_ROW_BLOCK.min(row_count);
                (row_block, (MAX_TILE_AREA / row_block).min(MAX_COLUMNS_PER_STATE))
            }
            // So few rows are cut into a piece for each stream, and each piece has its own state.
            (false, true) if row_count < ROWS_AT_ONCE => {
                (row_count, ROWS_AT_ONCE * MAX_LINE_LENGTH)
            }
            (false, true) => (
                (UNIT_AREA / length).next_power_of_two().clamp(ROWS_AT_ONCE, MAX_ROW_BLOCK),
                MAX_LINE_LENGTH,
            ),
            (false, false) if length > TILE_AREA && !has_one_pass && !kernel.scans() => {
                (1, MAX_TILE_AREA)
            }
            (false, false) => ((TILE_AREA / length).max(1), TILE_AREA),
            (true, true) => (MAX_ROW_BLOCK, MAX_COLUMNS_PER_STATE),
            (true, false) => {
                let widest = TILE_AREA / COLUMNS_AT_ONCE.min(length);
                let cached = if has_one_pass {
                    widest
                } else {
                    (CACHED_AREA / length).max(MIN_OUTER_ROW_BLOCK)
                };
                let row_block = widest.min(cached).min(row_count);
                (row_block, (TILE_AREA / row_block).min(MAX_COLUMNS_PER_STATE))
            }
        };
        let (row_block, row_blocks) = (row_block.min(row_count), row_count.div_ceil(row_block));
        let most_splits =
            if has_one_pass || kernel.scans() { WANTED_UNITS.div_ceil(row_blocks) } else { 1 };
        let split_length = length.div_ceil(most_splits).max(UNIT_AREA / row_block);
        let split_length = split_length.next_multiple_of(tile_length).min(length);

        let work = kernel.moved_types().map(DType::size).sum::<usize>() + kernel.cost() as usize;
        let units_per_chunk = (UNIT_AREA * 8 / work.max(1) / (row_block * split_length)).max(1);
        let holds_rows = analysis.passes.len() > 1 && !kernel.scans() && length <= tile_length;
        let mut tiles = Self {
            is_outer,
            is_direct,
            holds_rows,
            row_block,
            split_length,
            tile_length,
            units_per_chunk,
            positions,
            rows,
            staging: None,
        };
        staging.into_iter().for_each(|staging| tiles.stage(staging, line_length));
        tiles
    }

    /// Fits the staged tiles to the order in which a thread meets the positions, so that it uses all
    /// that it stages. Where no tile of several rows would do, nothing is staged.
    fn stage(&mut self, mut tiles: Tiles, line_length: usize) {
        let pitch = self.positions.count_after(tiles.row_axis);
        let run = if self.is_outer { self.row_block } else { self.tile_length };
        if pitch == line_length {
            tiles.reshape(run.min(pitch), tiles.rows);
        } else if self.is_outer && run < line_length {
            // The thread leaves each line after one run.
            tiles.reshape(pitch, run / pitch);
        } else {
            // Consecutive units follow one another in memory, so a chunk can take several tiles.
            tiles.reshape(pitch, tiles.rows);
            let units =
                (TILES_PER_CHUNK * tiles.area()).div_ceil(self.row_block * self.split_length);
            self.units_per_chunk = self.units_per_chunk.max(units);
        }
        self.staging = (tiles.rows > 1).then_some(tiles);
    }
}

/// Lines follow memory, unless the data is cached anyway and they would be a few positions long.
fn is_outer_reduction(kernel: &Kernel, sizes: &LaunchSizes) -> bool {
    let streams = Streams::of(kernel, sizes);
    let [kept_extent, reduced_extent] = [sizes.extents[kernel.kept_rank - 1], sizes.row_length()];
    match streams.are_reread()
        && kept_extent.min(reduced_extent) <= SHORT_RUN
        && kept_extent.max(reduced_extent) >= 8 * SHORT_RUN
    {
        true => kept_extent > reduced_extent,
        false => streams.are_outer(),
    }
}

/// Whether a pass only reduces loads whose lines are contiguous in memory.
fn reads_in_place(kernel: &Kernel, sizes: &LaunchSizes, pass: &Pass, is_outer: bool) -> bool {
    let lies_in_lines = |&id: &ValueId| {
        let Definition::Load { access, guard: None, .. } = kernel[id].definition else {
            return false;
        };
        let strides = &sizes.strides[access];
        // Only the second operand of a dot product may be the same all along a line.
        let is_second_operand = || {
            is_outer && pass.reductions.iter().all(|&reduction| kernel.operands(reduction)[0] != id)
        };
        let step = strides.axis_strides[usize::from(!is_outer)];
        strides.term_strides.is_empty() && (step == 1 || step == 0 && is_second_operand())
    };
    kernel.rank == 2 && !pass.stores && pass.roots.iter().all(lies_in_lines)
}
