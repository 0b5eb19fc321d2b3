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
const FEW_LANES: usize = 4;
/// Elements that a lane takes before it is merged.
const CHAIN: usize = 16;
/// A shorter line is not worth the full number of lanes.
const SHORT_LINE: usize = 2 * LANES;
/// How far ahead a stream prefetches: within a long line, or else past the lines beside it.
const NEAR_BYTES: usize = 512;
const FAR_BYTES: usize = 4096;

type Lanes<R, const N: usize> = <<R as Reduce>::State as State>::Lanes<N>;

/// Where a run of both operands starts, and its column.
struct Stream<R: Reduce> {
    x: *const R::Element,
    y: *const R::Element,
    column: i64,
    lookahead: usize,
    flips: u64,
}

impl<R: Reduce> Stream<R> {
    /// Adds an element from `at` on to each lane.
    #[inline(always)]
    unsafe fn step<const N: usize>(&self, at: usize, lanes: &mut Lanes<R, N>) {
        // SAFETY: the caller vouches for the elements.
        let [x, y] =
            [self.x, self.y].map(|start| unsafe { start.add(at).cast::<[R::Element; N]>().read() });
        if N == LANES {
            prefetch_near(self.x.wrapping_add(at).cast::<u8>().wrapping_add(self.lookahead));
        }
        for lane in 0..N {
            let (x, column) = (R::key(x[lane], self.flips), self.column + (at + lane) as i64);
            R::add(State::get(lanes, lane), x, y[lane], column).set(lanes, lane);
        }
    }

    /// Adds these few elements to a quarter as many lanes, and merges those.
    #[inline(always)]
    unsafe fn finish(
        &self,
        Range { mut start, end }: Range<usize>,
        mut lanes: Lanes<R, FEW_LANES>,
    ) -> R::State {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            while start + FEW_LANES <= end {
                self.step(start, &mut lanes);
                start += FEW_LANES;
            }
            // Going through memory keeps the compiler from taking the vector apart.
            let [a, b, c, d] = black_box(array::from_fn(|lane| State::get(&lanes, lane)));
            let mut state = R::merge(R::merge(a, c), R::merge(b, d));
            for at in (start..start + FEW_LANES - 1).take_while(|&at| at < end) {
                let x = R::key(*self.x.add(at), self.flips);
                state = R::add(state, x, *self.y.add(at), self.column + at as i64);
            }
            state
        }
    }
}

/// # Safety
/// Both panels cover the patch, neither is spread, and there is a state for each line.
#[inline(always)]
pub unsafe fn fold<R: Reduce>(Task { patch, operands: [x, y], states }: Task, flips: u64) {
    let is_short = patch.width * size_of::<R::Element>() * STREAMS <= FAR_BYTES;
    let stream = |line, skipped: usize| Stream::<R> {
        x: x.line::<R::Element>(line).wrapping_add(skipped),
        y: y.line::<R::Element>(line).wrapping_add(skipped),
        column: (patch.first_column + skipped) as i64,
        lookahead: if is_short { FAR_BYTES } else { NEAR_BYTES },
        flips,
    };
    let mut room = [MaybeUninit::<R::State>::uninit(); STREAMS * LANES];
    let (lanes, width) = (room.as_mut_ptr().cast::<R::State>(), patch.width);
    let abreast = if width < SHORT_LINE { 0 } else { patch.lines / STREAMS * STREAMS };
    let quarter = width / (STREAMS * LANES) * LANES;
    // One loop serves both ways, since each copy of a step takes long to compile.
    let mut first = 0;
    while first < patch.lines {
        let is_abreast = first < abreast;
        let (len, done, end) = match (is_abreast, quarter) {
            (true, _) => (width / LANES * LANES, width / LANES * LANES, first + STREAMS),
            (false, 0) => (0, 0, patch.lines),
            (false, _) => (quarter, STREAMS * quarter, first + 1),
        };
        // SAFETY: streams stay within their lines, and lanes are written before they are read.
        unsafe {
            if len > 0 {
                let (lines, skip) = if is_abreast { (1, 0) } else { (0, quarter) };
                let streams = array::from_fn(|place| stream(first + place * lines, place * skip));
                fold_lanes(&streams, len, lanes);
                for &half in if is_abreast { &[][..] } else { &[2 * LANES, LANES] } {
                    merge_into::<R>(
                        slice::from_raw_parts_mut(lanes, half),
                        slice::from_raw_parts(lanes.add(half), half),
                    );
                }
            }
            for line in first..end {
                let few = match len {
                    0 => R::start().splat(),
                    _ => narrowed::<R>(lanes.add((line - first) * LANES)),
                };
                let state = states.cast::<R::State>().add(line);
                *state = R::merge(*state, stream(line, 0).finish(done..width, few));
            }
        }
        first = end;
    }
}

/// Merges the lanes of a stream into a quarter as many.
#[inline(always)]
unsafe fn narrowed<R: Reduce>(lanes: *const R::State) -> Lanes<R, FEW_LANES> {
    // SAFETY: the caller vouches for the lanes.
    let [a, b, c, d] = unsafe { &*lanes.cast::<[[R::State; FEW_LANES]; LANES / FEW_LANES]>() };
    let mut few = R::start().splat();
    for lane in 0..FEW_LANES {
        R::merge(R::merge(a[lane], c[lane]), R::merge(b[lane], d[lane])).set(&mut few, lane);
    }
    few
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
