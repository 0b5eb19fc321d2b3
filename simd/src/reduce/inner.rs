//! The inner reduction of a tile, whose lines are rows. It reads four lines at once, which hides the latency
//! of both memory and arithmetic. Each of the four *streams* takes a quarter of the lines, so that in a packed
//! matrix it never jumps, and can be prefetched.
//!
//! Each line is reduced into up to 16 lanes: in a line of 64 elements, lane 0 takes elements 0, 16,
//! 32 and 48. The lanes of a *group* of lines are then merged pairwise in one table, so that the
//! merges vectorise even when lines are short.

use std::array;
use std::hint::black_box;
use std::ops::Range;

use super::ROWS_AT_ONCE;
use super::panel::{ReduceTask, packet};
use super::reducers::{Lanes, Reduce, State, busy_lanes};
use crate::streaming::{CACHE_LINE, prefetch_near};

pub const LANES: usize = 16;
const FEW_LANES: usize = 4;
/// Elements that a lane accumulates before it is merged. They make up one *run* of the line.
const CHAIN: usize = 16;
/// Lines whose lanes are merged together, and how many of them each stream has.
const GROUP: usize = 16;
const TURNS: usize = GROUP / ROWS_AT_ONCE;
const AHEAD_BYTES: usize = 1024;

/// The lanes of each line of a group, and after them each level of the tree that merges them.
type Table<R> = Lanes<R, { 2 * GROUP * LANES }>;

/// Where in the table the lanes of a later run wait to be merged with those of earlier runs.
const SPARE: usize = GROUP * LANES;

/// Where one line starts in each operand, and the column of its first element.
struct Stream<R: Reduce> {
    x: *const R::Element,
    y: *const R::Element,
    column: i64,
    flips: u64,
}

impl<R: Reduce> Stream<R> {
    /// The same stream, so many `lines` further on.
    #[inline(always)]
    fn after(&self, lines: usize, ReduceTask { tile, operands: [x, y], .. }: &ReduceTask) -> Self {
        Self {
            x: self.x.wrapping_offset(lines as isize * x.line_step),
            y: self.y.wrapping_offset(lines as isize * y.line_step),
            column: self.column + (lines * tile.column_step) as i64,
            flips: self.flips,
        }
    }

    #[inline(always)]
    fn prefetch(&self, line: *const R::Element, at: usize) {
        let ahead = line.wrapping_add(at).cast::<u8>().wrapping_add(AHEAD_BYTES);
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
    let (ReduceTask { tile, operands: [x, y], .. }, quarter) =
        (task, task.tile.lines / ROWS_AT_ONCE);
    let top = Stream::<R> { x: x.line(0), y: y.line(0), column: tile.first_column as i64, flips };
    let mut first = 0;
    while first < tile.lines {
        // All four streams read the few lines that follow the quarters.
        let (apart, end) = if first < quarter { (quarter, quarter) } else { (0, tile.lines) };
        let turns = TURNS.min(end - first);
        let streams = array::from_fn(|index| top.after(first + index * apart, &task));
        // SAFETY: the lines are the tile's, have states, and are no shorter than their lanes.
        unsafe {
            let lanes = match tile.width {
                LANES.. => reduce_lines::<R, LANES>(&task, streams, turns, &mut table),
                FEW_LANES.. => reduce_lines::<R, FEW_LANES>(&task, streams, turns, &mut table),
                _ => reduce_lines::<R, 1>(&task, streams, turns, &mut table),
            };
            let totals = merge_lanes::<R>(&mut table, lanes);
            settle::<R>(task.states.cast::<R::State>().add(first), (apart, turns), &table, totals);
        }
        first = if first + turns == quarter { ROWS_AT_ONCE * quarter } else { first + turns };
    }
}

/// Reduces so many lines of each stream. It leaves `N` lanes for each in the table, and returns that number.
#[inline(always)]
unsafe fn reduce_lines<R: Reduce, const N: usize>(
    task: &ReduceTask,
    mut streams: [Stream<R>; ROWS_AT_ONCE],
    turns: usize,
    table: &mut Table<R>,
) -> usize {
    let (width, shares_y) = (task.tile.width, task.operands[1].line_step == 0);
    let last_lanes = *busy_lanes::<N>(width.next_multiple_of(N) - width);
    for first in (0..turns.min(TURNS)).map(|turn| turn * ROWS_AT_ONCE * N) {
        let (mut start, mut to) = (0, first);
        loop {
            let end = if N == LANES { width.min(start + N * CHAIN) } else { width };
            // SAFETY: the caller vouches for the lines.
            unsafe { reduce_run::<R, N>(&streams, shares_y, start..end, &last_lanes, table, to) };
            if N == LANES && to == SPARE {
                // A length that the compiler can't see keeps it from making four copies of this.
                for line in (0..black_box(ROWS_AT_ONCE).min(ROWS_AT_ONCE)).map(|own| own * N) {
                    merge_into::<R>(table, first + line, |lane| {
                        [first + line + lane, SPARE + line + lane]
                    });
                }
            }
            if N < LANES || end == width {
                break;
            }
            (start, to) = (end, SPARE);
        }
        streams = array::from_fn(|index| streams[index].after(1, task));
    }
    N
}

/// Reduces a run of each stream, and writes its lanes to the table from `to` on. A short last step
/// overlaps the one before it, and `last_lanes` masks the elements that were already added.
#[inline(always)]
unsafe fn reduce_run<R: Reduce, const N: usize>(
    streams: &[Stream<R>; ROWS_AT_ONCE],
    shares_y: bool,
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
        if R::READS_TWO && N == LANES && shares_y {
            while at + N <= end {
                let y = packet(streams[0].y, at);
                streams[0].step_with(at, y, &[1; N], &mut a);
                streams[1].step_with(at, y, &[1; N], &mut b);
                streams[2].step_with(at, y, &[1; N], &mut c);
                streams[3].step_with(at, y, &[1; N], &mut d);
                at += N;
            }
            if at < end {
                let y = packet(streams[0].y, end - N);
                streams[0].step_with(end - N, y, last_lanes, &mut a);
                streams[1].step_with(end - N, y, last_lanes, &mut b);
                streams[2].step_with(end - N, y, last_lanes, &mut c);
                streams[3].step_with(end - N, y, last_lanes, &mut d);
                at = end;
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

/// Writes 16 states to the table from `to` on. Each is the merge of the two at its `sources`.
#[inline(always)]
fn merge_into<R: Reduce>(table: &mut Table<R>, to: usize, sources: impl Fn(usize) -> [usize; 2]) {
    // With all the loads before the stores, the compiler need not fear that they overlap.
    let mut merged: Lanes<R, GROUP> = R::start().splat();
    for index in 0..GROUP {
        let [earlier, later] = sources(index);
        R::merge(State::get(table, earlier), State::get(table, later)).set(&mut merged, index);
    }
    for index in 0..GROUP {
        R::State::get(&merged, index).set(table, to + index);
    }
}

/// Merges neighbouring lanes until each line of the group has one state, and returns the index of
/// the first line's state in the table.
#[inline(always)]
fn merge_lanes<R: Reduce>(table: &mut Table<R>, lanes: usize) -> usize {
    for step in 0..lanes - 1 {
        let pair = |index| 2 * (step % LANES * GROUP + index);
        merge_into::<R>(table, (lanes + step) % (2 * LANES) * GROUP, |index| {
            [pair(index), pair(index) + 1]
        });
    }
    (2 * lanes - 2) * GROUP
}

/// Merges the totals of a group's lines into their states. Each stream has had so many `turns`, and its
/// lines are so far `apart` from the next stream's.
#[inline(always)]
unsafe fn settle<R: Reduce>(
    states: *mut R::State,
    (apart, turns): (usize, usize),
    table: &Table<R>,
    totals: usize,
) {
    // This changes nothing, but spares the loops their bounds checks.
    let totals = totals.min((2 * LANES - 1) * GROUP);
    let total = |stream, turn| R::State::get(table, totals + turn * ROWS_AT_ONCE + stream);
    // SAFETY: the caller vouches for the states.
    unsafe {
        // A constant length gets a whole group merged in vectors.
        if turns == TURNS {
            let of = |stream| states.add(stream * apart).cast::<[R::State; TURNS]>();
            let mut all: [_; ROWS_AT_ONCE] = array::from_fn(|stream| *of(stream));
            for (line, state) in all.as_flattened_mut().iter_mut().enumerate() {
                *state = R::merge(*state, total(line / TURNS, line % TURNS));
            }
            return (0..ROWS_AT_ONCE).for_each(|stream| *of(stream) = all[stream]);
        }
        for stream in 0..if apart == 0 { 1 } else { ROWS_AT_ONCE } {
            for turn in 0..turns {
                let state = states.add(stream * apart + turn);
                *state = R::merge(*state, total(stream, turn));
            }
        }
    }
}
