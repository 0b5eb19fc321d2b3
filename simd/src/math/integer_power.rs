//! Integer powers of floats and complex numbers, with the same steps as
//! `templates/elementwise/power/`.

use std::ops::Sub;

use num_complex::Complex;
use num_traits::{One, Zero};

use super::double::Double;
use super::{Float, complex};

/// What can be raised to a power.
pub trait Base: Copy + Zero + One + Sub<Output = Self> {
    const IS_COMPLEX: bool;

    fn inverse(self) -> Self;
    fn precise_times(a: Double<Self>, b: Double<Self>) -> Double<Self>;
}

impl<T: Float> Base for T {
    const IS_COMPLEX: bool = false;

    #[inline(always)]
    fn inverse(self) -> Self {
        self.recip()
    }

    #[inline(always)]
    fn precise_times(a: Double<T>, b: Double<T>) -> Double<T> {
        a.times(b).normalised()
    }
}

impl<T: Float> Base for Complex<T> {
    const IS_COMPLEX: bool = true;

    #[inline(always)]
    fn inverse(self) -> Self {
        complex::recip(self)
    }

    #[inline(always)]
    fn precise_times(a: Double<Self>, b: Double<Self>) -> Double<Self> {
        let ([a_re, a_im], [b_re, b_im]) = (parts(a), parts(b));
        let minus_a_im = Double { head: -a_im.head, tail: -a_im.tail };
        let re =
            T::precise_times(a_re, b_re).plus_any(T::precise_times(minus_a_im, b_im)).normalised();
        let im = T::precise_times(a_re, b_im).plus_any(T::precise_times(a_im, b_re)).normalised();
        Double { head: Complex::new(re.head, im.head), tail: Complex::new(re.tail, im.tail) }
    }
}

#[inline(always)]
fn parts<T>(Double { head, tail }: Double<Complex<T>>) -> [Double<T>; 2] {
    [Double { head: head.re, tail: tail.re }, Double { head: head.im, tail: tail.im }]
}

/// One step of Newton's method gives what the rounded inverse lost.
#[inline(always)]
fn precise_inverse<T: Base>(a: Double<T>) -> Double<T> {
    let head = a.head.inverse();
    let nearly_one = T::precise_times(a, Double::exact(head));
    Double { head, tail: head * (T::one() - nearly_one.head - nearly_one.tail) }
}

/// Raises `N` numbers side by side. Each squaring doubles the error so far, so all but the smallest
/// powers are taken in twice the precision.
#[inline(always)]
pub fn powi<T: Base, const N: usize>(numbers: [T; N], exponent: i32) -> [T; N] {
    if (-2..=4).contains(&exponent) {
        return small_power(numbers, exponent);
    }
    let n = exponent.unsigned_abs();
    // A negative power is inverted before its last squaring, while it is still in range. A complex one
    // is inverted before its first, since it may turn to NaN when it overflows.
    let inverting_bit = (exponent < 0).then_some(if T::IS_COMPLEX { n.ilog2() - 1 } else { 0 });
    let mut bases = Double { head: numbers, tail: [T::zero(); N] };
    let mut powers = bases;
    for bit in (0..n.ilog2()).rev() {
        if inverting_bit == Some(bit) {
            for lane in 0..N {
                powers.set(lane, precise_inverse(powers.get(lane)));
                bases.set(lane, precise_inverse(bases.get(lane)));
            }
        }
        for lane in 0..N {
            powers.set(lane, T::precise_times(powers.get(lane), powers.get(lane)));
        }
        if n >> bit & 1 == 1 {
            for lane in 0..N {
                powers.set(lane, T::precise_times(powers.get(lane), bases.get(lane)));
            }
        }
    }
    powers.head
}

#[inline(always)]
fn small_power<T: Base, const N: usize>(mut numbers: [T; N], exponent: i32) -> [T; N] {
    if exponent < 0 {
        for x in &mut numbers {
            *x = x.inverse();
        }
    }
    for x in &mut numbers {
        let square = *x * *x;
        *x = match exponent.unsigned_abs() {
            0 => T::one(),
            1 => *x,
            2 => square,
            n => square * if n == 3 { *x } else { square },
        };
    }
    numbers
}

/// The heads of several numbers lie together, so that steps on them vectorise.
impl<T: Copy, const N: usize> Double<[T; N]> {
    #[inline(always)]
    fn get(&self, lane: usize) -> Double<T> {
        Double { head: self.head[lane], tail: self.tail[lane] }
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, number: Double<T>) {
        (self.head[lane], self.tail[lane]) = (number.head, number.tail);
    }
}
