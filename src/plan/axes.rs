//! Merges the axes of a shape wherever no operand tells them apart.

use smallvec::SmallVec;

use super::Lengths;
use crate::ir::{Access, Shape, Stride};

/// A kernel's axes, slowest first.
#[derive(Clone, Debug)]
pub struct Axes(Vec<Axis>);

#[derive(Clone, Debug, Default)]
struct Axis {
    /// Where its fastest part lies in a shape, counted from the end.
    place_from_end: usize,
    /// The stand-in lengths that were merged into it.
    parts: Vec<usize>,
}

impl Axes {
    /// The fewest axes that cover `domain` and still let each of `operands` broadcast to it.
    pub fn merged(domain: &Shape, operands: &[&Shape]) -> Self {
        let mut axes: Vec<Axis> = Vec::new();
        for (place, &length) in domain.iter().rev().enumerate().filter(|&(_, &length)| length != 1)
        {
            let continues = |axis: &Axis| {
                operands.iter().all(|shape| has(shape, place) == has(shape, axis.place_from_end))
            };
            match axes.last_mut() {
                Some(axis) if continues(axis) => axis.parts.push(length),
                _ => axes.push(Axis { place_from_end: place, parts: vec![length] }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis::default());
        }
        axes.reverse();
        Self(axes)
    }

    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// How to read a packed operand of this shape.
    pub fn access(&self, shape: &Shape) -> Access {
        let spans = |axis: &Axis| axis.parts.is_empty() || has(shape, axis.place_from_end);
        if self.0.iter().all(spans) {
            return Access::Dense;
        }
        let fastest = self.0.iter().rposition(spans);
        let stride = |(index, axis)| match spans(axis) {
            false => Stride::Zero,
            true if Some(index) == fastest => Stride::One,
            true => Stride::Any,
        };
        Access::Strided(self.0.iter().enumerate().map(stride).collect())
    }

    #[inline(always)]
    pub fn extents(&self, lengths: &Lengths) -> SmallVec<[usize; 4]> {
        let mut extents = SmallVec::new();
        for axis in &self.0 {
            extents.push(axis.parts.iter().map(|&part| lengths.real(part)).product());
        }
        extents
    }
}

fn has(shape: &Shape, place_from_end: usize) -> bool {
    shape.length_from_end(place_from_end) != 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(lengths: &[usize]) -> Shape {
        Shape::new(lengths).unwrap()
    }

    #[test]
    fn axes_merge_unless_an_operand_broadcasts_one_of_them() {
        let (whole, rows, middle) = (shape(&[2, 3, 1, 4, 5]), shape(&[4, 5]), shape(&[3, 1, 1, 1]));
        assert_eq!(Axes::merged(&whole, &[&whole]).rank(), 1);
        assert_eq!(Axes::merged(&whole, &[&whole, &rows]).rank(), 2);

        let axes = Axes::merged(&whole, &[&rows, &middle]);
        assert_eq!(axes.access(&whole), Access::Dense);
        let strided = |strides: [Stride; 3]| Access::Strided(strides.into());
        assert_eq!(axes.access(&middle), strided([Stride::Zero, Stride::One, Stride::Zero]));
        assert_eq!(
            axes.access(&shape(&[2, 1, 1, 4, 5])),
            strided([Stride::Any, Stride::Zero, Stride::One])
        );
    }
}
