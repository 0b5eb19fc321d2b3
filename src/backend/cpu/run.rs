//! Runs a program's steps over the blocks of a launch.

use std::cell::Cell;
use std::ops::Range;
use std::{ptr, slice};

use num_traits::AsPrimitive;
use smallvec::{SmallVec, smallvec};

use super::gather::{Walk, gather};
use super::isa::Block;
use super::loops::by_size;
use super::memory::CACHE_LINE;
use super::program::{Action, CpuProgram, Step};
use super::{parallel, streaming};
use crate::backend::Bindings;
use crate::ir::Geometry;

/// The work in a chunk, in bytes moved plus units of cost: enough to repay waking a thread.
const CHUNK_WORK: usize = 1 << 20;
/// Launches that move more than this bypass the caches, where their results would not stay.
const STREAMING_BYTES: usize = 64 << 20;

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
    pub unsafe fn run(&self, geometry: &Geometry, bindings: &Bindings<'_>) {
        let count = geometry.count();
        let chunk_len = (CHUNK_WORK / (self.traffic + self.cost)).next_multiple_of(self.block_len);
        let is_streaming = count.saturating_mul(self.traffic) > STREAMING_BYTES;
        parallel::share(count.div_ceil(chunk_len), |chunks| {
            // A thread that is exiting may have lost its own already.
            let mut register_file = REGISTER_FILE.try_with(Cell::take).unwrap_or_default();
            let lines = self.register_count * self.register_bytes / CACHE_LINE;
            register_file.resize(lines.max(register_file.len()), Line([0; CACHE_LINE]));
            let mut worker = Worker {
                program: self,
                geometry,
                bindings,
                is_streaming,
                registers: register_file.as_mut_ptr().cast(),
                values: smallvec![ptr::null(); self.value_count],
            };
            // SAFETY: the caller vouches for the bindings, and no two chunks share a position.
            unsafe {
                worker.compute(&self.setup, 0..self.block_len.min(count));
                for first in chunks.map(|chunk| chunk * chunk_len) {
                    worker.run_chunk(first..count.min(first + chunk_len));
                }
            }
            if is_streaming {
                streaming::finish();
            }
            let _ = REGISTER_FILE.try_with(|kept| kept.set(register_file));
        });
    }
}

/// One thread's part in a launch. Its methods need what [`CpuProgram::run`] does, and positions
/// that are within the launch.
struct Worker<'a> {
    program: &'a CpuProgram,
    geometry: &'a Geometry,
    bindings: &'a Bindings<'a>,
    is_streaming: bool,
    registers: *mut u8,
    /// Where each value's current block is.
    values: SmallVec<[*const u8; 16]>,
}

impl Worker<'_> {
    unsafe fn run_chunk(&mut self, chunk: Range<usize>) {
        let program = self.program;
        for first in chunk.clone().step_by(program.block_len) {
            let block = first..chunk.end.min(first + program.block_len);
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
        for &Step { ref action, value, register, element_size } in steps {
            // SAFETY: a register has room for a block of any type, and is no operand of its own
            // step. Operands come earlier, and inputs cover the block.
            self.values[value] = unsafe {
                let out = self.registers.add(register * self.program.register_bytes);
                match *action {
                    Action::Number { slot } => {
                        by_size!(element_size, splat(self.bindings.numbers[slot].bits, out, len));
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
                        if self.is_streaming {
                            streaming::prefetch(
                                start.wrapping_add(len * element_size),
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
                        run.run(&Block {
                            out,
                            operands: operands.map(|operand| self.values[operand]),
                            len,
                        });
                        out
                    }
                }
            };
        }
    }

    #[inline(always)]
    unsafe fn store(&self, block: Range<usize>) {
        for (store, output) in self.program.stores.iter().zip(self.bindings.outputs) {
            let (from, bytes) = (self.values[store.value], block.len() * store.element_size);
            // SAFETY: stored values lie in registers. Those, outputs and blocks start on a line.
            unsafe {
                let to = output.host_address().add(block.start * store.element_size);
                if self.is_streaming {
                    streaming::store(from, to, bytes);
                } else {
                    to.copy_from_nonoverlapping(from, bytes);
                }
            }
        }
    }
}

/// # Safety
/// `out` has room for `len` of `T`.
unsafe fn splat<T: Copy + 'static>(bits: u64, out: *mut u8, len: usize)
where
    u64: AsPrimitive<T>,
{
    // SAFETY: the caller vouches for the room.
    unsafe { slice::from_raw_parts_mut(out.cast::<T>(), len) }.fill(bits.as_());
}
