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
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize, fence};
use std::time::{Duration, Instant};
use std::{hint, iter, ptr, thread};

use parking_lot::{Condvar, Mutex};

/// How long a helper waits for the next launch before it sleeps. Waking from a sleep would take as long again.
const PATIENCE: Duration = Duration::from_micros(100);
/// After this long, a waiting thread offers its core to others.
const SPINNING: Duration = Duration::from_micros(20);
/// After this long, a helper leaves its seat so that `rayon`'s other tasks get a turn, and a caller that
/// waits for one sleeps.
const LONGEST_STAY: Duration = Duration::from_millis(10);
/// Work is counted in bytes moved plus units of cost. This much repays another thread's help.
const MIN_SHARE_WORK: usize = 1 << 17;
/// Threads even out their times by taking each other's chunks. A launch ends about one chunk late.
const MAX_CHUNK_WORK: usize = 1 << 18;

/// The states of a seat. The caller offers work, which the helper accepts unless the offer has been withdrawn.
const IDLE: u8 = 0;
const OFFERED: u8 = 1;
const WORKING: u8 = 2;
/// The helper is working, and must wake the caller afterwards.
const AWAITED: u8 = 3;

/// The positions that one thread is to work on, taken as it gets to them.
pub type Chunks<'a> = &'a mut dyn Iterator<Item = Range<usize>>;

/// The seats that one thread offers to helper threads. Each thread reuses its offer for every launch.
struct Offer {
    /// The first is the caller's own, which counts as working until the whole launch is done.
    seats: Box<[Seat]>,
    /// Whether each seat has a helper, who may have yet to start.
    is_taken: Box<[AtomicBool]>,
    sleep: (Mutex<()>, Condvar),
}

/// All that passes between the caller and one helper. It has a cache line to itself, since moving a line
/// between cores takes as long as a thousand additions, and threads that share one wait their turn.
#[derive(Default)]
#[repr(align(128))]
struct Seat {
    state: AtomicU8,
    /// It is valid unless the seat is idle.
    launch: AtomicPtr<Launch<'static>>,
    /// The chunks of its share that no thread has taken.
    next: AtomicUsize,
    end: AtomicUsize,
}

struct Launch<'a> {
    seats: &'a [Seat],
    count: usize,
    chunk_len: usize,
    worker: &'a (dyn Fn(Chunks<'_>) + Sync),
}

thread_local! {
    static OFFER: Cell<Option<Arc<Offer>>> = const { Cell::new(None) };
}

/// Withdraws the offers of so many seats, and waits for the helpers that have accepted theirs.
struct Withdraw<'a>(&'a Offer, usize);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        let Offer { seats, sleep: (lock, is_done), .. } = self.0;
        for Seat { state, .. } in &seats[1..self.1] {
            let is_idle = || match state.load(Acquire) {
                OFFERED => state.compare_exchange(OFFERED, IDLE, Acquire, Acquire).is_ok(),
                own => own == IDLE,
            };
            if !wait_until(LONGEST_STAY, is_idle) {
                let is_busy = |_: &mut ()| {
                    state.compare_exchange(WORKING, AWAITED, Acquire, Acquire) != Err(IDLE)
                };
                is_done.wait_while(&mut lock.lock(), is_busy);
            }
        }
        seats[0].state.store(IDLE, Relaxed);
    }
}

/// Tries until `attempt` succeeds, for at most this long.
fn wait_until(patience: Duration, attempt: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..16 {
            if attempt() {
                return true;
            }
            hint::spin_loop();
        }
        match start.get_or_insert_with(Instant::now).elapsed() {
            waited if waited >= patience => return false,
            waited if waited >= SPINNING => thread::yield_now(),
            _ => {}
        }
    }
}

impl Offer {
    fn new() -> Arc<Self> {
        let threads = 0..rayon::current_num_threads();
        Arc::new(Self {
            seats: threads.clone().map(|_| Seat::default()).collect(),
            is_taken: threads.map(|_| AtomicBool::new(false)).collect(),
            sleep: Default::default(),
        })
    }

    fn help(&self, number: usize) {
        let (seat, is_taken, arrival) =
            (&self.seats[number], &self.is_taken[number], Instant::now());
        let is_offered = || seat.state.load(SeqCst) == OFFERED;
        loop {
            let may_stay = arrival.elapsed() < LONGEST_STAY;
            if !(may_stay && wait_until(PATIENCE, is_offered)) {
                // Otherwise one slow thread would send all the others to sleep before the next launch.
                if may_stay && self.seats[0].state.load(Relaxed) == WORKING {
                    continue;
                }
                is_taken.store(false, SeqCst);
                // A launch that has just begun may have seen the seat still taken.
                if !is_offered() || is_taken.swap(true, SeqCst) {
                    return;
                }
            }
            if seat.state.compare_exchange(OFFERED, WORKING, Acquire, Relaxed).is_ok() {
                // SAFETY: the caller keeps the launch alive until the seat is idle again.
                unsafe { &*seat.launch.load(Relaxed) }.work(number);
                if seat.state.swap(IDLE, Release) == AWAITED {
                    let _asleep = self.sleep.0.lock();
                    self.sleep.1.notify_one();
                }
            }
        }
    }
}

impl Seat {
    /// The number of the next chunk. The last is left to a thread that is working in this seat, which has
    /// the chunk's data in its cache, and will be ready for it before another could have fetched that.
    fn take(&self, is_own: bool) -> Option<usize> {
        let end = self.end.load(Relaxed);
        let kept = usize::from(!is_own && self.state.load(Relaxed) >= WORKING);
        (self.next.load(Relaxed) + kept < end)
            .then(|| self.next.fetch_add(1, Relaxed))
            .filter(|&number| number < end)
    }
}

impl Launch<'_> {
    fn work(&self, own: usize) {
        let (seats, chunk_len) = (self.seats, self.chunk_len);
        let mut order = (own..seats.len()).chain(0..own).peekable();
        let mut chunks = iter::from_fn(|| {
            loop {
                let &seat = order.peek()?;
                if let Some(number) = seats[seat].take(seat == own) {
                    return Some(number * chunk_len..self.count.min((number + 1) * chunk_len));
                }
                order.next();
            }
        })
        .peekable();
        if chunks.peek().is_some() {
            (self.worker)(&mut chunks);
        }
    }
}

/// The length of chunks that give each thread an equal share of `count` items, if each takes so much `work`.
#[inline]
pub fn even_chunks(count: usize, work: usize) -> usize {
    let total = count.saturating_mul(work);
    if total < 2 * MIN_SHARE_WORK {
        return count;
    }
    let threads = rayon::current_num_threads().min(total / MIN_SHARE_WORK);
    count.div_ceil(total.div_ceil(MAX_CHUNK_WORK).next_multiple_of(threads))
}

/// Runs `worker` on up to one thread per chunk, and returns when all of `0..count` is done. The worker
/// must take all the chunks that it is given.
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
    let seats = &offer.seats[..offer.seats.len().min(chunks)];
    let (each, extra) = (chunks / seats.len(), chunks % seats.len());
    let launch = Launch { seats, count, chunk_len, worker };
    for (number, seat) in seats.iter().enumerate() {
        let [first, end] = [number, number + 1].map(|own| own * each + own.min(extra));
        seat.next.store(first, Relaxed);
        seat.end.store(end, Relaxed);
        seat.launch.store(ptr::from_ref(&launch).cast_mut().cast(), Relaxed);
    }
    // This runs before `launch` goes out of scope, even in a panic.
    let withdraw = Withdraw(&offer, seats.len());
    seats[0].state.store(WORKING, Relaxed);
    seats[1..].iter().for_each(|seat| seat.state.store(OFFERED, Release));
    fence(SeqCst);
    for (number, is_taken) in offer.is_taken.iter().enumerate().take(seats.len()).skip(1) {
        if !is_taken.load(SeqCst) && !is_taken.swap(true, SeqCst) {
            let offer = Arc::clone(&offer);
            rayon::spawn(move || offer.help(number));
        }
    }
    launch.work(0);
    drop(withdraw);
    let _ = OFFER.try_with(|kept| kept.set(Some(offer)));
}
