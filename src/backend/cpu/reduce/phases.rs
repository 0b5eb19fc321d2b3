//! Runs the element-wise phases of a reduction, on one thread.
//!
//! If a launch has regions, each has a worker of its own. A worker numbers only its region's positions, so
//! its results are copied to their places in the tile, and its given values from theirs, unless they lie side by
//! side there too.

use std::ops::Range;

use ndexpr_simd::by_size;
use smallvec::SmallVec;

use super::super::given::{Arrangement, Given};
use super::super::moves::{gather, scatter};
use super::super::run::Traffic;
use super::super::staging::Staging;
use super::super::steps::MAX_BLOCK_LEN;
use super::super::walk::{Walk, address_at, coordinates_of};
use super::super::worker::{TileBuffers, Worker};
use super::program::Phase;
use super::run::BoundLaunch;
use super::worker::Submatrix;
use crate::backend::cpu::walk::pieces;
use crate::ir::LaunchSizes;
use crate::schedule::MAX_TILE_AREA;

/// Its unsafe methods have the requirements of a [`ReduceWorker`](super::worker::ReduceWorker)'s.
pub struct Phases<'a> {
    launch: &'a BoundLaunch<'a>,
    scratch: *mut u8,
    /// One for each phase of the rows, and then for each pass of each region. Each is made when it is first needed.
    workers: SmallVec<[Option<Box<Worker<'a>>>; 8]>,
}

impl<'a> Phases<'a> {
    /// `scratch` has the launch's `scratch_bytes`.
    #[inline(always)]
    pub fn new(launch: &'a BoundLaunch<'a>, scratch: *mut u8) -> Self {
        Self { launch, scratch, workers: SmallVec::new() }
    }

    /// Computes the per-row values of `rows` that are due after this many `passes`.
    #[inline(always)]
    pub unsafe fn compute_rows(&mut self, passes: usize, rows: Range<usize>) {
        if !self.launch.program.rows[passes].program.is_empty() {
            // SAFETY: the rows form a tile of one line, for which each row buffer has room.
            unsafe { self.worker(passes).run_in_tile(rows.clone(), 0, rows.len()) };
        }
    }

    /// Does a pass's element-wise work on a tile.
    pub unsafe fn compute_tile(&mut self, pass: usize, tile: &Submatrix) {
        let tiles = self.launch.tiles;
        if tiles.is_direct[pass] {
            return;
        }
        let ([lines, indices], line_length) = (tile.lines(tiles), tiles.line_length());
        // Whole lines follow each other, so blocks can span them.
        let lines_at_once = if indices.len() == line_length { lines.len() } else { 1 };
        for Range { start: line, .. } in pieces(lines.clone(), lines_at_once) {
            let (first, index) =
                (line * line_length + indices.start, (line - lines.start) * indices.len());
            let positions = first..first + lines_at_once * indices.len();
            // SAFETY: the positions are the tile's, and so within the buffers.
            unsafe {
                match tiles.regions.is_empty() {
                    true => self.worker(self.number(pass, 0)).run_in_tile(
                        positions,
                        index,
                        indices.len(),
                    ),
                    false => self.run_regions(pass, positions, [first - index, tile.rows.start]),
                }
            }
        }
    }

    /// As [`Worker::accumulate`].
    #[inline(always)]
    pub unsafe fn accumulate(
        &mut self,
        pass: usize,
        positions: Range<usize>,
        states: (*mut u8, usize),
    ) -> usize {
        if self.launch.tiles.is_direct[pass] || self.launch.passes[pass].phase.program.sum.is_none()
        {
            return 0;
        }
        // SAFETY: the caller's promise.
        unsafe { self.worker(self.number(pass, 0)).accumulate(positions, states) }
    }

    /// As [`Worker::lent`], once the pass has computed a tile.
    #[inline(always)]
    pub fn lent(&self, pass: usize, result: usize) -> Option<*const u8> {
        self.workers.get(self.number(pass, 0))?.as_ref()?.lent(result)
    }

    /// Runs consecutive positions. The buffers of the tile and of the rows start at these two `origins`.
    unsafe fn run_regions(&mut self, pass: usize, positions: Range<usize>, origins: [usize; 2]) {
        let (BoundLaunch { program, passes, tiles, .. }, scratch) = (self.launch, self.scratch);
        let phase = &passes[pass].phase;
        let [first, end] = [positions.start, positions.end]
            .map(|own| coordinates_of(own, &tiles.positions.extents));
        let base = |offset: usize, origin: usize, size: usize| {
            scratch.wrapping_add(offset).wrapping_sub(origin * size)
        };
        for (number, (region, numberings)) in tiles.regions.iter().enumerate() {
            let own = match tiles.is_by_region {
                true => {
                    let earlier = numberings[0].offset as usize;
                    positions.start.saturating_sub(earlier)
                        ..positions.end.saturating_sub(earlier).min(region.sizes.count)
                }
                false => region.count_before(&first)..region.count_before(&end),
            };
            for block in pieces(own, if tiles.is_by_region { MAX_TILE_AREA } else { MAX_BLOCK_LEN })
            {
                let (sizes, len) = (&region.sizes, block.len());
                let [start, last] =
                    [block.start, block.end - 1].map(|own| coordinates_of(own, &sizes.extents));
                let walk =
                    |strides| Walk { sizes, strides, start: &start, len, terms: SmallVec::new() };
                let [position, last] =
                    [&start, &last].map(|at| address_at(at, &numberings[0]) as usize);
                let is_whole = last - position < len;
                let (for_given, for_results) = phase.spares.split_at(phase.given.len());
                let results = || {
                    (phase.results.iter().zip(for_results)).map(|(&(id, offset), &spare)| {
                        let size = program.kernel[id].dtype.size();
                        (size, base(offset, origins[0], size), scratch.wrapping_add(spare))
                    })
                };
                // SAFETY: the block's positions are the tile's, and each spare buffer has room for a block.
                unsafe {
                    let worker = self.worker(self.number(pass, number));
                    for (index, (&(offset, is_per_row), &spare)) in
                        phase.given.iter().zip(for_given).enumerate()
                    {
                        if is_per_row && tiles.is_by_region {
                            continue;
                        }
                        let size = program.kernel[phase.program.given[index]].dtype.size();
                        let (own, spare) = (usize::from(is_per_row), scratch.add(spare));
                        let (walk, from) =
                            (walk(&numberings[own]), base(offset, origins[own], size));
                        worker.buffers.given[index].start =
                            by_size!(size, gather(&walk, None, from, spare));
                    }
                    for (to, (size, base, spare)) in
                        worker.buffers.results.iter_mut().zip(results())
                    {
                        *to = if is_whole { base.wrapping_add(position * size) } else { spare };
                    }
                    worker.run_in_tile(block, 0, len);
                    for (size, base, spare) in results().filter(|_| !is_whole) {
                        by_size!(size, scatter(&walk(&numberings[0]), None, spare, base, false));
                    }
                }
            }
        }
    }

    /// The index in `workers` of a region's pass.
    #[inline(always)]
    fn number(&self, pass: usize, region: usize) -> usize {
        self.launch.program.rows.len() + region * self.launch.passes.len() + pass
    }

    #[inline(always)]
    unsafe fn worker(&mut self, number: usize) -> &mut Worker<'a> {
        while self.workers.len() <= number {
            self.workers.push(None);
        }
        let (launch, scratch) = (self.launch, self.scratch);
        // SAFETY: the caller vouches for the launch.
        self.workers[number].get_or_insert_with(|| unsafe { new_worker(launch, scratch, number) })
    }
}

/// # Safety
/// As for the methods of [`Phases`].
unsafe fn new_worker<'a>(
    launch: &BoundLaunch<'a>,
    scratch: *mut u8,
    number: usize,
) -> Box<Worker<'a>> {
    let &BoundLaunch { program, passes, sizes, tiles, bindings, traffic, .. } = launch;
    let new = |phase: &'a Phase, sizes: &'a LaunchSizes, traffic, per_row, offset: usize| {
        let mut buffers = TileBuffers::default();
        for &(offset, is_per_row) in &phase.given {
            let arrangement = if is_per_row { per_row } else { Arrangement::Packed };
            buffers.given.push(Given::new(scratch.wrapping_add(offset), arrangement));
        }
        phase
            .results
            .iter()
            .for_each(|&(_, offset)| buffers.results.push(scratch.wrapping_add(offset)));
        // SAFETY: the phase has its own scratch, and its sizes span only axes of the launch.
        Box::new(unsafe {
            Worker::new(
                &phase.program,
                (sizes, bindings),
                traffic,
                buffers,
                scratch.add(offset + phase.scratch),
            )
        })
    };
    let Some(number) = number.checked_sub(program.rows.len()) else {
        return new(&program.rows[number], &tiles.rows, Traffic::SMALL, Arrangement::Packed, 0);
    };
    let (region, pass) = (number / passes.len(), number % passes.len());
    let traffic = match pass {
        _ if !tiles.holds_rows => traffic,
        // A second pass finds its row block in the cache, so it has time to prefetch the next.
        1 => Traffic { lookahead: tiles.row_block * sizes.reduce_length, ..traffic },
        _ => Traffic { is_large: false, ..traffic },
    };
    let (own_sizes, per_row) = match tiles.regions.get(region) {
        Some((own, _)) if tiles.is_by_region => (&own.sizes, Arrangement::Single),
        Some((own, _)) => (&own.sizes, Arrangement::Packed),
        None if tiles.is_outer => {
            (&tiles.positions, Arrangement::SameInEachLine(tiles.line_length()))
        }
        None => (&tiles.positions, Arrangement::OneForEachLine(tiles.line_length())),
    };
    let offset = |region| launch.passes_start() + region * program.pass_bytes;
    let mut worker = new(&passes[pass].phase, own_sizes, traffic, per_row, offset(region));
    let stage = |own| Box::new(Staging::new(own, own_sizes, scratch.wrapping_add(offset(1))));
    worker.staging = tiles.staging.as_ref().map(stage);
    worker
}
