//! The reducers that scale their elements by powers of two, so that they overflow or underflow only
//! where their result does. `templates/reduce/reducers/` explains each.

use std::array;
use std::marker::PhantomData;

use num_complex::Complex;

use super::reducers::{Reduce, Squares, State, Sum, Working};
use crate::math::{Float, complex};
use ndexpr_core::{NormScales, Reducer};

/// A reducer whose scaling most numbers don't need.
pub trait SeldomScaled: Reduce {
    /// The same reducer without its scaling.
    type Unscaled: Reduce<Element = Self::Element>;

    /// Converts an unscaled state, and tells whether it is valid: whether nothing has left the
    /// range.
    fn from_unscaled(state: <Self::Unscaled as Reduce>::State) -> (Self::State, bool);
}

/// The state is the plain sum, and a scaled-down sum for use if the plain one overflows.
pub struct Mean<T>(PhantomData<T>);

impl<T: Float + Working> Reduce for Mean<T> {
    type Element = T;
    type State = [T; 2];
    type Result = T;

    #[inline(always)]
    fn start() -> [T; 2] {
        [T::ZERO; 2]
    }

    #[inline(always)]
    fn add([plain, shrunk]: [T; 2], x: T, _: T, _: i64) -> [T; 2] {
        [plain + x, x.mul_add(T::two_to_the(-Reducer::MEAN_SCALE_EXPONENT), shrunk)]
    }

    #[inline(always)]
    fn merge(a: [T; 2], b: [T; 2]) -> [T; 2] {
        [a[0] + b[0], a[1] + b[1]]
    }

    #[inline(always)]
    fn finish([plain, shrunk]: [T; 2], _: u64, divisor: f64) -> T {
        let unit = T::two_to_the(Reducer::MEAN_SCALE_EXPONENT);
        let [sum, unit] = State::pick(plain.is_finite(), [plain, T::ONE], [shrunk, unit]);
        sum / T::of(divisor) * unit
    }
}

impl<T: Float + Working> SeldomScaled for Mean<T> {
    type Unscaled = Sum<T>;

    #[inline(always)]
    fn from_unscaled([sum]: [T; 1]) -> ([T; 2], bool) {
        (Self::add(Self::start(), sum, sum, 0), sum.is_finite())
    }
}

/// A float or a complex number, whose exponent can be set apart.
pub trait Scalable: Working {
    fn exponent_of(self) -> i32;
    /// `self 2^k`, for the negative of an exponent.
    fn scaled_by(self, k: i32) -> Self;
    /// `self 2^k`, for any `k`.
    fn scaled_far(self, k: i32) -> Self;
}

impl<T: Float + Working> Scalable for T {
    #[inline(always)]
    fn exponent_of(self) -> i32 {
        self.exponent()
    }

    #[inline(always)]
    fn scaled_by(self, k: i32) -> Self {
        self * T::two_to_the(k)
    }

    #[inline(always)]
    fn scaled_far(self, k: i32) -> Self {
        self.ldexp(k)
    }
}

impl<T: Float> Scalable for Complex<T>
where
    Self: Working,
{
    #[inline(always)]
    fn exponent_of(self) -> i32 {
        complex::exponent(self)
    }

    #[inline(always)]
    fn scaled_by(self, k: i32) -> Self {
        self.scale(T::two_to_the(k))
    }

    #[inline(always)]
    fn scaled_far(self, k: i32) -> Self {
        complex::ldexp(self, k)
    }
}

/// The state is a mantissa and an exponent.
pub struct Product<T>(PhantomData<T>);

impl<T: Scalable> Product<T> {
    #[inline(always)]
    fn normalised((mantissa, exponent): (T, i64)) -> (T, i64) {
        let k = mantissa.exponent_of();
        (mantissa.scaled_by(-k), exponent + i64::from(k))
    }
}

impl<T: Scalable> Reduce for Product<T> {
    type Element = T;
    type State = (T, i64);
    type Result = T;

    #[inline(always)]
    fn start() -> (T, i64) {
        (T::ONE, 0)
    }

    #[inline(always)]
    fn add(state: (T, i64), x: T, _: T, _: i64) -> (T, i64) {
        Self::merge(state, Self::normalised((x, 0)))
    }

    #[inline(always)]
    fn merge(a: (T, i64), b: (T, i64)) -> (T, i64) {
        Self::normalised(Self::follow(a, b))
    }

    #[inline(always)]
    fn follow(a: (T, i64), b: (T, i64)) -> (T, i64) {
        (a.0.times(b.0), a.1 + b.1)
    }

    #[inline(always)]
    fn finish((mantissa, exponent): (T, i64), _: u64, _: f64) -> T {
        mantissa.scaled_far(exponent.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
    }
}

/// The state is a count, a pivot, and the sums of the distances from the pivot and of their squares.
pub struct UnscaledVariance<T>(PhantomData<T>);

impl<T: Float + Working> UnscaledVariance<T> {
    /// The two sums of a state, measured from the pivot `to` instead of its own.
    #[inline(always)]
    fn moved([count, pivot, sum, squares]: [T; 4], to: T) -> [T; 2] {
        let (shift, moved_sum) = (pivot - to, count.mul_add(pivot - to, sum));
        [moved_sum, shift.mul_add(moved_sum + sum, squares)]
    }
}

impl<T: Float + Working> Reduce for UnscaledVariance<T> {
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
        let [c, d] = [Self::moved(a, mean), Self::moved(b, mean)];
        let both = [count, mean, c[0] + d[0], c[1] + d[1]];
        array::from_fn(|field| match (a[0].is_zero(), b[0].is_zero()) {
            (true, _) => b[field],
            (_, true) => a[field],
            _ => both[field],
        })
    }

    #[inline(always)]
    fn finish([count, _, sum, squares]: [T; 4], _: u64, divisor: f64) -> T {
        let squares = squares - sum * (sum / count);
        (if squares < T::zero() { T::zero() } else { squares }) / T::of(divisor)
    }
}

/// The state is an [`UnscaledVariance`] of the elements times a scale, followed by that scale.
pub struct Variance<T>(PhantomData<T>);

impl<T: Float + Working> Variance<T> {
    /// The state of the same elements times another scale, which is no greater.
    #[inline(always)]
    fn rescaled([count, pivot, sum, squares, own]: [T; 5], scale: T) -> [T; 4] {
        let ratio = scale.ratio(own);
        [count, pivot * ratio, sum * ratio, squares * ratio * ratio]
    }

    #[inline(always)]
    fn with_scale([count, pivot, sum, squares]: [T; 4], scale: T) -> [T; 5] {
        [count, pivot, sum, squares, scale]
    }

    /// The variance of the scaled elements, and what undoes their scale.
    #[inline(always)]
    fn scaled_result([count, pivot, sum, squares, scale]: [T; 5], divisor: f64) -> (T, T) {
        (UnscaledVariance::finish([count, pivot, sum, squares], 0, divisor), T::ONE.ratio(scale))
    }

    /// The standard deviation.
    #[inline(always)]
    pub fn finish_with_root(state: [T; 5], divisor: f64) -> T {
        let (scaled, unit) = Self::scaled_result(state, divisor);
        scaled.sqrt() * unit
    }
}

impl<T: Float + Working> Reduce for Variance<T> {
    type Element = T;
    type State = [T; 5];
    type Result = T;

    #[inline(always)]
    fn start() -> [T; 5] {
        Self::with_scale(UnscaledVariance::start(), T::zero().inverse_scale())
    }

    #[inline(always)]
    fn add(state: [T; 5], x: T, _: T, _: i64) -> [T; 5] {
        let scale = if x.inverse_scale() < state[4] { x.inverse_scale() } else { state[4] };
        Self::with_scale(
            UnscaledVariance::add(Self::rescaled(state, scale), x * scale, x, 0),
            scale,
        )
    }

    #[inline(always)]
    fn merge(a: [T; 5], b: [T; 5]) -> [T; 5] {
        let scale = if a[4] < b[4] { a[4] } else { b[4] };
        Self::with_scale(
            UnscaledVariance::merge(Self::rescaled(a, scale), Self::rescaled(b, scale)),
            scale,
        )
    }

    #[inline(always)]
    fn finish(state: [T; 5], _: u64, divisor: f64) -> T {
        let (scaled, unit) = Self::scaled_result(state, divisor);
        scaled * unit * unit
    }
}

impl<T: Float + Working> SeldomScaled for Variance<T> {
    type Unscaled = UnscaledVariance<T>;

    /// The bounds leave room to merge 2^40 elements, and to divide by as many.
    #[inline(always)]
    fn from_unscaled(state @ [_, pivot, _, squares]: [T; 4]) -> ([T; 5], bool) {
        let large = T::two_to_the(T::REACH / 3);
        let is_low_enough = (pivot.abs() < large) & (squares < large * large);
        // Distances from a pivot that is not tiny are either zero or not tiny themselves.
        let is_high_enough =
            (pivot.abs() > T::two_to_the(-T::REACH / 8)) | (squares > T::two_to_the(-T::REACH / 2));
        (Self::with_scale(state, T::ONE), is_low_enough & is_high_enough)
    }
}

/// The state is three sums of scaled squares: of the small, the medium and the large elements.
pub struct Norm<T>(PhantomData<T>);

impl<T: Float + Working> Norm<T> {
    const SCALES: NormScales = NormScales::of(T::DTYPE);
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
        let (is_small, is_large) = (x.abs() < T::two_to_the(small), x.abs() > T::two_to_the(large));
        let or_down = if is_large { T::two_to_the(down) } else { T::ONE };
        let scaled = x * if is_small { T::two_to_the(up) } else { or_down };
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
    fn finish([small, medium, large]: [T; 3], _: u64, _: f64) -> T {
        let (up, down) = (T::two_to_the(Self::SCALES.up), T::two_to_the(Self::SCALES.down));
        match (large.is_zero(), medium.is_zero()) {
            (false, _) => (large + medium * down * down).sqrt() / down,
            (true, false) => (medium + small / up / up).sqrt(),
            (true, true) => small.sqrt() / up,
        }
    }
}

impl<T: Float + Working> SeldomScaled for Norm<T> {
    type Unscaled = Squares<T>;

    /// So large a sum has lost nothing to the squares that underflowed.
    #[inline(always)]
    fn from_unscaled([sum]: [T; 1]) -> ([T; 3], bool) {
        let [least, most] = [Self::SCALES.small, 2 * Self::SCALES.large].map(T::two_to_the);
        ([T::zero(), sum, T::zero()], (sum >= least) & (sum <= most))
    }
}
