//! A device's memory: its limit, and freed blocks that wait to be used again.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;

use crate::backend::{Backend, Handle};
use crate::error::{ErrorKind, Result, error};

/// The bytes that a device holds, from [`Device::memory`](crate::Device::memory).
///
/// Sizes are rounded up, by at most an eighth or 2 MiB, and to at least 256 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// In stored arrays.
    pub in_use: usize,
    /// Freed, and kept for the next array of that size.
    pub pooled: usize,
    /// The most that `in_use` has been.
    pub peak: usize,
}

/// How much of the limit an allocation may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    /// Leaves an eighth, since freeing memory by evaluating pending values takes some first.
    KeepReserve,
    UseAll,
}

pub struct Pool {
    backend: &'static dyn Backend,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    limit: usize,
    memory: Memory,
    /// By size, oldest first.
    idle: BTreeMap<usize, VecDeque<Idle>>,
    clock: u64,
}

struct Idle {
    block: Handle,
    since: u64,
}

/// A block that goes back to its pool when dropped.
pub struct Buffer {
    pub block: Handle,
    size: usize,
    pool: &'static Pool,
}

/// Few distinct sizes make freed blocks likely to fit again.
fn rounded_size(bytes: usize) -> Option<usize> {
    let step = (bytes.checked_next_power_of_two()? / 16).clamp(256, 2 << 20);
    bytes.max(1).checked_next_multiple_of(step)
}

impl Pool {
    pub fn new(backend: &'static dyn Backend) -> Self {
        let state = State { limit: backend.info().memory_bytes, ..State::default() };
        Self { backend, state: Mutex::new(state) }
    }

    pub fn memory(&self) -> Memory {
        self.state.lock().memory
    }

    pub fn limit(&self) -> usize {
        self.state.lock().limit
    }

    pub fn set_limit(&self, limit: usize) {
        let mut state = self.state.lock();
        state.limit = limit;
        self.shrink_to(&mut state, limit);
    }

    /// Calls `on_new_memory` unless a pooled block serves.
    pub fn allocate(
        &'static self,
        bytes: usize,
        room: Room,
        on_new_memory: impl FnOnce(),
    ) -> Result<Buffer> {
        let mut state = self.state.lock();
        let (limit, in_use) = (state.limit, state.memory.in_use);
        let refusal = |cause: &dyn std::fmt::Display| {
            error!(OutOfMemory, "out of memory for {bytes} bytes, with {in_use} in use: {cause}")
        };
        let allowed = if room == Room::KeepReserve { limit - limit / 8 } else { limit };
        let size = rounded_size(bytes)
            .filter(|&size| size <= allowed.saturating_sub(in_use))
            .ok_or_else(|| refusal(&format_args!("the limit is {limit}")))?;

        let block = match state.idle.get_mut(&size).and_then(VecDeque::pop_back) {
            Some(idle) => {
                state.memory.pooled -= size;
                idle.block
            }
            None => {
                let block =
                    self.allocate_new(&mut state, size).map_err(|cause| match cause.kind() {
                        ErrorKind::OutOfMemory => refusal(&cause),
                        _ => cause,
                    })?;
                on_new_memory();
                block
            }
        };
        state.memory.in_use += size;
        state.memory.peak = state.memory.peak.max(state.memory.in_use);
        Ok(Buffer { block, size, pool: self })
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
            // SAFETY: an idle block has no user, and was allocated with this size.
            unsafe { self.backend.release(idle.block, size) };
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.memory.in_use -= self.size;
        state.memory.pooled += self.size;
        state.clock += 1;
        let (idle, limit) = (Idle { block: self.block, since: state.clock }, state.limit);
        state.idle.entry(self.size).or_default().push_back(idle);
        self.pool.shrink_to(&mut state, limit);
    }
}
