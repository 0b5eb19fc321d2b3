//! Merges the axes of a shape wherever no address tells them apart.

use super::form::Form;
use crate::ir::{Shape, Stride};

/// A kernel's axes, slowest first.
pub struct Axes(Vec<Axis>);

struct Axis {
    /// The fastest of the shape's axes that were merged into it.
    fastest: usize,
    extent: usize,
}

impl Axes {
    /// The fewest axes that cover `domain`, and along which each of `addresses` has one stride.
    pub fn merged(domain: &Shape, addresses: &[&Form]) -> Self {
        let mut axes: Vec<Axis> = Vec::new();
        for (place, &length) in domain.iter().enumerate().rev().filter(|&(_, &length)| length != 1)
        {
            let continues = |axis: &Axis| {
                let whole =
                    |form: &Form| form.coefficient(axis.fastest).wrapping_mul(axis.extent as i64);
                addresses.iter().all(|form| form.coefficient(place) == whole(form))
            };
            match axes.last_mut() {
                Some(axis) if continues(axis) => axis.extent *= length,
                _ => axes.push(Axis { fastest: place, extent: length }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { fastest: 0, extent: 1 });
        }
        axes.reverse();
        Self(axes)
    }

    pub fn rank(&self) -> usize {
        self.0.len()
    }

    pub fn extents(&self) -> Vec<usize> {
        self.0.iter().map(|axis| axis.extent).collect()
    }

    pub fn strides(&self, address: &Form) -> impl Iterator<Item = i64> {
        self.0.iter().map(|axis| address.coefficient(axis.fastest))
    }

    pub fn classes(&self, address: &Form) -> impl Iterator<Item = Stride> {
        self.strides(address).map(|stride| match stride {
            0 => Stride::Zero,
            1 => Stride::One,
            _ => Stride::Any,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_merge_unless_an_address_tells_them_apart() {
        let domain = Shape::new(&[2, 3, 1, 4, 5]).unwrap();
        let address = |strides: [i128; 5]| {
            let terms = (0..5).map(|axis| (Form::of_axis(axis, domain[axis]), strides[axis]));
            terms.fold(Form::constant(7), |sum, (axis, stride)| sum.plus(&axis, stride))
        };
        let (reversed, rows) = (address([-60, -20, 9, -5, -1]), address([0, 0, 0, 5, 1]));
        assert_eq!(Axes::merged(&domain, &[&reversed]).extents(), [120]);
        assert_eq!(Axes::merged(&domain, &[&reversed, &rows]).extents(), [6, 20]);

        let middle = address([0, 1, 0, 0, 0]);
        let axes = Axes::merged(&domain, &[&rows, &middle]);
        assert!(axes.classes(&middle).eq([Stride::Zero, Stride::One, Stride::Zero]));
        assert!(axes.strides(&reversed).eq([-60, -20, -1]));
    }
}
