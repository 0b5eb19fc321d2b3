//! Keeps track of launches that have been held back, so that several can share a pass over memory.
//!
//! Each thread has a queue of such launches. Whoever is about to use a block in any other way first *catches up*,
//! by running each queue that the use conflicts with. So no one can tell that a launch was late, and no queue ever
//! depends on another. A held launch keeps no buffer alive: the pool may hand its blocks out again, but not free them.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use super::{Device, Owner};
use crate::backend::{Bindings, Handle};
use crate::error::Result;

pub trait Queue: Any + Send + Sync {
    /// Runs all of its launches. After an error, it keeps those that have not run.
    fn run(self: Arc<Self>) -> Result<()>;
}

#[derive(Default)]
pub struct Backlog {
    /// A thread that locks a queue or the pool too does that first.
    state: Mutex<State>,
    has_entries: AtomicBool,
}

#[derive(Default)]
struct State {
    entries: Vec<Entry>,
    /// Dropping each owner frees its block, which a queue still uses.
    unfreed: Vec<(Handle, Owner)>,
}

/// A queue that is not empty, and the blocks that it uses.
struct Entry {
    thread: ThreadId,
    queue: Arc<dyn Queue>,
    reads: Vec<Handle>,
    writes: Vec<Handle>,
    /// Those whose elements no one will read after the queue's last launch.
    dead: Vec<Handle>,
}

impl Entry {
    fn conflicts_with(&self, reads: &[Handle], writes: &[Handle]) -> bool {
        reads.iter().chain(writes).any(|block| self.writes.contains(block))
            || writes.iter().any(|block| self.reads.contains(block))
    }

    fn add(&mut self, launch: &Bindings) {
        self.reads.extend(&launch.inputs);
        self.writes.extend(&launch.outputs);
    }
}

impl Backlog {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        !self.has_entries.load(Ordering::Acquire)
    }

    /// This thread's queue, unless it is empty.
    pub fn own(&self) -> Option<Arc<dyn Queue>> {
        let thread = thread::current().id();
        self.queues(|entry| entry.thread == thread).pop()
    }

    /// The queues that must run before these blocks are read and written.
    pub fn conflicting(&self, reads: &[Handle], writes: &[Handle]) -> Vec<Arc<dyn Queue>> {
        self.queues(|entry| entry.conflicts_with(reads, writes))
    }

    /// Notes one more launch in this thread's `queue`, which the caller has locked.
    pub fn add(&self, queue: Arc<dyn Queue>, launch: &Bindings) {
        let (thread, entries) = (thread::current().id(), &mut self.state.lock().entries);
        let index = entries.iter().position(|own| own.thread == thread).unwrap_or_else(|| {
            let (reads, writes, dead) = Default::default();
            entries.push(Entry { thread, queue, reads, writes, dead });
            entries.len() - 1
        });
        entries[index].add(launch);
        entries[index].dead.retain(|block| !launch.outputs.contains(block));
        self.has_entries.store(true, Ordering::Release);
    }

    /// Notes that a locked `queue` has only these launches left.
    pub fn retain<'a>(&self, queue: &dyn Queue, launches: impl Iterator<Item = &'a Bindings>) {
        let mut guard = self.state.lock();
        let State { entries, unfreed } = &mut *guard;
        if let Some(entry) = entries.iter_mut().find(|own| std::ptr::addr_eq(&*own.queue, queue)) {
            entry.reads.clear();
            entry.writes.clear();
            launches.for_each(|own| entry.add(own));
            entry.dead.retain(|block| entry.writes.contains(block));
        }
        entries.retain(|own| !own.writes.is_empty());
        self.has_entries.store(!entries.is_empty(), Ordering::Release);
        let is_unused = |(block, _): &mut (Handle, Owner)| {
            !entries.iter().any(|own| own.conflicts_with(&[], &[*block]))
        };
        let _freed_after_unlocking = Vec::from_iter(unfreed.extract_if(.., is_unused));
        drop(guard);
    }

    /// The blocks that a `queue` writes, and whose buffers are gone.
    pub fn dead_blocks(&self, queue: &dyn Queue) -> Vec<Handle> {
        let entries = &self.state.lock().entries;
        let entry = entries.iter().find(|own| std::ptr::addr_eq(&*own.queue, queue));
        entry.map_or_else(Vec::new, |own| own.dead.clone())
    }

    /// Notes that the buffer of a block is gone.
    #[inline(always)]
    pub(super) fn forget(&self, block: Handle) {
        if !self.is_empty() {
            let entries = &mut self.state.lock().entries;
            let writers = entries.iter_mut().filter(|own| own.writes.contains(&block));
            writers.for_each(|own| own.dead.push(block));
        }
    }

    /// Drops the `owner` of a block, as soon as no queue uses the block.
    pub(super) fn free(&self, block: Handle, owner: Owner) {
        if !self.is_empty() {
            let mut state = self.state.lock();
            if state.entries.iter().any(|own| own.conflicts_with(&[], &[block])) {
                state.unfreed.push((block, owner));
            }
        }
    }

    fn queues(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<Arc<dyn Queue>> {
        let entries = &self.state.lock().entries;
        entries.iter().filter(|own| is_wanted(own)).map(|own| Arc::clone(&own.queue)).collect()
    }
}

impl Device {
    #[inline(always)]
    pub(crate) fn backlog(&self) -> &'static Backlog {
        &self.0.pool.backlog
    }

    /// Runs the launches that must come before these blocks are read and written.
    #[inline(always)]
    pub(crate) fn catch_up(&self, reads: &[Handle], writes: &[Handle]) -> Result<()> {
        match self.backlog().is_empty() {
            true => Ok(()),
            false => run(self.backlog().conflicting(reads, writes)),
        }
    }

    /// Runs every launch that is held back.
    #[inline(always)]
    pub(crate) fn catch_up_on_all(&self) -> Result<()> {
        if self.backlog().is_empty() { Ok(()) } else { run(self.backlog().queues(|_| true)) }
    }

    /// Runs the launches that keep blocks from being freed, since the pool counts those as gone. Returns whether
    /// there were any.
    #[inline(always)]
    pub(super) fn finish_freeing(&self) -> bool {
        if self.backlog().is_empty() {
            return false;
        }
        let blocks = Vec::from_iter(self.backlog().state.lock().unfreed.iter().map(|own| own.0));
        // Whoever needs the result of a launch that fails gets its error.
        !blocks.is_empty() && self.catch_up(&[], &blocks).is_ok()
    }
}

#[inline(never)]
fn run(queues: Vec<Arc<dyn Queue>>) -> Result<()> {
    queues.into_iter().try_for_each(Queue::run)
}
