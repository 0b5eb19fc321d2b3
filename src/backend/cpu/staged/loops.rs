//! The loops that fold and scan a patch. Their lanes are fixed, and so is the order of their
//! merges, whatever the instruction set.

use std::slice;

use super::super::isa::{Isa, Loop, Routine};
use super::panel::{Panel, Patch};
use super::reducers::{Deviance, Dot, Max, Min, Norm, Place, Product, Reduce, State, Sum, Working};
use crate::ir::{DType, Reducer};
use crate::schedule::COLUMNS_AT_ONCE;

/// Enough lanes to hide the latency of an addition; and one register's worth, for short lines.
const MANY_LANES: usize = 64;
const FEW_LANES: usize = 16;
/// Elements that a lane takes before it is merged.
const CHAIN: usize = 16;

/// A patch, its operands, and the states of its rows.
#[derive(Clone, Copy)]
pub struct Task {
    pub patch: Patch,
    pub operands: [Panel; 2],
    pub states: *mut u8,
}

pub struct FoldLoops {
    pub state_size: usize,
    pub start: Loop,
    /// Merges its operand into its output.
    pub merge: Loop,
    pub finish: Loop,
    /// Merge a patch into the states: one whose lines are rows, and one whose lines are columns.
    pub along: Routine<Task>,
    pub across: Routine<Task>,
}

/// Scan a packed patch where it lies, from the states on, and leave them ready for the next.
pub struct ScanLoops {
    pub along: Routine<Task>,
    pub across: Routine<Task>,
}

/// Calls a function that is generic in a reducer, with `T` standing for the type among these.
macro_rules! typed {
    ($dtype:expr, $function:ident::<$Reducer:ty>($isa:expr), $($variants:pat => $T:ty),+) => {
        match $dtype {
            $($variants => {
                type T = $T;
                $function::<$Reducer>($isa)
            })+
            other => unreachable!("{other} is no working type of this reducer"),
        }
    };
}

macro_rules! for_floats {
    ($($call:tt)+) => { typed!($($call)+, DType::F32 => f32, DType::F64 => f64) };
}

/// Wrapping arithmetic gives the same bits for either sign.
macro_rules! for_arithmetic {
    ($($call:tt)+) => {
        typed!($($call)+, DType::F32 => f32, DType::F64 => f64,
            DType::I32 | DType::U32 => u32, DType::I64 | DType::U64 => u64)
    };
}

macro_rules! for_order {
    ($($call:tt)+) => {
        typed!($($call)+, DType::F32 => f32, DType::F64 => f64,
            DType::I32 => i32, DType::U32 => u32, DType::I64 => i64, DType::U64 => u64)
    };
}

impl FoldLoops {
    pub fn new(isa: Isa, reducer: Reducer, dtype: DType) -> Self {
        match reducer {
            Reducer::Sum => for_arithmetic!(dtype, folds::<Sum<T>>(isa)),
            Reducer::Product => for_arithmetic!(dtype, folds::<Product<T>>(isa)),
            Reducer::Dot => for_arithmetic!(dtype, folds::<Dot<T>>(isa)),
            Reducer::Min => for_order!(dtype, folds::<Min<T>>(isa)),
            Reducer::Max => for_order!(dtype, folds::<Max<T>>(isa)),
            Reducer::ArgMin => for_order!(dtype, folds::<Place<T, false>>(isa)),
            Reducer::ArgMax => for_order!(dtype, folds::<Place<T, true>>(isa)),
            Reducer::Deviance => for_floats!(dtype, folds::<Deviance<T>>(isa)),
            Reducer::Norm => for_floats!(dtype, folds::<Norm<T>>(isa)),
        }
    }
}

impl ScanLoops {
    pub fn new(isa: Isa, reducer: Reducer, dtype: DType) -> Self {
        match reducer {
            Reducer::Product => for_arithmetic!(dtype, scans::<Product<T>>(isa)),
            _ => for_arithmetic!(dtype, scans::<Sum<T>>(isa)),
        }
    }
}

fn folds<R: Reduce>(isa: Isa) -> FoldLoops {
    FoldLoops {
        state_size: size_of::<R::State>(),
        start: isa.compile(
            #[inline(always)]
            |out: &mut [R::State], _: &[()], _: &[()], _: &[()]| out.fill(R::start()),
        ),
        merge: isa.compile(
            #[inline(always)]
            |out: &mut [R::State], other: &[R::State], _: &[()], _: &[()]| {
                for (out, &other) in out.iter_mut().zip(other) {
                    *out = R::merge(*out, other);
                }
            },
        ),
        finish: isa.compile(
            #[inline(always)]
            |out: &mut [R::Result], states: &[R::State], _: &[()], _: &[()]| {
                out.iter_mut().zip(states).for_each(|(out, &state)| *out = R::finish(state));
            },
        ),
        // SAFETY: whoever runs a routine vouches for its task.
        along: isa.routine(
            #[inline(always)]
            |task| unsafe { fold_along::<R>(task) },
        ),
        // SAFETY: as above.
        across: isa.routine(
            #[inline(always)]
            |task| unsafe { fold_across::<R>(task) },
        ),
    }
}

#[inline(always)]
unsafe fn fold_along<R: Reduce>(Task { patch, operands: [x, y], states }: Task) {
    // SAFETY: there is a state for each line.
    let states = unsafe { slice::from_raw_parts_mut(states.cast::<R::State>(), patch.lines) };
    for (line, state) in states.iter_mut().enumerate() {
        // SAFETY: both panels cover the patch, and neither is spread.
        let (x, y) = unsafe { (x.line(line, patch.width), y.line(line, patch.width)) };
        let first = patch.first_column as i64;
        let mut own = R::start();
        if patch.width >= FEW_LANES * CHAIN {
            own = fold_line::<R, MANY_LANES>(x, y, first);
        } else if patch.width >= FEW_LANES {
            own = fold_line::<R, FEW_LANES>(x, y, first);
        } else {
            for place in 0..patch.width {
                own = R::add(own, x[place], y[place], first + place as i64);
            }
        }
        *state = R::merge(*state, own);
    }
}

/// For a line of at least `N` elements.
#[inline(always)]
fn fold_line<R: Reduce, const N: usize>(
    x: &[R::Element],
    y: &[R::Element],
    first: i64,
) -> R::State {
    let (x_steps, y_steps) = (x.as_chunks::<N>().0, y.as_chunks::<N>().0);
    let (mut total, mut column) = (R::start().splat::<N>(), first);
    for (x_steps, y_steps) in x_steps.chunks(CHAIN).zip(y_steps.chunks(CHAIN)) {
        let mut lanes = R::start().splat::<N>();
        for (x, y) in x_steps.iter().zip(y_steps) {
            for lane in 0..N {
                R::add(State::get(&lanes, lane), x[lane], y[lane], column + lane as i64)
                    .set(&mut lanes, lane);
            }
            column += N as i64;
        }
        for lane in 0..N {
            R::merge(State::get(&total, lane), State::get(&lanes, lane)).set(&mut total, lane);
        }
    }
    // The last step overlaps the one before, and leaves out the lanes that did so.
    let (overlap, column) = (N - x.len() % N, first + (x.len() - N) as i64);
    if let (true, Some(x), Some(y)) = (overlap < N, x.last_chunk::<N>(), y.last_chunk::<N>()) {
        for lane in 0..N {
            let old = State::get(&total, lane);
            let new = R::add(old, x[lane], y[lane], column + lane as i64);
            (if lane as u32 >= overlap as u32 { new } else { old }).set(&mut total, lane);
        }
    }
    for level in (0..N.ilog2()).rev() {
        for lane in 0..1 << level {
            R::merge(State::get(&total, lane), State::get(&total, lane + (1 << level)))
                .set(&mut total, lane);
        }
    }
    State::get(&total, 0)
}

#[inline(always)]
unsafe fn fold_across<R: Reduce>(task: Task) {
    for first_line in (0..task.patch.lines).step_by(COLUMNS_AT_ONCE) {
        // SAFETY: each takes up where the last left off.
        unsafe {
            let done = fold_strips::<R, MANY_LANES>(task, first_line, 0);
            let done = fold_strips::<R, FEW_LANES>(task, first_line, done);
            fold_strips::<R, 1>(task, first_line, done);
        }
    }
}

/// Folds a few lines in as many strips of `N` rows as fit from `row` on. Returns the next row.
#[inline(always)]
unsafe fn fold_strips<R: Reduce, const N: usize>(
    task: Task,
    first_line: usize,
    mut row: usize,
) -> usize {
    let Task { patch, operands: [x, y], states } = task;
    while row + N <= patch.width {
        let mut lanes = R::start().splat::<N>();
        for line in first_line..patch.lines.min(first_line + COLUMNS_AT_ONCE) {
            // SAFETY: both panels cover the patch, and only the second may be spread.
            let (x, y) = unsafe {
                let strip = |panel: Panel| {
                    *panel.line::<R::Element>(line, 0).as_ptr().add(row).cast::<[_; N]>()
                };
                match y.is_spread {
                    _ if !R::READS_TWO => (strip(x), strip(x)),
                    true => (strip(x), [y.line(line, 1)[0]; N]),
                    false => (strip(x), strip(y)),
                }
            };
            let column = (patch.first_column + line) as i64;
            for lane in 0..N {
                R::add(State::get(&lanes, lane), x[lane], y[lane], column).set(&mut lanes, lane);
            }
        }
        // SAFETY: there is a state for each row.
        let states = unsafe { &mut *states.cast::<R::State>().add(row).cast::<[R::State; N]>() };
        for (lane, state) in states.iter_mut().enumerate() {
            *state = R::merge(*state, State::get(&lanes, lane));
        }
        row += N;
    }
    row
}

fn scans<R: Reduce<Element: Working, State = [<R as Reduce>::Element; 1]>>(isa: Isa) -> ScanLoops {
    // SAFETY: whoever runs a routine vouches that the patch is its own, and for the states.
    let parts = |Task { patch, operands: [panel, _], states }, rows| unsafe {
        let elements = slice::from_raw_parts_mut(
            panel.start.cast_mut().cast::<R::State>(),
            patch.lines * patch.width,
        );
        (elements, slice::from_raw_parts_mut(states.cast::<R::State>(), rows))
    };
    ScanLoops {
        along: isa.routine(
            #[inline(always)]
            move |task: Task| {
                let (elements, states) = parts(task, task.patch.lines);
                for (line, state) in elements.chunks_mut(task.patch.width).zip(states) {
                    scan_line::<R>(line, state);
                }
            },
        ),
        across: isa.routine(
            #[inline(always)]
            move |task: Task| {
                let (elements, states) = parts(task, task.patch.width);
                scan_columns::<R>(elements, states);
            },
        ),
    }
}

/// Short runs are scanned apart, which loses less and lets the processor overlap them.
#[inline(always)]
fn scan_line<R: Reduce>(line: &mut [R::State], state: &mut R::State) {
    let mut so_far = R::start();
    for run in line.chunks_mut(CHAIN) {
        let (before, mut running) = (R::merge(*state, so_far), R::start());
        for element in run {
            running = R::merge(running, *element);
            *element = R::merge(before, running);
        }
        so_far = R::merge(so_far, running);
    }
    *state = R::merge(*state, so_far);
}

/// The patch is scanned by itself first, so that the states take one step for all of it.
#[inline(always)]
fn scan_columns<R: Reduce>(elements: &mut [R::State], states: &mut [R::State]) {
    let mut lines = elements.chunks_exact_mut(states.len());
    let mut last = lines.next().expect("a patch has a line");
    for line in lines {
        for ((element, last), &state) in line.iter_mut().zip(last).zip(&*states) {
            (*element, *last) = (R::merge(*last, *element), R::merge(state, *last));
        }
        last = line;
    }
    for (last, state) in last.iter_mut().zip(states) {
        *state = R::merge(*state, *last);
        *last = *state;
    }
}
