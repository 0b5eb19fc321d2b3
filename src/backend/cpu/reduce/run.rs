//! Shares the row blocks and splits of a launch among threads.

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::super::parallel;
use super::super::run::Traffic;
use super::super::staging;
use super::phases::Phases;
use super::program::{Pass, Reduce, ReduceProgram};
use super::worker::{ReduceWorker, Submatrix};
use crate::backend::Bindings;
use crate::ir::LaunchSizes;
use crate::schedule::ReduceTiles;

/// A launch whose bindings meet the requirements of [`ReduceProgram::run`].
///
/// A thread's scratch memory has the program's buffers, the stacks of states, the passes' workers for each
/// region, and last any staged tile.
pub struct BoundLaunch<'a> {
    pub program: &'a ReduceProgram,
    /// The program's `passes` or its `holding_passes`, whichever suit the tiles.
    pub passes: &'a [Pass],
    pub sizes: &'a LaunchSizes,
    pub tiles: &'a ReduceTiles,
    pub bindings: &'a Bindings,
    pub traffic: Traffic,
    /// Whether the last pass puts its results straight into the outputs, and so needs no phase after it.
    pub stores_results: bool,
}

/// The state of each reduction for each split of each row. No two threads write the same state.
pub struct Partials {
    start: AtomicPtr<u8>,
    row_count: usize,
    split_count: usize,
    /// Only its room is used, since every state is written before it is read.
    _words: Vec<u64>,
}

impl Partials {
    pub fn new(program: &ReduceProgram, row_count: usize, split_count: usize) -> Self {
        let bytes = program.state_bytes * row_count * split_count;
        let mut words = Vec::<u64>::with_capacity(bytes / size_of::<u64>());
        Self {
            start: AtomicPtr::new(words.as_mut_ptr().cast()),
            row_count,
            split_count,
            _words: words,
        }
    }

    /// The splits of a row block follow each other.
    pub fn at(&self, reduction: &Reduce, rows: &Range<usize>, split: usize) -> *mut u8 {
        let earlier = reduction.states_before * self.row_count * self.split_count;
        let index = rows.start * self.split_count + split * rows.len();
        self.start
            .load(Ordering::Relaxed)
            .wrapping_add(earlier + index * reduction.loops.state_size)
    }
}

impl ReduceProgram {
    /// # Safety
    /// As for [`CpuProgram::run`](super::super::CpuProgram::run).
    pub unsafe fn run(&self, sizes: &LaunchSizes, tiles: &ReduceTiles, bindings: &Bindings) {
        let program = if tiles.regions.is_empty() { self } else { self.in_regions() };
        let is_packed = |access| tiles.rows.count == 1 || tiles.rows.strides[access].is_contiguous;
        let launch = BoundLaunch {
            program,
            passes: if tiles.holds_rows { &program.holding_passes } else { &program.passes },
            sizes,
            tiles,
            bindings,
            traffic: Traffic::of(&program.rows[0].program, sizes, bindings),
            stores_results: program.only_stores_results
                && program.kernel.row_stores.iter().all(|store| is_packed(store.access)),
        };
        // SAFETY: the caller vouches for the bindings.
        unsafe {
            match (&self.scan, tiles.split_count) {
                (Some(_), _) => launch.scan(),
                _ if self.product.is_some() => launch.reduce_matmul(),
                (None, 1) => launch.reduce_whole_rows(),
                (None, _) => launch.reduce_splits(),
            }
        }
    }
}

impl BoundLaunch<'_> {
    pub fn passes_start(&self) -> usize {
        self.program.buffer_bytes + self.program.state_bytes * self.tiles.stack_len
    }

    /// Finishes the reductions of a pass, and computes what follows from them for each row.
    #[inline(always)]
    pub unsafe fn finish(
        &self,
        worker: &mut ReduceWorker<'_>,
        (pass, rows): (usize, &Range<usize>),
        states_of: impl Fn(&ReduceWorker<'_>, &Reduce) -> *mut u8,
    ) {
        // SAFETY: the caller vouches for the states.
        unsafe {
            for reduction in &self.passes[pass].reductions {
                worker.finish(reduction, states_of(worker, reduction), rows.clone());
            }
            if !self.stores_results || pass + 1 < self.passes.len() {
                worker.phases.compute_rows(pass + 1, rows.clone());
            }
        }
    }

    unsafe fn reduce_whole_rows(&self) {
        // SAFETY: each phase runs after those whose results it reads.
        self.share(1, self.tiles.unit_work, |worker, _, submatrix| unsafe {
            for pass in 0..self.passes.len() {
                worker.reduce(pass, submatrix.clone());
                self.finish(worker, (pass, &submatrix.rows), |worker, own| worker.states(own));
            }
        });
    }

    unsafe fn reduce_splits(&self) {
        let &ReduceTiles { split_count, unit_work, .. } = self.tiles;
        let partials = Partials::new(self.program, self.tiles.rows.count, split_count);
        // SAFETY: no two submatrices share a state.
        self.share(split_count, unit_work, |worker, split, submatrix| unsafe {
            let rows = submatrix.rows.clone();
            worker.reduce(0, submatrix);
            for own in &self.passes[0].reductions {
                let bytes = rows.len() * own.loops.state_size;
                partials.at(own, &rows, split).copy_from_nonoverlapping(worker.states(own), bytes);
            }
        });
        // SAFETY: every split of every row has its state.
        unsafe { self.merge(&partials) };
    }

    /// Merges the states of each row's splits, and finishes the rows.
    pub unsafe fn merge(&self, partials: &Partials) {
        let &ReduceTiles { split_count, row_block, .. } = self.tiles;
        let merging_work = self.program.state_bytes * row_block * split_count;
        // SAFETY: the caller vouches for the states.
        self.share(1, merging_work, |worker, _, Submatrix { rows, .. }| unsafe {
            self.finish(worker, (0, &rows), |_, own| {
                let states = partials.at(own, &rows, 0);
                own.loops.merge_pairwise(states, split_count, rows.len());
                states
            });
        });
    }

    unsafe fn scan(&self) {
        let &ReduceTiles { split_count, row_block, unit_work, .. } = self.tiles;
        let reduction @ Reduce { loops, .. } = &self.passes[0].reductions[0];
        // For each split but the last, the state of all the row up to its end.
        let totals = Partials::new(self.program, self.tiles.rows.count, split_count - 1);
        let empty = Partials::new(self.program, row_block, 1);
        let empty = || empty.at(reduction, &(0..row_block), 0);
        // SAFETY: each submatrix has its own states, and no thread writes them once they are merged.
        unsafe {
            loops.start.run(empty(), [empty().cast_const(); 3], row_block);
            if split_count > 1 {
                // A reduction would be quicker, but would not round as the scan of the split does.
                self.share(split_count, unit_work, |worker, split, submatrix| {
                    if split + 1 < split_count {
                        let (to, rows) =
                            (totals.at(reduction, &submatrix.rows, split), submatrix.rows.len());
                        to.copy_from_nonoverlapping(
                            worker.scan(submatrix, empty(), false),
                            rows * loops.state_size,
                        );
                    }
                });
                for rows in (0..self.tiles.row_block_count).map(|own| self.tiles.rows_of(own)) {
                    let at = |split| totals.at(reduction, &rows, split);
                    for split in 1..split_count - 1 {
                        loops.merge.run(at(split), [at(split - 1).cast_const(); 3], rows.len());
                    }
                }
            }
            self.share(split_count, unit_work, |worker, split, submatrix| {
                let before =
                    split.checked_sub(1).map(|own| totals.at(reduction, &submatrix.rows, own));
                worker.scan(submatrix, before.unwrap_or_else(empty), true);
            });
        }
    }

    /// Calls `run`, on some thread, for each split of each row block, which takes so much `work`. The per-row
    /// values that precede the first pass are computed before each call.
    fn share(
        &self,
        split_count: usize,
        work: usize,
        run: impl Fn(&mut ReduceWorker<'_>, usize, Submatrix) + Sync,
    ) {
        let Self { program, sizes, tiles, .. } = *self;
        let (length, units) = (sizes.reduce_length, tiles.row_block_count * split_count);
        let split_length = if split_count == 1 { length } else { tiles.split_length };
        let bytes = self.passes_start()
            + tiles.regions.len().max(1) * program.pass_bytes
            + tiles.staging.as_ref().map_or(0, staging::buffer_bytes);
        parallel::share(units, parallel::even_chunks(units, work).max(tiles.min_chunk), |chunks| {
            self.traffic.with_scratch(bytes, |scratch| {
                let mut worker =
                    ReduceWorker { launch: self, scratch, phases: Phases::new(self, scratch) };
                for unit in chunks.flatten() {
                    let (rows, split) = (tiles.rows_of(unit / split_count), unit % split_count);
                    let columns = split * split_length..length.min((split + 1) * split_length);
                    // SAFETY: the rows are one row block.
                    unsafe { worker.phases.compute_rows(0, rows.clone()) };
                    run(&mut worker, split, Submatrix { rows, columns });
                }
            });
        });
    }
}
