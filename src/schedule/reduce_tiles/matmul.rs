//! How the CPU runs a kernel that reduces a matmul.
//!
//! A thread takes some of the matmul's rows through one split of its columns. It multiplies one tile after another,
//! and reduces each while it is in the cache. Only the columns of the tiles and splits decide how a result is rounded.

use super::{MAX_TILE_AREA, ReduceTiles, level_len};
use crate::ir::{Kernel, LaunchSizes};
use crate::schedule::{Order, Problem, Tiles};

/// The bytes in a row of a tile's sums, and the most rows. Each tile packs the right operand for its rows.
const ROW_BYTES: usize = 2 << 10;
const MAX_ROWS: usize = 192;
/// A tile's rows are a multiple of this, and so of a row block.
const ROW_GRAIN: usize = 96;
const ROW_BLOCK: usize = 32;
/// Columns are split until there are this many units.
const WANTED_UNITS: usize = 64;

impl ReduceTiles {
    pub(super) fn for_matmul(kernel: &Kernel, sizes: &LaunchSizes, problem: &Problem) -> Self {
        const { assert!(ROW_BLOCK * ROW_BYTES / 4 <= MAX_TILE_AREA) };
        let ([row_axis, last_axis], kept_rank) = (kernel.matmul_axes(), kernel.kept_rank);
        let across = problem.columns.div_ceil(ROW_BYTES / problem.sum_size());
        let tile_length =
            problem.columns.div_ceil(across).next_multiple_of(64).min(problem.columns);
        let across = problem.columns.div_ceil(tile_length);
        let down = |rows| problem.batch * problem.rows.div_ceil(rows);
        let rows = if down(MAX_ROWS) * across >= WANTED_UNITS { MAX_ROWS } else { ROW_GRAIN };
        let split_length = across.div_ceil(WANTED_UNITS.div_ceil(down(rows))) * tile_length;

        // Where each of the matmul's rows is a whole row of the reduction, and the next follows it, several go together.
        let is_in_order = kept_rank == last_axis && row_axis + 1 == last_axis;
        let (row_block, row_run) = if is_in_order { (ROW_BLOCK, problem.rows) } else { (1, 1) };
        Self {
            is_outer: false,
            is_direct: vec![false],
            holds_rows: false,
            row_block,
            split_length,
            tile_length,
            run_length: tile_length,
            row_block_count: sizes.row_count() / row_run * row_run.div_ceil(row_block),
            split_count: sizes.reduce_length / problem.columns
                * problem.columns.div_ceil(split_length),
            stack_len: 3 * level_len(row_block),
            copies: 1,
            row_run,
            unit_work: (rows * split_length).saturating_mul(problem.depth),
            min_chunk: 1,
            positions: sizes.clone(),
            rows: sizes.over(&Vec::from_iter(0..kept_rank)),
            staging: None,
            regions: Vec::new(),
            is_by_region: false,
            matmul: Some((Tiles::unstaged(row_axis, rows, tile_length), Order::choose(problem))),
        }
    }
}
