//! Runs a program's steps over one thread's blocks.

use std::ops::Range;
use std::{ptr, slice};

use ndexpr_simd::{by_size, streaming};
use smallvec::SmallVec;

use super::coordinates::{self, Lookup};
use super::moves::{gather, scatter};
use super::program::{Action, CpuProgram, Step, Store};
use super::run::Traffic;
use super::staging::Staging;
use super::tile::Tile;
use super::walk::{Coordinates, Walk, address_at, locate};
use crate::backend::Bindings;
use crate::ir::{AccessId, Definition, LaunchSizes, ValueId};
use crate::schedule::Tiles;

const PREFETCH_DISTANCE: usize = 2048;
/// A block never spans rows of this length or more, so that it can borrow a view's elements.
const LONG_ROW: usize = 128;

/// How a block of results gets to its output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writing {
    /// Computed straight into the output.
    Direct,
    /// Copied from a register with stores that bypass the caches.
    Streamed,
    /// Copied from a register at the block's end, since the output is strided or replaces an input.
    AfterAllLoads,
}

/// One thread's state during a launch. Its unsafe methods have the requirements of
/// [`CpuProgram::run`], and take only positions that are within the launch.
pub struct Worker<'a> {
    program: &'a CpuProgram,
    sizes: &'a LaunchSizes,
    bindings: &'a Bindings,
    traffic: Traffic,
    registers: *mut u8,
    /// Where each value's current block is.
    pub values: SmallVec<[*const u8; 16]>,
    /// The coordinates of the block's first position, if the program has a use for them.
    start: Coordinates,
    pub staging: Option<Box<Staging<'a>>>,
}

impl<'a> Worker<'a> {
    /// Makes a worker, and computes the values that are the same at every position.
    #[inline(always)]
    pub unsafe fn new(
        program: &'a CpuProgram,
        sizes: &'a LaunchSizes,
        bindings: &'a Bindings,
        traffic: Traffic,
        registers: *mut u8,
    ) -> Self {
        let (values, start) = (SmallVec::from_buf([ptr::null(); 16]), Coordinates::new());
        let mut worker =
            Self { program, sizes, bindings, traffic, registers, values, start, staging: None };
        worker.values.resize(program.value_count, ptr::null());
        worker.start.resize(sizes.extents.len(), 0);
        // SAFETY: the block is within the launch.
        unsafe { worker.compute(&program.setup, 0..program.block_len.min(sizes.count), |_| None) };
        worker
    }

    pub fn register(&self, register: usize) -> *mut u8 {
        self.registers.wrapping_add(register * self.program.register_bytes)
    }

    pub unsafe fn run_tiles(&mut self, tiles: &Tiles, numbers: Range<usize>) {
        let (sizes, grid) = (self.sizes, tiles.grid(self.sizes));
        for tile in numbers.map(|number| Tile::at(number, &grid, tiles, sizes)) {
            // Another thread may be overwriting what lies beyond the tile.
            self.staging.iter_mut().for_each(|staging| staging.most_columns = tile.columns);
            // SAFETY: the tile is within the launch.
            (0..tile.rows).for_each(|row| unsafe { self.run_positions(tile.row(row, sizes)) });
        }
    }

    pub unsafe fn run_positions(&mut self, mut positions: Range<usize>) {
        while !positions.is_empty() {
            // SAFETY: the block is among the positions, and its loads all come before its stores.
            unsafe {
                let block = self.next_block(&mut positions);
                self.compute(&self.program.body, block.clone(), |_| None);
                self.store(block);
            }
        }
    }

    /// Takes the first block from `positions`, and gets ready to compute it.
    #[inline(always)]
    pub unsafe fn next_block(&mut self, positions: &mut Range<usize>) -> Range<usize> {
        let (program, sizes, first) = (self.program, self.sizes, positions.start);
        let block_len =
            if self.traffic.is_large { program.streaming_block_len } else { program.block_len };
        // After a short block, dense operands start on a cache line again.
        let mut len = positions.len().min(block_len - (first & (block_len - 1)));
        if program.needs_coordinates {
            locate(first, &sizes.extents, &mut self.start);
            if sizes.row_length() >= LONG_ROW {
                len = len.min(sizes.row_length() - self.start[sizes.last_axis()]);
            }
        }
        if let Some(staging) = &mut self.staging {
            // SAFETY: the caller vouches for the position.
            len = len.min(unsafe { staging.start_block(first, self.bindings) });
        }
        positions.start += len;
        first..first + len
    }

    /// Runs `steps` on one block. A step for which `home` returns an address writes its result
    /// there, instead of to its register.
    #[inline(always)]
    pub unsafe fn compute(
        &mut self,
        steps: &[Step],
        block: Range<usize>,
        home: impl Fn(&Step) -> Option<*mut u8>,
    ) {
        let len = block.len();
        for step @ &Step { ref action, value, register, element_size, output, .. } in steps {
            // SAFETY: a register has room for a block of any type, and is no operand of its own
            // step. Operands come earlier, and inputs cover the block.
            self.values[value] = unsafe {
                let out = match output.filter(|_| self.traffic.writing == Writing::Direct) {
                    Some(output) => {
                        self.bindings.outputs[output].host_address().add(block.start * element_size)
                    }
                    None => home(step).unwrap_or_else(|| self.register(register)),
                };
                match *action {
                    Action::Number { slot, ref spread } => {
                        out.cast::<u64>().write(self.bindings.numbers[slot.index()].bits);
                        spread.run(out, [out.cast_const(); 3], len);
                        out
                    }
                    Action::Borrow { slot } => {
                        let base = self.bindings.inputs[slot.index()].host_address();
                        self.borrow(base.add(block.start * element_size), len, element_size)
                    }
                    Action::Load { id, slot, access } => match self.run_start(access, len) {
                        Some(address) => {
                            let base = self.bindings.inputs[slot.index()].host_address();
                            self.borrow(base.add(address * element_size), len, element_size)
                        }
                        None => self.interpret(id, out, len),
                    },
                    Action::Apply { ref run, operands } => {
                        run.run(out, operands.map(|operand| self.values[operand]), len);
                        out
                    }
                    Action::Interpret(id) => self.interpret(id, out, len),
                }
            };
        }
    }

    /// Returns `elements`, to be read in place. A large launch also prefetches those that follow.
    #[inline(always)]
    fn borrow(&self, elements: *const u8, len: usize, size: usize) -> *const u8 {
        if self.traffic.is_large {
            let distance = PREFETCH_DISTANCE.max(self.traffic.lookahead * size);
            streaming::prefetch(elements.wrapping_add(distance), len * size);
        }
        elements
    }

    /// The block's first address, if the block is contiguous under `access`, which must have no
    /// terms.
    #[inline(always)]
    fn run_start(&self, access: AccessId, len: usize) -> Option<usize> {
        let (sizes, strides) = (self.sizes, &self.sizes.strides[access]);
        let is_in_one_row = || self.start[sizes.last_axis()] + len <= sizes.row_length();
        let is_run = strides.is_contiguous || strides.row_stride() == 1 && is_in_one_row();
        is_run.then(|| address_at(&self.start, strides) as usize)
    }

    /// Computes a block of the value `id`, and returns where it is: in `out`, an input or a staged
    /// tile.
    unsafe fn interpret(&self, id: ValueId, out: *mut u8, len: usize) -> *const u8 {
        let (kernel, constants) = (&self.program.kernel, &self.sizes.constants);
        let size = kernel[id].dtype.size();
        // SAFETY: as in `compute`. Each block is seen with the type that its definition gives it.
        unsafe {
            let integers = || slice::from_raw_parts_mut(out.cast(), len);
            match kernel[id].definition {
                Definition::Load { slot, access, guard } => {
                    if let Some(block) = self.staging.as_ref().and_then(|own| own.block(access)) {
                        return block;
                    }
                    let (walk, guard) =
                        (self.walk(access, len), guard.map(|id| self.block(id, len)));
                    let base = self.bindings.inputs[slot.index()].host_address();
                    let found = by_size!(size, gather(&walk, guard, base, out));
                    if found != out {
                        return self.borrow(found, len, size);
                    }
                }
                Definition::Index { access } => {
                    coordinates::addresses(&self.walk(access, len), integers())
                }
                Definition::Quotient { access, divisor } => {
                    coordinates::quotients(&self.walk(access, len), constants[divisor], integers());
                }
                Definition::Within { access, length } => {
                    let out = slice::from_raw_parts_mut(out, len);
                    coordinates::within(&self.walk(access, len), constants[length], out);
                }
                Definition::Lookup { index, guard, length, tag } => {
                    let fault = || self.bindings.fault.expect("a kernel that checks has one");
                    let lookup = Lookup {
                        is_signed: kernel[index].dtype.is_signed_integer(),
                        length: constants[length],
                        check: tag.map(|tag| (constants[tag], &*fault().host_address().cast())),
                    };
                    lookup.run(
                        self.block(index, len),
                        guard.map(|id| self.block(id, len)),
                        integers(),
                    );
                }
                _ => unreachable!("the rest are loops"),
            }
        }
        out
    }

    /// The current block of a value of type `T`.
    unsafe fn block<T>(&self, id: ValueId, len: usize) -> &[T] {
        // SAFETY: the value has been computed, and its register is not yet reused.
        unsafe { slice::from_raw_parts(self.values[id.index()].cast(), len) }
    }

    #[inline(always)]
    unsafe fn walk(&self, access: AccessId, len: usize) -> Walk<'_> {
        let (sizes, terms) = (self.sizes, self.program.kernel.accesses[access].terms());
        // SAFETY: terms are `i64`, and come before the values that use them.
        let terms = terms.iter().map(|&id| unsafe { self.block(id, len) }).collect();
        Walk { sizes, strides: &sizes.strides[access], start: &self.start, len, terms }
    }

    #[inline(always)]
    pub unsafe fn store(&self, block: Range<usize>) {
        let (program, streams) = (self.program, self.traffic.writing == Writing::Streamed);
        for &Store { value, output, element_size: size, access, guard } in &program.stores {
            let (from, base) = (self.values[value], self.bindings.outputs[output].host_address());
            // SAFETY: a stored value is in a register or already at its destination, and the output
            // covers the block.
            unsafe {
                let guard = guard.map(|id| self.block(id, block.len()));
                let start = match program.stores_densely {
                    true => Some(block.start),
                    false
                        if guard.is_none()
                            && program.kernel.accesses[access].terms().is_empty() =>
                    {
                        self.run_start(access, block.len())
                    }
                    false => None,
                };
                match start.map(|start| base.add(start * size)) {
                    Some(to) if streams => streaming::store(from, to, block.len() * size),
                    Some(to) if from == to => {}
                    Some(to) => to.copy_from_nonoverlapping(from, block.len() * size),
                    None => {
                        let walk = self.walk(access, block.len());
                        by_size!(size, scatter(&walk, guard, from, base, streams));
                    }
                }
            }
        }
    }
}
