//! Takes a row block through each pass of a reduction, on one thread.

use std::ops::Range;

use ndexpr_simd::reduce::{Finish, Panel, ReduceTask, ReduceTile, Scan};

use super::super::walk::{address_at, coordinates_of};
use super::pairwise::PairwiseSum;
use super::phases::Phases;
use super::program::Reduce;
use super::run::BoundLaunch;
use crate::backend::cpu::walk::pieces;
use crate::ir::Definition;
use crate::schedule::ReduceTiles;

/// Some rows, and some of their columns.
#[derive(Clone)]
pub struct Submatrix {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// One thread's state during a reduction. Its unsafe methods have the requirements of
/// [`ReduceProgram::run`](super::ReduceProgram::run), and take only submatrices that are within one row block.
pub struct ReduceWorker<'a> {
    pub launch: &'a BoundLaunch<'a>,
    pub scratch: *mut u8,
    pub phases: Phases<'a>,
}

impl ReduceWorker<'_> {
    /// Where a reduction's pass leaves a state for each row.
    #[inline(always)]
    pub fn states(&self, reduction: &Reduce) -> *mut u8 {
        let BoundLaunch { program, tiles, .. } = self.launch;
        self.scratch.wrapping_add(program.buffer_bytes + reduction.states_before * tiles.stack_len)
    }

    #[inline(always)]
    fn sum<'r>(&self, reduction: &'r Reduce, rows: usize, count: usize) -> PairwiseSum<'r> {
        let (loops, bottom) = (&reduction.loops, self.states(reduction));
        let level_bytes = self.launch.tiles.level_len() * loops.state_size;
        PairwiseSum { loops, bottom, level_bytes, rows, count }
    }

    /// Takes a submatrix through a pass.
    pub unsafe fn reduce(&mut self, pass: usize, Submatrix { rows, columns }: Submatrix) {
        let own = &self.launch.passes[pass];
        for (count, run) in pieces(columns.clone(), self.launch.tiles.run_length).enumerate() {
            let is_last = run.end == columns.end;
            let run = Submatrix { rows: rows.clone(), columns: run };
            // SAFETY: the run is part of the submatrix, and the stacks have room for all its runs.
            unsafe {
                // Try the quicker unscaled loops first. A pass that stores can't be redone if they
                // fail, since it may have overwritten its input.
                if own.stores || !self.reduce_run(pass, &run, count, true) {
                    self.reduce_run(pass, &run, count, false);
                }
                own.reductions
                    .iter()
                    .for_each(|own| self.sum(own, rows.len(), count).close(is_last));
            }
        }
    }

    /// Reduces a run of tiles into new states, after `count` others. Returns false if `skips_scaling` is
    /// set and a state has left the safe range, so that the run must be redone.
    unsafe fn reduce_run(
        &mut self,
        pass: usize,
        run: &Submatrix,
        count: usize,
        skips_scaling: bool,
    ) -> bool {
        let &BoundLaunch { passes, sizes, tiles, .. } = self.launch;
        let (reductions, rows, mut left) =
            (&passes[pass].reductions, run.rows.len(), run.columns.clone());
        let &ReduceTiles { is_outer, copies, tile_length, .. } = tiles;
        // SAFETY: each submatrix is a tile, whose operands are computed before they are reduced. With
        // copies, a run's positions are consecutive.
        unsafe {
            for reduction in reductions {
                let (states, loops) = self.sum(reduction, rows, count).open(skips_scaling);
                loops.start.run(states, [states.cast_const(); 3], rows * copies);
                // A mean that scales has two numbers in its state, and so is no plain sum.
                if copies > 1 && reductions.len() == 1 && loops.state_size == loops.element_size {
                    let first = match is_outer {
                        true => left.start * rows,
                        false => run.rows.start * sizes.reduce_length + left.start,
                    };
                    let states = (states, rows * copies * loops.state_size);
                    left.start +=
                        self.phases.accumulate(pass, first..first + rows * left.len(), states)
                            / rows;
                }
            }
            for columns in pieces(left, tile_length) {
                let submatrix = Submatrix { rows: run.rows.clone(), columns };
                self.phases.compute_tile(pass, &submatrix);
                for reduction in reductions {
                    let (states, loops) = self.sum(reduction, rows, count).open(skips_scaling);
                    let operands = self.operands(pass, reduction.operands, &submatrix);
                    match copies {
                        1 => loops.run(
                            ReduceTask { tile: self.tile(&submatrix), operands, states },
                            is_outer,
                        ),
                        _ => loops.run_packed(
                            operands,
                            rows * submatrix.columns.len(),
                            states,
                            rows * copies,
                        ),
                    }
                }
            }
            reductions.iter().all(|reduction| {
                let sum = self.sum(reduction, rows, count);
                let (states, loops) = sum.open(skips_scaling);
                loops.merge_pairwise(states, copies, rows);
                !skips_scaling || sum.scale()
            })
        }
    }

    /// Converts the final `states` of a reduction into its results.
    #[inline(always)]
    pub unsafe fn finish(&self, reduction: &Reduce, states: *const u8, rows: Range<usize>) {
        let BoundLaunch { program, sizes, bindings, stores_results, .. } = self.launch;
        let (kernel, value) = (&program.kernel, &program.kernel[reduction.id]);
        let values = match reduction.store.filter(|_| *stores_results) {
            Some(index) => {
                let first =
                    sizes.strides[kernel.row_stores[index].access].offset + rows.start as i64;
                let output = bindings.outputs[kernel.stores.len() + index].host_address();
                output.wrapping_offset(first as isize * value.dtype.size() as isize)
            }
            None => program.row_buffer(self.scratch, reduction.id),
        };
        let divisor =
            value.definition.divisor().map_or(1.0, |slot| bindings.numbers[slot.index()].float());
        // SAFETY: there is room for the rows, and the caller vouches for their states.
        unsafe { reduction.loops.finish.run(Finish { states, values, rows: rows.len(), divisor }) };
    }

    /// Scans a submatrix, continuing from the states in `earlier_splits`, and returns the states of the
    /// submatrix alone. The outputs are written only if `stores` is set.
    pub unsafe fn scan(
        &mut self,
        submatrix: Submatrix,
        earlier_splits: *const u8,
        stores: bool,
    ) -> *const u8 {
        let BoundLaunch { program, passes, tiles, .. } = self.launch;
        let loops = program.scan.as_ref().expect("the kernel scans");
        let procedure = if tiles.is_outer { &loops.outer } else { &loops.inner };
        let (reduction, values) =
            (&passes[0].reductions[0], self.scratch.wrapping_add(passes[0].phase.results[0].1));
        let states = self.states(reduction);
        // SAFETY: each submatrix is a tile, and `values` has room for a tile of the operand.
        unsafe {
            reduction.loops.start.run(states, [states.cast_const(); 3], submatrix.rows.len());
            for columns in pieces(submatrix.columns, tiles.tile_length) {
                let submatrix = Submatrix { rows: submatrix.rows.clone(), columns };
                self.phases.compute_tile(0, &submatrix);
                let (tile, elements) = (self.tile(&submatrix), self.operand(0, 0, &submatrix));
                procedure.run(Scan { tile, elements, values, states, earlier_splits });
                if stores {
                    self.phases.compute_tile(1, &submatrix);
                }
            }
        }
        states
    }

    fn tile(&self, submatrix: &Submatrix) -> ReduceTile {
        let [lines, indices] = submatrix.lines(self.launch.tiles);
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
        let BoundLaunch { program, passes, sizes, tiles, bindings, .. } = self.launch;
        let (id, offset) = passes[pass].phase.results[result];
        let ([lines, indices], value) = (submatrix.lines(tiles), &program.kernel[id]);
        match value.definition {
            Definition::Load { slot, access, .. } if tiles.is_direct[pass] => {
                let (strides, kept_rank) = (&sizes.strides[access], program.kernel.kept_rank);
                let (top, left) = (submatrix.rows.start, submatrix.columns.start);
                let first = match sizes.extents.len() {
                    2 => address_at(&[top, left], strides),
                    _ => address_at(
                        &coordinates_of(top * sizes.reduce_length + left, &sizes.extents),
                        strides,
                    ),
                } as isize;
                let [down, along] = [strides.axis_strides[kept_rank - 1], strides.row_stride()]
                    .map(|own| own as isize);
                let [line_step, step] = if tiles.is_outer { [along, down] } else { [down, along] };
                let start = bindings.inputs[slot.index()]
                    .host_address()
                    .wrapping_offset(first * value.dtype.size() as isize);
                Panel { start, line_step, is_spread: step == 0 }
            }
            _ => match self.phases.lent(pass, result) {
                Some(origin) => {
                    let first = lines.start * tiles.line_length() + indices.start;
                    Panel::packed(
                        origin.wrapping_add(first * value.dtype.size()),
                        tiles.line_length(),
                    )
                }
                None => Panel::packed(self.scratch.wrapping_add(offset), indices.len()),
            },
        }
    }
}

impl Submatrix {
    /// The range of its lines, and the range of indices along each. See [`ReduceTile`].
    pub fn lines(&self, tiles: &ReduceTiles) -> [&Range<usize>; 2] {
        if tiles.is_outer { [&self.columns, &self.rows] } else { [&self.rows, &self.columns] }
    }
}
