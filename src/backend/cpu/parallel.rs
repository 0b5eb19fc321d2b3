//! Shares chunks of work between the calling thread and `rayon`'s.
//!
//! A thread that waits inside `rayon` runs other tasks meanwhile, and one of those may need the very
//! value that the thread is computing, which would deadlock. So the caller never waits inside
//! `rayon`: it works through the chunks itself, with whichever helper threads start in time.
//!
//! Each thread has a *seat*, with a share of the chunks, and takes others' only once its own are done.
//! A helper stays in its seat for a moment after a launch. So in a loop, no thread has to be woken, and each
//! finds its part of the arrays in its own cache.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{hint, iter, mem, thread};

use parking_lot::RwLock;
use smallvec::SmallVec;

/// How long a thread waits for another before it sleeps. Waking from a sleep would take as long again.
const PATIENCE: Duration = Duration::from_micros(100);
/// After this long, a waiting thread offers its core to others.
const SPINNING: Duration = Duration::from_micros(20);
/// After this long, a helper leaves its seat between launches, so that `rayon`'s other tasks get a turn.
const LONGEST_STAY: Duration = Duration::from_millis(10);
/// The low bits of an offer's `round`.
const SEAT_BITS: u32 = 16;

/// The positions that one thread is to work on, taken as it gets to them.
pub type Chunks<'a> = &'a mut dyn Iterator<Item = Range<usize>>;

/// What the thread in a seat does.
type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// Has its cache lines to itself.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

/// The work that one thread offers to helper threads. Each thread reuses its offer for every launch.
struct Offer {
    /// The work, for as long as helpers may still join it. A helper holds the read lock as
    /// it works.
    work: Padded<RwLock<Option<Work<'static>>>>,
    /// A count of the launches, and the number of seats in the latest.
    round: Padded<AtomicUsize>,
    /// Whether each seat has a helper, who may have yet to start. The first is the caller's own.
    is_taken: Box<[AtomicBool]>,
}

thread_local! {
    static OFFER: Cell<Option<Arc<Offer>>> = const { Cell::new(None) };
}

/// Withdraws the offer, once the helpers that took it are done.
struct Withdraw(Arc<Offer>);

impl Drop for Withdraw {
    fn drop(&mut self) {
        let work = &self.0.work.0;
        let lock = wait_for(|| if work.is_locked() { None } else { work.try_write() });
        *lock.unwrap_or_else(|| work.write()) = None;
        let _ = OFFER.try_with(|kept| kept.set(Some(Arc::clone(&self.0))));
    }
}

/// Tries until `attempt` succeeds, or the thread's patience ends.
fn wait_for<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    let mut start = None;
    loop {
        if let Some(outcome) = (0..16).find_map(|_| {
            attempt().or_else(|| {
                hint::spin_loop();
                None
            })
        }) {
            return Some(outcome);
        }
        match start.get_or_insert_with(Instant::now).elapsed() {
            waited if waited >= PATIENCE => return None,
            waited if waited >= SPINNING => thread::yield_now(),
            _ => {}
        }
    }
}

impl Offer {
    fn new() -> Arc<Self> {
        let seats = rayon::current_num_threads().min((1 << SEAT_BITS) - 1);
        let is_taken = (0..seats).map(|_| AtomicBool::new(false)).collect();
        Arc::new(Self { work: Padded::default(), round: Padded::default(), is_taken })
    }

    fn help(&self, seat: usize) {
        let (arrival, mut last_round) = (Instant::now(), 0);
        let new_round = |last_round| {
            let round = self.round.0.load(Ordering::SeqCst);
            (round != last_round && seat < round % (1 << SEAT_BITS)).then_some(round)
        };
        loop {
            let stays = arrival.elapsed() < LONGEST_STAY;
            if let Some(round) = stays.then(|| wait_for(|| new_round(last_round))).flatten() {
                last_round = round;
            } else {
                self.is_taken[seat].store(false, Ordering::SeqCst);
                // A launch that has just begun may have seen the seat still taken.
                match new_round(last_round) {
                    Some(round) if !self.is_taken[seat].swap(true, Ordering::SeqCst) => {
                        last_round = round
                    }
                    _ => return,
                }
            }
            if let Some(guard) = self.work.0.try_read()
                && let Some(work) = *guard
            {
                work(seat);
            }
        }
    }
}

/// A length of at least `shortest`, whose chunks of `0..count` give each thread an equal share.
#[inline]
pub fn even_chunks(count: usize, shortest: usize) -> usize {
    if count < 2 * shortest {
        return count;
    }
    let (most, threads) = (count / shortest, rayon::current_num_threads());
    count.div_ceil(if most > threads { most - most % threads } else { most })
}

/// Runs `worker` on up to one thread per chunk, and returns when all of `0..count` is done.
#[inline]
pub fn share(count: usize, chunk_len: usize, worker: impl Fn(Chunks<'_>) + Sync) {
    if count <= chunk_len {
        return worker(&mut iter::once(0..count));
    }
    share_chunks(count, chunk_len, &worker);
}

fn share_chunks(count: usize, chunk_len: usize, worker: &(dyn Fn(Chunks<'_>) + Sync)) {
    // A thread that is exiting may have dropped its thread-local offer already.
    let offer = OFFER.try_with(Cell::take).ok().flatten().unwrap_or_else(Offer::new);
    let chunks = count.div_ceil(chunk_len);
    let seats = offer.is_taken.len().min(chunks);
    let first_of = |seat: usize| (chunks as u128 * seat as u128).div_ceil(seats as u128) as usize;
    let shares = SmallVec::<[_; 16]>::from_iter(
        (0..seats).map(|seat| Padded((AtomicUsize::new(first_of(seat)), first_of(seat + 1)))),
    );
    let take = |seat: usize| {
        let (next, end) = &shares[seat % seats].0;
        let is_left = |number: &usize| number < end;
        // Reading first leaves a share that is done in every thread's cache.
        Some(next.load(Ordering::Relaxed)).filter(is_left)?;
        let first = Some(next.fetch_add(1, Ordering::Relaxed)).filter(is_left)? * chunk_len;
        Some(first..count.min(first + chunk_len))
    };
    let work = |own: usize| {
        let mut chunks =
            (own..own + seats).flat_map(|seat| iter::from_fn(move || take(seat))).peekable();
        if chunks.peek().is_some() {
            worker(&mut chunks);
        }
    };
    // SAFETY: helpers use the reference only under the read lock, and `Withdraw` takes it back
    // under the write lock before `work` goes out of scope, even in a panic.
    let unbounded = unsafe { mem::transmute::<Work<'_>, Work<'static>>(&work) };
    let Withdraw(offer) = &Withdraw(offer);
    *offer.work.0.write() = Some(unbounded);
    let launches = (offer.round.0.load(Ordering::Relaxed) >> SEAT_BITS) + 1;
    offer.round.0.store(launches << SEAT_BITS | seats, Ordering::SeqCst);
    for (seat, is_taken) in offer.is_taken.iter().enumerate().take(seats).skip(1) {
        if !is_taken.load(Ordering::SeqCst) && !is_taken.swap(true, Ordering::SeqCst) {
            let offer = Arc::clone(offer);
            rayon::spawn(move || offer.help(seat));
        }
    }
    work(0);
}
