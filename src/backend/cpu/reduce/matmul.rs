//! Reduces the results of a matmul, one tile at a time, so that no table is stored.

use std::ops::Range;

use ndexpr_simd::matmul::Matrix;
use ndexpr_simd::streaming::CACHE_LINE;

use super::super::matmul::Operands;
use super::super::parallel;
use super::super::tile::Tile;
use super::phases::Phases;
use super::run::{BoundLaunch, Partials};
use super::worker::{ReduceWorker, Submatrix};
use crate::backend::cpu::walk::pieces;
use crate::schedule::ReduceTiles;

impl BoundLaunch<'_> {
    /// # Safety
    /// As for [`ReduceProgram::run`](super::ReduceProgram::run).
    pub unsafe fn reduce_matmul(&self) {
        let Self {
            program,
            sizes,
            tiles: &ReduceTiles { split_length, split_count, .. },
            bindings,
            ..
        } = *self;
        let (Some((id, _)), Some(product), Some((tiles, order))) =
            (program.kernel.matmul(), &program.product, &self.tiles.matmul)
        else {
            unreachable!("the kernel reduces a matmul")
        };
        let operands = Operands::new(product, (sizes, bindings), *order);
        let (grid, size) = (tiles.grid(sizes), program.kernel[id].dtype.size());
        let (across, split_tiles) = (grid[sizes.last_axis()], split_length / tiles.columns);
        let splits = across.div_ceil(split_tiles);
        let units = tiles.count(sizes) / across * splits;
        // A unit that has whole rows finishes them itself.
        let shared =
            (split_count > 1).then(|| Partials::new(program, self.tiles.rows.count, split_count));
        let sums_start = (self.passes_start() + program.pass_bytes).next_multiple_of(CACHE_LINE);
        parallel::share(units, parallel::even_chunks(units, self.tiles.unit_work), |chunks| {
            // SAFETY: the scratch has room for a tile's sums, and no two units share a state or a result.
            self.traffic.with_scratch(sums_start + tiles.area() * size, |scratch| unsafe {
                let mut worker =
                    ReduceWorker { launch: self, scratch, phases: Phases::new(self, scratch) };
                let (running, sums) =
                    (Partials::new(program, tiles.rows, 1), scratch.add(sums_start));
                for unit in chunks.flatten() {
                    let (first, split) = (unit / splits * across, unit % splits);
                    let own = split * split_tiles..across.min((split + 1) * split_tiles);
                    for number in own.clone() {
                        let tile = Tile::at(first + number, &grid, tiles, sizes);
                        operands.multiply(
                            &tile,
                            0..sizes.depth,
                            Matrix::packed(sums, [tile.rows, tile.columns]),
                        );
                        for lines in pieces(0..tile.rows, self.tiles.row_block) {
                            let line_bytes = tile.columns * size;
                            scratch.copy_from_nonoverlapping(
                                sums.add(lines.start * line_bytes),
                                lines.len() * line_bytes,
                            );
                            let part = self.part_of(&tile, &lines);
                            self.add(
                                &mut worker,
                                part.clone(),
                                (&running, &lines),
                                number == own.start,
                            );
                            if number + 1 == own.end {
                                let split =
                                    part.columns.start / sizes.row_length() * splits + split;
                                self.end(
                                    &mut worker,
                                    (&part.rows, split),
                                    (&running, &lines),
                                    shared.as_ref(),
                                );
                            }
                        }
                    }
                }
            });
        });
        // SAFETY: every split of every row has its state.
        shared.inspect(|own| unsafe { self.merge(own) });
    }

    /// The rows and columns of the reduction that some of a tile's lines are.
    fn part_of(&self, tile: &Tile, lines: &Range<usize>) -> Submatrix {
        let (first, length) = (tile.row(lines.start, self.sizes).start, self.sizes.reduce_length);
        let (row, column) = (first / length, first % length);
        Submatrix { rows: row..row + lines.len(), columns: column..column + tile.columns }
    }

    /// Reduces the sums that are in place for the pass, and merges their states into those of their `lines`.
    unsafe fn add(
        &self,
        worker: &mut ReduceWorker<'_>,
        part: Submatrix,
        (running, lines): (&Partials, &Range<usize>),
        is_first: bool,
    ) {
        // SAFETY: the part is one tile of one row block.
        unsafe {
            worker.phases.compute_rows(0, part.rows.clone());
            worker.reduce(0, part);
            for own in &self.passes[0].reductions {
                let (to, from) = (running.at(own, lines, 0), worker.states(own));
                match is_first {
                    true => to.copy_from_nonoverlapping(from, lines.len() * own.loops.state_size),
                    false => own.loops.merge.run(to, [from.cast_const(); 3], lines.len()),
                }
            }
        }
    }

    /// Ends a split of some rows. Their states go to `shared`, if there are other splits, or else give the results.
    unsafe fn end(
        &self,
        worker: &mut ReduceWorker<'_>,
        (rows, split): (&Range<usize>, usize),
        (running, lines): (&Partials, &Range<usize>),
        shared: Option<&Partials>,
    ) {
        // SAFETY: the lines have their states.
        unsafe {
            let Some(shared) = shared else {
                return self.finish(worker, (0, rows), |_, own| running.at(own, lines, 0));
            };
            for own in &self.passes[0].reductions {
                let bytes = lines.len() * own.loops.state_size;
                shared
                    .at(own, rows, split)
                    .copy_from_nonoverlapping(running.at(own, lines, 0), bytes);
            }
        }
    }
}
