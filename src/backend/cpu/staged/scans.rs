//! Scans a patch where it lies.
//!
//! A row is scanned in levels: pairs, pairs of those and so on up to runs, then patches and parts. Each running value gets what comes before it
//! from the innermost level out, and each level's total is the very value that ends it. So rounding
//! never makes a running sum of positive numbers fall.

use std::hint::black_box;
use std::slice;

use super::panel::Patch;
use super::reducers::{Lanes, Reduce, State};

/// Elements of a row that are scanned by themselves first, or else rows that are scanned side by side.
const LANES: usize = 16;
const LEVELS: usize = LANES.ilog2() as usize;

/// For each level of a run, whether each lane is in the later half of its block.
static IS_LATE: [[u32; LANES]; LEVELS] = {
    let (mut masks, mut at) = ([[0; LANES]; LEVELS], 0);
    while at < LEVELS * LANES {
        masks[at / LANES][at % LANES] = ((at % LANES) >> (at / LANES) & 1) as u32;
        at += 1;
    }
    masks
};

#[derive(Clone, Copy)]
pub struct Scan {
    pub patch: Patch,
    /// Packed. Their running values replace them.
    pub elements: *mut u8,
    /// For each row, the state of its part up to the patch, which is left ready for the next.
    pub states: *mut u8,
    /// For each row, the state of the parts before that one.
    pub earlier_parts: *const u8,
}

impl Scan {
    #[inline(always)]
    #[expect(clippy::type_complexity, reason = "they are its three fields, typed")]
    unsafe fn typed<'a, R: Reduce>(
        self,
        rows: usize,
    ) -> (&'a mut [R::Element], &'a mut [R::State], &'a [R::State]) {
        // SAFETY: the caller vouches for all three.
        unsafe {
            (
                slice::from_raw_parts_mut(
                    self.elements.cast(),
                    self.patch.lines * self.patch.width,
                ),
                slice::from_raw_parts_mut(self.states.cast(), rows),
                slice::from_raw_parts(self.earlier_parts.cast(), rows),
            )
        }
    }
}

/// For a patch whose lines are rows.
///
/// # Safety
/// No one else uses the patch, and each of its rows has both states.
#[inline(always)]
pub unsafe fn along<R: Reduce<Result = <R as Reduce>::Element>>(scan: Scan) {
    // SAFETY: the caller vouches for the task.
    let (elements, states, earlier_parts) = unsafe { scan.typed::<R>(scan.patch.lines) };
    // The compiler would take apart masks that it could see.
    let is_late = black_box(&IS_LATE);
    let lines = elements.chunks_mut(scan.patch.width).zip(states).zip(earlier_parts);
    for ((line, state), &earlier_parts) in lines {
        let (earlier_patches, mut earlier_runs) = (*state, R::start());
        let value = |earlier_runs, running| {
            let in_part = R::follow(earlier_patches, R::follow(earlier_runs, running));
            R::finish(R::follow(earlier_parts, in_part), 0, 1.0)
        };
        let (runs, rest) = line.as_chunks_mut::<LANES>();
        for run in runs {
            let running = scan_run::<R>(run, is_late);
            for (lane, element) in run.iter_mut().enumerate() {
                *element = value(earlier_runs, State::get(&running, lane));
            }
            earlier_runs = R::merge(earlier_runs, State::get(&running, LANES - 1));
        }
        let mut running = R::start();
        for element in rest {
            running = R::add(running, *element, *element, 0);
            *element = value(earlier_runs, running);
        }
        *state = R::merge(earlier_patches, R::merge(earlier_runs, running));
    }
}

/// The running values of a run by itself. At each level, the later half of each block of lanes gets
/// the last value of the earlier half (Sklansky, 1960).
#[inline(always)]
fn scan_run<R: Reduce>(
    run: &[R::Element; LANES],
    is_late: &[[u32; LANES]; LEVELS],
) -> Lanes<R, LANES> {
    let mut running = R::start().splat();
    for (lane, &x) in run.iter().enumerate() {
        R::add(R::start(), x, x, 0).set(&mut running, lane);
    }
    scan_level::<R, 1>(&mut running, &is_late[0]);
    scan_level::<R, 2>(&mut running, &is_late[1]);
    scan_level::<R, 4>(&mut running, &is_late[2]);
    scan_level::<R, 8>(&mut running, &is_late[3]);
    running
}

#[inline(always)]
fn scan_level<R: Reduce, const HALF: usize>(running: &mut Lanes<R, LANES>, is_late: &[u32; LANES]) {
    let old = *running;
    for (lane, &is_late) in is_late.iter().enumerate() {
        let (before, own) = (State::get(&old, lane & !HALF | (HALF - 1)), State::get(&old, lane));
        State::pick(is_late != 0, R::follow(before, own), own).set(running, lane);
    }
}

/// For a patch whose lines are columns.
///
/// # Safety
/// As for [`along`].
#[inline(always)]
pub unsafe fn across<R: Reduce<Result = <R as Reduce>::Element>>(scan: Scan) {
    let width = scan.patch.width;
    // SAFETY: the caller vouches for the task.
    let (elements, states, earlier_parts) = unsafe { scan.typed::<R>(width) };
    let in_strips = width - width % LANES;
    for row in (0..in_strips).step_by(LANES) {
        scan_strip::<R, LANES>(elements, row, states, earlier_parts);
    }
    for row in in_strips..width {
        scan_strip::<R, 1>(elements, row, states, earlier_parts);
    }
}

/// Scans `N` rows from this one on.
#[inline(always)]
fn scan_strip<R: Reduce<Result = <R as Reduce>::Element>, const N: usize>(
    elements: &mut [R::Element],
    row: usize,
    states: &mut [R::State],
    earlier_parts: &[R::State],
) {
    let [mut running, mut patches, mut parts]: [Lanes<R, N>; 3] = [R::start().splat(); 3];
    let (width, states) = (states.len(), &mut states[row..][..N]);
    for (lane, earlier_parts) in earlier_parts[row..][..N].iter().enumerate() {
        states[lane].set(&mut patches, lane);
        earlier_parts.set(&mut parts, lane);
    }
    for line in elements.chunks_exact_mut(width) {
        for (lane, element) in line[row..][..N].iter_mut().enumerate() {
            let state = R::add(State::get(&running, lane), *element, *element, 0);
            state.set(&mut running, lane);
            let in_part = R::follow(State::get(&patches, lane), state);
            *element = R::finish(R::follow(State::get(&parts, lane), in_part), 0, 1.0);
        }
    }
    for (lane, state) in states.iter_mut().enumerate() {
        *state = R::merge(*state, State::get(&running, lane));
    }
}
