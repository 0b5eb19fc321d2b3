//! Runs a program's steps over the blocks of a launch.

use std::cell::Cell;
use std::ops::Range;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::gather::{Walk, gather};
use super::loops::by_size;
use super::memory::CACHE_LINE;
use super::program::{Action, CpuProgram, Step};
use super::{parallel, streaming};
use crate::backend::Bindings;
use crate::ir::Geometry;

/// A launch that moves more than this can't count on the caches, so it prefetches its inputs and
/// streams its outputs.
const STREAMING_BYTES: usize = 64 << 20;
const PREFETCH_DISTANCE: usize = 2048;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "read through pointers")] [u8; CACHE_LINE]);

thread_local! {
    static REGISTER_FILE: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

impl CpuProgram {
    /// # Safety
    /// The bindings fill the kernel's slots with host memory that covers `geometry`. No one else
    /// uses an output, and it is no input but one that is read densely and has its type.
    pub unsafe fn run(&self, geometry: &Geometry, bindings: &Bindings) {
        let count = geometry.count();
        let is_large = count.saturating_mul(self.traffic) > STREAMING_BYTES;
        let writing = match bindings.outputs.iter().any(|output| bindings.inputs.contains(output)) {
            true => Writing::AfterAllLoads,
            false if is_large => Writing::Streamed,
            false => Writing::Direct,
        };
        parallel::share(count, self.chunk_len, |chunks| {
            // A thread that is exiting may have lost its own already.
            let mut register_file = REGISTER_FILE.try_with(Cell::take).unwrap_or_default();
            let lines = self.register_count * self.register_bytes / CACHE_LINE;
            register_file.resize(lines.max(register_file.len()), Line([0; CACHE_LINE]));
            let mut values = SmallVec::from_buf([ptr::null(); 16]);
            values.resize(self.value_count, ptr::null());
            let mut worker = Worker {
                program: self,
                geometry,
                bindings,
                is_large,
                writing,
                registers: register_file.as_mut_ptr().cast(),
                values: &mut values,
            };
            // SAFETY: the caller vouches for the bindings, and no two chunks share a position.
            unsafe {
                worker.compute(&self.setup, 0..self.block_len.min(count));
                chunks.for_each(|chunk| worker.run_chunk(chunk));
            }
            if writing == Writing::Streamed {
                streaming::finish();
            }
            let _ = REGISTER_FILE.try_with(|kept| kept.set(register_file));
        });
    }
}

/// How a block of results gets to its output.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Writing {
    /// Computed in place.
    Direct,
    /// Copied from a register, around the caches.
    Streamed,
    /// Copied from a register at the block's end, since it overwrites an input.
    AfterAllLoads,
}

/// One thread's part in a launch. Its methods need what [`CpuProgram::run`] does, and positions
/// that are within the launch.
struct Worker<'a> {
    program: &'a CpuProgram,
    geometry: &'a Geometry,
    bindings: &'a Bindings,
    is_large: bool,
    writing: Writing,
    registers: *mut u8,
    /// Where each value's current block is.
    values: &'a mut [*const u8],
}

impl Worker<'_> {
    unsafe fn run_chunk(&mut self, mut chunk: Range<usize>) {
        let program = self.program;
        let block_len = if self.is_large { program.streaming_block_len } else { program.block_len };
        while !chunk.is_empty() {
            let block = chunk.start..chunk.end.min(chunk.start + block_len);
            chunk.start = block.end;
            // SAFETY: the block is within the chunk, and its loads all come before its stores.
            unsafe {
                self.compute(&program.body, block.clone());
                self.store(block);
            }
        }
    }

    #[inline(always)]
    unsafe fn compute(&mut self, steps: &[Step], block: Range<usize>) {
        let len = block.len();
        for &Step { ref action, value, register, element_size, output } in steps {
            // SAFETY: a register has room for a block of any type, and is no operand of its own
            // step. Operands come earlier, and inputs cover the block.
            self.values[value] = unsafe {
                let out = match output.filter(|_| self.writing == Writing::Direct) {
                    Some(output) => {
                        self.bindings.outputs[output].host_address().add(block.start * element_size)
                    }
                    None => self.registers.add(register * self.program.register_bytes),
                };
                match *action {
                    Action::Number { slot, ref spread } => {
                        out.cast::<u64>().write(self.bindings.numbers[slot].bits);
                        spread.run(out, [out.cast_const(); 3], len);
                        out
                    }
                    Action::Index { access } => {
                        let walk = Walk::new(self.geometry, access, block.clone());
                        walk.addresses(slice::from_raw_parts_mut(out.cast(), len));
                        out
                    }
                    Action::Borrow { slot } => {
                        let start = self.bindings.inputs[slot]
                            .host_address()
                            .add(block.start * element_size);
                        if self.is_large {
                            streaming::prefetch(
                                start.wrapping_add(PREFETCH_DISTANCE),
                                len * element_size,
                            );
                        }
                        start
                    }
                    Action::Gather { slot, access } => {
                        let walk = Walk::new(self.geometry, access, block.clone());
                        by_size!(
                            element_size,
                            gather(&walk, self.bindings.inputs[slot].host_address(), out)
                        )
                    }
                    Action::Apply { ref run, operands } => {
                        run.run(out, operands.map(|operand| self.values[operand]), len);
                        out
                    }
                }
            };
        }
    }

    #[inline(always)]
    unsafe fn store(&self, block: Range<usize>) {
        for (store, output) in self.program.stores.iter().zip(&self.bindings.outputs) {
            let (from, bytes) = (self.values[store.value], block.len() * store.element_size);
            // SAFETY: stored values lie in registers. Those, outputs and blocks start on a line.
            unsafe {
                let to = output.host_address().add(block.start * store.element_size);
                if self.writing == Writing::Streamed {
                    streaming::store(from, to, bytes);
                } else if from != to {
                    to.copy_from_nonoverlapping(from, bytes);
                }
            }
        }
    }
}
