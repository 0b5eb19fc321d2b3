//! Shares chunks of work between the calling thread and `rayon`'s.
//!
//! A thread that waits inside `rayon` runs other tasks meanwhile, and one of those may need the very
//! value that the thread is computing, which would deadlock. So the caller never waits inside
//! `rayon`: it works through the chunks itself, with whichever helper threads start in time.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{iter, mem, thread};

use parking_lot::RwLock;

/// How long the caller yields to its helpers before it sleeps. A helper's last chunk usually ends
/// within this time, and waking from a sleep would take as long again.
const PATIENCE: Duration = Duration::from_micros(100);

/// The positions that one thread is to work on, taken as it gets to them.
pub type Chunks<'a> = &'a mut dyn Iterator<Item = Range<usize>>;

/// The work that one thread offers to helper threads. Each thread reuses its offer for every launch.
#[derive(Default)]
struct Offer {
    /// The work, for as long as helpers may still join it. A helper holds the read lock as it works.
    work: RwLock<Option<&'static (dyn Fn() + Sync)>>,
    /// The number of helpers that are spawned but have yet to start. They will join whatever is on
    /// offer then. Without this count, each launch would queue more while `rayon`'s threads are
    /// busy.
    queued: AtomicUsize,
}

thread_local! {
    static OFFER: Cell<Option<Arc<Offer>>> = const { Cell::new(None) };
}

/// Withdraws the offer, once the helpers that took it are done.
struct Withdraw(Arc<Offer>);

impl Drop for Withdraw {
    fn drop(&mut self) {
        let mut first_look = None;
        while self.0.work.is_locked()
            && first_look.get_or_insert_with(Instant::now).elapsed() < PATIENCE
        {
            thread::yield_now();
        }
        *self.0.work.write() = None;
        let _ = OFFER.try_with(|kept| kept.set(Some(Arc::clone(&self.0))));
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
    // A thread that is exiting may have dropped its thread-local offer already.
    let withdraw = Withdraw(OFFER.try_with(Cell::take).ok().flatten().unwrap_or_default());
    *withdraw.0.work.write() = Some(unbounded);
    let helpers = rayon::current_num_threads().min(count.div_ceil(chunk_len)) - 1;
    for _ in withdraw.0.queued.fetch_max(helpers, Ordering::AcqRel)..helpers {
        let offer = Arc::clone(&withdraw.0);
        rayon::spawn(move || {
            offer.queued.fetch_sub(1, Ordering::AcqRel);
            if let Some(guard) = offer.work.try_read()
                && let Some(work) = *guard
            {
                work();
            }
        });
    }
    work();
}
