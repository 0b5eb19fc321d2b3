//! Takes a row block through each phase and pass of a reduction, on one thread.

use std::ops::Range;

use ndexpr_simd::reduce::{Finish, Panel, ReduceTask, ReduceTile, Scan};
use smallvec::SmallVec;

use super::super::walk::{address_at, coordinates_of};
use super::super::worker::Worker;
use super::pairwise::PairwiseSum;
use super::program::{Pass, ReduceProgram};
use crate::backend::Bindings;
use crate::ir::{Definition, LaunchSizes};
use crate::schedule::{MAX_COLUMNS_PER_STATE, ReduceTiles};

/// Some rows, and some of their columns.
#[derive(Clone)]
pub struct Submatrix {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// One thread's state during a reduction. Its unsafe methods have the requirements of
/// [`ReduceProgram::run`], and take only submatrices that are within one row block.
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
        let Some(worker) = &mut self.row_workers[passes] else { return };
        // SAFETY: the rows form a tile of one line, for which each row buffer has room.
        unsafe { worker.run_in_tile(rows.clone(), 0, rows.len()) };
    }

    /// Takes a submatrix through a pass, and leaves the states of its reductions in `pairwise_sums`.
    pub unsafe fn reduce(&mut self, pass: usize, submatrix: Submatrix) {
        let ReduceTiles { is_outer, tile_length, copies, .. } = *self.tiles;
        self.pairwise_sums[pass]
            .iter_mut()
            .for_each(|pairwise| pairwise.reset(submatrix.rows.len()));
        let run_length = match is_outer || copies > 1 {
            true => (MAX_COLUMNS_PER_STATE * copies / tile_length).max(1) * tile_length,
            false => tile_length,
        };
        for columns in pieces(submatrix.columns, run_length) {
            let run = Submatrix { rows: submatrix.rows.clone(), columns };
            // SAFETY: the run is part of the submatrix.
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
    unsafe fn reduce_run(&mut self, pass: usize, run: &Submatrix, skips_scaling: bool) -> bool {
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
        let (rows, copies) = (run.rows.len(), self.tiles.copies);
        let mut copied = SmallVec::<[_; 4]>::new();
        if copies > 1 {
            let both = self.pairwise_sums[pass].iter_mut().zip(&opened);
            copied.extend(both.map(|(pairwise, (_, loops))| pairwise.open_copies(loops, copies)));
        }
        let mut left = run.columns.clone();
        // A mean that scales has two numbers in its state, and so is no plain sum.
        if let (Some(worker), &[states], &[(_, loops)]) =
            (&mut self.pass_workers[pass], &copied[..], &opened[..])
            && loops.state_size == loops.element_size
        {
            let first = if self.tiles.is_outer {
                left.start * rows
            } else {
                run.rows.start * self.sizes.reduce_length + left.start
            };
            // SAFETY: with copies, a run's positions are consecutive.
            left.start += unsafe {
                worker.accumulate(
                    first..first + rows * left.len(),
                    (states, rows * copies * loops.state_size),
                )
            } / rows;
        }
        for columns in pieces(left, self.tiles.tile_length) {
            let submatrix = Submatrix { rows: run.rows.clone(), columns };
            // SAFETY: the submatrix is a tile, and its operands are computed before they are reduced.
            unsafe {
                self.compute(pass, &submatrix);
                for (number, (reduction, &(states, loops))) in
                    reductions.iter().zip(&opened).enumerate()
                {
                    let operands = self.operands(pass, reduction.operands, &submatrix);
                    match copied.get(number) {
                        Some(&states) => loops.run_packed(
                            operands,
                            rows * submatrix.columns.len(),
                            states,
                            rows * copies,
                        ),
                        None => loops.run(
                            ReduceTask { tile: self.tile(&submatrix), operands, states },
                            self.tiles.is_outer,
                        ),
                    }
                }
            }
        }
        for (&copied, &(states, loops)) in copied.iter().zip(&opened) {
            // SAFETY: there are so many copies of each state.
            unsafe { loops.merge_copies(copied, copies, states, rows) };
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

    /// Scans a submatrix, continuing from the states in `earlier_splits`, and leaves the states of the
    /// submatrix alone in `pairwise_sums`. The outputs are written only if `stores` is set.
    pub unsafe fn scan(&mut self, submatrix: Submatrix, earlier_splits: *const u8, stores: bool) {
        let loops = self.program.scan.as_ref().expect("the kernel scans");
        let procedure = if self.tiles.is_outer { &loops.outer } else { &loops.inner };
        self.pairwise_sums[0][0].reset(submatrix.rows.len());
        let states = self.pairwise_sums[0][0].open();
        let values = self.scratch.wrapping_add(self.passes[0].phase.results[0].1);
        for columns in pieces(submatrix.columns, self.tiles.tile_length) {
            let submatrix = Submatrix { rows: submatrix.rows.clone(), columns };
            // SAFETY: the submatrix is a tile, and `values` has room for a tile of the operand.
            unsafe {
                self.compute(0, &submatrix);
                let (tile, elements) = (self.tile(&submatrix), self.operand(0, 0, &submatrix));
                procedure.run(Scan { tile, elements, values, states, earlier_splits });
                if stores {
                    self.compute(1, &submatrix);
                }
            }
        }
        self.pairwise_sums[0][0].close();
    }

    /// The range of a submatrix's lines, and the range of indices along each. See [`ReduceTile`].
    fn lines<'r>(&self, Submatrix { rows, columns }: &'r Submatrix) -> [&'r Range<usize>; 2] {
        if self.tiles.is_outer { [columns, rows] } else { [rows, columns] }
    }

    fn line_length(&self) -> usize {
        if self.tiles.is_outer { self.tiles.rows.count } else { self.sizes.reduce_length }
    }

    fn tile(&self, submatrix: &Submatrix) -> ReduceTile {
        let [lines, indices] = self.lines(submatrix);
        ReduceTile {
            lines: lines.len(),
            width: indices.len(),
            first_column: submatrix.columns.start,
            column_step: 0,
        }
    }

    #[inline(always)]
    fn operands(
        &self,
        pass: usize,
        [first, second]: [usize; 2],
        submatrix: &Submatrix,
    ) -> [Panel; 2] {
        let x = self.operand(pass, first, submatrix);
        let y = if second == first { x } else { self.operand(pass, second, submatrix) };
        // The loops of a dot product expect the vector after the matrix.
        if x.is_spread || x.line_step == 0 && !y.is_spread { [y, x] } else { [x, y] }
    }

    /// Where one of a pass's results is, for a tile that has been computed.
    #[inline(always)]
    fn operand(&self, pass: usize, result: usize, submatrix: &Submatrix) -> Panel {
        let (id, offset) = self.passes[pass].phase.results[result];
        let ([lines, indices], value) = (self.lines(submatrix), &self.program.kernel[id]);
        match value.definition {
            Definition::Load { slot, access, .. } if self.tiles.is_direct[pass] => {
                let (strides, kept_rank) =
                    (&self.sizes.strides[access], self.program.kernel.kept_rank);
                let top = match kept_rank {
                    1 => address_at(&[submatrix.rows.start], strides),
                    _ => address_at(
                        &coordinates_of(submatrix.rows.start, &self.tiles.rows.extents),
                        strides,
                    ),
                };
                let [down, along] =
                    [kept_rank - 1, kept_rank].map(|axis| strides.axis_strides[axis] as isize);
                let first = top as isize + submatrix.columns.start as isize * along;
                let [line_step, step] =
                    if self.tiles.is_outer { [along, down] } else { [down, along] };
                let start = self.bindings.inputs[slot.index()]
                    .host_address()
                    .wrapping_offset(first * value.dtype.size() as isize);
                Panel { start, line_step, is_spread: step == 0 }
            }
            _ => match self.pass_workers[pass].as_ref().and_then(|worker| worker.lent(result)) {
                Some(origin) => {
                    let length = self.line_length();
                    Panel::packed(
                        origin.wrapping_add(
                            (lines.start * length + indices.start) * value.dtype.size(),
                        ),
                        length,
                    )
                }
                None => Panel::packed(self.scratch.wrapping_add(offset), indices.len()),
            },
        }
    }

    /// Does a pass's element-wise work on a tile.
    unsafe fn compute(&mut self, pass: usize, submatrix: &Submatrix) {
        let ([lines, indices], line_length) = (self.lines(submatrix), self.line_length());
        let Some(worker) = &mut self.pass_workers[pass] else { return };
        // Whole lines follow each other, so blocks can span them.
        let lines_at_once = if indices.len() == line_length { lines.len() } else { 1 };
        for line in lines.clone().step_by(lines_at_once) {
            let first = line * line_length + indices.start;
            let (positions, index) = (
                first..first + lines_at_once * indices.len(),
                (line - lines.start) * indices.len(),
            );
            // SAFETY: the positions are the tile's, and so within the buffers.
            unsafe { worker.run_in_tile(positions, index, indices.len()) };
        }
    }
}

/// Cuts a range into pieces of up to this length.
pub fn pieces(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(length).map(move |start| start..range.end.min(start + length))
}
