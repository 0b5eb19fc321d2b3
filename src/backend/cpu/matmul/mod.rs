//! Runs a kernel that has a matrix product. A thread computes the sums of one tile, and then runs
//! the epilogue on them while they are still in the cache.
//!
//! With split-K there are two rounds. First each macro tile (one split of one tile) writes its
//! partial sums to `Bindings::partials`. Then each tile adds up its splits, in order, and runs the
//! epilogue.

mod complex;
mod matrix;
mod multiply;

use std::ops::Range;

use super::parallel;
use super::program::{CpuProgram, Portion};
use super::run::{Traffic, with_scratch};
use super::tile::Tile;
use super::walk::address_at;
use super::worker::Worker;
use crate::backend::Bindings;
use crate::ir::{AccessId, Kernel, LaunchSizes, Matmul, MatmulOperand, Op, Recipe, ValueId};
use crate::schedule::MacroTiles;
use matrix::{GemmCall, Matrix};
use multiply::Multiplier;
use ndexpr_simd::streaming::CACHE_LINE;
use ndexpr_simd::{Isa, Loop, elementwise};

pub struct MatmulProgram {
    id: ValueId,
    matmul: Matmul,
    multiplier: Multiplier,
    add: Loop,
    epilogue: CpuProgram,
    /// Whether the sums are all that the kernel stores or checks.
    is_bare: bool,
}

impl MatmulProgram {
    pub fn new(kernel: &Kernel) -> Self {
        let ((id, matmul), isa) = (kernel.matmul().expect("the kernel has one"), Isa::best());
        let computed =
            Vec::from_iter(kernel.values().map(|(id, _)| id).filter(|&other| other != id));
        let is_bare =
            computed.is_empty() && matches!(kernel.stores[..], [store] if store.value == id);
        let (recipe, stores) = (Recipe { given: vec![id], computed }, &kernel.stores[..]);
        let portion = Portion { recipe, results: &[], stores, first_output: 0 };
        Self {
            id,
            matmul,
            multiplier: Multiplier::new(isa, kernel.inputs[matmul.left.slot], kernel[id].dtype),
            add: elementwise::for_operation(isa, Op::Add, kernel[id].dtype),
            epilogue: CpuProgram::of_portion(kernel, &portion),
            is_bare,
        }
    }

    /// # Safety
    /// As for [`CpuProgram::run`], with `macro_tiles` as the tiles. No output is an operand of the
    /// matrix product.
    pub unsafe fn run(&self, sizes: &LaunchSizes, macro_tiles: &MacroTiles, bindings: &Bindings) {
        let launch = MatmulLaunch {
            program: self,
            sizes,
            macro_tiles,
            bindings,
            grid: macro_tiles.tiles.grid(sizes),
        };
        let (tiles, split_count) = (macro_tiles.tiles.count(sizes), launch.split_count());
        // SAFETY: the caller vouches for the bindings, and no two macro tiles share a sum.
        unsafe {
            if split_count > 1 {
                parallel::share(tiles * split_count, macro_tiles.tiles_per_chunk, |chunks| {
                    for macro_tile in chunks.flatten() {
                        let (tile, start) = (
                            launch.tile(macro_tile / split_count),
                            macro_tile % split_count * macro_tiles.split_length,
                        );
                        let terms =
                            start..sizes.reduce_length.min(start + macro_tiles.split_length);
                        launch.multiply(
                            &tile,
                            terms,
                            Matrix::packed(launch.partial(macro_tile), tile.columns),
                        );
                    }
                });
            }
            parallel::share(tiles, macro_tiles.tiles_per_chunk, |chunks| {
                launch.finish(chunks.flatten())
            });
        }
    }
}

/// One launch of a [`MatmulProgram`]. Its unsafe methods have the requirements of
/// [`MatmulProgram::run`], and take only tiles that are within the launch.
struct MatmulLaunch<'a> {
    program: &'a MatmulProgram,
    sizes: &'a LaunchSizes,
    macro_tiles: &'a MacroTiles,
    bindings: &'a Bindings,
    grid: Vec<usize>,
}

impl MatmulLaunch<'_> {
    fn split_count(&self) -> usize {
        self.sizes.reduce_length.div_ceil(self.macro_tiles.split_length)
    }

    fn sum_size(&self) -> usize {
        self.program.epilogue.kernel[self.program.id].dtype.size()
    }

    fn tile(&self, number: usize) -> Tile {
        Tile::at(number, &self.grid, &self.macro_tiles.tiles, self.sizes)
    }

    fn partial(&self, macro_tile: usize) -> *mut u8 {
        let partials = self.bindings.partials.expect("a split-K launch has partials");
        partials
            .host_address()
            .wrapping_add(macro_tile * self.macro_tiles.tiles.area() * self.sum_size())
    }

    /// The matrix that `access` addresses along two `axes`, starting at the tile's corner.
    fn matrix(
        &self,
        tile: &Tile,
        base: *mut u8,
        size: usize,
        access: AccessId,
        axes: [usize; 2],
    ) -> Matrix {
        let strides = &self.sizes.strides[access];
        let first =
            base.wrapping_offset(address_at(&tile.corner, strides) as isize * size as isize);
        Matrix { first, strides: axes.map(|axis| strides.axis_strides[axis] as isize) }
    }

    unsafe fn multiply(&self, tile: &Tile, terms: Range<usize>, sums: Matrix) {
        let (Matmul { left, right, row_axis, .. }, kernel) =
            (self.program.matmul, &self.program.epilogue.kernel);
        let (size, depth_axis) = (kernel.inputs[left.slot].size(), kernel.rank);
        let operand = |MatmulOperand { slot, access }, axes, [row, column]: [usize; 2]| {
            let base = self.bindings.inputs[slot.index()].host_address();
            self.matrix(tile, base, size, access, axes).starting_at(row, column, size)
        };
        let left = operand(left, [row_axis, depth_axis], [0, terms.start]);
        let right = operand(right, [depth_axis, self.sizes.last_axis()], [terms.start, 0]);
        let (rows, columns, depth) = (tile.rows, tile.columns, terms.len());
        // SAFETY: the operands cover the tile, and the caller gives room for its sums.
        unsafe {
            self.program.multiplier.run(
                GemmCall { rows, columns, depth, left, right, sums, adds: false },
                self.macro_tiles.order,
            )
        };
    }

    /// Computes and stores the outputs of these tiles. With split-K, their partial sums must be
    /// complete.
    unsafe fn finish(&self, tiles: impl Iterator<Item = usize>) {
        let (MatmulProgram { epilogue, is_bare, matmul, .. }, sizes) = (self.program, self.sizes);
        let (split_count, terms) = (self.split_count(), 0..sizes.reduce_length);
        if *is_bare && split_count == 1 {
            let (base, axes) =
                (self.bindings.outputs[0].host_address(), [matmul.row_axis, sizes.last_axis()]);
            return tiles.map(|number| self.tile(number)).for_each(|tile| {
                let sums =
                    self.matrix(&tile, base, self.sum_size(), epilogue.stores[0].access, axes);
                // SAFETY: the output covers the tile.
                unsafe { self.multiply(&tile, terms.clone(), sums) }
            });
        }
        let traffic = Traffic::of(epilogue, sizes, self.bindings);
        let register_bytes = epilogue.register_count * epilogue.register_bytes;
        let tile_bytes =
            (self.macro_tiles.tiles.area() * self.sum_size()).next_multiple_of(CACHE_LINE);
        // SAFETY: the scratch has room for the registers, and then for a tile.
        with_scratch(register_bytes + tile_bytes, traffic, |registers| unsafe {
            let mut worker = Worker::new(epilogue, sizes, self.bindings, traffic, registers);
            for number in tiles {
                let (tile, mut sums) = (self.tile(number), registers.add(register_bytes));
                match split_count {
                    1 => self.multiply(&tile, terms.clone(), Matrix::packed(sums, tile.columns)),
                    _ => {
                        sums = self.merge(
                            number * split_count..(number + 1) * split_count,
                            tile.rows * tile.columns,
                            sums,
                        )
                    }
                }
                self.run_epilogue(&mut worker, &tile, sums);
            }
        });
    }

    /// Adds up the `count` partial sums of each of these macro tiles, in order. Returns the address
    /// of the totals, which is `spare` or the buffer of the first macro tile.
    unsafe fn merge(&self, indices: Range<usize>, count: usize, mut spare: *mut u8) -> *mut u8 {
        let mut total = self.partial(indices.start);
        for macro_tile in indices.skip(1) {
            // SAFETY: each of the three buffers has room for a tile, and they don't overlap.
            unsafe {
                self.program.add.run(
                    spare,
                    [total, self.partial(macro_tile), total].map(<*mut u8>::cast_const),
                    count,
                )
            };
            (total, spare) = (spare, total);
        }
        total
    }

    unsafe fn run_epilogue(&self, worker: &mut Worker<'_>, tile: &Tile, mut sums: *const u8) {
        for mut positions in tile.runs(self.sizes) {
            while !positions.is_empty() {
                // SAFETY: the positions are the tile's.
                let block = unsafe { worker.next_block(&mut positions) };
                worker.values[self.program.id.index()] = sums;
                // SAFETY: the block is within the tile, whose sums are packed.
                unsafe {
                    sums = sums.add(block.len() * self.sum_size());
                    worker.compute(&self.program.epilogue.body, block.clone(), |_| None);
                    worker.store(block);
                }
            }
        }
    }
}
