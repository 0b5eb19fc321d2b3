//! Shares numbered chunks of work between the calling thread and `rayon`'s.
//!
//! A thread that waits inside `rayon` runs other tasks meanwhile, and one of those may want the
//! very value that it is computing. So the caller never waits there: it works through the chunks
//! itself, with whichever helpers turn up in time.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;

/// Hands out each chunk's number once.
pub struct Chunks {
    next: AtomicUsize,
    count: usize,
}

impl Iterator for &Chunks {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|&chunk| chunk < self.count)
    }
}

/// The caller's work, for as long as helpers may still join it.
type Offer = RwLock<Option<&'static (dyn Fn() + Sync)>>;

/// Withdraws the offer, once the helpers that took it are done.
struct Withdraw<'a>(&'a Offer);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        *self.0.write() = None;
    }
}

/// Runs `worker` on up to one thread per chunk, and returns when all chunks are done.
pub fn share(count: usize, worker: impl Fn(&Chunks) + Sync) {
    let chunks = Chunks { next: AtomicUsize::new(0), count };
    if count == 1 {
        return worker(&chunks);
    }
    let work = || worker(&chunks);
    // SAFETY: helpers use the reference only under the read lock, and `Withdraw` takes it back
    // under the write lock before `work` goes out of scope, even in a panic.
    let unbounded =
        unsafe { mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(&work) };
    let offer = Arc::new(Offer::new(Some(unbounded)));
    let _withdraw = Withdraw(&offer);
    for _ in 1..rayon::current_num_threads().min(count) {
        let offer = Arc::clone(&offer);
        rayon::spawn(move || {
            if let Some(guard) = offer.try_read()
                && let Some(work) = *guard
            {
                work();
            }
        });
    }
    work();
}
