//! A device's memory: its limit, and freed blocks that wait to be used again.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;

use parking_lot::Mutex;

use crate::backend::{Backend, Handle};
use crate::device::backlog::Backlog;
use crate::error::{Error, ErrorKind, Result, error};

const MIN_BLOCK: usize = 256;

/// The bytes that a device holds, from [`Device::memory`](crate::Device::memory).
///
/// Sizes are rounded up by at most an eighth or 2 MiB, and to a multiple of 256 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// In stored arrays.
    pub in_use: usize,
    /// Freed, and kept for the next array of that size.
    pub pooled: usize,
    /// The most that `in_use` has been, since the last [`reset_peak`](crate::Device::reset_peak).
    pub peak: usize,
}

/// How much of the limit an allocation may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Headroom {
    /// Leaves a reserve, because evaluating pending values to free memory takes some memory first.
    Keep,
    UseAll,
}

pub struct Pool {
    backend: &'static dyn Backend,
    state: Mutex<State>,
    pub backlog: Backlog,
}

#[derive(Default)]
struct State {
    limit: usize,
    memory: Memory,
    /// The least memory in use since pending values were last evaluated to free some.
    baseline: usize,
    /// The freed blocks of each size, oldest first.
    idle: BTreeMap<usize, VecDeque<Idle>>,
    clock: u64,
}

struct Idle {
    block: Handle,
    since: u64,
}

/// A block that has left the pool, with its size. Dropping this frees it.
struct Retired(&'static dyn Backend, Handle, usize);

impl Drop for Retired {
    fn drop(&mut self) {
        // SAFETY: the block has no user, and was allocated with this size.
        unsafe { self.0.release(self.1, self.2) };
    }
}

/// The owner of a block from outside the pool. Dropping the owner frees the block.
pub type Owner = Box<dyn Any + Send + Sync>;

/// A block that goes back to its pool when dropped, unless it has an owner.
pub struct Buffer {
    pub block: Handle,
    /// A placeholder has no block. It stands for the buffer of this number in a recording.
    pub placeholder: Option<usize>,
    size: usize,
    pool: &'static Pool,
    owner: Mutex<Option<Owner>>,
}

impl State {
    fn refusal(&self, cause: impl Display) -> Error {
        error!(OutOfMemory, "out of memory with {} bytes in use: {cause}", self.memory.in_use)
    }

    fn take(&mut self, size: usize) {
        self.memory.in_use += size;
        self.memory.peak = self.memory.peak.max(self.memory.in_use);
    }

    /// The size of the block for `bytes`, or an error if that would exceed the limit.
    fn block_size(&self, bytes: usize, headroom: Headroom) -> Result<usize> {
        // The reserve shrinks when evaluating pending values has freed little. Otherwise every
        // allocation would trigger another attempt.
        let reserve = match headroom {
            Headroom::Keep => (self.limit / 8).min(self.limit.saturating_sub(self.baseline) / 2),
            Headroom::UseAll => 0,
        };
        let free = (self.limit - reserve).saturating_sub(self.memory.in_use);
        // Few distinct sizes make freed blocks likely to fit again.
        let step =
            (bytes.checked_next_power_of_two().unwrap_or(bytes) / 16).clamp(MIN_BLOCK, 2 << 20);
        let rounded =
            |step| bytes.max(1).checked_next_multiple_of(step).filter(|&size| size <= free);
        let size = rounded(step).or_else(|| rounded(MIN_BLOCK));
        size.ok_or_else(|| self.refusal(format_args!("the limit is {}", self.limit)))
    }
}

impl Pool {
    pub fn new(backend: &'static dyn Backend) -> Self {
        let state = State { limit: backend.info().memory_bytes, ..State::default() };
        Self { backend, state: Mutex::new(state), backlog: Backlog::default() }
    }

    pub fn memory(&self) -> Memory {
        self.state.lock().memory
    }

    pub fn reset_peak(&self) {
        let memory = &mut self.state.lock().memory;
        memory.peak = memory.in_use;
    }

    pub fn reset_baseline(&self) {
        let mut state = self.state.lock();
        state.baseline = state.memory.in_use;
    }

    #[cfg(feature = "fft")]
    pub fn limit(&self) -> usize {
        self.state.lock().limit
    }

    pub fn set_limit(&self, limit: usize) {
        let mut state = self.state.lock();
        state.limit = limit;
        self.shrink_to(&mut state, limit);
    }

    #[cold]
    pub fn release_idle(&self) {
        self.shrink_to(&mut self.state.lock(), 0);
    }

    /// Reuses an idle block, or else allocates one and calls `on_new_memory`.
    pub fn allocate(
        &'static self,
        bytes: usize,
        headroom: Headroom,
        on_new_memory: impl FnOnce(),
    ) -> Result<Buffer> {
        let mut state = self.state.lock();
        let size = state.block_size(bytes, headroom)?;
        let block = match state.idle.get_mut(&size).and_then(VecDeque::pop_back) {
            Some(idle) => {
                state.memory.pooled -= size;
                idle.block
            }
            None => {
                let block =
                    self.allocate_new(&mut state, size).map_err(|cause| match cause.kind() {
                        ErrorKind::OutOfMemory => state.refusal(cause),
                        _ => cause,
                    })?;
                on_new_memory();
                block
            }
        };
        state.take(size);
        Ok(Buffer { block, placeholder: None, size, pool: self, owner: Mutex::new(None) })
    }

    /// A buffer that counts against the limit like any other, but has no block yet.
    pub fn admit(&'static self, bytes: usize, headroom: Headroom) -> Result<Buffer> {
        let mut state = self.state.lock();
        let (size, limit) = (state.block_size(bytes, headroom)?, state.limit);
        state.take(size);
        self.shrink_to(&mut state, limit);
        Ok(self.blockless(size, None))
    }

    pub fn placeholder(&'static self, number: usize) -> Buffer {
        self.blockless(0, Some(number))
    }

    /// A buffer for a block that its owner has counted already, or that is not ours to count.
    #[cfg(feature = "dynamic")]
    pub fn borrowed(&'static self, block: Handle, owner: Owner) -> Buffer {
        Buffer { block, placeholder: None, size: 0, pool: self, owner: Mutex::new(Some(owner)) }
    }

    fn blockless(&'static self, size: usize, placeholder: Option<usize>) -> Buffer {
        let owner = Mutex::new(Some(Box::new(()) as Owner));
        Buffer { block: Handle::NULL, placeholder, size, pool: self, owner }
    }

    fn allocate_new(&self, state: &mut State, size: usize) -> Result<Handle> {
        // Blocks of sizes that never come back must not pile up to the limit.
        let needed = state.memory.peak.max(state.memory.in_use + size);
        let spare = state.limit.min(self.backend.info().memory_bytes) / 8;
        let footprint = needed.saturating_add(needed.max(spare)).min(state.limit);
        self.shrink_to(state, footprint - size);
        self.backend.allocate(size).or_else(|_| {
            self.shrink_to(state, 0);
            self.backend.allocate(size)
        })
    }

    /// Releases the longest idle blocks until the device holds at most `bytes`, or none are left.
    fn shrink_to(&self, state: &mut State, bytes: usize) {
        while state.memory.pooled > 0 && state.memory.in_use + state.memory.pooled > bytes {
            state.idle.retain(|_, blocks| !blocks.is_empty());
            let (&size, blocks) = (state.idle.iter_mut())
                .min_by_key(|(_, blocks)| blocks[0].since)
                .expect("pooled bytes lie in idle blocks");
            let idle = blocks.pop_front().expect("empty lists were just removed");
            state.memory.pooled -= size;
            self.backlog.free(idle.block, Box::new(Retired(self.backend, idle.block, size)));
        }
    }
}

impl Buffer {
    pub fn has_owner(&self) -> bool {
        self.owner.lock().is_some()
    }

    pub fn is_owned_by<O: Any>(&self) -> bool {
        self.owner.lock().as_ref().is_some_and(|owner| owner.is::<O>())
    }

    pub fn replace_owner(&self, owner: Owner) -> Option<Owner> {
        self.owner.lock().replace(owner)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.pool.backlog.forget(self.block);
        let mut state = self.pool.state.lock();
        state.memory.in_use -= self.size;
        state.baseline = state.baseline.min(state.memory.in_use);
        if let Some(owner) = self.owner.get_mut().take() {
            drop(state);
            return self.pool.backlog.free(self.block, owner);
        }
        state.memory.pooled += self.size;
        state.clock += 1;
        let (idle, limit) = (Idle { block: self.block, since: state.clock }, state.limit);
        state.idle.entry(self.size).or_default().push_back(idle);
        self.pool.shrink_to(&mut state, limit);
    }
}
