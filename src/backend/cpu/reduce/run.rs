//! Shares the bands and parts of a launch among threads.

use std::sync::atomic::{AtomicPtr, Ordering};

use super::super::parallel::{self, Chunks};
use super::super::run::{Traffic, with_scratch};
use super::super::worker::Worker;
use super::pairwise::PairwiseSum;
use super::program::{Pass, Phase, ReduceProgram};
use super::worker::{ReduceWorker, Region};
use crate::backend::Bindings;
use crate::ir::LaunchSizes;
use crate::schedule::ReduceTiles;

/// A launch whose bindings have been vouched for.
struct BoundLaunch<'a> {
    program: &'a ReduceProgram,
    sizes: &'a LaunchSizes,
    tiles: &'a ReduceTiles,
    bindings: &'a Bindings,
}

/// The state of one fold for each part of each row. Each thread has its own regions.
struct Partials {
    start: AtomicPtr<u8>,
    state_size: usize,
    row_count: usize,
    _words: Vec<u64>,
}

impl Partials {
    fn new(state_size: usize, row_count: usize, parts: usize) -> Self {
        let mut words = vec![0_u64; (state_size * row_count * parts).div_ceil(size_of::<u64>())];
        Self {
            start: AtomicPtr::new(words.as_mut_ptr().cast()),
            state_size,
            row_count,
            _words: words,
        }
    }

    fn at(&self, part: usize, row: usize) -> *mut u8 {
        self.start
            .load(Ordering::Relaxed)
            .wrapping_add((part * self.row_count + row) * self.state_size)
    }
}

impl ReduceProgram {
    /// # Safety
    /// As for [`CpuProgram::run`](super::super::CpuProgram::run), with `tiles` for tiles.
    pub unsafe fn run(&self, sizes: &LaunchSizes, tiles: &ReduceTiles, bindings: &Bindings) {
        let launch = BoundLaunch { program: self, sizes, tiles, bindings };
        let parts = sizes.reduce_length.div_ceil(tiles.split_length);
        // SAFETY: the caller vouches for the bindings.
        unsafe {
            match (&self.scan, parts) {
                (Some(_), _) => launch.scan(parts),
                (None, 1) => launch.reduce_whole_rows(),
                (None, _) => launch.merge_splits(parts, &launch.reduce_splits(parts)),
            }
        }
    }
}

impl<'a> BoundLaunch<'a> {
    unsafe fn reduce_whole_rows(&self) {
        // SAFETY: each stage comes after those that it reads.
        self.share(1, |worker, _, Region { rows, columns }| unsafe {
            for pass in 0..self.program.passes.len() {
                worker.reduce(pass, Region { rows: rows.clone(), columns: columns.clone() });
                worker.finish(pass, rows.len());
                worker.compute_rows(pass + 1, rows.clone());
            }
        });
    }

    /// Takes each part through the first pass.
    unsafe fn reduce_splits(&self, parts: usize) -> Vec<Partials> {
        let (reductions, row_count) = (&self.program.passes[0].reductions, self.sizes.row_count());
        let partials = Vec::from_iter(
            reductions
                .iter()
                .map(|reduction| Partials::new(reduction.loops.state_size, row_count, parts)),
        );
        // SAFETY: no two regions share a state.
        self.share(parts, |worker, part, region| unsafe {
            worker.reduce(0, region.clone());
            for (partials, pairwise) in partials.iter().zip(&mut worker.pairwise_sums[0]) {
                let bytes = region.rows.len() * partials.state_size;
                partials
                    .at(part, region.rows.start)
                    .copy_from_nonoverlapping(pairwise.total(), bytes);
            }
        });
        partials
    }

    unsafe fn merge_splits(&self, parts: usize, partials: &[Partials]) {
        // SAFETY: every part of every row has its state.
        self.share(1, |worker, _, Region { rows, .. }| unsafe {
            for (partials, pairwise) in partials.iter().zip(&mut worker.pairwise_sums[0]) {
                pairwise.reset(rows.len());
                for part in 0..parts {
                    pairwise.open().copy_from_nonoverlapping(
                        partials.at(part, rows.start),
                        rows.len() * partials.state_size,
                    );
                    pairwise.close();
                }
            }
            worker.finish(0, rows.len());
            worker.compute_rows(1, rows);
        });
    }

    unsafe fn scan(&self, parts: usize) {
        let (loops, row_count) =
            (&self.program.passes[0].reductions[0].loops, self.sizes.row_count());
        // For each part, what comes before it. Rows that are not split all share one band of these.
        let kept_rows = if parts == 1 { self.tiles.row_block } else { row_count };
        let earlier = Partials::new(loops.state_size, kept_rows, parts);
        // SAFETY: each region has its own states, and no thread writes them once they are merged.
        unsafe {
            loops.start.run(earlier.at(0, 0), [earlier.at(0, 0).cast_const(); 3], kept_rows);
            if parts > 1 {
                // A fold would be quicker, but would not round as the scan of the part does.
                self.share(parts, |worker, part, region| {
                    if part + 1 < parts {
                        let (next, rows) =
                            (earlier.at(part + 1, region.rows.start), region.rows.len());
                        worker.scan(region, earlier.at(0, 0), false);
                        next.copy_from_nonoverlapping(
                            worker.pairwise_sums[0][0].total(),
                            rows * loops.state_size,
                        );
                    }
                });
            }
            for part in 2..parts {
                loops.merge.run(
                    earlier.at(part, 0),
                    [earlier.at(part - 1, 0).cast_const(); 3],
                    row_count,
                );
            }
            self.share(parts, |worker, part, region| {
                let row = if part == 0 { 0 } else { region.rows.start };
                worker.scan(region, earlier.at(part, row), true);
            });
        }
    }

    /// Has some thread `work` on each part of each band, once the first values of its rows are there.
    fn share(&self, parts: usize, work: impl Fn(&mut ReduceWorker<'_>, usize, Region) + Sync) {
        let Self { program, sizes, tiles, bindings } = *self;
        let (row_count, length) = (sizes.row_count(), sizes.reduce_length);
        let split_length = if parts == 1 { length } else { tiles.split_length };
        let traffic = Traffic::of(&program.rows[0].program, sizes, bindings);
        let take = |chunks: Chunks<'_>, scratch| {
            let mut worker = self.worker(traffic, scratch);
            for unit in chunks.flatten() {
                let (top, part) = (unit / parts * tiles.row_block, unit % parts);
                let rows = top..row_count.min(top + tiles.row_block);
                let columns = part * split_length..length.min((part + 1) * split_length);
                // SAFETY: the rows are a band.
                unsafe { worker.compute_rows(0, rows.clone()) };
                work(&mut worker, part, Region { rows, columns });
            }
        };
        parallel::share(
            row_count.div_ceil(tiles.row_block) * parts,
            tiles.units_per_chunk,
            |chunks| {
                with_scratch(program.scratch_bytes, traffic, |scratch| take(chunks, scratch));
            },
        );
    }

    fn worker(&self, traffic: Traffic, scratch: *mut u8) -> ReduceWorker<'a> {
        let Self { program, sizes, tiles, bindings } = *self;
        let passes = if tiles.holds_rows { &program.holding_passes } else { &program.passes };
        // SAFETY: the stage has its own registers, and its geometry is part of the launch's.
        let worker = |phase: &'a Phase, sizes, traffic| unsafe {
            Worker::new(&phase.program, sizes, bindings, traffic, scratch.add(phase.registers))
        };
        let traffic_of = |pass: usize| match pass {
            // Without stores to compete with, the processor's own prefetcher does better than ours.
            _ if !tiles.holds_rows => {
                Traffic { is_large: traffic.is_large && passes[pass].stores, ..traffic }
            }
            // A second pass finds its band in the cache, and has the time to fetch the next.
            1 => Traffic { lookahead: tiles.row_block * sizes.reduce_length, ..traffic },
            _ => Traffic { is_large: false, ..traffic },
        };
        let of_rows = |phase: &'a Phase| {
            (!phase.is_empty()).then(|| worker(phase, &tiles.rows, Traffic::SMALL))
        };
        let of_pass = |(number, Pass { phase, .. }): (usize, &'a Pass)| {
            (!tiles.is_direct[number]).then(|| worker(phase, &tiles.positions, traffic_of(number)))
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
