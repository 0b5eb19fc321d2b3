//! Runs a kernel that has a matrix product: the sums of a tile, and then its epilogue while they
//! are still in the cache.

mod complex;
mod matrix;
mod multiply;

use std::ops::Range;

use super::isa::{Isa, Loop};
use super::memory::CACHE_LINE;
use super::program::{CpuProgram, Portion};
use super::run::{Traffic, with_scratch};
use super::tile::Tile;
use super::walk::address_at;
use super::worker::Worker;
use super::{loops, parallel};
use crate::backend::Bindings;
use crate::ir::{Factor, Geometry, Kernel, Op, Product, Recipe, ValueId};
use crate::schedule::Slabs;
use matrix::{Matrix, Task};
use multiply::Multiplier;

pub struct ProductProgram {
    id: ValueId,
    product: Product,
    multiplier: Multiplier,
    add: Loop,
    epilogue: CpuProgram,
    /// Whether the sums are all that the kernel stores or checks.
    is_bare: bool,
}

impl ProductProgram {
    pub fn new(kernel: &Kernel) -> Self {
        let ((id, product), isa) = (kernel.product().expect("the kernel has one"), Isa::best());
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
            product,
            multiplier: Multiplier::new(isa, kernel.inputs[product.left.slot], kernel[id].dtype),
            add: loops::for_operation(isa, Op::Add, kernel[id].dtype),
            epilogue: CpuProgram::of_portion(kernel, &portion),
            is_bare,
        }
    }

    /// # Safety
    /// As for [`CpuProgram::run`], with `slabs` for its tiles. No output is a factor.
    pub unsafe fn run(&self, geometry: &Geometry, slabs: &Slabs, bindings: &Bindings) {
        let run =
            Run { program: self, geometry, slabs, bindings, grid: slabs.tiles.grid(geometry) };
        let (tiles, parts) = (slabs.tiles.count(geometry), run.part_count());
        // SAFETY: the caller vouches for the bindings, and no two slabs share a sum.
        unsafe {
            if parts > 1 {
                parallel::share(tiles * parts, slabs.slabs_per_chunk, |chunks| {
                    for slab in chunks.flatten() {
                        let (tile, start) =
                            (run.tile(slab / parts), slab % parts * slabs.part_length);
                        let terms = start..geometry.fold_length.min(start + slabs.part_length);
                        run.multiply(&tile, terms, Matrix::packed(run.partial(slab), tile.columns));
                    }
                });
            }
            parallel::share(tiles, slabs.slabs_per_chunk, |chunks| run.finish(chunks.flatten()));
        }
    }
}

/// One launch. Its methods need what [`ProductProgram::run`] does, and tiles within the launch.
struct Run<'a> {
    program: &'a ProductProgram,
    geometry: &'a Geometry,
    slabs: &'a Slabs,
    bindings: &'a Bindings,
    grid: Vec<usize>,
}

impl Run<'_> {
    fn part_count(&self) -> usize {
        self.geometry.fold_length.div_ceil(self.slabs.part_length)
    }

    fn sum_size(&self) -> usize {
        self.program.epilogue.kernel[self.program.id].dtype.size()
    }

    fn tile(&self, number: usize) -> Tile {
        Tile::at(number, &self.grid, &self.slabs.tiles, self.geometry)
    }

    fn partial(&self, slab: usize) -> *mut u8 {
        let partials = self.bindings.partials.expect("a launch with parts has room for them");
        partials.host_address().wrapping_add(slab * self.slabs.tiles.area() * self.sum_size())
    }

    /// What the tile's corner sees through `access`, along these two axes.
    fn matrix(
        &self,
        tile: &Tile,
        base: *mut u8,
        size: usize,
        access: usize,
        axes: [usize; 2],
    ) -> Matrix {
        let placement = &self.geometry.placements[access];
        let first =
            base.wrapping_offset(address_at(&tile.corner, placement) as isize * size as isize);
        Matrix { first, strides: axes.map(|axis| placement.axis_strides[axis] as isize) }
    }

    unsafe fn multiply(&self, tile: &Tile, terms: Range<usize>, sums: Matrix) {
        let (Product { left, right, row_axis, .. }, kernel) =
            (self.program.product, &self.program.epilogue.kernel);
        let (size, depth_axis) = (kernel.inputs[left.slot].size(), kernel.rank);
        let factor = |Factor { slot, access }, axes, [row, column]: [usize; 2]| {
            let base = self.bindings.inputs[slot].host_address();
            self.matrix(tile, base, size, access, axes).starting_at(row, column, size)
        };
        let left = factor(left, [row_axis, depth_axis], [0, terms.start]);
        let right = factor(right, [depth_axis, self.geometry.last_axis()], [terms.start, 0]);
        let (rows, columns, depth) = (tile.rows, tile.columns, terms.len());
        // SAFETY: the factors cover the tile, and the caller gives room for its sums.
        unsafe {
            self.program.multiplier.run(
                Task { rows, columns, depth, left, right, sums, adds: false },
                self.slabs.order,
            )
        };
    }

    /// Stores the outputs of these tiles, once any parts are done.
    unsafe fn finish(&self, tiles: impl Iterator<Item = usize>) {
        let (ProductProgram { epilogue, is_bare, product, .. }, geometry) =
            (self.program, self.geometry);
        let (parts, terms) = (self.part_count(), 0..geometry.fold_length);
        if *is_bare && parts == 1 {
            let (base, axes) =
                (self.bindings.outputs[0].host_address(), [product.row_axis, geometry.last_axis()]);
            return tiles.map(|number| self.tile(number)).for_each(|tile| {
                let sums = self.matrix(&tile, base, self.sum_size(), epilogue.store_access, axes);
                // SAFETY: the output covers the tile.
                unsafe { self.multiply(&tile, terms.clone(), sums) }
            });
        }
        let traffic = Traffic::of(epilogue, geometry, self.bindings);
        let register_bytes = epilogue.register_count * epilogue.register_bytes;
        let tile_bytes = (self.slabs.tiles.area() * self.sum_size()).next_multiple_of(CACHE_LINE);
        // SAFETY: the scratch has room for the registers, and then for a tile.
        with_scratch(register_bytes + tile_bytes, traffic, |registers| unsafe {
            let mut worker = Worker::new(epilogue, geometry, self.bindings, traffic, registers);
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
    unsafe fn merge(&self, slabs: Range<usize>, count: usize, mut spare: *mut u8) -> *mut u8 {
        let mut total = self.partial(slabs.start);
        for slab in slabs.skip(1) {
            // SAFETY: each of the three has room for a tile, and they are apart.
            unsafe {
                self.program.add.run(
                    spare,
                    [total, self.partial(slab), total].map(<*mut u8>::cast_const),
                    count,
                )
            };
            (total, spare) = (spare, total);
        }
        total
    }

    unsafe fn run_epilogue(&self, worker: &mut Worker<'_>, tile: &Tile, mut sums: *const u8) {
        for mut positions in tile.runs(self.geometry) {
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
