//! Takes a row block through each phase and pass of a reduction, on one thread.

use std::ops::Range;

use ndexpr_simd::by_size;
use ndexpr_simd::reduce::{Filled, Finish, Panel, ReduceTask, ReduceTile, Scan, read};
use smallvec::SmallVec;

use super::super::worker::Worker;
use super::pairwise::PairwiseSum;
use super::program::{Pass, Phase, ReduceProgram};
use crate::backend::Bindings;
use crate::ir::{Definition, LaunchSizes, ValueId};
use crate::schedule::{MAX_COLUMNS_PER_STATE, ReduceTiles};

/// Some rows, and some of their columns.
#[derive(Clone)]
pub struct Region {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// One thread's state during a reduction. Its unsafe methods have the requirements of
/// [`ReduceProgram::run`], and take only regions that are within one row block.
pub struct ReduceWorker<'a> {
    pub program: &'a ReduceProgram,
    /// The program's `passes` or its `holding_passes`, whichever suit the tiles.
    pub passes: &'a [Pass],
    pub sizes: &'a LaunchSizes,
    pub tiles: &'a ReduceTiles,
    pub bindings: &'a Bindings,
    pub scratch: *mut u8,
    /// A worker for each of the program's phases, or `None` where a phase has nothing to compute.
    pub row_workers: Vec<Option<Worker<'a>>>,
    pub pass_workers: Vec<Option<Worker<'a>>>,
    /// One for each reduction of each pass.
    pub pairwise_sums: Vec<Vec<PairwiseSum<'a>>>,
}

impl ReduceWorker<'_> {
    /// Computes the per-row values of `rows` that are due after this many `passes`.
    pub unsafe fn compute_rows(&mut self, passes: usize, rows: Range<usize>) {
        let (program, scratch) = (self.program, self.scratch);
        let Some(worker) = &mut self.row_workers[passes] else { return };
        let given = |id: ValueId| Panel::packed(program.row_buffer(scratch, id), rows.len());
        // SAFETY: the rows form a tile of one line, for which each row buffer has room.
        unsafe {
            run_phase(worker, &program.rows[passes], scratch, rows.clone(), 0, rows.len(), given)
        };
    }

    /// Takes a region through a pass, and leaves the states of its reductions in `pairwise_sums`.
    pub unsafe fn reduce(&mut self, pass: usize, region: Region) {
        let ReduceTiles { is_outer, tile_length, .. } = *self.tiles;
        self.pairwise_sums[pass].iter_mut().for_each(|pairwise| pairwise.reset(region.rows.len()));
        let run_length =
            if is_outer { MAX_COLUMNS_PER_STATE / tile_length * tile_length } else { tile_length };
        for columns in pieces(region.columns, run_length) {
            let run = Region { rows: region.rows.clone(), columns };
            // SAFETY: the run is part of the region.
            unsafe {
                // Try the quicker unscaled loops first. A pass that stores can't be redone if they
                // fail, since it may have overwritten its input.
                if self.passes[pass].stores || !self.reduce_run(pass, &run, true) {
                    self.reduce_run(pass, &run, false);
                }
            }
            self.pairwise_sums[pass].iter_mut().for_each(PairwiseSum::close);
        }
    }

    /// Opens new states, and reduces a run of tiles into them. Returns false if `skips_scaling` is
    /// set and a state has left the safe range, so that the run must be redone.
    unsafe fn reduce_run(&mut self, pass: usize, run: &Region, skips_scaling: bool) -> bool {
        let reductions = &self.passes[pass].reductions;
        let opened: SmallVec<[_; 4]> = (self.pairwise_sums[pass].iter_mut().zip(reductions))
            .map(|(pairwise, reduction)| {
                if skips_scaling {
                    pairwise.open_unscaled()
                } else {
                    (pairwise.open(), &reduction.loops)
                }
            })
            .collect();
        for columns in pieces(run.columns.clone(), self.tiles.tile_length) {
            let region = Region { rows: run.rows.clone(), columns };
            // SAFETY: the region is a tile, and its operands are computed before they are reduced.
            unsafe {
                self.compute(pass, &region);
                for (reduction, &(states, loops)) in reductions.iter().zip(&opened) {
                    let operands =
                        reduction.operands.map(|operand| self.operand(pass, operand, &region));
                    loops.run(
                        ReduceTask { tile: self.tile(&region), operands, states },
                        self.tiles.is_outer,
                    );
                }
            }
        }
        !skips_scaling || self.pairwise_sums[pass].iter_mut().all(PairwiseSum::scale)
    }

    /// Converts the final states of a pass into the results of its reductions, for `rows` rows.
    pub unsafe fn finish(&mut self, pass: usize, rows: usize) {
        for (reduction, pairwise) in
            self.passes[pass].reductions.iter().zip(&mut self.pairwise_sums[pass])
        {
            let values = self.program.row_buffer(self.scratch, reduction.id);
            let slot = self.program.kernel[reduction.id].definition.divisor();
            let divisor = slot.map_or(1.0, |slot| self.bindings.numbers[slot.index()].float());
            // SAFETY: the buffer has room for a row block, and `pairwise` has a state for each row.
            unsafe {
                reduction.loops.finish.run(Finish {
                    states: pairwise.total(),
                    values,
                    rows,
                    divisor,
                })
            };
        }
    }

    /// Scans a region, continuing from the states in `earlier_splits`, and leaves the states of the
    /// region alone in `pairwise_sums`. The outputs are written only if `stores` is set.
    pub unsafe fn scan(&mut self, region: Region, earlier_splits: *const u8, stores: bool) {
        let loops = self.program.scan.as_ref().expect("the kernel scans");
        let procedure = if self.tiles.is_outer { &loops.outer } else { &loops.inner };
        self.pairwise_sums[0][0].reset(region.rows.len());
        let states = self.pairwise_sums[0][0].open();
        let values = self.scratch.wrapping_add(self.passes[0].phase.results[0].1);
        for columns in pieces(region.columns, self.tiles.tile_length) {
            let region = Region { rows: region.rows.clone(), columns };
            // SAFETY: the region is a tile, and `values` has room for a tile of the operand.
            unsafe {
                self.compute(0, &region);
                let (tile, elements) = (self.tile(&region), self.operand(0, 0, &region));
                procedure.run(Scan { tile, elements, values, states, earlier_splits });
                if stores {
                    self.compute(1, &region);
                }
            }
        }
        self.pairwise_sums[0][0].close();
    }

    /// The range of a region's lines, and the range of indices along each. See [`ReduceTile`].
    fn lines<'r>(&self, Region { rows, columns }: &'r Region) -> [&'r Range<usize>; 2] {
        if self.tiles.is_outer { [columns, rows] } else { [rows, columns] }
    }

    fn tile(&self, region: &Region) -> ReduceTile {
        let [lines, indices] = self.lines(region);
        ReduceTile {
            lines: lines.len(),
            width: indices.len(),
            first_column: region.columns.start,
            column_step: 0,
        }
    }

    /// Where one of a pass's results is, for a tile that has been computed.
    fn operand(&self, pass: usize, result: usize, region: &Region) -> Panel {
        let (id, offset) = self.passes[pass].phase.results[result];
        let ([lines, indices], value) = (self.lines(region), &self.program.kernel[id]);
        match value.definition {
            Definition::Load { slot, access, .. } if self.tiles.is_direct[pass] => {
                let strides = &self.tiles.positions.strides[access];
                let [line_step, step] = [0, 1].map(|axis| strides.axis_strides[axis] as isize);
                let first = strides.offset as isize
                    + lines.start as isize * line_step
                    + indices.start as isize * step;
                let start = self.bindings.inputs[slot.index()]
                    .host_address()
                    .wrapping_offset(first * value.dtype.size() as isize);
                Panel { start, line_step, is_spread: step == 0 }
            }
            _ => Panel::packed(self.scratch.wrapping_add(offset), indices.len()),
        }
    }

    /// Does a pass's element-wise work on a tile.
    unsafe fn compute(&mut self, pass: usize, region: &Region) {
        let ([lines, indices], program, scratch) = (self.lines(region), self.program, self.scratch);
        let is_outer = self.tiles.is_outer;
        let Some(worker) = &mut self.pass_workers[pass] else { return };
        let passes = self.passes;
        let given = |id: ValueId| {
            let mut earlier = passes[..pass].iter().flat_map(|earlier| &earlier.phase.results);
            let set_aside = match program.kernel[id].definition {
                Definition::Scan { operand, .. } => earlier.find(|(known, _)| *known == operand),
                _ => earlier
                    .find(|(known, _)| *known == id && program.row_buffers[id.index()].is_none()),
            };
            match set_aside {
                Some(&(_, offset)) => Panel::packed(scratch.wrapping_add(offset), indices.len()),
                None => Panel {
                    start: program.row_buffer(scratch, id),
                    line_step: (!is_outer).into(),
                    is_spread: !is_outer,
                },
            }
        };
        let line_length = if is_outer { self.sizes.row_count() } else { self.sizes.reduce_length };
        // Whole lines follow each other, so blocks can span them.
        let lines_at_once = if indices.len() == line_length { lines.len() } else { 1 };
        for line in lines.clone().step_by(lines_at_once) {
            let first = line * line_length + indices.start;
            let (positions, index) = (
                first..first + lines_at_once * indices.len(),
                (line - lines.start) * indices.len(),
            );
            // SAFETY: the positions are the tile's, and so within the buffers.
            unsafe {
                run_phase(
                    worker,
                    &passes[pass].phase,
                    scratch,
                    positions,
                    index,
                    indices.len(),
                    given,
                )
            };
        }
    }
}

/// Runs a phase over consecutive positions, which start at `index` in a tile of this `width`.
#[inline(always)]
unsafe fn run_phase(
    worker: &mut Worker<'_>,
    phase: &Phase,
    scratch: *mut u8,
    mut positions: Range<usize>,
    mut index: usize,
    width: usize,
    given: impl Fn(ValueId) -> Panel,
) {
    let (kernel, given_ids) = (&phase.program.kernel, &phase.program.given);
    let mut panels: SmallVec<[_; 4]> =
        given_ids.iter().map(|&(id, _)| (given(id), Filled::default())).collect();
    while !positions.is_empty() {
        // SAFETY: the caller vouches for the positions.
        let block = unsafe { worker.next_block(&mut positions) };
        let indices = index..index + block.len();
        index = indices.end;
        // SAFETY: registers hold a block, and the caller vouches for the rest. Results are set
        // aside before a store can overwrite the input that they lie in.
        unsafe {
            for (&(id, register), (panel, filled)) in given_ids.iter().zip(&mut panels) {
                let (size, spare) = (kernel[id].dtype.size(), worker.register(register));
                worker.values[id.index()] =
                    by_size!(size, read(*panel, width, indices.clone(), spare, filled));
            }
            let home = |result: usize, size: usize| {
                scratch.add(phase.results[result].1 + indices.start * size)
            };
            worker.compute(&phase.program.body, block.clone(), |step| {
                step.result.map(|result| home(result, step.element_size))
            });
            for (result, &(id, _)) in phase.results.iter().enumerate() {
                let (size, found) = (kernel[id].dtype.size(), worker.values[id.index()]);
                if found != home(result, size) {
                    home(result, size).copy_from_nonoverlapping(found, block.len() * size);
                }
            }
            worker.store(block);
        }
    }
}

/// Cuts a range into pieces of up to this length.
pub fn pieces(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(length).map(move |start| start..range.end.min(start + length))
}
