//! Runs a kernel that has a matrix product. A thread computes the sums of one tile, and then runs
//! the epilogue on them while they are still in the cache.
//!
//! With split-K there are two rounds. First each macro tile (one split of one tile) writes its
//! partial sums to `Bindings::partials`. Then each tile adds up its splits, in order, and runs the
//! epilogue.

mod multiply;
mod operands;
mod prologue;
mod views;

use std::ops::Range;

use super::given::{Arrangement, Given};
use super::parallel;
use super::program::{CpuProgram, Portion};
use super::run::Traffic;
use super::tile::Tile;
use super::worker::{TileBuffers, Worker};
use crate::backend::Bindings;
use crate::ir::{Kernel, LaunchSizes, Op, Recipe, ValueId};
use crate::schedule::{MacroTiles, Tiles};
use ndexpr_simd::matmul::Matrix;
use ndexpr_simd::streaming::CACHE_LINE;
use ndexpr_simd::{Isa, Loop, elementwise};
pub(super) use operands::{CpuMatmul, Operands};

/// The most bytes of sums that wait for the epilogue.
const CACHED_BYTES: usize = 512 << 10;

pub struct MatmulProgram {
    id: ValueId,
    product: CpuMatmul,
    add: Loop,
    epilogue: CpuProgram,
    /// Whether the sums are all that the kernel stores or checks.
    is_bare: bool,
}

impl MatmulProgram {
    pub fn new(kernel: &Kernel) -> Self {
        let ((id, _), is_needed) =
            (kernel.matmul().expect("the kernel has one"), kernel.at_positions());
        let computed = Vec::from_iter(
            kernel.values().map(|(id, _)| id).filter(|&other| other != id && is_needed[other]),
        );
        let is_bare =
            computed.is_empty() && matches!(kernel.stores[..], [store] if store.value == id);
        let (recipe, stores) = (Recipe { given: vec![id], computed }, &kernel.stores[..]);
        let portion = Portion { recipe, stores, ..Portion::default() };
        Self {
            id,
            product: CpuMatmul::of(kernel).expect("the kernel has one"),
            add: elementwise::for_operation(Isa::best(), Op::Add, kernel[id].dtype),
            epilogue: CpuProgram::of_portion(kernel, &portion),
            is_bare,
        }
    }

    /// # Safety
    /// As for [`CpuProgram::run`], with `macro_tiles` as the tiles. No output is an operand of the
    /// matrix product.
    pub unsafe fn run(&self, sizes: &LaunchSizes, macro_tiles: &MacroTiles, bindings: &Bindings) {
        let sum_size = self.epilogue.kernel[self.id].dtype.size();
        let most_sums = if self.is_bare { usize::MAX } else { CACHED_BYTES / sum_size };
        let (tiles, tiles_per_chunk) =
            macro_tiles.for_threads(sizes, rayon::current_num_threads(), most_sums);
        let mut grid = tiles.grid(sizes);
        let operands = Operands::new(&self.product, (sizes, bindings), macro_tiles.order);
        let batch_axis = operands.batch_axis;
        grid[batch_axis] = grid[batch_axis].div_ceil(macro_tiles.batch);
        let launch =
            MatmulLaunch { program: self, sizes, macro_tiles, tiles, bindings, grid, operands };
        let (tiles, split_count) = (launch.grid.iter().product::<usize>(), launch.split_count());
        // SAFETY: the caller vouches for the bindings, and no two macro tiles share a sum.
        unsafe {
            if split_count > 1 {
                parallel::share(tiles * split_count, tiles_per_chunk, |chunks| {
                    for macro_tile in chunks.flatten() {
                        let (tile, split) =
                            (launch.tile(macro_tile / split_count), macro_tile % split_count);
                        let start = split * macro_tiles.split_length;
                        let terms = start..sizes.depth.min(start + macro_tiles.split_length);
                        let first = launch.partial(split, tile.row(0, sizes).start);
                        let strides = [sizes.count_after(self.product.matmul.row_axis) as isize, 1];
                        launch.operands.multiply(&tile, terms, Matrix { first, strides, next: 0 });
                    }
                });
            }
            parallel::share(tiles, tiles_per_chunk, |chunks| launch.finish(chunks.flatten()));
        }
    }
}

/// One launch of a [`MatmulProgram`]. Its unsafe methods have the requirements of
/// [`MatmulProgram::run`], and take only tiles that are within the launch.
struct MatmulLaunch<'a> {
    program: &'a MatmulProgram,
    sizes: &'a LaunchSizes,
    macro_tiles: &'a MacroTiles,
    tiles: Tiles,
    bindings: &'a Bindings,
    grid: Vec<usize>,
    operands: Operands<'a>,
}

impl MatmulLaunch<'_> {
    fn split_count(&self) -> usize {
        self.sizes.depth.div_ceil(self.macro_tiles.split_length)
    }

    fn sum_size(&self) -> usize {
        self.program.epilogue.kernel[self.program.id].dtype.size()
    }

    fn tile(&self, number: usize) -> Tile {
        let mut tile = Tile::at(number, &self.grid, &self.tiles, self.sizes);
        tile.corner[self.operands.batch_axis] *= self.macro_tiles.batch;
        tile.batch = self.macro_tiles.batch.min(
            self.sizes.extents[self.operands.batch_axis] - tile.corner[self.operands.batch_axis],
        );
        tile
    }

    fn partial(&self, split: usize, position: usize) -> *mut u8 {
        let partials = self.bindings.partials.expect("a split-K launch has partials");
        partials
            .host_address()
            .wrapping_add((split * self.sizes.count + position) * self.sum_size())
    }

    /// Computes and stores the outputs of these tiles. With split-K, their partial sums must be
    /// complete.
    unsafe fn finish(&self, tiles: impl Iterator<Item = usize>) {
        let (MatmulProgram { epilogue, is_bare, product, .. }, sizes) = (self.program, self.sizes);
        let (split_count, terms) = (self.split_count(), 0..sizes.depth);
        if *is_bare && split_count == 1 {
            let (base, axes) = (
                self.bindings.outputs[0].host_address(),
                [product.matmul.row_axis, sizes.last_axis()],
            );
            return tiles.map(|number| self.tile(number)).for_each(|tile| {
                let sums = self.operands.matrix(
                    &tile.corner,
                    base,
                    self.sum_size(),
                    epilogue.stores[0].access,
                    axes,
                );
                // SAFETY: the output covers the tile.
                unsafe { self.operands.multiply(&tile, terms.clone(), sums) }
            });
        }
        let traffic = Traffic::of(epilogue, sizes, self.bindings);
        let tile_bytes = (self.macro_tiles.batch * self.tiles.area() * self.sum_size())
            .next_multiple_of(CACHE_LINE);
        // SAFETY: the scratch has room for the worker, and then for a tile.
        traffic.with_scratch(epilogue.scratch_bytes + tile_bytes, |scratch| unsafe {
            let mut buffers = TileBuffers::default();
            // Each run of a tile says where its sums start.
            buffers.given.push(Given::new(std::ptr::null(), Arrangement::Packed));
            let mut worker =
                Worker::new(epilogue, (sizes, self.bindings), traffic, buffers, scratch);
            let spare = scratch.add(epilogue.scratch_bytes);
            for tile in tiles.map(|number| self.tile(number)) {
                if split_count == 1 {
                    self.operands.multiply(
                        &tile,
                        terms.clone(),
                        Matrix::packed(spare, [tile.rows, tile.columns]),
                    );
                }
                for (number, positions) in tile.runs(sizes).enumerate() {
                    worker.buffers.given[0].start = match split_count {
                        1 => spare.add(number * positions.len() * self.sum_size()),
                        _ => self.merge(&positions, spare),
                    };
                    worker.run_in_tile(positions, 0, tile.columns);
                }
            }
        });
    }

    /// Adds up the partial sums of these positions, in order. Returns the address of the totals, which is
    /// `spare` or in the first split.
    unsafe fn merge(&self, positions: &Range<usize>, mut spare: *mut u8) -> *mut u8 {
        let mut total = self.partial(0, positions.start);
        for split in 1..self.split_count() {
            let operands =
                [total, self.partial(split, positions.start), total].map(<*mut u8>::cast_const);
            // SAFETY: each of the three buffers has room for the positions, and they don't overlap.
            unsafe { self.program.add.run(spare, operands, positions.len()) };
            (total, spare) = (spare, total);
        }
        total
    }
}
