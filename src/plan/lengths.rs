//! A shape whose lengths may be symbols.

use std::ops::Deref;

use smallvec::SmallVec;

use super::symbolic::Int;
use crate::tree::ReducedAxes;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Lengths(SmallVec<[Int; 3]>);

impl Lengths {
    pub fn count(&self) -> Int {
        self.iter().copied().product()
    }

    /// The axes whose length is not 1.
    pub fn long_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&axis| self[axis] != 1)
    }

    /// The shape that both broadcast to.
    pub fn broadcast(own: &[Int], other: &[Int]) -> Self {
        let (long, short) = if own.len() >= other.len() { (own, other) } else { (other, own) };
        let mut joint = Self(long.into());
        for (joint, &length) in joint.0.iter_mut().rev().zip(short.iter().rev()) {
            if *joint == 1 {
                *joint = length;
            }
        }
        joint
    }

    /// The shape of the product of two batches of matrices.
    pub fn times(&self, right: &Self) -> Self {
        let ([own @ .., rows, _], [other @ .., _, columns]) = (&self[..], &right[..]) else {
            unreachable!("they are matrices")
        };
        Self::broadcast(own, other).iter().chain([rows, columns]).copied().collect()
    }

    /// The shape of the result of reducing these axes.
    pub fn without(&self, axes: ReducedAxes) -> Self {
        let left = |axis| {
            if axes.contains(axis) { axes.stay().then_some(1.into()) } else { Some(self[axis]) }
        };
        (0..self.len()).filter_map(left).collect()
    }

    /// How many elements go into each result of reducing these axes.
    pub fn count_along(&self, axes: ReducedAxes) -> Int {
        (0..self.len()).filter(|&axis| axes.contains(axis)).map(|axis| self[axis]).product()
    }
}

impl Deref for Lengths {
    type Target = [Int];

    fn deref(&self) -> &[Int] {
        &self.0
    }
}

impl FromIterator<Int> for Lengths {
    fn from_iter<I: IntoIterator<Item = Int>>(lengths: I) -> Self {
        Self(lengths.into_iter().collect())
    }
}
