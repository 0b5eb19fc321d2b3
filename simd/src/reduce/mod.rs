//! The loops that reduce and scan a [`ReduceTile`]. The number of lanes and the order of merges are
//! fixed, so every instruction set gives the same bits.

mod inner;
mod outer;
mod panel;
mod reducers;
mod scaled;
mod scans;

use std::slice;

use ndexpr_core::{DType, Reducer};
use num_complex::{Complex32, Complex64};

use crate::isa::{Isa, Loop, Procedure};
use crate::math::Float;
use inner::LANES;
pub use panel::{Filled, Panel, ReduceTask, ReduceTile, read};
use reducers::{ArgMax, Dot, Max, Reduce, Sum, Working, WrappingProduct};
use scaled::{Mean, Norm, Product, SeldomScaled, Variance};
pub use scans::Scan;

/// An inner reduction reduces this many rows side by side.
pub const ROWS_AT_ONCE: usize = 4;
/// An outer reduction reduces this many columns in registers, so its tiles should have as many.
pub const COLUMNS_AT_ONCE: usize = 16;
/// It needs a line of this many bytes to keep the processor busy.
pub const BUSY_BYTES: usize = 256;
/// From this length on, a line that is left over is cut into quarters, one for each stream.
const LONG_LINE: usize = 1024;
pub const MAX_STATE_WORDS: usize = 5;

pub struct ReduceLoops {
    pub element_size: usize,
    pub state_size: usize,
    pub start: Loop,
    /// Merges its operand into its output.
    pub merge: Loop,
    pub finish: Procedure<Finish>,
    /// The loops that merge a tile into its rows' states, for an inner and an outer reduction.
    inner: Procedure<ReduceTask>,
    outer: Procedure<ReduceTask>,
    /// Quicker loops to try first, if there are any.
    pub unscaled: Option<Box<Unscaled>>,
}

/// The loops of a reducer without its scaling.
pub struct Unscaled {
    pub loops: ReduceLoops,
    /// Converts unscaled states to the reducer's own. Returns false if any has left the safe range.
    pub scale: Procedure<Scaling, bool>,
}

pub struct Scaling {
    pub unscaled: *const u8,
    pub scaled: *mut u8,
    pub rows: usize,
}

/// The final states of `rows` rows, and where their results go.
pub struct Finish {
    pub states: *const u8,
    pub values: *mut u8,
    pub rows: usize,
    pub divisor: f64,
}

/// The loops that scan a tile, whose lines are rows (`inner`) or columns (`outer`).
pub struct ScanLoops {
    pub inner: Procedure<Scan>,
    pub outer: Procedure<Scan>,
}

/// Calls a function that is generic in a reducer, with `T` standing for the type among these.
macro_rules! typed {
    ($dtype:expr, $function:ident::<$Reducer:ty>$arguments:tt, $($variants:pat => $T:ty),+) => {
        match $dtype {
            $($variants => {
                type T = $T;
                $function::<$Reducer>$arguments
            })+
            other => unreachable!("{other} is no working type of this reducer"),
        }
    };
}

macro_rules! for_floats {
    ($($call:tt)+) => { typed!($($call)+, DType::F32 => f32, DType::F64 => f64) };
}

macro_rules! for_inexact {
    ($($call:tt)+) => {
        typed!($($call)+, DType::F32 => f32, DType::F64 => f64,
            DType::C32 => Complex32, DType::C64 => Complex64)
    };
}

macro_rules! for_order {
    ($($call:tt)+) => {
        typed!($($call)+, DType::F32 => f32, DType::F64 => f64,
            DType::I32 | DType::U32 => i32, DType::I64 | DType::U64 => i64)
    };
}

impl ReduceLoops {
    pub fn new(isa: Isa, reducer: Reducer, dtype: DType) -> Self {
        let (flips, is_integer) = (flips(reducer, dtype), !dtype.part().is_float());
        match reducer {
            // Wrapping arithmetic gives the same bits for either sign, and only `dot` stays narrow.
            Reducer::Dot if matches!(dtype, DType::I32 | DType::U32) => {
                reductions::<Dot<u32>>(isa, 0)
            }
            Reducer::Dot if is_integer => reductions::<Dot<u64>>(isa, 0),
            Reducer::Sum if is_integer => reductions::<Sum<u64>>(isa, 0),
            Reducer::Product if is_integer => reductions::<WrappingProduct<u64>>(isa, 0),
            Reducer::Dot => for_inexact!(dtype, reductions::<Dot<T>>(isa, 0)),
            Reducer::Sum => for_inexact!(dtype, reductions::<Sum<T>>(isa, 0)),
            Reducer::Product => for_inexact!(dtype, reductions::<Product<T>>(isa, 0)),
            Reducer::Min | Reducer::Max => for_order!(dtype, reductions::<Max<T>>(isa, flips)),
            Reducer::ArgMin | Reducer::ArgMax => {
                for_order!(dtype, reductions::<ArgMax<T>>(isa, flips))
            }
            Reducer::Mean => for_floats!(dtype, seldom_scaled::<Mean<T>>(isa)),
            Reducer::Variance => for_floats!(dtype, seldom_scaled::<Variance<T>>(isa)),
            Reducer::Deviation => for_floats!(dtype, deviations::<T>(isa)),
            Reducer::Norm => for_floats!(dtype, seldom_scaled::<Norm<T>>(isa)),
        }
    }

    /// Merges a tile into the states of its rows.
    ///
    /// # Safety
    /// As for `outer::reduce` or `inner::reduce`.
    pub unsafe fn run(&self, task @ ReduceTask { tile, .. }: ReduceTask, is_outer: bool) {
        let abreast = if tile.width < LONG_LINE {
            tile.lines
        } else {
            tile.lines / ROWS_AT_ONCE * ROWS_AT_ONCE
        };
        // SAFETY: the caller vouches for the tile, and these are its lines.
        unsafe {
            if is_outer {
                return self.outer.run(task);
            }
            if abreast > 0 {
                self.inner.run(ReduceTask { tile: ReduceTile { lines: abreast, ..tile }, ..task });
            }
            (abreast..tile.lines).for_each(|line| self.run_in_quarters(task, line));
        }
    }

    /// Merges `len` consecutive elements into `count` states, which take them in turn. Columns mean nothing here.
    ///
    /// # Safety
    /// Both operands have those elements, and there are so many states.
    #[inline]
    pub unsafe fn run_packed(
        &self,
        operands: [Panel; 2],
        len: usize,
        states: *mut u8,
        count: usize,
    ) {
        let (lines, rest) = (len / count, len % count);
        for (skipped, lines, width) in
            [(0, lines, count), (len - rest, usize::from(rest > 0), rest)]
        {
            let tile = ReduceTile { lines, width, first_column: 0, column_step: 0 };
            let operands = operands.map(|own| {
                Panel::packed(own.start.wrapping_add(skipped * self.element_size), width)
            });
            if lines > 0 {
                // SAFETY: the caller's promise.
                unsafe { self.outer.run(ReduceTask { tile, operands, states }) };
            }
        }
    }

    /// Merges so many `sets` of the states of some `rows`, which follow each other, into the first set.
    ///
    /// # Safety
    /// All those states exist.
    #[inline]
    pub unsafe fn merge_pairwise(&self, first: *mut u8, mut sets: usize, rows: usize) {
        // Each round merges the later half into the earlier.
        while sets > 1 {
            let (merged, kept) = (sets / 2, sets.div_ceil(2));
            let later = first.wrapping_add(kept * rows * self.state_size).cast_const();
            // SAFETY: the caller's promise.
            unsafe { self.merge.run(first, [later; 3], merged * rows) };
            sets = kept;
        }
    }

    /// Reduces one long line as four shorter ones, so that all the streams have work.
    unsafe fn run_in_quarters(
        &self,
        ReduceTask { tile, operands, states }: ReduceTask,
        line: usize,
    ) {
        let quarter = tile.width / (ROWS_AT_ONCE * LANES) * LANES;
        let piece = |skipped: usize, lines, width, states| {
            let start = |panel: Panel| {
                let first = line as isize * panel.line_step + skipped as isize;
                Panel::packed(
                    panel.start.wrapping_offset(first * self.element_size as isize),
                    width,
                )
            };
            let tile = ReduceTile {
                lines,
                width,
                first_column: tile.first_column + skipped,
                column_step: width,
            };
            ReduceTask { tile, operands: operands.map(start), states }
        };
        let mut quarter_states = [[0_u64; MAX_STATE_WORDS]; ROWS_AT_ONCE];
        let (quarters, done) = (quarter_states.as_mut_ptr().cast::<u8>(), ROWS_AT_ONCE * quarter);
        // SAFETY: the pieces make up the line, and there is room for the state of each quarter.
        unsafe {
            let state = states.add(line * self.state_size);
            self.start.run(quarters, [quarters.cast_const(); 3], ROWS_AT_ONCE);
            self.inner.run(piece(0, ROWS_AT_ONCE, quarter, quarters));
            self.merge_pairwise(quarters, ROWS_AT_ONCE, 1);
            self.merge.run(state, [quarters.cast_const(); 3], 1);
            if done < tile.width {
                self.inner.run(piece(done, 1, tile.width - done, state));
            }
        }
    }
}

/// The bits to flip in each element, so that the one that the reducer picks becomes the greatest in
/// signed order. See [`Reduce::key`].
fn flips(reducer: Reducer, dtype: DType) -> u64 {
    let sign = if dtype.size() == 4 { 1 << 31 } else { 1 << 63 };
    let to_signed = if matches!(dtype, DType::U32 | DType::U64) { sign } else { 0 };
    match reducer {
        Reducer::Min | Reducer::ArgMin if dtype.is_float() => sign,
        Reducer::Min | Reducer::ArgMin => !to_signed,
        _ => to_signed,
    }
}

impl ScanLoops {
    pub fn new(isa: Isa, reducer: Reducer, dtype: DType) -> Self {
        let flips = flips(reducer, dtype);
        match (reducer, dtype.part().is_float()) {
            (Reducer::Min | Reducer::Max, _) => for_order!(dtype, scans::<Max<T>>(isa, flips)),
            (Reducer::Product, true) => for_inexact!(dtype, scans::<Product<T>>(isa, 0)),
            (Reducer::Product, false) => scans::<WrappingProduct<u64>>(isa, 0),
            (_, true) => for_inexact!(dtype, scans::<Sum<T>>(isa, 0)),
            (_, false) => scans::<Sum<u64>>(isa, 0),
        }
    }
}

/// The procedure that passes its task, and then these arguments, to a function of the reducer `R`.
macro_rules! tile_loop {
    ($isa:ident, $module:ident::$function:ident::<R>($($argument:ident),*)) => {
        $isa.procedure(
            #[inline(always)]
            move |task| {
                // SAFETY: whoever runs a procedure vouches for its task.
                unsafe { $module::$function::<R>(task $(, $argument)*) }
            },
        )
    };
}

fn reductions<R: Reduce>(isa: Isa, flips: u64) -> ReduceLoops {
    const { assert!(size_of::<R::State>() <= size_of::<[u64; MAX_STATE_WORDS]>()) };
    ReduceLoops {
        element_size: size_of::<R::Element>(),
        state_size: size_of::<R::State>(),
        unscaled: None,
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
        finish: finishing(
            isa,
            #[inline(always)]
            move |state, divisor| R::finish(state, flips, divisor),
        ),
        inner: tile_loop!(isa, inner::reduce::<R>(flips)),
        outer: tile_loop!(isa, outer::reduce::<R>(flips)),
    }
}

fn seldom_scaled<R: SeldomScaled>(isa: Isa) -> ReduceLoops {
    let scale = isa.procedure(
        #[inline(always)]
        |Scaling { unscaled, scaled, rows }| {
            // SAFETY: whoever runs a procedure vouches for its task.
            let (unscaled, scaled) = unsafe {
                (
                    slice::from_raw_parts(unscaled.cast(), rows),
                    slice::from_raw_parts_mut(scaled.cast(), rows),
                )
            };
            let mut are_right = true;
            for (scaled, &unscaled) in scaled.iter_mut().zip(unscaled) {
                let is_right;
                (*scaled, is_right) = R::from_unscaled(unscaled);
                are_right &= is_right;
            }
            are_right
        },
    );
    let unscaled = Unscaled { loops: reductions::<R::Unscaled>(isa, 0), scale };
    ReduceLoops { unscaled: Some(Box::new(unscaled)), ..reductions::<R>(isa, 0) }
}

/// The loops of a standard deviation, which differ from those of a variance only in `finish`.
fn deviations<T: Float + Working>(isa: Isa) -> ReduceLoops {
    let finish = finishing(
        isa,
        #[inline(always)]
        |state, divisor| Variance::<T>::finish_with_root(state, divisor),
    );
    ReduceLoops { finish, ..seldom_scaled::<Variance<T>>(isa) }
}

fn finishing<S: Copy, V>(
    isa: Isa,
    value_of: impl Fn(S, f64) -> V + Send + Sync + 'static,
) -> Procedure<Finish> {
    isa.procedure(
        #[inline(always)]
        move |Finish { states, values, rows, divisor }| {
            // SAFETY: whoever runs a procedure vouches for its task.
            let (states, values) = unsafe {
                (
                    slice::from_raw_parts(states.cast(), rows),
                    slice::from_raw_parts_mut(values.cast(), rows),
                )
            };
            for (value, &state) in values.iter_mut().zip(states) {
                *value = value_of(state, divisor);
            }
        },
    )
}

fn scans<R: Reduce<Result = <R as Reduce>::Element>>(isa: Isa, flips: u64) -> ScanLoops {
    ScanLoops {
        inner: tile_loop!(isa, scans::inner::<R>(flips)),
        outer: tile_loop!(isa, scans::outer::<R>(flips)),
    }
}
