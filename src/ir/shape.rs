//! Row-major shapes and NumPy's broadcasting rule.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::{array, fmt};

use smallvec::SmallVec;

use crate::error::{Error, Result, error};

/// The most axes that an array can have.
pub const MAX_RANK: usize = 16;
const INLINE_RANK: usize = 4;

#[derive(Default, Eq)]
pub struct Shape(SmallVec<[usize; INLINE_RANK]>);

impl Shape {
    /// A shape that is within the limits of rank and size.
    pub fn new(lengths: &[usize]) -> Result<Self> {
        Self::expect_rank(lengths.len())?;
        Self(SmallVec::from_slice(lengths)).countable()
    }

    /// Refuses too many axes. Call it before copying or quoting a list with an entry for each axis.
    pub fn expect_rank(rank: usize) -> Result<()> {
        match rank {
            ..=MAX_RANK => Ok(()),
            _ => Err(error!(Shape, "the shape has {rank} axes, and the limit is {MAX_RANK}")),
        }
    }

    /// Refuses a shape whose positions overflow. An empty axis counts as 1, because the product of
    /// the other axes is still used as a stride.
    pub fn countable(self) -> Result<Self> {
        let mut lengths = self.iter().map(|&length| length.max(1));
        match lengths.try_fold(1_usize, usize::checked_mul) {
            Some(count) if isize::try_from(count).is_ok() => Ok(self),
            _ => Err(error!(Shape, "shape {self} has more than {} elements", isize::MAX)),
        }
    }

    /// How many elements it has.
    #[inline]
    pub fn count(&self) -> usize {
        self.iter().product()
    }

    /// The axes whose length is not 1.
    pub fn long_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&axis| self[axis] != 1)
    }

    /// The axis with this number, which counts from the end if it is negative.
    pub fn axis(&self, axis: i128) -> Result<usize> {
        from_either_end(axis, self.len())
            .ok_or_else(|| error!(OutOfRange, "shape {self} has no axis {axis}"))
    }

    /// Like [`Self::axis`], for an axis that is about to be inserted.
    pub fn new_axis(&self, axis: i128) -> Result<usize> {
        from_either_end(axis, self.len() + 1)
            .ok_or_else(|| error!(OutOfRange, "shape {self} has no place for a new axis {axis}"))
    }

    /// Checks an index along `axis`, which counts from the end if it is negative.
    pub fn index(&self, axis: usize, index: i128) -> Result<usize> {
        from_either_end(index, self[axis]).ok_or_else(|| self.lacks_index(axis, index))
    }

    pub fn lacks_index(&self, axis: usize, index: i128) -> Error {
        error!(OutOfRange, "index {index} is out of range for axis {axis} of shape {self}")
    }

    /// The rows and columns of a matrix, or an error for any other rank.
    pub fn of_matrix(&self) -> Result<[usize; 2]> {
        self[..].try_into().map_err(|_| error!(Shape, "shape {self} is not a matrix's"))
    }

    /// The length of a vector, or an error for any other rank.
    pub fn of_vector(&self) -> Result<usize> {
        match self[..] {
            [length] => Ok(length),
            _ => Err(error!(Shape, "shape {self} is not a vector's")),
        }
    }

    pub fn expect_broadcast_to(&self, target: &Self) -> Result<()> {
        match self.broadcast(target) {
            Some(joint) if joint == *target => Ok(()),
            _ => Err(error!(Shape, "shape {self} does not broadcast to {target}")),
        }
    }

    /// The shape that both broadcast to, if there is one.
    pub fn broadcast(&self, other: &Self) -> Option<Self> {
        let (long, short) = if self.len() >= other.len() { (self, other) } else { (other, self) };
        let mut joint = long.clone();
        for (joint, &length) in joint.0.iter_mut().rev().zip(short.iter().rev()) {
            if *joint == 1 {
                *joint = length;
            } else if length != 1 && length != *joint {
                return None;
            }
        }
        Some(joint)
    }

    /// The shape of the product of two batches of matrices, if the batches broadcast.
    pub fn times(&self, right: &Self) -> Option<Self> {
        let (&[ref own @ .., rows, _], &[ref other @ .., _, columns]) = (&self[..], &right[..])
        else {
            return None;
        };
        let mut joint = Self(own.into()).broadcast(&Self(other.into()))?;
        joint.0.extend([rows, columns]);
        Some(joint)
    }
}

fn from_either_end(index: i128, length: usize) -> Option<usize> {
    let from_start = if index < 0 { index + length as i128 } else { index };
    usize::try_from(from_start).ok().filter(|&index| index < length)
}

// Every operator clones a shape. This copy stays in registers, where `SmallVec`'s calls `memcpy`.
impl Clone for Shape {
    #[inline(always)]
    fn clone(&self) -> Self {
        if self.len() > INLINE_RANK {
            return Self(SmallVec::from_slice(self));
        }
        let padded = array::from_fn(|axis| self.get(axis).copied().unwrap_or(0));
        Self(SmallVec::from_buf_and_len(padded, self.len()))
    }
}

/// Shapes are too short to repay a call to `memcmp`.
impl PartialEq for Shape {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().zip(other.iter()).all(|(own, other)| own == other)
    }
}

impl Hash for Shape {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl FromIterator<usize> for Shape {
    fn from_iter<I: IntoIterator<Item = usize>>(lengths: I) -> Self {
        Self(lengths.into_iter().collect())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &self[..])
    }
}
