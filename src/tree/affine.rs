//! The affine views of a shape. Each checks its arguments, which may count from the end.

use ndarray::{Slice, SliceInfoElem};
use smallvec::SmallVec;

use super::{AxisMap, AxisMaps, Map, View};
use crate::error::{Result, error};
use crate::ir::Shape;

impl View {
    fn affine(name: &'static str, lengths: &[usize], axis_maps: AxisMaps) -> Result<Self> {
        Ok(Self { name, shape: Shape::new(lengths)?, map: Map::Affine(axis_maps) })
    }

    /// One view for this one of an `inner` one, if both are affine. They must also have the same
    /// name, since `explain` can give only one.
    pub fn after(&self, inner: &Self) -> Option<Self> {
        let (Map::Affine(outer_maps), Map::Affine(inner_maps)) = (&self.map, &inner.map) else {
            return None;
        };
        let compose = |own: &AxisMap| {
            let Some(outer) = outer_maps.get(own.axis).filter(|_| own.step != 0) else {
                return Some(*own);
            };
            let skipped = own.step.checked_mul(outer.start.try_into().ok()?)?;
            let (start, step) =
                (own.start.checked_add_signed(skipped)?, own.step.checked_mul(outer.step)?);
            Some(AxisMap { start, step, axis: outer.axis })
        };
        let may_compose = self.name == inner.name && self.shape.count() > 0;
        let axis_maps =
            may_compose.then(|| inner_maps.iter().map(compose).collect::<Option<_>>())??;
        Some(Self { name: self.name, shape: self.shape.clone(), map: Map::Affine(axis_maps) })
    }

    pub fn whole(of: &Shape) -> Self {
        let axis_maps = (0..of.len()).map(AxisMap::along).collect();
        Self { name: "slice", shape: of.clone(), map: Map::Affine(axis_maps) }
    }

    pub fn slice(of: &Shape, parts: &[SliceInfoElem]) -> Result<Self> {
        let rank = parts.iter().filter(|part| !part.is_new_axis()).count();
        if rank != of.len() {
            return Err(error!(
                Shape,
                "the slice has {rank} axes, and shape {of} has {}",
                of.len()
            ));
        }
        let (mut lengths, mut axis_maps) = (SmallVec::<[usize; 4]>::new(), AxisMaps::new());
        for &part in parts {
            match part {
                SliceInfoElem::NewAxis => lengths.push(1),
                SliceInfoElem::Index(index) => {
                    axis_maps.push(AxisMap::fixed(of.index(axis_maps.len(), index as i128)?));
                }
                SliceInfoElem::Slice { start, end, step } => {
                    let (start, length) =
                        first_and_length(of, axis_maps.len(), Slice { start, end, step })?;
                    axis_maps.push(AxisMap { start, step, axis: lengths.len() });
                    lengths.push(length);
                }
            }
        }
        Self::affine("slice", &lengths, axis_maps)
    }

    pub fn slice_axis(of: &Shape, axis: i128, range: Slice) -> Result<Self> {
        let mut parts = all_of(of);
        parts[of.axis(axis)?] = range.into();
        Self::slice(of, &parts)
    }

    pub fn index_axis(of: &Shape, axis: i128, index: i128) -> Result<Self> {
        let (axis, mut parts) = (of.axis(axis)?, all_of(of));
        parts[axis] = of.index(axis, index)?.into();
        let name = if of.len() == 2 { ["row", "column"][axis] } else { "slice" };
        Ok(Self { name, ..Self::slice(of, &parts)? })
    }

    pub fn row(of: &Shape, row: i128) -> Result<Self> {
        of.of_matrix().and_then(|_| Self::index_axis(of, 0, row))
    }

    pub fn column(of: &Shape, column: i128) -> Result<Self> {
        of.of_matrix().and_then(|_| Self::index_axis(of, 1, column))
    }

    /// The diagonal of elements whose column minus their row is `offset`.
    pub fn diagonal(of: &Shape, offset: i128) -> Result<Self> {
        let [rows, columns] = of.of_matrix()?;
        let start = |offset: i128, length: usize| offset.clamp(0, length as i128) as usize;
        let (row, column) = (start(-offset, rows), start(offset, columns));
        let axis_maps = [row, column].map(|start| AxisMap { start, ..AxisMap::along(0) });
        Self::affine("matrix diagonal", &[(rows - row).min(columns - column)], axis_maps[..].into())
    }

    /// Axis `n` of the view is axis `order[n]` of the operand.
    pub fn permuted(of: &Shape, order: &[i128]) -> Result<Self> {
        let axes = order.iter().map(|&axis| of.axis(axis)).collect::<Result<Vec<_>>>()?;
        let axis_map = |axis| axes.iter().position(|&known| known == axis).map(AxisMap::along);
        let axis_maps = (0..of.len()).map(axis_map).collect::<Option<_>>();
        let axis_maps = axis_maps.filter(|_| axes.len() == of.len()).ok_or_else(|| {
            error!(OutOfRange, "{order:?} does not name each axis of shape {of} once")
        })?;
        Self::affine("transpose", &Vec::from_iter(axes.iter().map(|&axis| of[axis])), axis_maps)
    }

    /// The operand's `n`th axis that is longer than 1 runs along `axes[n]` of the view. Two that run
    /// along the same one make a diagonal.
    pub fn rearranged(of: &Shape, axes: &[usize], lengths: &[usize]) -> Result<Self> {
        let mut axes = axes.iter().copied().map(AxisMap::along);
        let axis_map = |&length| if length == 1 { Some(AxisMap::fixed(0)) } else { axes.next() };
        let axis_maps = of.iter().map(axis_map).collect::<Option<_>>();
        Self::affine("transpose", lengths, axis_maps.expect("each long axis has an entry"))
    }

    pub fn swapped(of: &Shape, first: i128, second: i128) -> Result<Self> {
        let mut order = Vec::from_iter(0..of.len() as i128);
        order.swap(of.axis(first)?, of.axis(second)?);
        Self::permuted(of, &order)
    }

    pub fn with_new_axis(of: &Shape, axis: i128) -> Result<Self> {
        let mut parts = all_of(of);
        parts.insert(of.new_axis(axis)?, SliceInfoElem::NewAxis);
        Ok(Self { name: "reshape", ..Self::slice(of, &parts)? })
    }

    pub fn broadcast(of: &Shape, to: &[usize]) -> Result<Self> {
        let shape = Shape::new(to)?;
        of.expect_broadcast_to(&shape)?;
        let added = shape.len() - of.len();
        let axis_map =
            |axis| if of[axis] == 1 { AxisMap::fixed(0) } else { AxisMap::along(axis + added) };
        Self::affine("broadcast", to, (0..of.len()).map(axis_map).collect())
    }
}

fn all_of(shape: &Shape) -> SmallVec<[SliceInfoElem; 4]> {
    SmallVec::from_elem((..).into(), shape.len())
}

/// As in `ndarray`, a negative step walks the range from its end.
fn first_and_length(of: &Shape, axis: usize, range: Slice) -> Result<(usize, usize)> {
    let (Slice { start, end, step }, length) = (range, of[axis]);
    let bound = |bound: isize| {
        let bound = if bound < 0 { length.checked_add_signed(bound) } else { Some(bound as usize) };
        bound.filter(|&bound| bound <= length).ok_or_else(|| {
            let range = SliceInfoElem::Slice { start, end, step };
            error!(OutOfRange, "{range} is out of range for axis {axis} of shape {of}")
        })
    };
    if step == 0 {
        return Err(error!(InvalidArgument, "the step along axis {axis} is 0"));
    }
    let (start, end) = (bound(start)?, end.map_or(Ok(length), bound)?);
    let count = end.saturating_sub(start).div_ceil(step.unsigned_abs());
    Ok((if step < 0 && count > 0 { end - 1 } else { start }, count))
}
