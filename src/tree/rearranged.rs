//! The views of a shape that add, divide, guard or look up coordinates. Each checks its arguments.

use super::{Map, View};
use crate::error::{Call, Result, error};
use crate::ir::Shape;

/// A coordinate plus its shift must leave the top bit clear, to be divided.
const MAX_ROLLED_LENGTH: usize = 1 << (usize::BITS - 2);

impl View {
    pub fn index(shape: Shape) -> Self {
        Self { name: "index", shape, map: Map::Index }
    }

    pub fn reshape(of: &Shape, to: &[usize]) -> Result<Self> {
        let shape = Shape::new(to)?;
        let (had, has) = (of.count(), shape.count());
        if had != has {
            return Err(error!(Shape, "shape {of} has {had} elements, and {shape} has {has}"));
        }
        Ok(Self { name: "reshape", shape, map: Map::Reshape })
    }

    /// The windows of these lengths over the last axes.
    pub fn windows(of: &Shape, lengths: &[usize]) -> Result<Self> {
        Shape::expect_rank(lengths.len())?;
        let (batch, own) = of.split_at(of.len().saturating_sub(lengths.len()));
        if own.len() < lengths.len()
            || own.iter().zip(lengths).any(|(&own, length)| !(1..=own).contains(length))
        {
            return Err(error!(Shape, "shape {of} has no windows of {lengths:?}"));
        }
        let counts = Vec::from_iter(own.iter().zip(lengths).map(|(own, length)| own - length + 1));
        Ok(Self {
            name: "windows",
            shape: Shape::new(&[batch, &counts, lengths].concat())?,
            map: Map::Windows,
        })
    }

    /// Repeats the operand `counts[axis]` times along each axis.
    pub fn repeat(of: &Shape, counts: &[usize]) -> Result<Self> {
        let lengths = of.iter().zip(counts).map(|(length, &count)| length.saturating_mul(count));
        let shape = Shape::from_iter(lengths).countable()?;
        Ok(Self { name: "repeat", shape, map: Map::Cycle { shifts: vec![0; of.len()] } })
    }

    /// Moves each element `by` positions toward the end of `axis`.
    pub fn roll(of: &Shape, axis: i128, by: i128) -> Result<Self> {
        let (axis, mut shifts) = (of.axis(axis)?, vec![0; of.len()]);
        if of[axis] > MAX_ROLLED_LENGTH {
            return Err(error!(
                Shape,
                "axis {axis} of shape {of} is over {MAX_ROLLED_LENGTH} long"
            ));
        }
        shifts[axis] = (-by).rem_euclid(of[axis].max(1) as i128) as usize;
        Ok(Self { name: "roll", shape: of.clone(), map: Map::Cycle { shifts } })
    }

    pub fn take(of: &Shape, axis: i128, indices: &Shape, call: Call) -> Result<Self> {
        let axis = of.axis(axis)?;
        if of[axis] == 0 && indices.count() > 0 {
            return Err(error!(OutOfRange, "no index is in range for axis {axis} of shape {of}"));
        }
        let shape = Shape::new(&[&of[..axis], indices, &of[axis + 1..]].concat())?;
        Ok(Self { name: "indexed access", shape, map: Map::Take { axis, call, check: None } })
    }

    pub fn pad(of: &Shape, widths: &[(usize, usize)]) -> Result<Self> {
        Shape::expect_rank(widths.len())?;
        if widths.len() != of.len() {
            return Err(error!(Shape, "{widths:?} is not one pair for each axis of shape {of}"));
        }
        let padded = |(&length, &(before, after)): (&usize, &(usize, usize))| {
            length.saturating_add(before).saturating_add(after)
        };
        let shape = Shape::from_iter(of.iter().zip(widths).map(padded)).countable()?;
        let corner = widths.iter().map(|&(before, _)| before).collect();
        Ok(Self { name: "padding", shape, map: Map::Pad { corner } })
    }

    pub fn join(first: &Shape, second: &Shape, axis: i128) -> Result<Self> {
        let axis = first.axis(axis)?;
        let agrees = |other: usize| other == axis || first[other] == second[other];
        if first.len() != second.len() || !(0..first.len()).all(agrees) {
            return Err(error!(Shape, "shapes {first} and {second} differ off axis {axis}"));
        }
        let mut lengths = first.to_vec();
        lengths[axis] += second[axis];
        Ok(Self { name: "concatenation", shape: Shape::new(&lengths)?, map: Map::Join { axis } })
    }

    /// Replaces `region`, an affine view of an array of this shape.
    pub fn update(of: &Shape, region: Self, shifted: Option<usize>) -> Self {
        let Map::Affine(axis_maps) = region.map else { unreachable!("a region is affine") };
        Self { name: "update", shape: of.clone(), map: Map::Update { region: axis_maps, shifted } }
    }

    /// Keeps these diagonals of the last two axes.
    pub fn band(name: &'static str, of: &Shape, lowest: i128, highest: i128) -> Result<Self> {
        let &[.., rows, columns] = &of[..] else {
            return Err(error!(Shape, "shape {of} has fewer than two axes"));
        };
        let [lowest, highest] =
            [lowest, highest].map(|k| k.clamp(-(rows as i128), columns as i128));
        Ok(Self { name, shape: of.clone(), map: Map::Band { lowest, highest } })
    }
}
