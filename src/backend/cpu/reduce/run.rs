//! Shares the row blocks and splits of a launch among threads.

use std::sync::atomic::{AtomicPtr, Ordering};

use super::super::given::{Arrangement, Given};
use super::super::parallel::{self, Chunks};
use super::super::run::Traffic;
use super::super::staging::{self, Staging};
use super::super::worker::{TileBuffers, Worker};
use super::pairwise::PairwiseSum;
use super::program::{Pass, Phase, Reduce, ReduceProgram};
use super::worker::{ReduceWorker, Submatrix};
use crate::backend::Bindings;
use crate::ir::{Definition, LaunchSizes, ValueId};
use crate::schedule::ReduceTiles;

/// A launch whose bindings meet the requirements of [`ReduceProgram::run`].
struct BoundLaunch<'a> {
    program: &'a ReduceProgram,
    sizes: &'a LaunchSizes,
    tiles: &'a ReduceTiles,
    bindings: &'a Bindings,
}

/// The state of one reduction for each split of each row. No two threads write the same state.
struct Partials {
    start: AtomicPtr<u8>,
    state_size: usize,
    row_count: usize,
    /// Only its room is used, since every state is written before it is read.
    _words: Vec<u64>,
}

impl Partials {
    fn new(state_size: usize, row_count: usize, split_count: usize) -> Self {
        let mut words = Vec::<u64>::with_capacity(
            (state_size * row_count * split_count).div_ceil(size_of::<u64>()),
        );
        Self {
            start: AtomicPtr::new(words.as_mut_ptr().cast()),
            state_size,
            row_count,
            _words: words,
        }
    }

    fn at(&self, split: usize, row: usize) -> *mut u8 {
        self.start
            .load(Ordering::Relaxed)
            .wrapping_add((split * self.row_count + row) * self.state_size)
    }
}

impl ReduceProgram {
    /// # Safety
    /// As for [`CpuProgram::run`](super::super::CpuProgram::run).
    pub unsafe fn run(&self, sizes: &LaunchSizes, tiles: &ReduceTiles, bindings: &Bindings) {
        let launch = BoundLaunch { program: self, sizes, tiles, bindings };
        let split_count = sizes.reduce_length.div_ceil(tiles.split_length);
        // SAFETY: the caller vouches for the bindings.
        unsafe {
            match (&self.scan, split_count) {
                (Some(_), _) => launch.scan(split_count),
                (None, 1) => launch.reduce_whole_rows(),
                (None, _) => launch.merge_splits(split_count, &launch.reduce_splits(split_count)),
            }
        }
    }
}

impl<'a> BoundLaunch<'a> {
    unsafe fn reduce_whole_rows(&self) {
        // SAFETY: each phase runs after those whose results it reads.
        self.share(1, |worker, _, Submatrix { rows, columns }| unsafe {
            for pass in 0..self.program.passes.len() {
                worker.reduce(pass, Submatrix { rows: rows.clone(), columns: columns.clone() });
                worker.finish(pass, rows.len());
                worker.compute_rows(pass + 1, rows.clone());
            }
        });
    }

    /// Takes each split through the first pass, and returns the states of each reduction.
    unsafe fn reduce_splits(&self, split_count: usize) -> Vec<Partials> {
        let (reductions, row_count) = (&self.program.passes[0].reductions, self.sizes.row_count());
        let partials =
            Vec::from_iter(reductions.iter().map(|reduction| {
                Partials::new(reduction.loops.state_size, row_count, split_count)
            }));
        // SAFETY: no two submatrices share a state.
        self.share(split_count, |worker, split, submatrix| unsafe {
            worker.reduce(0, submatrix.clone());
            for (partials, pairwise) in partials.iter().zip(&mut worker.pairwise_sums[0]) {
                let bytes = submatrix.rows.len() * partials.state_size;
                partials
                    .at(split, submatrix.rows.start)
                    .copy_from_nonoverlapping(pairwise.total(), bytes);
            }
        });
        partials
    }

    unsafe fn merge_splits(&self, split_count: usize, partials: &[Partials]) {
        let reductions = &self.program.passes[0].reductions;
        // SAFETY: every split of every row has its state.
        self.share(1, |worker, _, Submatrix { rows, .. }| unsafe {
            for ((partials, pairwise), Reduce { loops, .. }) in
                partials.iter().zip(&mut worker.pairwise_sums[0]).zip(reductions)
            {
                // Each round merges the later half of the splits into the earlier half.
                let (mut count, at) = (split_count, |split| partials.at(split, rows.start));
                while count > 1 {
                    let (merged, kept) = (count / 2, count.div_ceil(2));
                    let at_once = if rows.len() == partials.row_count { merged } else { 1 };
                    for split in (0..merged).step_by(at_once) {
                        loops.merge.run(
                            at(split),
                            [at(kept + split).cast_const(); 3],
                            at_once * rows.len(),
                        );
                    }
                    count = kept;
                }
                pairwise.reset(rows.len());
                pairwise.open().copy_from_nonoverlapping(at(0), rows.len() * partials.state_size);
                pairwise.close();
            }
            worker.finish(0, rows.len());
            worker.compute_rows(1, rows);
        });
    }

    unsafe fn scan(&self, split_count: usize) {
        let (loops, row_count) =
            (&self.program.passes[0].reductions[0].loops, self.sizes.row_count());
        // For each split, the state of all that comes before it in its row. If rows are not split,
        // these states are empty, and every row block shares one set of them.
        let kept_rows = if split_count == 1 { self.tiles.row_block } else { row_count };
        let earlier = Partials::new(loops.state_size, kept_rows, split_count);
        // SAFETY: each submatrix has its own states, and no thread writes them once they are merged.
        unsafe {
            loops.start.run(earlier.at(0, 0), [earlier.at(0, 0).cast_const(); 3], kept_rows);
            if split_count > 1 {
                // A reduction would be quicker, but would not round as the scan of the split does.
                self.share(split_count, |worker, split, submatrix| {
                    if split + 1 < split_count {
                        let (next, rows) =
                            (earlier.at(split + 1, submatrix.rows.start), submatrix.rows.len());
                        worker.scan(submatrix, earlier.at(0, 0), false);
                        next.copy_from_nonoverlapping(
                            worker.pairwise_sums[0][0].total(),
                            rows * loops.state_size,
                        );
                    }
                });
            }
            for split in 2..split_count {
                loops.merge.run(
                    earlier.at(split, 0),
                    [earlier.at(split - 1, 0).cast_const(); 3],
                    row_count,
                );
            }
            self.share(split_count, |worker, split, submatrix| {
                let row = if split == 0 { 0 } else { submatrix.rows.start };
                worker.scan(submatrix, earlier.at(split, row), true);
            });
        }
    }

    /// Calls `work`, on some thread, for each split of each row block. The per-row values that
    /// precede the first pass are computed before each call.
    fn share(
        &self,
        split_count: usize,
        work: impl Fn(&mut ReduceWorker<'_>, usize, Submatrix) + Sync,
    ) {
        let Self { program, sizes, tiles, bindings } = *self;
        let length = sizes.reduce_length;
        let split_length = if split_count == 1 { length } else { tiles.split_length };
        let traffic = Traffic::of(&program.rows[0].program, sizes, bindings);
        let take = |chunks: Chunks<'_>, scratch| {
            let mut worker = self.worker(traffic, scratch);
            for unit in chunks.flatten() {
                let (rows, split) = (tiles.rows_of(unit / split_count), unit % split_count);
                let columns = split * split_length..length.min((split + 1) * split_length);
                // SAFETY: the rows are one row block.
                unsafe { worker.compute_rows(0, rows.clone()) };
                work(&mut worker, split, Submatrix { rows, columns });
            }
        };
        let units = tiles.row_block_count() * split_count;
        let chunk_len = parallel::even_chunks(units, tiles.unit_work).max(tiles.min_chunk);
        parallel::share(units, chunk_len, |chunks| {
            let bytes =
                program.scratch_bytes + tiles.staging.as_ref().map_or(0, staging::buffer_bytes);
            traffic.with_scratch(bytes, |scratch| take(chunks, scratch));
        });
    }

    fn worker(&self, traffic: Traffic, scratch: *mut u8) -> ReduceWorker<'a> {
        let Self { program, sizes, tiles, bindings } = *self;
        let passes = if tiles.holds_rows { &program.holding_passes } else { &program.passes };
        let worker = |phase: &'a Phase, sizes, traffic, given: &dyn Fn(ValueId) -> Given| {
            let buffers = TileBuffers {
                given: phase.program.given.iter().map(|&id| given(id)).collect(),
                results: phase
                    .results
                    .iter()
                    .map(|&(_, offset)| scratch.wrapping_add(offset))
                    .collect(),
            };
            // SAFETY: the phase has its own scratch, and its sizes span only axes of the launch.
            unsafe {
                Worker::new(
                    &phase.program,
                    (sizes, bindings),
                    traffic,
                    buffers,
                    scratch.add(phase.scratch),
                )
            }
        };
        let given_to_rows = |id| Given::new(program.row_buffer(scratch, id), Arrangement::Packed);
        let given_to_pass = |pass: usize, id: ValueId| {
            let mut earlier = passes[..pass].iter().flat_map(|earlier| &earlier.phase.results);
            let set_aside = match program.kernel[id].definition {
                Definition::Scan { operand, .. } => earlier.find(|(known, _)| *known == operand),
                _ => earlier
                    .find(|(known, _)| *known == id && program.row_buffers[id.index()].is_none()),
            };
            let per_row = match tiles.is_outer {
                true => Arrangement::SameInEachLine(sizes.row_count()),
                false => Arrangement::OneForEachLine(sizes.reduce_length),
            };
            match set_aside {
                Some(&(_, offset)) => Given::new(scratch.wrapping_add(offset), Arrangement::Packed),
                None => Given::new(program.row_buffer(scratch, id), per_row),
            }
        };
        let traffic_of = |pass: usize| match pass {
            _ if !tiles.holds_rows => traffic,
            // A second pass finds its row block in the cache, so it has time to prefetch the next.
            1 => Traffic { lookahead: tiles.row_block * sizes.reduce_length, ..traffic },
            _ => Traffic { is_large: false, ..traffic },
        };
        let of_rows = |phase: &'a Phase| {
            (!phase.program.is_empty())
                .then(|| worker(phase, &tiles.rows, Traffic::SMALL, &given_to_rows))
        };
        let of_pass = |(number, Pass { phase, .. }): (usize, &'a Pass)| {
            let buffer = scratch.wrapping_add(program.scratch_bytes);
            let stage = |own| Box::new(Staging::new(own, &tiles.positions, buffer));
            (!tiles.is_direct[number]).then(|| {
                let mut worker = worker(phase, &tiles.positions, traffic_of(number), &|id| {
                    given_to_pass(number, id)
                });
                worker.staging = tiles.staging.as_ref().map(stage);
                worker
            })
        };
        let pairwise_sums = |pass: &'a Pass| {
            pass.reductions.iter().map(|reduction| PairwiseSum::new(&reduction.loops)).collect()
        };
        ReduceWorker {
            program,
            passes,
            sizes,
            tiles,
            bindings,
            scratch,
            row_workers: program.rows.iter().map(of_rows).collect(),
            pass_workers: passes.iter().enumerate().map(of_pass).collect(),
            pairwise_sums: passes.iter().map(pairwise_sums).collect(),
        }
    }
}
