//! How the CPU runs a kernel that reduces or scans. No choice depends on the number of threads, so
//! neither does any result.
//!
//! A thread takes a *unit*, which is a *row block* or one *split* of the block's length, and
//! reduces it one cache-sized *tile* at a time. A tile's *lines* follow memory. To sum the rows of
//! a row-major matrix (an inner reduction), each line is a piece of one row. In an outer reduction,
//! each line has one element from every row of the block.

mod matmul;

use std::cmp::Ordering;
use std::ops::Range;

use ndexpr_simd::reduce::{BUSY_BYTES, COLUMNS_AT_ONCE, ROWS_AT_ONCE};
use ndexpr_simd::streaming::CACHE_LINE;

use super::partition::{Region, regions};
use super::streams::Streams;
use super::{Order, Problem, Tiles};
use crate::ir::{
    DType, Definition, Kernel, LaunchSizes, Pass, ReducePasses, Reducer, Strides, ValueId,
};

/// Positions in a tile whose operands are computed first. They stay in the L1 or L2 cache.
const TILE_AREA: usize = 4096;
/// A tile may be this large where that keeps a row whole between passes.
pub const MAX_TILE_AREA: usize = 16_384;
/// An error grows with the length of a chain of additions, so these bound what one state takes in.
const MAX_LINE_LENGTH: usize = 8192;
const MAX_COLUMNS_PER_STATE: usize = 256;
pub const MAX_ROW_BLOCK: usize = 4096;
/// The length of a line where a tile needs many, to read a transposed input in whole cache lines.
const STAGED_LINE: usize = 256;
/// A chunk seldom ends with a staged tile, so it wastes part of its last one.
const TILES_PER_CHUNK: usize = 2;
/// Positions that repay handing them to another thread.
const UNIT_AREA: usize = 1 << 15;
/// Positions that stay in the L2 cache from one pass to the next.
const CACHED_AREA: usize = 1 << 16;
const MIN_OUTER_ROW_BLOCK: usize = 64;
/// Each run of positions has a cost, which one this short does not repay.
const SHORT_RUN: usize = 8;
/// Fewer rows than this make too small a row block.
const MIN_ROW_RUN: usize = 16;
/// A row block that is read in place spans a page.
const DIRECT_ROW_BLOCK: usize = 1024;
/// The fewest columns of an outer reduction that one call reads in place.
const DIRECT_COLUMNS: usize = 64;
/// With fewer row blocks than this, rows are split.
const WANTED_UNITS: usize = 128;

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
    /// The most columns that are reduced into new states. Those are then merged pairwise.
    pub run_length: usize,
    pub row_block_count: usize,
    pub split_count: usize,
    /// The states that a thread needs for each reduction, to merge the runs of a split.
    pub stack_len: usize,
    /// How many states each row has, which take its columns in turn. With few rows, that makes a tile
    /// an outer reduction of a good width.
    pub copies: usize,
    /// The rows come in *runs* of this many, which no row block crosses.
    row_run: usize,
    /// The bytes that a unit moves, plus its cost.
    pub unit_work: usize,
    /// The fewest units that a thread should take at a time.
    pub min_chunk: usize,
    /// The launch's sizes with the axes in the order of the lines, and with the kept axes alone.
    pub positions: LaunchSizes,
    pub rows: LaunchSizes,
    /// How a kernel of one pass stages the loads that cut across its lines, by the axes of `positions`.
    pub staging: Option<Tiles>,
    /// The regions of `positions`, if the passes have a use for any. Each has the strides that give its
    /// positions their numbers in the launch, and those that give their rows.
    pub regions: Vec<(Region, [Strides; 2])>,
    /// Whether the positions are numbered one region after another, which spares copies. Only a single row
    /// whose columns have no meaning can be put in that order.
    pub is_by_region: bool,
    /// If a matmul is reduced, the tiles in which it is multiplied.
    pub matmul: Option<(Tiles, Order)>,
}

impl ReduceTiles {
    pub fn choose(kernel: &Kernel, sizes: &LaunchSizes) -> Self {
        if let Some(problem) = Problem::of(kernel, sizes) {
            return Self::for_matmul(kernel, sizes, &problem);
        }
        let (analysis, is_outer) = (ReducePasses::of(kernel), is_outer_reduction(kernel, sizes));
        let (row_count, length) = (sizes.row_count(), sizes.reduce_length);
        let has_one_pass = analysis.passes.len() == 1;
        let is_direct = Vec::from_iter(
            analysis
                .passes
                .iter()
                .map(|pass| reads_in_place(kernel, sizes, pass, is_outer, has_one_pass)),
        );
        let (kept, reduced) = (0..kernel.kept_rank, kernel.kept_rank..kernel.rank);
        let order = Vec::from_iter(if is_outer {
            reduced.chain(kept.clone())
        } else {
            kept.clone().chain(reduced)
        });
        let (positions, rows) = (sizes.over(&order), sizes.over(&Vec::from_iter(kept)));

        let staging = (Streams::of(kernel, sizes).crosswise_axis(is_outer))
            .filter(|_| has_one_pass && is_direct == [false])
            .and_then(|_| Tiles::for_cpu(kernel, &positions));
        // How the positions in a row of a staged tile compare with those in a whole line.
        let line_length = if is_outer { row_count } else { length };
        let staged_row =
            staging.as_ref().map(|own| positions.count_after(own.row_axis).cmp(&line_length));

        let copies = match staging {
            None => copies_of_states(kernel, sizes, &analysis, (is_outer, &is_direct)),
            Some(_) => 1,
        };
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
            (true, true) if kernel.rank > kernel.kept_rank + 1 => {
                (DIRECT_ROW_BLOCK, sizes.row_length())
            }
            (true, true) => {
                let columns = (UNIT_AREA / row_count).next_power_of_two();
                (DIRECT_ROW_BLOCK, columns.clamp(DIRECT_COLUMNS, MAX_COLUMNS_PER_STATE * copies))
            }
            (true, false) => {
                // Lines that a tile cuts short are computed one by one, so they must be long enough to repay a start.
                let is_cut = row_count > TILE_AREA / COLUMNS_AT_ONCE;
                let (area, cached) = match has_one_pass {
                    true => (if is_cut { MAX_TILE_AREA } else { TILE_AREA }, MAX_ROW_BLOCK),
                    false => (TILE_AREA, (CACHED_AREA / length).max(MIN_OUTER_ROW_BLOCK)),
                };
                let row_block = (area / COLUMNS_AT_ONCE.min(length)).min(cached).min(row_count);
                (row_block, (area / row_block).min(MAX_COLUMNS_PER_STATE * copies))
            }
        };
        let row_run =
            if is_direct == [true] { sizes.extents[kernel.kept_rank - 1] } else { row_count };
        // Blocks of equal sizes share out evenly.
        let blocks_in_run = row_run.div_ceil(row_block);
        let row_block = row_run
            .div_ceil(blocks_in_run)
            .next_multiple_of(COLUMNS_AT_ONCE)
            .min(row_block)
            .min(row_run);
        let row_block_count = row_count / row_run * row_run.div_ceil(row_block);
        let most_splits =
            if has_one_pass || kernel.scans() { WANTED_UNITS.div_ceil(row_block_count) } else { 1 };
        let split_length = length.div_ceil(most_splits).max(UNIT_AREA / row_block);
        let split_length = split_length.next_multiple_of(tile_length).min(length);

        let work = kernel.moved_types().map(DType::size).sum::<usize>() + kernel.cost() as usize;
        let holds_rows = analysis.passes.len() > 1 && !kernel.scans() && length <= tile_length;
        let copies = if is_outer || row_block == 1 { copies } else { 1 };
        let run_length = match is_outer || copies > 1 {
            true => (MAX_COLUMNS_PER_STATE * copies / tile_length).max(1) * tile_length,
            false => tile_length,
        };
        let levels = split_length.div_ceil(run_length).ilog2() as usize + 2;
        let mut tiles = Self {
            is_outer,
            is_direct,
            holds_rows,
            row_block,
            split_length,
            tile_length,
            run_length,
            row_block_count,
            split_count: length.div_ceil(split_length),
            stack_len: levels * level_len(row_block) + level_len(copies * row_block),
            copies,
            row_run,
            unit_work: work.saturating_mul(row_block * split_length),
            min_chunk: 1,
            positions,
            rows,
            staging: None,
            regions: Vec::new(),
            is_by_region: false,
            matmul: None,
        };
        match staging {
            Some(staging) => tiles.stage(staging, line_length),
            None => tiles.cut_into_regions(kernel, &analysis, &order),
        }
        tiles
    }

    #[inline]
    pub fn line_length(&self) -> usize {
        if self.is_outer { self.rows.count } else { self.positions.reduce_length }
    }

    /// The states from one level of a stack to the next.
    #[inline]
    pub fn level_len(&self) -> usize {
        level_len(self.row_block)
    }

    /// The rows of the row block with this number.
    #[inline]
    pub fn rows_of(&self, number: usize) -> Range<usize> {
        let blocks_in_run = self.row_run.div_ceil(self.row_block);
        let (run, top) =
            (number / blocks_in_run * self.row_run, number % blocks_in_run * self.row_block);
        run + top..run + self.row_run.min(top + self.row_block)
    }

    /// `order` has the kernel's axis for each of those of `positions`.
    fn cut_into_regions(&mut self, kernel: &Kernel, analysis: &ReducePasses<'_>, order: &[usize]) {
        let roots = Vec::from_iter(analysis.passes.iter().flat_map(|pass| &pass.roots).copied());
        let needed = analysis.recipe(&roots, |_| false).computed.into_iter();
        let Some(all) = regions(kernel, &self.positions, needed) else { return };
        let row_step = |&axis: &usize| {
            if axis < kernel.kept_rank { self.rows.count_after(axis) as i64 } else { 0 }
        };
        let rows = Strides::new(
            0,
            order.iter().map(row_step).collect(),
            Vec::new(),
            &self.positions.extents,
        );
        let numberings = [self.positions.row_major(0), rows];
        let mut reducers = kernel.values().filter_map(|(_, value)| value.definition.reducer());
        self.is_by_region =
            self.rows.count == 1 && !kernel.scans() && !reducers.any(Reducer::returns_index);
        let mut earlier = 0;
        let numbered = |region: Region| {
            let mut own = numberings.each_ref().map(|own| region.restrict(own));
            if self.is_by_region {
                own[0] = region.sizes.row_major(earlier);
                earlier += region.sizes.count;
            }
            (region, own)
        };
        self.regions = all.into_iter().map(numbered).collect();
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
            self.min_chunk =
                (TILES_PER_CHUNK * tiles.area()).div_ceil(self.row_block * self.split_length);
        }
        self.staging = (tiles.rows > 1).then_some(tiles);
    }
}

/// Room for so many states, in whole cache lines. A state has at least four bytes.
fn level_len(states: usize) -> usize {
    states.next_multiple_of(CACHE_LINE / 4)
}

/// Copies need a tile whose positions are consecutive in every operand, and take the rows in turn. They lose
/// track of columns, so they can't serve an `argmax`.
fn copies_of_states(
    kernel: &Kernel,
    sizes: &LaunchSizes,
    analysis: &ReducePasses<'_>,
    (is_outer, is_direct): (bool, &[bool]),
) -> usize {
    let is_packed = |&id: &ValueId| {
        let strides = &sizes.strides[kernel[id].definition.access().expect("it is a load")];
        kernel.kept_rank == 1 && strides.axis_strides[..] == [1, sizes.row_count() as i64]
    };
    let suits = |(pass, &is_direct): (&Pass, &bool)| {
        (!is_direct
            || is_outer && pass.roots.iter().all(is_packed)
            || !is_outer && analysis.passes.len() > 1)
            && pass.reductions.iter().all(|&id| !kernel.reduction(id).0.returns_index())
    };
    let rows = match is_outer {
        true => sizes.row_count(),
        false if sizes.reduce_length > TILE_AREA / 2 => 1,
        false => return 1,
    };
    // A kernel may only check indices along its reduced axes.
    let Some(&first) = analysis.passes.iter().flat_map(|pass| &pass.reductions).next() else {
        return 1;
    };
    let busy_states = BUSY_BYTES / kernel.reduction(first).1.size();
    let pays = rows * sizes.reduce_length >= busy_states * COLUMNS_AT_ONCE && !kernel.scans();
    match pays && analysis.passes.iter().zip(is_direct).all(suits) {
        true => busy_states.div_ceil(rows).next_power_of_two(),
        false => 1,
    }
}

/// Lines follow memory, unless the data is cached anyway and they would be a few positions long.
fn is_outer_reduction(kernel: &Kernel, sizes: &LaunchSizes) -> bool {
    let streams = Streams::of(kernel, sizes);
    let [kept_extent, reduced_extent] = [sizes.extents[kernel.kept_rank - 1], sizes.row_length()];
    if streams.overlap() {
        return kept_extent >= reduced_extent.min(8 * SHORT_RUN);
    }
    match streams.are_reread()
        && kept_extent.min(reduced_extent) <= SHORT_RUN
        && kept_extent.max(reduced_extent) >= 8 * SHORT_RUN
    {
        true => kept_extent > reduced_extent,
        false => streams.are_outer(),
    }
}

/// Whether a pass only reduces loads whose lines are contiguous in memory.
fn reads_in_place(
    kernel: &Kernel,
    sizes: &LaunchSizes,
    pass: &Pass,
    is_outer: bool,
    has_one_pass: bool,
) -> bool {
    let step_of = |id: ValueId| match kernel[id].definition {
        Definition::Load { access, guard: None, .. }
            if sizes.strides[access].term_strides.is_empty() =>
        {
            Some(sizes.strides[access].axis_strides[kernel.kept_rank - usize::from(is_outer)])
        }
        _ => None,
    };
    // One operand of an outer dot product may be the same all along a line.
    let lies_in_lines = |&reduction: &ValueId| {
        let steps = Vec::from_iter(kernel.operands(reduction).into_iter().map(step_of));
        steps.contains(&Some(1))
            && steps.iter().all(|&step| step == Some(1) || is_outer && step == Some(0))
    };
    // With several kept axes, only a kernel of one pass has row blocks that keep to the last.
    let has_long_runs =
        kernel.kept_rank == 1 || has_one_pass && sizes.extents[kernel.kept_rank - 1] >= MIN_ROW_RUN;
    // Too few to be read side by side, they are quicker with copies of their states.
    let is_few_long_sums = !is_outer
        && sizes.row_count() < ROWS_AT_ONCE
        && sizes.reduce_length >= TILE_AREA
        && pass.reductions.iter().all(|&id| kernel.is_float_sum(id));
    // With several reduced axes, each tile of an outer reduction can be the whole of the last.
    let has_plain_tiles = kernel.rank == kernel.kept_rank + 1
        || is_outer && has_one_pass && (2..=MAX_COLUMNS_PER_STATE).contains(&sizes.row_length());
    has_plain_tiles
        && has_long_runs
        && !pass.stores
        && !is_few_long_sums
        && pass.roots.iter().all(|&id| step_of(id).is_some())
        && pass.reductions.iter().all(lies_in_lines)
}
