//! Runs a program's steps over one thread's blocks.

mod calls;
mod interpret;
mod moves;
mod setup;

use std::ops::Range;

use ndexpr_simd::Pattern;
use smallvec::SmallVec;

use super::given::Given;
use super::lines::Lines;
use super::program::CpuProgram;
use super::run::Traffic;
use super::scratch::CacheLine;
use super::staging::Staging;
use super::steps::{Action, MIN_BLOCK_LEN, Place, Step, Steps};
use super::tile::Tile;
use super::walk::{Coordinates, locate};
use crate::backend::Bindings;
use crate::ir::LaunchSizes;
use crate::schedule::Tiles;

/// A block never spans rows of this length or more, so that it can borrow a view's elements.
const LONG_ROW: usize = 128;
/// How far ahead a large launch prefetches.
const AHEAD_BYTES: usize = 2048;

/// One thread's state during a launch. Its unsafe methods have the requirements of
/// [`CpuProgram::run`], and take only positions that are within the launch.
pub struct Worker<'a> {
    program: &'a CpuProgram,
    steps: &'a Steps,
    sizes: &'a LaunchSizes,
    bindings: &'a Bindings,
    traffic: Traffic,
    lines: Lines,
    scratch: *mut u8,
    slots: &'a mut [Slot],
    /// For each store, the address that its strides count from.
    destinations: SmallVec<[*mut u8; 8]>,
    pub buffers: TileBuffers,
    /// The position that the current tile would start at, if its positions were consecutive.
    tile_start: usize,
    tile_width: usize,
    /// The coordinates of the block's first position, if the steps have a use for them.
    start: Coordinates,
    /// For each value, once some load needs it.
    gathering: Vec<Gathering>,
    pub staging: Option<Box<Staging<'a>>>,
}

/// The program's given values, and where each of its results goes. All are indexed by position in a tile.
#[derive(Default)]
pub struct TileBuffers {
    pub given: SmallVec<[Given; 2]>,
    pub results: SmallVec<[*mut u8; 4]>,
}

/// What a worker keeps for a load that it gathers.
#[derive(Default)]
struct Gathering {
    pattern: Option<Pattern>,
    /// If its lines are all the same: the address of the one that was last gathered, and its elements.
    line: (Option<i64>, Vec<CacheLine>),
}

/// What a worker knows of one value.
pub struct Slot {
    /// Where the current block is. A uniform value may have only one element there.
    block: *const u8,
    /// For a load, the address that its strides count from.
    origin: *const u8,
    /// The element of a uniform value.
    element: [u64; 2],
}

impl Worker<'_> {
    #[inline(always)]
    fn register(&self, register: usize) -> *mut u8 {
        self.scratch
            .wrapping_add(self.program.registers_start + register * self.steps.register_bytes)
    }

    /// Where the element of this position goes.
    #[inline(always)]
    fn address_of(&self, place: Place, position: usize, size: usize) -> *mut u8 {
        match place {
            Place::Register(register) => self.register(register),
            Place::Result(result) => {
                self.buffers.results[result].wrapping_add(self.index_in_tile(position) * size)
            }
            Place::Output(store) => {
                let offset = self.sizes.strides[self.program.stores[store].access].offset;
                self.destinations[store]
                    .wrapping_offset((offset as isize + position as isize) * size as isize)
            }
        }
    }

    #[inline(always)]
    fn index_in_tile(&self, position: usize) -> usize {
        position.wrapping_sub(self.tile_start)
    }

    /// Where a result's element for position 0 is, if the result is a load that stays where it is.
    #[inline(always)]
    pub fn lent(&self, result: usize) -> Option<*const u8> {
        let id = self.program.results[result];
        let (value, origin) = (&self.program.kernel[id], self.slots[id.index()].origin);
        let access = value.definition.access().filter(|_| self.steps.is_lent[result])?;
        Some(origin.wrapping_offset(
            self.sizes.strides[access].offset as isize * value.dtype.size() as isize,
        ))
    }

    pub unsafe fn run_tiles(&mut self, tiles: &Tiles, numbers: Range<usize>) {
        let (sizes, grid) = (self.sizes, tiles.grid(self.sizes));
        for tile in numbers.map(|number| Tile::at(number, &grid, tiles, sizes)) {
            // Another thread may be overwriting what lies beyond the tile.
            self.staging.iter_mut().for_each(|staging| staging.most_columns = tile.columns);
            // SAFETY: the tile is within the launch.
            (0..tile.rows).for_each(|row| unsafe { self.run(tile.row(row, sizes)) });
        }
    }

    /// Runs consecutive positions, which start at `index` in a tile of this `width`.
    #[inline(always)]
    pub unsafe fn run_in_tile(&mut self, positions: Range<usize>, index: usize, width: usize) {
        (self.tile_start, self.tile_width) = (positions.start.wrapping_sub(index), width);
        self.buffers.given.iter_mut().for_each(Given::forget);
        // SAFETY: the caller vouches for the tile's buffers.
        unsafe { self.run(positions) };
    }

    pub unsafe fn run(&mut self, mut positions: Range<usize>) {
        while !positions.is_empty() {
            // SAFETY: the block is among the positions, and its loads all come before its stores.
            unsafe {
                let block = self.next_block(&mut positions);
                self.steps.body.iter().for_each(|step| self.run_step(step, block.clone()));
                self.store(block);
            }
        }
    }

    /// Takes the first block from `positions`, and gets ready to compute it.
    #[inline(always)]
    unsafe fn next_block(&mut self, positions: &mut Range<usize>) -> Range<usize> {
        let (&Steps { block_len, walks, follows_lines, .. }, sizes) = (self.steps, self.sizes);
        let first = positions.start;
        // After a short block, contiguous operands start on a cache line again.
        let mut len = block_len - first % MIN_BLOCK_LEN;
        if walks || follows_lines {
            locate(first, &sizes.extents, &mut self.start);
            let (line, column) = (self.lines.length, self.column(&self.start));
            len = match column + block_len {
                _ if walks && sizes.row_length() >= LONG_ROW => len.min(line - column),
                _ if positions.len() <= block_len => block_len,
                end if end >= line => end - end % line - column,
                _ => len,
            };
        }
        len = len.min(positions.len());
        if let Some(staging) = &mut self.staging {
            // SAFETY: the caller vouches for the position.
            len = len.min(unsafe { staging.start_block(first, self.bindings) });
        }
        positions.start += len;
        first..first + len
    }

    /// The index within its line of the position with these coordinates.
    #[inline(always)]
    fn column(&self, at: &[usize]) -> usize {
        let axes = self.lines.axis + 1..at.len();
        axes.fold(at[self.lines.axis], |column, axis| column * self.sizes.extents[axis] + at[axis])
    }

    #[inline(always)]
    unsafe fn run_step(&mut self, step: &Step, block: Range<usize>) {
        let (id, size, action, place) = match *step {
            // SAFETY: the caller vouches for the block.
            Step::Call(ref call) => return unsafe { self.call(call, block) },
            Step::SetAside { id, size, result } => {
                let to = self.address_of(Place::Result(result), block.start, size);
                // SAFETY: the value has a block, and the result's buffer has room for the tile.
                return unsafe {
                    to.copy_from_nonoverlapping(self.slots[id.index()].block, block.len() * size)
                };
            }
            Step::Compute { id, size, ref action, place } => (id, size, action, place),
        };
        let (out, len) = (self.address_of(place, block.start, size), block.len());
        // SAFETY: the place has room for a block, and is no operand of its own step. Operands come
        // earlier, and inputs cover the block.
        unsafe {
            let mut found = match *action {
                Action::Given(index) => {
                    let first = self.index_in_tile(block.start);
                    let indices = (first..first + len, self.tile_width);
                    let given = &mut self.buffers.given[index];
                    if !matches!(place, Place::Register(_)) {
                        given.forget();
                    }
                    given.read(self.program.isa, size, indices, out)
                }
                Action::Load { access, layout } => self.load(id, access, layout, block, out),
                Action::Apply { ref run, operands } => {
                    run.run(out, operands.map(|operand| self.slots[operand.index()].block), len);
                    out
                }
                Action::Interpret => self.interpret(id, out, len),
            };
            if found != out && matches!(place, Place::Result(_)) {
                out.copy_from_nonoverlapping(found, len * size);
                found = out;
            }
            self.slots[id.index()].block = found;
        }
    }
}
