//! Shares chunks of work between the calling thread and `rayon`'s.
//!
//! A thread that waits inside `rayon` runs other tasks meanwhile, and one of those may want the
//! very value that it is computing. So the caller never waits there: it works through the chunks
//! itself, with whichever helpers turn up in time.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, mem};

use parking_lot::RwLock;

/// The positions that one thread is to work on, taken as it gets to them.
pub type Chunks<'a> = &'a mut dyn Iterator<Item = Range<usize>>;

/// The caller's work, for as long as helpers may still join it.
type Offer = RwLock<Option<&'static (dyn Fn() + Sync)>>;

/// Withdraws the offer, once the helpers that took it are done.
struct Withdraw<'a>(&'a Offer);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        *self.0.write() = None;
    }
}

/// Runs `worker` on up to one thread per chunk, and returns when all of `0..count` is done.
pub fn share(count: usize, chunk_len: usize, worker: impl Fn(Chunks<'_>) + Sync) {
    if count <= chunk_len {
        return worker(&mut iter::once(0..count));
    }
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(chunk_len, Ordering::Relaxed)).filter(|&first| first < count);
    let work = || worker(&mut iter::from_fn(take).map(|first| first..count.min(first + chunk_len)));
    // SAFETY: helpers use the reference only under the read lock, and `Withdraw` takes it back
    // under the write lock before `work` goes out of scope, even in a panic.
    let unbounded =
        unsafe { mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(&work) };
    let offer = Arc::new(Offer::new(Some(unbounded)));
    let _withdraw = Withdraw(&offer);
    for _ in 1..rayon::current_num_threads().min(count.div_ceil(chunk_len)) {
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
