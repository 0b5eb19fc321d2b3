//! The inner reduction of a tile, whose lines are rows. It reads four lines at once, each as a
//! *stream*, which hides the latency of both memory and arithmetic.
//!
//! Each line is reduced into up to 16 lanes: in a line of 64 elements, lane 0 takes elements 0, 16,
//! 32 and 48. The lanes of a *group* of lines are then merged pairwise in one table, so that the
//! merges vectorise even when lines are short.

use std::hint::black_box;
use std::ops::Range;
use std::{array, slice};

use super::ROWS_AT_ONCE;
use super::panel::{ReduceTask, packet};
use super::reducers::{Lanes, Reduce, State, busy_lanes};
use crate::streaming::{CACHE_LINE, prefetch_near};

pub const LANES: usize = 16;
const FEW_LANES: usize = 4;
/// Elements that a lane accumulates before it is merged. They make up one *run* of the line.
const CHAIN: usize = 16;
/// Lines whose lanes are merged together.
const GROUP: usize = 16;
/// How far ahead a stream prefetches: within a long line, or else past the lines beside it.
const NEAR_BYTES: usize = 512;
const FAR_BYTES: usize = 4096;

/// The lanes of each line of a group, and after them each level of the tree that merges them.
type Table<R> = Lanes<R, { 2 * GROUP * LANES }>;

/// Where in the table the lanes of a later run wait to be merged with those of earlier runs.
const SPARE: usize = (2 * GROUP - ROWS_AT_ONCE) * LANES;

/// Where one line starts in each operand, and the column of its first element.
struct Stream<R: Reduce> {
    x: *const R::Element,
    y: *const R::Element,
    column: i64,
    lookahead: usize,
    flips: u64,
}

impl<R: Reduce> Stream<R> {
    #[inline(always)]
    fn prefetch(&self, line: *const R::Element, at: usize) {
        let ahead = line.wrapping_add(at).cast::<u8>().wrapping_add(self.lookahead);
        for line in 0..LANES * size_of::<R::Element>() / CACHE_LINE {
            prefetch_near(ahead.wrapping_add(line * CACHE_LINE));
        }
    }

    /// Adds the `N` elements from `at` on to their lanes, skipping lanes that are not busy.
    #[inline(always)]
    unsafe fn step<const N: usize>(&self, at: usize, is_busy: &[u32; N], lanes: &mut Lanes<R, N>) {
        if R::READS_TWO && N == LANES {
            self.prefetch(self.y, at);
        }
        // SAFETY: the caller vouches for the elements.
        unsafe { self.step_with(at, packet(self.y, at), is_busy, lanes) }
    }

    /// Like `step`, with the elements of the second operand already loaded.
    #[inline(always)]
    unsafe fn step_with<const N: usize>(
        &self,
        at: usize,
        y: [R::Element; N],
        is_busy: &[u32; N],
        lanes: &mut Lanes<R, N>,
    ) {
        // SAFETY: the caller vouches for the elements.
        let x: [_; N] = unsafe { packet(self.x, at) };
        if N == LANES {
            self.prefetch(self.x, at);
        }
        for lane in 0..N {
            let (x, column) = (R::key(x[lane], self.flips), self.column + (at + lane) as i64);
            let old = State::get(lanes, lane);
            State::pick(is_busy[lane] != 0, R::add(old, x, y[lane], column), old).set(lanes, lane);
        }
    }
}

/// # Safety
/// Both panels cover the tile, neither is spread, and there is a state for each line.
#[inline(always)]
pub unsafe fn reduce<R: Reduce>(task: ReduceTask, flips: u64) {
    // Keep this under 32 KiB: Rust 1.95 can clobber an argument while it probes a larger stack
    // frame.
    let mut table: Table<R> = R::start().splat();
    for first in (0..task.tile.lines).step_by(GROUP) {
        let lines = first..task.tile.lines.min(first + GROUP);
        // SAFETY: the lines are the tile's, have states, and are no shorter than their lanes.
        unsafe {
            let lanes = match task.tile.width {
                LANES.. => reduce_lines::<R, LANES>(task, flips, lines.clone(), &mut table),
                FEW_LANES.. => reduce_lines::<R, FEW_LANES>(task, flips, lines.clone(), &mut table),
                _ => reduce_lines::<R, 1>(task, flips, lines.clone(), &mut table),
            };
            let totals = merge_lanes::<R>(&mut table, lanes);
            let states = task.states.cast::<R::State>().add(first);
            // A constant length gets a whole group merged in vectors.
            if lines.len() == GROUP {
                settle::<R>(&mut *states.cast::<[_; GROUP]>(), &table, totals);
            } else {
                settle::<R>(slice::from_raw_parts_mut(states, lines.len()), &table, totals);
            }
        }
    }
}

/// Leaves `N` lanes for each line in the table, and returns that number.
#[inline(always)]
unsafe fn reduce_lines<R: Reduce, const N: usize>(
    ReduceTask { tile, operands: [x, y], .. }: ReduceTask,
    flips: u64,
    lines: Range<usize>,
    table: &mut Table<R>,
) -> usize {
    let is_short = tile.width * size_of::<R::Element>() * ROWS_AT_ONCE <= FAR_BYTES;
    let stream = |line| Stream::<R> {
        x: x.line(line),
        y: y.line(line),
        column: (tile.first_column + line * tile.column_step) as i64,
        lookahead: if is_short { FAR_BYTES } else { NEAR_BYTES },
        flips,
    };
    let last_lanes = *busy_lanes::<N>(tile.width.next_multiple_of(N) - tile.width);
    let mut line = lines.start;
    while line < lines.end {
        // With fewer than four lines left, all four streams read the same line.
        let apart = usize::from(line + ROWS_AT_ONCE <= lines.end);
        let (streams, first) =
            (array::from_fn(|index| stream(line + index * apart)), line % GROUP * N);
        let run_length = if N == LANES { N * CHAIN } else { LANES };
        let mut start = 0;
        loop {
            // SAFETY: the caller vouches for the lines.
            unsafe {
                reduce_run::<R, N>(
                    &streams,
                    start..tile.width.min(start + run_length),
                    &last_lanes,
                    table,
                    if start == 0 { first } else { SPARE },
                )
            };
            if N == LANES && start > 0 {
                // A length that the compiler can't see gets this loop vectorised, and not unrolled.
                for lane in 0..black_box(ROWS_AT_ONCE * N).min(ROWS_AT_ONCE * N) {
                    R::merge(State::get(table, first + lane), State::get(table, SPARE + lane))
                        .set(table, first + lane);
                }
            }
            start += run_length;
            if N < LANES || start >= tile.width {
                break;
            }
        }
        line += 1 + (ROWS_AT_ONCE - 1) * apart;
    }
    N
}

/// Reduces a run of each stream, and writes its lanes to the table from `to` on. A short last step
/// overlaps the one before it, and `last_lanes` masks the elements that were already added.
#[inline(always)]
unsafe fn reduce_run<R: Reduce, const N: usize>(
    streams: &[Stream<R>; ROWS_AT_ONCE],
    Range { start: mut at, end }: Range<usize>,
    last_lanes: &[u32; N],
    table: &mut Table<R>,
    to: usize,
) {
    // Four variables can live in registers, where an array would stay in memory.
    let [mut a, mut b, mut c, mut d] = [R::start().splat::<N>(); ROWS_AT_ONCE];
    // SAFETY: the caller vouches for the range, and a line is no shorter than its lanes.
    unsafe {
        // In a matrix-vector product, the four rows share each load of the vector.
        if R::READS_TWO && N == LANES && streams[0].y == streams[1].y {
            while at + N <= end {
                let y = packet(streams[0].y, at);
                streams[0].step_with(at, y, &[1; N], &mut a);
                streams[1].step_with(at, y, &[1; N], &mut b);
                streams[2].step_with(at, y, &[1; N], &mut c);
                streams[3].step_with(at, y, &[1; N], &mut d);
                at += N;
            }
        }
        while at + N <= end {
            streams[0].step(at, &[1; N], &mut a);
            streams[1].step(at, &[1; N], &mut b);
            streams[2].step(at, &[1; N], &mut c);
            streams[3].step(at, &[1; N], &mut d);
            at += N;
        }
        if at < end {
            streams[0].step(end - N, last_lanes, &mut a);
            streams[1].step(end - N, last_lanes, &mut b);
            streams[2].step(end - N, last_lanes, &mut c);
            streams[3].step(end - N, last_lanes, &mut d);
        }
    }
    for (index, lanes) in [a, b, c, d].iter().enumerate() {
        for lane in 0..N {
            R::State::get(lanes, lane).set(table, to + index * N + lane);
        }
    }
}

/// Merges neighbouring lanes until each line of the group has one state, and returns the index of
/// the first line's state in the table.
#[inline(always)]
fn merge_lanes<R: Reduce>(table: &mut Table<R>, lanes: usize) -> usize {
    for step in 0..lanes - 1 {
        let mut merged: Lanes<R, GROUP> = R::start().splat();
        for index in 0..GROUP {
            let pair = 2 * (step % LANES * GROUP + index);
            R::merge(State::get(table, pair), State::get(table, pair + 1)).set(&mut merged, index);
        }
        for index in 0..GROUP {
            R::State::get(&merged, index).set(table, (lanes + step) % (2 * LANES) * GROUP + index);
        }
    }
    (2 * lanes - 2) * GROUP
}

/// Merges the totals of a group's lines into their states.
#[inline(always)]
fn settle<R: Reduce>(states: &mut [R::State], table: &Table<R>, totals: usize) {
    // This changes nothing, but spares the loop its bounds checks.
    let totals = totals.min((2 * LANES - 1) * GROUP);
    for (line, state) in states.iter_mut().enumerate() {
        *state = R::merge(*state, State::get(table, totals + line));
    }
}
