//! Merges the axes of a shape wherever no address tells them apart.

use super::affine::AffineExpr;
use super::lengths::Lengths;
use super::symbolic::Int;
use crate::ir::StrideClass;

/// A kernel's axes, slowest first.
pub struct Axes {
    axes: Vec<Axis>,
    pub kept_rank: usize,
}

/// How a matmul lies along a kernel's axes.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// Which of the two operands the kernel takes as its left. A transposed matmul swaps them.
    pub left: usize,
    pub row_axis: usize,
    /// The axis of the group, after all its own, along which the sums run.
    pub depth_axis: usize,
}

struct Axis {
    /// The fastest of the shape's axes that were merged into it, if there were any.
    fastest: Option<usize>,
    extent: Int,
}

impl Axis {
    fn stride(&self, address: &AffineExpr) -> Int {
        self.fastest.map_or(Int::ZERO, |axis| address.coefficient(axis))
    }
}

impl Axes {
    /// The fewest axes that cover those of `shape` in `order`, and along which each of `addresses`
    /// has one stride.
    pub fn merged(shape: &Lengths, order: &[usize], addresses: &[&AffineExpr]) -> Self {
        let mut axes: Vec<Axis> = Vec::new();
        for &shape_axis in order.iter().rev().filter(|&&shape_axis| shape[shape_axis] != 1) {
            let continues = |axis: &Axis| {
                let whole = |expr: &AffineExpr| axis.stride(expr) * axis.extent;
                addresses.iter().all(|expr| expr.coefficient(shape_axis) == whole(expr))
            };
            match axes.last_mut() {
                Some(axis) if continues(axis) => axis.extent = axis.extent * shape[shape_axis],
                _ => axes.push(Axis { fastest: Some(shape_axis), extent: shape[shape_axis] }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { fastest: None, extent: 1.into() });
        }
        axes.reverse();
        Self { kept_rank: axes.len(), axes }
    }

    /// Appends the `reduced` axes to these, which are the kept ones.
    pub fn with_reduced(mut self, reduced: Self) -> Self {
        self.axes.extend(reduced.axes);
        self
    }

    /// Finds the row and column axes of a matmul's tiles, given all the addresses of each operand. A missing axis is
    /// added, with extent 1, unless some are reduced.
    pub fn tile(&mut self, operands: [Vec<&AffineExpr>; 2], depth_axis: usize) -> Option<Tiling> {
        let stays =
            |side: usize, axis: &Axis| operands[side].iter().all(|own| axis.stride(own) == 0);
        let last = self.axes.last().expect("a kernel has an axis");
        let left = (0..2)
            .find(|&side| stays(side, last))
            .or_else(|| self.add_unit(self.rank()).map(|_| 0))?;
        let others = self.axes[..self.rank() - 1].iter().enumerate();
        let rows = others.filter(|(_, axis)| stays(1 - left, axis));
        let row_axis = rows.max_by_key(|(_, axis)| axis.extent).map(|(index, _)| index);
        Some(Tiling { left, row_axis: row_axis.or_else(|| self.add_unit(0))?, depth_axis })
    }

    fn add_unit(&mut self, index: usize) -> Option<usize> {
        (!self.has_reduction()).then(|| {
            self.axes.insert(index, Axis { fastest: None, extent: 1.into() });
            self.kept_rank += 1;
            index
        })
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn has_reduction(&self) -> bool {
        self.kept_rank < self.rank()
    }

    pub fn extents(&self) -> Vec<Int> {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    pub fn strides(&self, address: &AffineExpr) -> impl Iterator<Item = Int> {
        self.axes.iter().map(|axis| axis.stride(address))
    }

    pub fn classes(&self, address: &AffineExpr) -> impl Iterator<Item = StrideClass> {
        self.strides(address).map(class_of)
    }
}

pub fn class_of(stride: Int) -> StrideClass {
    match stride {
        _ if stride == 0 => StrideClass::Zero,
        _ if stride == 1 => StrideClass::One,
        _ => StrideClass::Any,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_merge_unless_an_address_tells_them_apart() {
        let domain = Lengths::from_iter([2, 3, 1, 4, 5].map(Int::from));
        let address = |strides: [i128; 5]| {
            let terms = (0..5).map(|axis| (AffineExpr::of_axis(axis, domain[axis]), strides[axis]));
            terms.fold(AffineExpr::constant(7), |sum, (axis, stride)| sum.plus(&axis, stride))
        };
        let merged = |addresses: &[&AffineExpr]| Axes::merged(&domain, &[0, 1, 2, 3, 4], addresses);
        let (reversed, rows) = (address([-60, -20, 9, -5, -1]), address([0, 0, 0, 5, 1]));
        assert!(merged(&[&reversed]).extents() == [120]);
        assert!(merged(&[&reversed, &rows]).extents() == [6, 20]);

        let middle = address([0, 1, 0, 0, 0]);
        let axes = merged(&[&rows, &middle]);
        assert!(axes.classes(&middle).eq([StrideClass::Zero, StrideClass::One, StrideClass::Zero]));
        assert!(axes.strides(&reversed).eq([-60, -20, -1]));
    }
}
