//! Shares the bands and parts of a launch among threads.

use std::sync::atomic::{AtomicPtr, Ordering};

use super::super::parallel::{self, Chunks};
use super::super::run::{Traffic, with_scratch};
use super::super::worker::Worker;
use super::pairwise::Cascade;
use super::program::{Pass, Stage, StagedProgram};
use super::worker::{Crew, Region};
use crate::backend::Bindings;
use crate::ir::Geometry;
use crate::schedule::Patches;

/// A launch whose bindings have been vouched for.
struct Launch<'a> {
    program: &'a StagedProgram,
    geometry: &'a Geometry,
    patches: &'a Patches,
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

impl StagedProgram {
    /// # Safety
    /// As for [`CpuProgram::run`](super::super::CpuProgram::run), with `patches` for tiles.
    pub unsafe fn run(&self, geometry: &Geometry, patches: &Patches, bindings: &Bindings) {
        let launch = Launch { program: self, geometry, patches, bindings };
        let parts = geometry.fold_length.div_ceil(patches.part_length);
        // SAFETY: the caller vouches for the bindings.
        unsafe {
            match (&self.scan, parts) {
                (Some(_), _) => launch.scan(parts),
                (None, 1) => launch.fold_whole_rows(),
                (None, _) => launch.merge_parts(parts, &launch.fold_parts(parts)),
            }
        }
    }
}

impl<'a> Launch<'a> {
    unsafe fn fold_whole_rows(&self) {
        // SAFETY: each stage comes after those that it reads.
        self.share(1, |crew, _, Region { rows, columns }| unsafe {
            for pass in 0..self.program.passes.len() {
                crew.fold(pass, Region { rows: rows.clone(), columns: columns.clone() });
                crew.finish(pass, rows.len());
                crew.compute_rows(pass + 1, rows.clone());
            }
        });
    }

    /// Takes each part through the first pass.
    unsafe fn fold_parts(&self, parts: usize) -> Vec<Partials> {
        let (folds, row_count) = (&self.program.passes[0].folds, self.geometry.fold_count());
        let partials = Vec::from_iter(
            folds.iter().map(|fold| Partials::new(fold.loops.state_size, row_count, parts)),
        );
        // SAFETY: no two regions share a state.
        self.share(parts, |crew, part, region| unsafe {
            crew.fold(0, region.clone());
            for (partials, cascade) in partials.iter().zip(&mut crew.cascades[0]) {
                let bytes = region.rows.len() * partials.state_size;
                partials
                    .at(part, region.rows.start)
                    .copy_from_nonoverlapping(cascade.total(), bytes);
            }
        });
        partials
    }

    unsafe fn merge_parts(&self, parts: usize, partials: &[Partials]) {
        // SAFETY: every part of every row has its state.
        self.share(1, |crew, _, Region { rows, .. }| unsafe {
            for (partials, cascade) in partials.iter().zip(&mut crew.cascades[0]) {
                cascade.reset(rows.len());
                for part in 0..parts {
                    cascade.open().copy_from_nonoverlapping(
                        partials.at(part, rows.start),
                        rows.len() * partials.state_size,
                    );
                    cascade.close();
                }
            }
            crew.finish(0, rows.len());
            crew.compute_rows(1, rows);
        });
    }

    unsafe fn scan(&self, parts: usize) {
        let (loops, row_count) =
            (&self.program.passes[0].folds[0].loops, self.geometry.fold_count());
        // For each part, what comes before it. Rows that are not split all share one band of these.
        let kept_rows = if parts == 1 { self.patches.band } else { row_count };
        let earlier = Partials::new(loops.state_size, kept_rows, parts);
        // SAFETY: each region has its own states, and no thread writes them once they are merged.
        unsafe {
            loops.start.run(earlier.at(0, 0), [earlier.at(0, 0).cast_const(); 3], kept_rows);
            if parts > 1 {
                // A fold would be quicker, but would not round as the scan of the part does.
                self.share(parts, |crew, part, region| {
                    if part + 1 < parts {
                        let (next, rows) =
                            (earlier.at(part + 1, region.rows.start), region.rows.len());
                        crew.scan(region, earlier.at(0, 0), false);
                        next.copy_from_nonoverlapping(
                            crew.cascades[0][0].total(),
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
            self.share(parts, |crew, part, region| {
                let row = if part == 0 { 0 } else { region.rows.start };
                crew.scan(region, earlier.at(part, row), true);
            });
        }
    }

    /// Has some thread `work` on each part of each band, once the first values of its rows are there.
    fn share(&self, parts: usize, work: impl Fn(&mut Crew<'_>, usize, Region) + Sync) {
        let Self { program, geometry, patches, bindings } = *self;
        let (row_count, length) = (geometry.fold_count(), geometry.fold_length);
        let part_length = if parts == 1 { length } else { patches.part_length };
        let traffic = Traffic::of(&program.rows[0].program, geometry, bindings);
        let take = |chunks: Chunks<'_>, scratch| {
            let mut crew = self.crew(traffic, scratch);
            for unit in chunks.flatten() {
                let (top, part) = (unit / parts * patches.band, unit % parts);
                let rows = top..row_count.min(top + patches.band);
                let columns = part * part_length..length.min((part + 1) * part_length);
                // SAFETY: the rows are a band.
                unsafe { crew.compute_rows(0, rows.clone()) };
                work(&mut crew, part, Region { rows, columns });
            }
        };
        parallel::share(
            row_count.div_ceil(patches.band) * parts,
            patches.units_per_chunk,
            |chunks| {
                with_scratch(program.scratch_bytes, traffic, |scratch| take(chunks, scratch));
            },
        );
    }

    fn crew(&self, traffic: Traffic, scratch: *mut u8) -> Crew<'a> {
        let Self { program, geometry, patches, bindings } = *self;
        let passes = if patches.holds_rows { &program.holding_passes } else { &program.passes };
        // SAFETY: the stage has its own registers, and its geometry is part of the launch's.
        let worker = |stage: &'a Stage, geometry, traffic| unsafe {
            Worker::new(&stage.program, geometry, bindings, traffic, scratch.add(stage.registers))
        };
        let traffic_of = |pass: usize| match pass {
            // Without stores to compete with, the processor's own prefetcher does better than ours.
            _ if !patches.holds_rows => {
                Traffic { is_large: traffic.is_large && passes[pass].stores, ..traffic }
            }
            // A second pass finds its band in the cache, and has the time to fetch the next.
            1 => Traffic { lookahead: patches.band * geometry.fold_length, ..traffic },
            _ => Traffic { is_large: false, ..traffic },
        };
        let of_rows = |stage: &'a Stage| {
            (!stage.is_empty()).then(|| worker(stage, &patches.rows, Traffic::SMALL))
        };
        let of_pass = |(number, Pass { stage, .. }): (usize, &'a Pass)| {
            (!patches.is_direct[number])
                .then(|| worker(stage, &patches.positions, traffic_of(number)))
        };
        let cascades =
            |pass: &'a Pass| pass.folds.iter().map(|fold| Cascade::new(&fold.loops)).collect();
        Crew {
            program,
            passes,
            geometry,
            patches,
            bindings,
            scratch,
            row_workers: program.rows.iter().map(of_rows).collect(),
            pass_workers: passes.iter().enumerate().map(of_pass).collect(),
            cascades: passes.iter().map(cascades).collect(),
        }
    }
}
