//! Each reducer's state and steps, with the same arithmetic as its GPU template and no branch. The
//! reducers that guard against overflow and underflow are in `scaled`.

use std::array;
use std::hint::{black_box, select_unpredictable};
use std::marker::PhantomData;
use std::ops::{Add, Mul};

use num_complex::{Complex32, Complex64};

use crate::math;
use ndexpr_core::DType;

pub trait Reduce: 'static {
    type Element: Copy;
    type State: State;
    type Result: Copy;
    const READS_TWO: bool = false;

    /// The value that is reduced instead of `element`. By flipping bits here, the reducers that pick
    /// the greatest also serve for the least and for unsigned types. A copy of the loops for each
    /// would take long to compile.
    #[inline(always)]
    fn key(element: Self::Element, _flips: u64) -> Self::Element {
        element
    }

    fn start() -> Self::State;
    /// Adds an element to a state. `y` is the second operand, if there is one. The columns of one
    /// state are added in order.
    fn add(state: Self::State, x: Self::Element, y: Self::Element, column: i64) -> Self::State;
    fn merge(a: Self::State, b: Self::State) -> Self::State;
    /// The result of a state. `divisor` is for reducers that
    /// [divide](ndexpr_core::Reducer::divides).
    fn finish(state: Self::State, flips: u64, divisor: f64) -> Self::Result;

    /// A cheaper merge that may skip rescaling, and so is accurate only a few dozen times in a row,
    /// as between the levels of a scan.
    #[inline(always)]
    fn follow(a: Self::State, b: Self::State) -> Self::State {
        Self::merge(a, b)
    }
}

/// A state that can be laid out field by field, so that steps on many of them vectorise.
pub trait State: Copy {
    type Lanes<const N: usize>: Copy;

    fn splat<const N: usize>(self) -> Self::Lanes<N>;
    fn get<const N: usize>(lanes: &Self::Lanes<N>, lane: usize) -> Self;
    fn set<const N: usize>(self, lanes: &mut Self::Lanes<N>, lane: usize);
    /// Selects one of two states with no branch.
    fn pick(is_first: bool, first: Self, second: Self) -> Self;
}

pub type Lanes<R, const N: usize> = <<R as Reduce>::State as State>::Lanes<N>;

impl<T: Copy, const FIELDS: usize> State for [T; FIELDS] {
    type Lanes<const N: usize> = [[T; N]; FIELDS];

    #[inline(always)]
    fn splat<const N: usize>(self) -> Self::Lanes<N> {
        array::from_fn(|field| [self[field]; N])
    }

    #[inline(always)]
    fn get<const N: usize>(lanes: &Self::Lanes<N>, lane: usize) -> Self {
        array::from_fn(|field| lanes[field][lane])
    }

    #[inline(always)]
    fn set<const N: usize>(self, lanes: &mut Self::Lanes<N>, lane: usize) {
        for field in 0..FIELDS {
            lanes[field][lane] = self[field];
        }
    }

    #[inline(always)]
    fn pick(is_first: bool, first: Self, second: Self) -> Self {
        array::from_fn(|field| select_unpredictable(is_first, first[field], second[field]))
    }
}

impl<T: Copy> State for (T, i64) {
    type Lanes<const N: usize> = ([T; N], [i64; N]);

    #[inline(always)]
    fn splat<const N: usize>(self) -> Self::Lanes<N> {
        ([self.0; N], [self.1; N])
    }

    #[inline(always)]
    fn get<const N: usize>(lanes: &Self::Lanes<N>, lane: usize) -> Self {
        (lanes.0[lane], lanes.1[lane])
    }

    #[inline(always)]
    fn set<const N: usize>(self, lanes: &mut Self::Lanes<N>, lane: usize) {
        (lanes.0[lane], lanes.1[lane]) = self;
    }

    #[inline(always)]
    fn pick(is_first: bool, first: Self, second: Self) -> Self {
        (
            select_unpredictable(is_first, first.0, second.0),
            select_unpredictable(is_first, first.1, second.1),
        )
    }
}

/// A mask that is set for each lane past the first `idle`. It is hidden from the compiler, which
/// would break a known mask into scalar code.
#[inline(always)]
pub fn busy_lanes<const N: usize>(idle: usize) -> &'static [u32; N] {
    const MOST: usize = 16;
    static FLAGS: [[u32; MOST]; 2] = [[0; MOST], [1; MOST]];
    black_box(&FLAGS).as_flattened()[MOST - idle..].first_chunk().expect("there are no more lanes")
}

/// A working type, with the library's arithmetic.
pub trait Working: Copy + 'static {
    const DTYPE: DType;
    /// Adding it changes no number, not even the sign of a zero.
    const ZERO: Self;
    const ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn times_plus(self, factor: Self, addend: Self) -> Self;
}

/// A working type, with the library's order.
pub trait Ranked: Copy + PartialOrd + 'static {
    /// An integer in the same order, where 0 is above -0, and NaN above all.
    type Rank: Copy + Ord;
    const LEAST: Self;

    fn rank(self) -> Self::Rank;
    fn of_rank(rank: Self::Rank) -> Self;
    fn flipped(self, flips: u64) -> Self;
}

macro_rules! step {
    ($name:ident($($operand:ident: $Operand:ty),+) $function:expr) => {
        #[inline(always)]
        fn $name(self $(, $operand: $Operand)+) -> Self {
            $function(self $(, $operand)+)
        }
    };
}

macro_rules! working {
    ($($T:ident $dtype:ident)+: $zero:expr, $one:expr, $plus:expr, $times:expr, $times_plus:expr) => {$(
        impl Working for $T {
            const DTYPE: DType = DType::$dtype;
            const ZERO: Self = $zero;
            const ONE: Self = $one;

            step!(plus(other: Self) $plus);
            step!(times(other: Self) $times);
            step!(times_plus(factor: Self, addend: Self) $times_plus);
        }
    )+};
}

working!(u32 U32 u64 U64: 0, 1, Self::wrapping_add, Self::wrapping_mul, |a: Self, b, c| a.times(b).plus(c));
working!(f32 F32 f64 F64: -0.0, 1.0, Add::add, Mul::mul, Self::mul_add);
working!(Complex32 C32 Complex64 C64:
    Self::new(-0.0, -0.0), Self::new(1.0, 0.0), Add::add, Mul::mul, math::complex::mul_add);

/// The bits of a negative float fall as it rises, so its rank has all but the sign flipped.
macro_rules! reversed_if_negative {
    ($bits:expr, $Rank:ident, $is_float:literal) => {
        $bits ^ ($bits >> ($Rank::BITS - 1) & if $is_float { $Rank::MAX } else { 0 })
    };
}

macro_rules! ranked {
    ($($T:ident $Rank:ident)+: $least:ident, $is_float:literal) => {$(
        impl Ranked for $T {
            type Rank = $Rank;
            const LEAST: Self = Self::$least;

            #[inline(always)]
            fn rank(self) -> $Rank {
                let rank = reversed_if_negative!($Rank::from_ne_bytes(self.to_ne_bytes()), $Rank, $is_float);
                select_unpredictable(self.partial_cmp(&self).is_some(), rank, $Rank::MAX)
            }

            #[inline(always)]
            fn of_rank(rank: $Rank) -> Self {
                Self::from_ne_bytes(reversed_if_negative!(rank, $Rank, $is_float).to_ne_bytes())
            }

            step!(flipped(flips: u64) |own: Self, flips| {
                Self::from_ne_bytes(($Rank::from_ne_bytes(own.to_ne_bytes()) ^ flips as $Rank).to_ne_bytes())
            });
        }
    )+};
}

ranked!(i32 i32 i64 i64: MIN, false);
ranked!(f32 i32 f64 i64: NEG_INFINITY, true);

/// The reducers whose state is their result so far.
macro_rules! plain {
    ($($Name:ident: $start:ident, $merge:ident, $reads_two:literal,
        |$state:ident, $x:ident, $y:ident| $add:expr;)+) => {$(
        pub struct $Name<T>(PhantomData<T>);

        impl<T: Working> Reduce for $Name<T> {
            type Element = T;
            type State = [T; 1];
            type Result = T;
            const READS_TWO: bool = $reads_two;

            #[inline(always)]
            fn start() -> [T; 1] {
                [T::$start]
            }

            #[inline(always)]
            fn add([$state]: [T; 1], $x: T, $y: T, _: i64) -> [T; 1] {
                [$add]
            }

            #[inline(always)]
            fn merge([a]: [T; 1], [b]: [T; 1]) -> [T; 1] {
                [a.$merge(b)]
            }

            #[inline(always)]
            fn finish([state]: [T; 1], _: u64, _: f64) -> T {
                state
            }
        }
    )+};
}

plain! {
    Sum: ZERO, plus, false, |state, x, _y| state.plus(x);
    Squares: ZERO, plus, false, |state, x, _y| x.times_plus(x, state);
    WrappingProduct: ONE, times, false, |state, x, _y| state.times(x);
    Dot: ZERO, plus, true, |state, x, y| x.times_plus(y, state);
}

/// It compares ranks, which takes one instruction where a float's `maximum` takes five in a row.
pub struct Max<T>(PhantomData<T>);

impl<T: Ranked> Reduce for Max<T> {
    type Element = T;
    type State = [T::Rank; 1];
    type Result = T;

    #[inline(always)]
    fn key(element: T, flips: u64) -> T {
        element.flipped(flips)
    }

    #[inline(always)]
    fn start() -> Self::State {
        [T::LEAST.rank()]
    }

    #[inline(always)]
    fn add([state]: Self::State, x: T, _: T, _: i64) -> Self::State {
        [state.max(x.rank())]
    }

    #[inline(always)]
    fn merge([a]: Self::State, [b]: Self::State) -> Self::State {
        [a.max(b)]
    }

    #[inline(always)]
    fn finish([state]: Self::State, flips: u64, _: f64) -> T {
        T::of_rank(state).flipped(flips)
    }
}

/// The column of the first NaN, or else of the first greatest element.
pub struct ArgMax<T>(PhantomData<T>);

impl<T: Ranked> ArgMax<T> {
    #[inline(always)]
    fn beats(a: T, b: T) -> bool {
        let is_no_better = a <= b;
        !is_no_better & b.partial_cmp(&b).is_some()
    }
}

impl<T: Ranked> Reduce for ArgMax<T> {
    type Element = T;
    type State = (T, i64);
    type Result = i64;

    #[inline(always)]
    fn key(element: T, flips: u64) -> T {
        element.flipped(flips)
    }

    #[inline(always)]
    fn start() -> (T, i64) {
        (T::LEAST, 0)
    }

    #[inline(always)]
    fn add(state: (T, i64), x: T, _: T, column: i64) -> (T, i64) {
        State::pick(Self::beats(x, state.0), (x, column), state)
    }

    #[inline(always)]
    fn merge(a: (T, i64), b: (T, i64)) -> (T, i64) {
        State::pick(Self::beats(b.0, a.0) | ((b.1 < a.1) & !Self::beats(a.0, b.0)), b, a)
    }

    #[inline(always)]
    fn finish((_, column): (T, i64), _: u64, _: f64) -> i64 {
        column
    }
}
