//! Folds a patch whose lines are rows. It reads four streams at once, which hides the latency of
//! both memory and arithmetic: four lines, or else the quarters of one.

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::{array, slice};

use super::super::streaming::prefetch_near;
use super::panel::Task;
use super::reducers::{Reduce, State};

const STREAMS: usize = 4;
const LANES: usize = 16;
/// Elements that a lane takes before it is merged.
const CHAIN: usize = 16;
/// Lines whose lanes are merged together, in loops that are long enough to vectorise.
const LINES_AT_ONCE: usize = 32;
/// A shorter one is not worth cutting into quarters.
const LONG_LINE: usize = 256;
const PREFETCH_BYTES: usize = 512;

/// Where a run of both operands starts, and its column.
struct Stream<R: Reduce> {
    x: *const R::Element,
    y: *const R::Element,
    column: i64,
}

impl<R: Reduce> Stream<R> {
    /// Adds an element from `at` on to each lane.
    #[inline(always)]
    unsafe fn step(&self, at: usize, lanes: &mut <R::State as State>::Lanes<LANES>) {
        // SAFETY: the caller vouches for the elements.
        let [x, y] = [self.x, self.y]
            .map(|start| unsafe { start.add(at).cast::<[R::Element; LANES]>().read() });
        prefetch_near(self.x.wrapping_add(at).cast::<u8>().wrapping_add(PREFETCH_BYTES));
        for lane in 0..LANES {
            R::add(State::get(lanes, lane), x[lane], y[lane], self.column + (at + lane) as i64)
                .set(lanes, lane);
        }
    }

    /// Adds the last elements before `end`, fewer than the lanes, by a step that overlaps the one before.
    #[inline(always)]
    unsafe fn add_tail(&self, end: usize, states: *mut R::State) {
        let (at, overlap) = (end - LANES, (LANES - end % LANES) as u32);
        // SAFETY: the caller vouches for the elements, and for a state in each lane.
        unsafe {
            let [x, y] =
                [self.x, self.y].map(|start| start.add(at).cast::<[R::Element; LANES]>().read());
            let states = &mut *states.cast::<[R::State; LANES]>();
            for (lane, state) in states.iter_mut().enumerate() {
                let new = R::add(*state, x[lane], y[lane], self.column + (at + lane) as i64);
                *state = if lane as u32 >= overlap { new } else { *state };
            }
        }
    }

    /// The state of a few elements, taken one by one.
    #[inline(always)]
    unsafe fn fold_singly(&self, places: Range<usize>) -> R::State {
        // SAFETY: the caller vouches for the elements.
        let add = |state, at| unsafe {
            R::add(state, *self.x.add(at), *self.y.add(at), self.column + at as i64)
        };
        let mut state = R::start();
        for at in places {
            state = add(state, at);
        }
        state
    }
}

/// # Safety
/// Both panels cover the patch, neither is spread, and there is a state for each line.
#[inline(always)]
pub unsafe fn fold<R: Reduce>(Task { patch, operands: [x, y], states }: Task) {
    let stream = |line, skipped: usize| Stream::<R> {
        x: x.line::<R::Element>(line).wrapping_add(skipped),
        y: y.line::<R::Element>(line).wrapping_add(skipped),
        column: (patch.first_column + skipped) as i64,
    };
    let mut room = [MaybeUninit::<R::State>::uninit(); LINES_AT_ONCE * LANES * 3 / 2];
    let (lanes, width) = (room.as_mut_ptr().cast::<R::State>(), patch.width);
    // SAFETY: streams stay within their lines, and lanes are written before they are read.
    unsafe {
        let states = slice::from_raw_parts_mut(states.cast::<R::State>(), patch.lines);
        // Merging lanes costs more than they save in a short line, the more so for a large state.
        if width < LANES * (size_of::<R::State>() / size_of::<R::Element>()).min(2) {
            for (line, state) in states.iter_mut().enumerate() {
                *state = R::merge(*state, stream(line, 0).fold_singly(0..width));
            }
            return;
        }
        let whole = if width >= LONG_LINE { patch.lines / STREAMS * STREAMS } else { patch.lines };
        for (top, states) in
            (0..).step_by(LINES_AT_ONCE).zip(states[..whole].chunks_mut(LINES_AT_ONCE))
        {
            for first in (0..states.len()).step_by(STREAMS) {
                // Streams past the last line take that again.
                let streams =
                    array::from_fn(|place| stream((top + first + place).min(whole - 1), 0));
                fold_lanes(&streams, width / LANES * LANES, lanes.add(first * LANES));
            }
            for line in (0..states.len()).filter(|_| width % LANES > 0) {
                stream(top + line, 0).add_tail(width, lanes.add(line * LANES));
            }
            merge_lanes::<R>(lanes, LANES, states);
        }
        for (line, state) in states.iter_mut().enumerate().skip(whole) {
            let quarter = width / (STREAMS * LANES) * LANES;
            fold_lanes(&array::from_fn(|place| stream(line, place * quarter)), quarter, lanes);
            merge_lanes::<R>(lanes, STREAMS * LANES, slice::from_mut(state));
            *state = R::merge(*state, stream(line, 0).fold_singly(STREAMS * quarter..width));
        }
    }
}

/// Writes the states of each stream's lanes to `out`. `len` is a multiple of the lanes.
#[inline(always)]
unsafe fn fold_lanes<R: Reduce>(streams: &[Stream<R>; STREAMS], len: usize, out: *mut R::State) {
    let mut room = [MaybeUninit::<R::State>::uninit(); STREAMS * LANES];
    let later = room.as_mut_ptr().cast::<R::State>();
    for start in (0..len).step_by(LANES * CHAIN) {
        // SAFETY: the run is within the streams, and the first one has written `out`.
        unsafe {
            fold_run(
                streams,
                start,
                len.min(start + LANES * CHAIN),
                if start == 0 { out } else { later },
            );
            if start > 0 {
                // A length that the compiler can't see gets this loop vectorised, and not unrolled.
                let count = black_box(STREAMS * LANES);
                merge_into::<R>(
                    slice::from_raw_parts_mut(out, count),
                    slice::from_raw_parts(later, count),
                );
            }
        }
    }
}

#[inline(always)]
unsafe fn fold_run<R: Reduce>(
    streams: &[Stream<R>; STREAMS],
    mut at: usize,
    end: usize,
    out: *mut R::State,
) {
    // As an array, they would stay in memory.
    let [mut a, mut b, mut c, mut d] = [R::start().splat::<LANES>(); STREAMS];
    // SAFETY: the caller vouches for the range, and for room for all the lanes.
    unsafe {
        while at < end {
            streams[0].step(at, &mut a);
            streams[1].step(at, &mut b);
            streams[2].step(at, &mut c);
            streams[3].step(at, &mut d);
            at += LANES;
        }
        for (place, lanes) in [a, b, c, d].iter().enumerate() {
            for lane in 0..LANES {
                out.add(place * LANES + lane).write(State::get(lanes, lane));
            }
        }
    }
}

#[inline(always)]
fn merge_into<R: Reduce>(states: &mut [R::State], others: &[R::State]) {
    for (state, &other) in states.iter_mut().zip(others) {
        *state = R::merge(*state, other);
    }
}

/// Merges so many `lanes` into each state, in pairs. There is room after them for half as many.
#[inline(always)]
unsafe fn merge_lanes<R: Reduce>(lanes: *mut R::State, per_state: usize, states: &mut [R::State]) {
    let (mut count, mut from) = (per_state * states.len(), lanes);
    // SAFETY: each round reads what the last one wrote, and writes beside that.
    unsafe {
        let mut to = lanes.add(count);
        while count > states.len() {
            count /= 2;
            let pairs = slice::from_raw_parts(from.cast::<[R::State; 2]>(), count);
            for (merged, &[a, b]) in
                slice::from_raw_parts_mut(to.cast::<MaybeUninit<_>>(), count).iter_mut().zip(pairs)
            {
                merged.write(R::merge(a, b));
            }
            (from, to) = (to, from);
        }
        merge_into::<R>(states, slice::from_raw_parts(from, count));
    }
}
