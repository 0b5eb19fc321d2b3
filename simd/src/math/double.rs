//! Numbers held to twice the precision.

use super::Float;

/// The number `head + tail`, where the tail is far the smaller.
#[derive(Clone, Copy)]
pub struct Double<T> {
    pub head: T,
    pub tail: T,
}

impl<T: num_traits::Zero> Double<T> {
    #[inline(always)]
    pub fn exact(head: T) -> Self {
        Self { head, tail: T::zero() }
    }
}

impl<T: Float> Double<T> {
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        let head = self.head * other.head;
        let lost = self.head.mul_add(other.head, -head);
        Self { head, tail: self.head.mul_add(other.tail, self.tail.mul_add(other.head, lost)) }
    }

    /// Adds a number that is no larger than `self`, unless `self` is zero.
    #[inline(always)]
    pub fn plus(self, smaller: Self) -> Self {
        let head = self.head + smaller.head;
        Self { head, tail: ((self.head - head) + smaller.head) + (self.tail + smaller.tail) }
    }

    /// Like `plus`, but either number may be the larger.
    #[inline(always)]
    pub fn plus_any(self, other: Self) -> Self {
        let head = self.head + other.head;
        let from_other = head - self.head;
        let lost = (self.head - (head - from_other)) + (other.head - from_other);
        Self { head, tail: lost + (self.tail + other.tail) }
    }

    /// Moves as much of the tail as fits into the head. A tail that is zero or not finite is
    /// replaced by -0, since adding that preserves an infinity and the sign of a zero.
    #[inline(always)]
    pub fn normalised(self) -> Self {
        let is_kept = (self.tail.abs() > T::zero()) & (self.tail.abs() < T::infinity());
        let kept = if is_kept { self.tail } else { T::neg_zero() };
        let head = self.head + kept;
        Self { head, tail: kept - (head - self.head) }
    }
}
