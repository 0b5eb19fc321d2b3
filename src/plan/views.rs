//! Turns the coordinates at which a view is read into those at which its operands are.

use std::rc::Rc;

use super::affine::AffineExpr;
use super::pushdown::Pushdown;
use super::step::{Action, Inside, StepId, Steps};
use super::uses::{IndexMap, Route, Use};
use crate::ir::{DType, Op};
use crate::tree::{AxisMap, Map, NodeId, View};

impl Pushdown<'_> {
    /// The action that computes this use of the view at `id`.
    pub(super) fn see_through(&mut self, id: NodeId, usage: &Use) -> Action {
        let View { name, shape, map } = self.request.view(id).expect("the node is a view");
        let (index_map, mut route) = (&usage.index_map, usage.route.through(name));
        let at = &index_map.coordinates[..];
        let operands = self.request.tree[id].operands();
        let Some(&first) = operands.first() else {
            return Action::Index { address: self.steps.ravel(at, shape), count: shape.count() };
        };
        let inner = &self.shapes[first.index()];
        let coordinates = match *map {
            Map::Index => unreachable!("it has no operand"),
            Map::Affine(ref axis_maps) => {
                route.is_whole &= covers(axis_maps, shape, inner);
                operand_coordinates(axis_maps, at)
            }
            Map::Reshape => reshaped(&mut self.steps, at, shape, inner),
            Map::Cycle { ref shifts } => (0..at.len())
                .map(|axis| {
                    self.steps.divide(at[axis].shifted(shifts[axis] as i128), inner[axis]).1
                })
                .collect(),
            Map::Take { axis, .. } => {
                let end = axis + self.shapes[operands[1].index()].len();
                let lookup =
                    self.look_up(id, axis, index_map.with(at[axis..end].into()), route.clone());
                if self.checks_on_the_way(usage) {
                    self.groups[index_map.group].checks.push(lookup);
                }
                route.is_whole = false;
                [
                    &at[..axis],
                    &[AffineExpr::of_step(lookup, 0, inner[axis] as i128 - 1)],
                    &at[end..],
                ]
                .concat()
            }
            Map::Pad { ref corner } => {
                let (inside, read) = self.read_placed(first, corner, index_map, &route);
                return choose(inside, read, || {
                    self.read(operands[1], Rc::clone(index_map), route)
                });
            }
            Map::Join { axis } => {
                let mut corner = vec![0; at.len()];
                let (inside, read) = self.read_placed(first, &corner, index_map, &route);
                corner[axis] = inner[axis];
                return choose(inside, read, || {
                    let (_, read) = self.read_placed(operands[1], &corner, index_map, &route);
                    read.expect("what is not always in the first part is sometimes in the second")
                });
            }
            Map::Band { lowest, highest } => {
                let [.., row, column] = at else { unreachable!("a band has two axes") };
                let above_lowest = column.shifted(-lowest).plus(row, -1);
                let inside = self.steps.within(&above_lowest, (highest - lowest + 1) as usize);
                let read = (!matches!(inside, Inside::Never))
                    .then(|| self.read(first, Rc::clone(index_map), route.clone()));
                return choose(inside, read, || {
                    self.read(operands[1], Rc::clone(index_map), route)
                });
            }
        };
        let is_inherited =
            |step| at.iter().flat_map(AffineExpr::steps).any(|(known, _)| known == step);
        let is_new_quotient = |(step, _)| {
            matches!(self.steps[step].action, Action::Quotient { .. }) && !is_inherited(step)
        };
        route.divisions +=
            usize::from(coordinates.iter().flat_map(AffineExpr::steps).any(is_new_quotient));
        Action::Same(self.read(first, index_map.with(coordinates), route))
    }

    /// The checked index for the `take` at `id`, whose indices are read through `index_map`.
    pub(super) fn look_up(
        &mut self,
        id: NodeId,
        axis: usize,
        index_map: Rc<IndexMap>,
        route: Route,
    ) -> StepId {
        let &[array, indices] = self.request.tree[id].operands() else {
            unreachable!("a take has two operands")
        };
        let (length, guard) = (self.shapes[array.index()][axis], index_map.guard);
        let index = self.read(indices, index_map, route);
        self.steps.derive(DType::I64, Action::Lookup { index, guard, length, node: id })
    }

    /// Reads a part of a pad or join, whose first element is at `corner`. Returns the positions
    /// that lie inside the part, and the guarded step that reads it, unless none does.
    fn read_placed(
        &mut self,
        part: NodeId,
        corner: &[usize],
        index_map: &IndexMap,
        route: &Route,
    ) -> (Inside, Option<StepId>) {
        let (mut condition, mut coordinates) = (None, Vec::new());
        for (axis, &length) in self.shapes[part.index()].iter().enumerate() {
            let coordinate = index_map.coordinates[axis].shifted(-(corner[axis] as i128));
            match self.steps.within(&coordinate, length) {
                Inside::Always => {}
                Inside::Never => return (Inside::Never, None),
                Inside::Where(step) => condition = Some(self.steps.both(condition, step)),
            }
            coordinates.push(coordinate.below(length));
        }
        let guard =
            condition.map(|step| self.steps.both(index_map.guard, step)).or(index_map.guard);
        let inner = Rc::new(IndexMap { group: index_map.group, coordinates, guard });
        (
            condition.map_or(Inside::Always, Inside::Where),
            Some(self.read(part, inner, route.clone())),
        )
    }
}

/// `read` where it is inside, and `otherwise` elsewhere.
fn choose(inside: Inside, read: Option<StepId>, otherwise: impl FnOnce() -> StepId) -> Action {
    match (inside, read) {
        (Inside::Always, Some(read)) => Action::Same(read),
        (Inside::Where(condition), Some(read)) => {
            Action::Apply { op: Op::Select, operands: [condition, read, otherwise()].into() }
        }
        _ => Action::Same(otherwise()),
    }
}

pub(super) fn operand_coordinates(axis_maps: &[AxisMap], at: &[AffineExpr]) -> Vec<AffineExpr> {
    let follow = |&AxisMap { start, step, axis }: &AxisMap| match step {
        0 => AffineExpr::constant(start as i128),
        _ => AffineExpr::constant(start as i128).plus(&at[axis], step as i128),
    };
    axis_maps.iter().map(follow).collect()
}

/// Whether an affine view of shape `outer` shows every element of its operand.
fn covers(axis_maps: &[AxisMap], outer: &[usize], inner: &[usize]) -> bool {
    let moves_along = |axis_map: &AxisMap| (axis_map.step != 0).then_some(axis_map.axis);
    let spans = |axis_map: &AxisMap, length: usize| {
        moves_along(axis_map).is_some_and(|axis| outer[axis] == length)
            && axis_maps.iter().filter(|other| moves_along(other) == moves_along(axis_map)).count()
                == 1
    };
    axis_maps.iter().zip(inner).all(|(axis_map, &length)| length == 1 || spans(axis_map, length))
}

/// The operand's coordinates for a reshape. It matches up the shortest spans of axes that have
/// equal counts, so that only a span with several axes in the operand needs dividing. From
/// `[4, 5, 6]` to `[20, 6]`, only the first coordinate is divided.
fn reshaped(
    steps: &mut Steps,
    at: &[AffineExpr],
    outer: &[usize],
    inner: &[usize],
) -> Vec<AffineExpr> {
    let mut coordinates = vec![AffineExpr::constant(0); inner.len()];
    let count = |lengths: &[usize]| lengths.iter().product::<usize>();
    let (mut outer_start, mut inner_start) = (0, 0);
    for inner_end in 1..=inner.len() {
        let inner_count = count(&inner[inner_start..inner_end]);
        let mut outer_ends = outer_start..=outer.len();
        let Some(outer_end) =
            outer_ends.find(|&end| count(&outer[outer_start..end]) == inner_count)
        else {
            continue;
        };
        let mut rest = steps.ravel(&at[outer_start..outer_end], &outer[outer_start..outer_end]);
        for axis in (inner_start + 1..inner_end).rev() {
            (rest, coordinates[axis]) = steps.divide(rest, inner[axis]);
        }
        coordinates[inner_start] = rest;
        (outer_start, inner_start) = (outer_end, inner_end);
    }
    coordinates
}
