//! Emits machine code for runs of cheap operations, on processors with AVX2 or AVX-512.
//!
//! A *routine* takes some lines of positions through all its operations a few vectors at a time, so
//! that the values between them stay in the processor's registers. Each operation gives the bits that
//! its precompiled loop gives.

mod allocate;
mod emit;
mod lower;
#[cfg(test)]
mod tests;
mod x86;

use memmap2::{Mmap, MmapMut};
use ndexpr_simd::reduce::{BUSY_BYTES, COLUMNS_AT_ONCE};

pub use lower::{Body, InstructionId, Source, Stride, fuses_comparison, supports};

/// A routine that accumulates takes whole groups of this many bytes.
pub const GROUP_BYTES: usize = BUSY_BYTES * COLUMNS_AT_ONCE;

/// Tells a routine where one operand is: the address of its first line, and the bytes from one line to
/// the next. An operand that is the same at every position is here itself.
pub type Entry = [u64; 2];

/// Where a routine starts in its [`Code`].
#[derive(Clone, Copy)]
pub struct Routine(usize);

/// Routines that are still being written.
pub struct Draft(x86::Assembler);

/// Routines that can run, and can no longer be written.
pub struct Code(Mmap);

/// What one call of a routine covers.
pub struct Extent {
    pub line_bytes: usize,
    pub lines: usize,
    /// How far ahead the operands that ask for it are prefetched.
    pub ahead_bytes: usize,
}

impl Draft {
    pub fn new(vector_bytes: usize) -> Self {
        Self(x86::Assembler::new(vector_bytes))
    }

    /// Adds a routine whose frame has so many entries. Also returns the size of that frame.
    pub fn add(&mut self, body: &Body, entries: usize) -> (Routine, usize) {
        match body.instructions.last() {
            Some(lower::Instruction::Accumulate { .. }) => {
                emit::accumulating(&mut self.0, body, entries)
            }
            _ => emit::routine(&mut self.0, body, entries),
        }
    }

    /// `None` if the system allows no new executable memory.
    pub fn finish(self) -> Option<Code> {
        let mut pages = MmapMut::map_anon(self.0.bytes.len()).ok()?;
        pages.copy_from_slice(&self.0.bytes);
        pages.make_exec().ok().map(Code)
    }
}

impl Code {
    /// # Safety
    /// The routine is one of these, and the processor has its instructions. `frame` has the size that it
    /// needs, is aligned to a cache line, and starts with entries that cover the extent, which is not
    /// empty. A store overlaps a load only at the same position.
    #[inline(always)]
    pub unsafe fn run(&self, Routine(start): Routine, frame: *mut Entry, extent: Extent) {
        #[cfg(target_arch = "x86_64")]
        type Function = unsafe extern "sysv64" fn(*mut Entry, usize, usize, usize);
        #[cfg(not(target_arch = "x86_64"))]
        type Function = unsafe extern "C" fn(*mut Entry, usize, usize, usize);
        // SAFETY: the caller's promise.
        unsafe {
            let function = std::mem::transmute::<*const u8, Function>(self.0.as_ptr().add(start));
            function(frame, extent.line_bytes, extent.lines, extent.ahead_bytes);
        }
    }
}
