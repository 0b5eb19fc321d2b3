//! Each reducer's state and steps, with the same arithmetic as its template and no branch.

use std::array;
use std::hint::{black_box, select_unpredictable};
use std::marker::PhantomData;
use std::ops::{Add, Mul};

use num_complex::{Complex32, Complex64};

use super::super::math::{self, Float};
use crate::ir::{DType, NormScales};

pub trait Reduce: 'static {
    type Element: Copy;
    type State: State;
    type Result: Copy;
    const READS_TWO: bool = false;

    /// What it folds in place of an element. One that picks the greatest serves every order, by
    /// flipping some bits of each; a copy for each order would take long to compile.
    #[inline(always)]
    fn key(element: Self::Element, _flips: u64) -> Self::Element {
        element
    }

    fn start() -> Self::State;
    /// `y` is the second operand, if there is one. A state meets its columns in order.
    fn add(state: Self::State, x: Self::Element, y: Self::Element, column: i64) -> Self::State;
    fn merge(a: Self::State, b: Self::State) -> Self::State;
    fn finish(state: Self::State, flips: u64) -> Self::Result;
}

/// A state that can be laid out field by field, so that steps on many of them vectorise.
pub trait State: Copy {
    type Lanes<const N: usize>: Copy;

    fn splat<const N: usize>(self) -> Self::Lanes<N>;
    fn get<const N: usize>(lanes: &Self::Lanes<N>, lane: usize) -> Self;
    fn set<const N: usize>(self, lanes: &mut Self::Lanes<N>, lane: usize);
    /// With no branch.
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

/// Whether each lane is past the first `idle`. The compiler would take apart a mask that it could see.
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
    const LEAST: Self;

    fn larger(self, other: Self) -> Self;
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

macro_rules! ranked {
    ($($T:ident $Bits:ident)+: $least:ident, $larger:expr) => {$(
        impl Ranked for $T {
            const LEAST: Self = Self::$least;

            step!(larger(other: Self) $larger);
            step!(flipped(flips: u64) |own: Self, flips| {
                Self::from_ne_bytes(($Bits::from_ne_bytes(own.to_ne_bytes()) ^ flips as $Bits).to_ne_bytes())
            });
        }
    )+};
}

ranked!(i32 u32 i64 u64: MIN, Ord::max);
ranked!(f32 u32 f64 u64: NEG_INFINITY, math::maximum);

/// The reducers whose state is their result so far.
macro_rules! plain {
    ($($Name:ident<$Bound:ident>: $start:ident, $merge:ident, $reads_two:literal,
        |$state:ident, $x:ident, $y:ident| $add:expr $(, key $key:ident)?;)+) => {$(
        pub struct $Name<T>(PhantomData<T>);

        impl<T: $Bound> Reduce for $Name<T> {
            type Element = T;
            type State = [T; 1];
            type Result = T;
            const READS_TWO: bool = $reads_two;

            $(#[inline(always)]
            fn key(element: T, flips: u64) -> T {
                element.$key(flips)
            })?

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
            fn finish([state]: [T; 1], flips: u64) -> T {
                Self::key(state, flips)
            }
        }
    )+};
}

plain! {
    Sum<Working>: ZERO, plus, false, |state, x, _y| state.plus(x);
    Product<Working>: ONE, times, false, |state, x, _y| state.times(x);
    Dot<Working>: ZERO, plus, true, |state, x, y| x.times_plus(y, state);
    Max<Ranked>: LEAST, larger, false, |state, x, _y| state.larger(x), key flipped;
}

/// The column of the first NaN, or else of the first greatest element.
pub struct Place<T>(PhantomData<T>);

impl<T: Ranked> Place<T> {
    #[inline(always)]
    fn beats(a: T, b: T) -> bool {
        let is_no_better = a <= b;
        !is_no_better & b.partial_cmp(&b).is_some()
    }
}

impl<T: Ranked> Reduce for Place<T> {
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
    fn finish((_, column): (T, i64), _: u64) -> i64 {
        column
    }
}

/// Its state is a count, a pivot, and the sums of the distances from that and of their squares.
pub struct Deviance<T>(PhantomData<T>);

impl<T: Float + Working> Reduce for Deviance<T> {
    type Element = T;
    type State = [T; 4];
    type Result = T;

    #[inline(always)]
    fn start() -> [T; 4] {
        [T::zero(); 4]
    }

    #[inline(always)]
    fn add([count, pivot, sum, squares]: [T; 4], x: T, _: T, _: i64) -> [T; 4] {
        let pivot = if count.is_zero() { x } else { pivot };
        let distance = x - pivot;
        [count + T::ONE, pivot, sum + distance, distance.mul_add(distance, squares)]
    }

    #[inline(always)]
    fn merge(a: [T; 4], b: [T; 4]) -> [T; 4] {
        let count = a[0] + b[0];
        let mean = a[1] + b[0].mul_add(b[1] - a[1], a[2] + b[2]) / count;
        let [c, d] = [moved(a, mean), moved(b, mean)];
        let both = [count, mean, c[0] + d[0], c[1] + d[1]];
        array::from_fn(|field| match (a[0].is_zero(), b[0].is_zero()) {
            (true, _) => b[field],
            (_, true) => a[field],
            _ => both[field],
        })
    }

    #[inline(always)]
    fn finish([count, _, sum, squares]: [T; 4], _: u64) -> T {
        let deviance = squares - sum * (sum / count);
        if deviance < T::zero() { T::zero() } else { deviance }
    }
}

/// The two sums of a deviance's state, from another pivot.
#[inline(always)]
fn moved<T: Float>([count, pivot, sum, squares]: [T; 4], to: T) -> [T; 2] {
    let (shift, moved_sum) = (pivot - to, count.mul_add(pivot - to, sum));
    [moved_sum, shift.mul_add(moved_sum + sum, squares)]
}

/// Its state has the sums of the scaled squares of the small, the medium and the large elements.
pub struct Norm<T>(PhantomData<T>);

impl<T: Float + Working> Norm<T> {
    const SCALES: NormScales = NormScales::of(T::DTYPE);

    #[inline(always)]
    fn two_to_the(exponent: i32) -> T {
        T::power_of_two(T::of(exponent.into()))
    }
}

impl<T: Float + Working> Reduce for Norm<T> {
    type Element = T;
    type State = [T; 3];
    type Result = T;

    #[inline(always)]
    fn start() -> [T; 3] {
        [T::zero(); 3]
    }

    #[inline(always)]
    fn add(state: [T; 3], x: T, _: T, _: i64) -> [T; 3] {
        let NormScales { small, up, large, down } = Self::SCALES;
        let (is_small, is_large) =
            (x.abs() < Self::two_to_the(small), x.abs() > Self::two_to_the(large));
        let or_down = if is_large { Self::two_to_the(down) } else { T::ONE };
        let scaled = x * if is_small { Self::two_to_the(up) } else { or_down };
        let belongs = [is_small, !(is_small | is_large), is_large];
        array::from_fn(|field| {
            if belongs[field] { scaled.mul_add(scaled, state[field]) } else { state[field] }
        })
    }

    #[inline(always)]
    fn merge(a: [T; 3], b: [T; 3]) -> [T; 3] {
        array::from_fn(|field| a[field] + b[field])
    }

    #[inline(always)]
    fn finish([small, medium, large]: [T; 3], _: u64) -> T {
        let (up, down) = (Self::two_to_the(Self::SCALES.up), Self::two_to_the(Self::SCALES.down));
        match (large.is_zero(), medium.is_zero()) {
            (false, _) => (large + medium * down * down).sqrt() / down,
            (true, false) => (medium + small / up / up).sqrt(),
            (true, true) => small.sqrt() / up,
        }
    }
}
