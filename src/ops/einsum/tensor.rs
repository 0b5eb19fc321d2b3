//! An array whose axes have labels, and the contraction of two.

use super::subscripts::{Label, Labels, set_of};
use crate::array::{Array, Numeric};
use crate::error::{Call, Result};
use crate::ir::{MAX_RANK, Shape};
use crate::tree::View;

pub struct Tensor<'a, T> {
    /// Its elements, in the row-major order of `labels`. It keeps whatever shape it came with,
    /// because a matmul reads in place through only one reshape.
    pub array: Array<T>,
    /// No label has length 1. One that repeats stands for a diagonal.
    pub labels: Vec<Label>,
    /// The length of every label of the equation.
    pub lengths: &'a [usize],
    pub call: Call,
}

impl<T: Numeric> Tensor<'_, T> {
    /// Sums over the labels that are not `kept`.
    pub fn summed(self, kept: Labels) -> Result<Self> {
        let all = self.among(Labels::MAX);
        let summed = axes_outside(&all, kept);
        if summed.is_empty() {
            return Ok(self);
        }
        let array = self.along(&all)?.sum_axis(summed).cast();
        Ok(Self { array, labels: self.among(kept), ..self })
    }

    /// Multiplies the two, and sums over the labels that are not `kept`, which both have.
    pub fn contracted(&self, other: &Self, kept: Labels) -> Result<Self> {
        // Where the two order some labels differently, the smaller is the one to rearrange.
        let (larger, smaller) = match self.array.try_shape()?.count() {
            count if count >= other.array.try_shape()?.count() => (self, other),
            _ => (other, self),
        };
        let (all, depth) =
            ([larger.among(Labels::MAX), smaller.free(larger)].concat(), larger.among(!kept));

        // A matmul with one row or column would reuse no element, and may need a copy. A reduction
        // reads any layout in place.
        let is_thin = self.free(other).is_empty() || other.free(self).is_empty();
        if !depth.is_empty() && (!is_thin || all.len() > MAX_RANK) {
            let batch = larger.among(set_of(&smaller.labels) & kept);
            // The larger goes on the right if its contiguous axis can be the matmul's columns, which
            // are contiguous in the result too.
            return match larger.labels.last() == larger.free(smaller).last() {
                true => smaller.matmul(larger, &batch, &depth),
                false => larger.matmul(smaller, &batch, &depth),
            };
        }
        let (first, second) = (larger.along(&all)?, smaller.along(&all)?);
        let array = if depth.is_empty() {
            first * second
        } else {
            let first = first.broadcast(Vec::from_iter(all.iter().map(|&own| self.lengths[own])));
            let axes = Vec::from_iter(axes_outside(&all, kept).into_iter().map(|own| own as i128));
            first.sum_of_products(self.call, &second, &axes)?
        };
        let labels = Vec::from_iter(all.into_iter().filter(|own| kept & 1 << own != 0));
        Ok(Self { array, labels, ..*self })
    }

    fn matmul(&self, right: &Self, batch: &[Label], depth: &[Label]) -> Result<Self> {
        let (own_free, right_free) = (self.free(right), right.free(self));
        let (own_batch, rows) = self.split(&own_free, depth, &right_free);
        let (right_batch, columns) = right.split(&right_free, depth, &own_free);
        let batch = [batch, own_batch, right_batch].concat();
        let matrices = |tensor: &Self, sides: [&[Label]; 2]| {
            tensor.grouped(&Vec::from_iter(batch.chunks(1).chain(sides)))
        };
        let array = matrices(self, [rows, depth])?.dot(matrices(right, [depth, columns])?);
        Ok(Self { array, labels: [&batch[..], rows, columns].concat(), ..*self })
    }

    /// Splits the `free` labels of a matmul's operand into further batch axes, and a side of its
    /// matrices. Labels that aren't adjacent make one side only by a copy. A batch needs none, but
    /// reads the other operand, with its `other_side`, once for each matrix.
    fn split<'a>(
        &self,
        free: &'a [Label],
        depth: &[Label],
        other_side: &[Label],
    ) -> (&'a [Label], &'a [Label]) {
        let is_adjacent = |own: &[Label]| {
            let count = self.labels.iter().filter(|label| own.contains(label)).count();
            count == own.len() && self.labels.windows(count).any(|window| window == own)
        };
        let mut splits = (0..free.len()).map(|first| free.split_at(first));
        let in_place = splits.find(|(_, side)| is_adjacent(side) && is_adjacent(depth));
        // For each term of the sums, a matrix reads the other side once, and a copy would write and
        // read its own side.
        let pays = |(_, side): &(_, &[Label])| self.length(other_side) / 2 <= self.length(side);
        in_place.filter(pays).unwrap_or((&[], free))
    }

    /// A view with an axis for each of `labels`, which include all of this tensor's.
    pub fn along(&self, labels: &[Label]) -> Result<Array<T>> {
        self.grouped(&Vec::from_iter(labels.chunks(1)))
    }

    /// A view with an axis for each group of labels, which merges them in its order.
    fn grouped(&self, groups: &[&[Label]]) -> Result<Array<T>> {
        let is_own = |group: &[Label]| group.iter().all(|own| self.labels.contains(own));
        let length = |group: &&[Label]| if is_own(group) { self.length(group) } else { 1 };
        let lengths = Vec::from_iter(groups.iter().map(length));
        let Some(axes) = self.groups_in_order(groups) else {
            let own = groups.iter().copied().filter(|group| is_own(group));
            return Ok(self.along(&Vec::from_iter(own).concat())?.reshape(lengths));
        };
        let (merged, shape) =
            (Vec::from_iter(axes.iter().map(|&own| lengths[own])), self.array.try_shape()?);
        let array = match shape.long_axes().map(|axis| &shape[axis]).eq(&merged) {
            true => self.array.clone(),
            false => self.array.reshape(merged),
        };
        Ok(array.viewed(self.call, |own: &Shape| View::rearranged(own, &axes, &lengths)))
    }

    /// The indices of the groups which, one after another, spell this tensor's labels. It is
    /// `None` if some group's labels are not adjacent and in order.
    fn groups_in_order(&self, groups: &[&[Label]]) -> Option<Vec<usize>> {
        let (mut rest, mut indices) = (&self.labels[..], Vec::new());
        while !rest.is_empty() {
            let index = groups.iter().position(|own| !own.is_empty() && rest.starts_with(own))?;
            rest = &rest[groups[index].len()..];
            indices.push(index);
        }
        Some(indices)
    }

    fn length(&self, group: &[Label]) -> usize {
        group.iter().map(|&own| self.lengths[own]).product()
    }

    /// This tensor's labels that `other` lacks.
    fn free(&self, other: &Self) -> Vec<Label> {
        self.among(!set_of(&other.labels))
    }

    /// This tensor's labels that are in `set`, in order and each once.
    fn among(&self, mut set: Labels) -> Vec<Label> {
        let take = |label: &Label| {
            let is_in = set & 1 << label != 0;
            set &= !(1 << label);
            is_in
        };
        self.labels.iter().copied().filter(take).collect()
    }
}

fn axes_outside(labels: &[Label], set: Labels) -> Vec<usize> {
    (0..labels.len()).filter(|&axis| set & 1 << labels[axis] == 0).collect()
}
