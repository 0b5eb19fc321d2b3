//! The outer reduction of a tile, whose lines are columns. Each lane accumulates one row, and a
//! *strip* is the neighbouring rows that fill one set of lanes.

use std::ops::Range;

use super::COLUMNS_AT_ONCE;
use super::panel::{ReduceTask, packet};
use super::reducers::{Lanes, Reduce, State, busy_lanes};
use crate::streaming::{CACHE_LINE, prefetch_near};

const LANES: usize = 16;
/// Strips that are reduced side by side, to hide the latency of each other's arithmetic.
const ABREAST: usize = 4;
/// From this width on, each line is a stream of its own, and prefetchers follow only a few.
const WIDE: usize = 256;
const WIDE_LINES_AT_ONCE: usize = 8;
/// How far ahead a strip prefetches: within a wide line, or else past the lines beside it.
const NEAR_BYTES: usize = 512;
const FAR_BYTES: usize = 4096;

/// # Safety
/// Both panels cover the tile, only the second may be spread, and there is a state for each row.
#[inline(always)]
pub unsafe fn reduce<R: Reduce>(task: ReduceTask, flips: u64) {
    // SAFETY: the caller vouches for the task.
    unsafe {
        match R::READS_TWO && task.operands[1].is_spread {
            true => reduce_tile::<R, true>(task, flips),
            false => reduce_tile::<R, false>(task, flips),
        }
    }
}

#[inline(always)]
unsafe fn reduce_tile<R: Reduce, const IS_SPREAD: bool>(task: ReduceTask, flips: u64) {
    let width = task.tile.width;
    // A state of several fields has enough work in one strip, and is expensive to merge.
    let is_light = size_of::<R::State>() == size_of::<R::Element>();
    let at_once = if is_light && width >= WIDE { WIDE_LINES_AT_ONCE } else { COLUMNS_AT_ONCE };
    // With `step_by`, narrow tiles are slower.
    let mut first_line = 0;
    while first_line < task.tile.lines {
        let lines = first_line..task.tile.lines.min(first_line + at_once);
        first_line = lines.end;
        // SAFETY: the rows are the tile's, which is no narrower than a strip.
        unsafe {
            let mut row = 0;
            while is_light && row + ABREAST * LANES <= width {
                reduce_abreast::<R, IS_SPREAD>(task, flips, lines.clone(), row);
                row += ABREAST * LANES;
            }
            match width {
                LANES.. => reduce_rest::<R, LANES, IS_SPREAD>(task, flips, lines, row),
                4.. => reduce_rest::<R, 4, IS_SPREAD>(task, flips, lines, row),
                _ => reduce_rest::<R, 1, IS_SPREAD>(task, flips, lines, row),
            }
        }
    }
}

/// Reduces `ABREAST` strips side by side, from `row` on.
#[inline(always)]
unsafe fn reduce_abreast<R: Reduce, const IS_SPREAD: bool>(
    task: ReduceTask,
    flips: u64,
    lines: Range<usize>,
    row: usize,
) {
    // Four variables can live in registers, where an array would stay in memory.
    let [mut a, mut b, mut c, mut d] = [R::start().splat::<LANES>(); ABREAST];
    // SAFETY: the caller vouches for the strips.
    unsafe {
        for line in lines {
            step::<R, LANES, IS_SPREAD>(task, flips, line, row, &mut a);
            step::<R, LANES, IS_SPREAD>(task, flips, line, row + LANES, &mut b);
            step::<R, LANES, IS_SPREAD>(task, flips, line, row + 2 * LANES, &mut c);
            step::<R, LANES, IS_SPREAD>(task, flips, line, row + 3 * LANES, &mut d);
        }
        settle::<R, LANES>(task, row, &[1; LANES], &a);
        settle::<R, LANES>(task, row + LANES, &[1; LANES], &b);
        settle::<R, LANES>(task, row + 2 * LANES, &[1; LANES], &c);
        settle::<R, LANES>(task, row + 3 * LANES, &[1; LANES], &d);
    }
}

/// Reduces the rows from `first` on, a strip of `N` at a time. A short last strip overlaps the one
/// before it, and the rows that were already reduced are masked.
#[inline(always)]
unsafe fn reduce_rest<R: Reduce, const N: usize, const IS_SPREAD: bool>(
    task: ReduceTask,
    flips: u64,
    lines: Range<usize>,
    mut first: usize,
) {
    while first < task.tile.width {
        let row = first.min(task.tile.width - N);
        let mut lanes = R::start().splat::<N>();
        // SAFETY: the strip is within the tile.
        unsafe {
            for line in lines.clone() {
                step::<R, N, IS_SPREAD>(task, flips, line, row, &mut lanes);
            }
            settle::<R, N>(task, row, busy_lanes(first - row), &lanes);
        }
        first += N;
    }
}

/// Adds one line to the lanes of the strip that starts at this row.
#[inline(always)]
unsafe fn step<R: Reduce, const N: usize, const IS_SPREAD: bool>(
    ReduceTask { tile, operands: [x, y], .. }: ReduceTask,
    flips: u64,
    line: usize,
    row: usize,
    lanes: &mut Lanes<R, N>,
) {
    // SAFETY: the caller vouches for the strip.
    let [x, y]: [[R::Element; N]; 2] = unsafe {
        let ahead = if x.line_step < WIDE as isize { FAR_BYTES } else { NEAR_BYTES };
        let (x, y) = (x.line::<R::Element>(line), y.line::<R::Element>(line));
        for byte in
            (0..N * size_of::<R::Element>() / CACHE_LINE).map(|line| ahead + line * CACHE_LINE)
        {
            prefetch_near(x.add(row).cast::<u8>().wrapping_add(byte));
            if R::READS_TWO && !IS_SPREAD {
                prefetch_near(y.add(row).cast::<u8>().wrapping_add(byte));
            }
        }
        [packet(x, row), if IS_SPREAD { [*y; N] } else { packet(y, row) }]
    };
    let column = (tile.first_column + line) as i64;
    for lane in 0..N {
        R::add(State::get(lanes, lane), R::key(x[lane], flips), y[lane], column).set(lanes, lane);
    }
}

/// Merges the lanes that `is_new` selects into the states of their rows.
#[inline(always)]
unsafe fn settle<R: Reduce, const N: usize>(
    task: ReduceTask,
    row: usize,
    is_new: &[u32; N],
    lanes: &Lanes<R, N>,
) {
    // SAFETY: the caller vouches for the strip.
    let states = unsafe { &mut *task.states.cast::<R::State>().add(row).cast::<[R::State; N]>() };
    for (lane, state) in states.iter_mut().enumerate() {
        let merged = R::merge(*state, State::get(lanes, lane));
        *state = State::pick(is_new[lane] != 0, merged, *state);
    }
}
