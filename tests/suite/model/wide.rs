//! Numbers with about 100 binary digits and an exponent that never runs out.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// `(head + tail) 2^exponent`. A head that is zero or not finite stands alone, and acts as an `f64`.
#[derive(Clone, Copy, Debug)]
pub struct Wide {
    head: f64,
    tail: f64,
    exponent: i64,
}

impl Wide {
    pub fn of(number: f64) -> Self {
        Self::new(number, 0.0, 0)
    }

    fn new(head: f64, tail: f64, exponent: i64) -> Self {
        let (head, tail) =
            if head.is_finite() && tail != 0.0 { exact_sum(head, tail) } else { (head, 0.0) };
        if head == 0.0 || !head.is_finite() {
            return Self { head, tail: 0.0, exponent: i32::MIN.into() };
        }
        let (head, shift) = libm::frexp(head);
        Self { head, tail: libm::ldexp(tail, -shift), exponent: exponent + i64::from(shift) }
    }

    pub fn to_f64(self) -> f64 {
        shifted(self.head, self.exponent)
    }

    pub fn is_finite(self) -> bool {
        self.head.is_finite()
    }

    pub fn abs(self) -> Self {
        if self.head < 0.0 { -self } else { self }
    }

    pub fn is_at_most(self, other: Self) -> bool {
        (self - other).head <= 0.0
    }

    pub fn sqrt(self) -> Self {
        let rough = shifted(self.head, self.exponent.rem_euclid(2)).sqrt();
        let rough = Self::new(rough, 0.0, self.exponent.div_euclid(2));
        if rough.head.is_normal() { (rough + self / rough) * Self::of(0.5) } else { rough }
    }

    pub fn sum(terms: impl Iterator<Item = Self>) -> Self {
        terms.fold(Self::of(0.0), Add::add)
    }
}

fn exact_sum(a: f64, b: f64) -> (f64, f64) {
    let (sum, from_b) = (a + b, (a + b) - a);
    (sum, (a - (sum - from_b)) + (b - from_b))
}

fn shifted(number: f64, exponent: i64) -> f64 {
    libm::ldexp(number, exponent.clamp(-5000, 5000) as i32)
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self { head: -self.head, tail: -self.tail, ..self }
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        let [(a, a_tail), (b, b_tail)] = [self, other].map(|own| {
            (shifted(own.head, own.exponent - exponent), shifted(own.tail, own.exponent - exponent))
        });
        let (head, lost) = exact_sum(a, b);
        Self::new(head, lost + (a_tail + b_tail), exponent)
    }
}

impl Sub for Wide {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let head = self.head * other.head;
        let tail = self.head.mul_add(other.head, -head)
            + (self.head * other.tail + self.tail * other.head);
        Self::new(head, tail, self.exponent + other.exponent)
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let rough =
            |own: Self| Self::new(own.head / other.head, 0.0, own.exponent - other.exponent);
        let first = rough(self);
        if first.head.is_normal() { first + rough(self - first * other) } else { first }
    }
}
