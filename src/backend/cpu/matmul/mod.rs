//! Runs a kernel that has a matrix product: the sums of a tile, and then its epilogue while they
//! are still in the cache.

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
        let is_bare = computed.is_empty() && kernel.stores == [id];
        let (recipe, stores) = (Recipe { given: vec![id], computed }, &kernel.stores[..]);
        let portion = Portion {
            recipe,
            results: &[],
            stores,
            first_output: 0,
            store_access: kernel.store_access,
        };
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
    /// As for [`CpuProgram::run`], with `macro_tiles` for its tiles. No output is a factor.
    pub unsafe fn run(&self, sizes: &LaunchSizes, macro_tiles: &MacroTiles, bindings: &Bindings) {
        let run = MatmulLaunch {
            program: self,
            sizes,
            macro_tiles,
            bindings,
            grid: macro_tiles.tiles.grid(sizes),
        };
        let (tiles, parts) = (macro_tiles.tiles.count(sizes), run.split_count());
        // SAFETY: the caller vouches for the bindings, and no two slabs share a sum.
        unsafe {
            if parts > 1 {
                parallel::share(tiles * parts, macro_tiles.tiles_per_chunk, |chunks| {
                    for macro_tile in chunks.flatten() {
                        let (tile, start) = (
                            run.tile(macro_tile / parts),
                            macro_tile % parts * macro_tiles.split_length,
                        );
                        let terms =
                            start..sizes.reduce_length.min(start + macro_tiles.split_length);
                        run.multiply(
                            &tile,
                            terms,
                            Matrix::packed(run.partial(macro_tile), tile.columns),
                        );
                    }
                });
            }
            parallel::share(tiles, macro_tiles.tiles_per_chunk, |chunks| {
                run.finish(chunks.flatten())
            });
        }
    }
}

/// One launch. Its methods need what [`MatmulProgram::run`] does, and tiles within the launch.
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
        let partials = self.bindings.partials.expect("a launch with parts has room for them");
        partials
            .host_address()
            .wrapping_add(macro_tile * self.macro_tiles.tiles.area() * self.sum_size())
    }

    /// What the tile's corner sees through `access`, along these two axes.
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
        let factor = |MatmulOperand { slot, access }, axes, [row, column]: [usize; 2]| {
            let base = self.bindings.inputs[slot.index()].host_address();
            self.matrix(tile, base, size, access, axes).starting_at(row, column, size)
        };
        let left = factor(left, [row_axis, depth_axis], [0, terms.start]);
        let right = factor(right, [depth_axis, self.sizes.last_axis()], [terms.start, 0]);
        let (rows, columns, depth) = (tile.rows, tile.columns, terms.len());
        // SAFETY: the factors cover the tile, and the caller gives room for its sums.
        unsafe {
            self.program.multiplier.run(
                GemmCall { rows, columns, depth, left, right, sums, adds: false },
                self.macro_tiles.order,
            )
        };
    }

    /// Stores the outputs of these tiles, once any parts are done.
    unsafe fn finish(&self, tiles: impl Iterator<Item = usize>) {
        let (MatmulProgram { epilogue, is_bare, matmul, .. }, sizes) = (self.program, self.sizes);
        let (parts, terms) = (self.split_count(), 0..sizes.reduce_length);
        if *is_bare && parts == 1 {
            let (base, axes) =
                (self.bindings.outputs[0].host_address(), [matmul.row_axis, sizes.last_axis()]);
            return tiles.map(|number| self.tile(number)).for_each(|tile| {
                let sums = self.matrix(&tile, base, self.sum_size(), epilogue.store_access, axes);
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
                match parts {
                    1 => self.multiply(&tile, terms.clone(), Matrix::packed(sums, tile.columns)),
                    _ => {
                        sums = self.merge(
                            number * parts..(number + 1) * parts,
                            tile.rows * tile.columns,
                            sums,
                        )
                    }
                }
                self.run_epilogue(&mut worker, &tile, sums);
            }
        });
    }

    /// Adds up `count` sums of each of these slabs in order, and returns where it left them.
    unsafe fn merge(&self, macro_tiles: Range<usize>, count: usize, mut spare: *mut u8) -> *mut u8 {
        let mut total = self.partial(macro_tiles.start);
        for macro_tile in macro_tiles.skip(1) {
            // SAFETY: each of the three has room for a tile, and they are apart.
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
                let block = worker.next_block(&mut positions);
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
