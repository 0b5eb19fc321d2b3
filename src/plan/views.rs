//! Turns the coordinates at which a view is read into those at which its operands are.

use std::rc::Rc;

use super::Indices;
use super::affine::AffineExpr;
use super::analysis::Update;
use super::group::Sharing;
use super::pushdown::Pushdown;
use super::step::{Action, Inside, StepId, Steps};
use super::symbolic::Int;
use super::uses::{IndexMap, Route, Use};
use crate::ir::{DType, MIN_SLIDING_LENGTH, Op};
use crate::tree::{AxisMap, Map, NodeId, View};

impl Pushdown<'_> {
    /// The action that computes this use of the view at `id`.
    pub(super) fn see_through(&mut self, id: NodeId, usage: &Use) -> Action {
        let View { name, map, .. } = self.analysis.request.view(id).expect("the node is a view");
        let (shape, offsets) = (&self.analysis.shapes[id], self.analysis.offsets(id));
        let (index_map, mut route) = (&usage.index_map, usage.route.through(name));
        let at = &index_map.coordinates[..];
        let operands = self.analysis.tree[id].operands();
        let Some(&first) = operands.first() else {
            return Action::Index { address: self.steps.ravel(at, shape), count: shape.count() };
        };
        let inner = &self.analysis.shapes[first];
        let coordinates = match *map {
            Map::Index => unreachable!("it has no operand"),
            Map::Affine(_) => {
                let axis_maps = &self.analysis.axis_maps(id);
                route.is_whole &= covers(axis_maps, shape, inner);
                operand_coordinates(axis_maps, at)
            }
            Map::Reshape => reshaped(&mut self.steps, at, shape, inner),
            Map::Windows => {
                let (mut coordinates, taps) = (at[..inner.len()].to_vec(), &at[inner.len()..]);
                for (own, tap) in coordinates[inner.len() - taps.len()..].iter_mut().zip(taps) {
                    *own = own.clone().plus(tap, 1);
                }
                route.is_in_windows =
                    route.is_in_reduction || route.is_matmul_operand && self.has_short_runs(shape);
                if route.is_in_reduction && self.are_staged(&coordinates, index_map) {
                    route.staged = Some(first);
                }
                coordinates
            }
            Map::Cycle { .. } => (0..at.len())
                .map(|axis| self.steps.divide(at[axis].shifted(offsets[axis]), inner[axis]).1)
                .collect(),
            Map::Take { axis, .. } => {
                if let Some(Indices::Listed(indices)) = self.analysis.request.indices(id)
                    && at[axis].least == at[axis].greatest
                {
                    let mut coordinates = at.to_vec();
                    coordinates[axis] =
                        AffineExpr::constant(indices[at[axis].least.fixed() as usize]);
                    route.is_whole = false;
                    return Action::Same(self.read(first, index_map.with(coordinates), route));
                }
                let end = axis + self.analysis.shapes[operands[1]].len();
                let lookup =
                    self.look_up(id, axis, index_map.with(at[axis..end].into()), route.clone());
                if usage.route.is_whole && self.analysis.request.is_unchecked(id) {
                    self.groups[index_map.group].checks.push(lookup);
                }
                route.is_whole = false;
                [
                    &at[..axis],
                    &[AffineExpr::of_step(lookup, Int::ZERO, inner[axis] - 1)],
                    &at[end..],
                ]
                .concat()
            }
            Map::Pad { .. } => {
                let (inside, read) = self.read_placed(first, offsets, index_map, &route);
                return choose(inside, read, || {
                    self.read(operands[1], Rc::clone(index_map), route)
                });
            }
            Map::Join { axis } => {
                let mut corner = vec![Int::ZERO; at.len()];
                let (inside, read) = self.read_placed(first, &corner, index_map, &route);
                corner[axis] = inner[axis];
                return choose(inside, read, || {
                    let (_, read) = self.read_placed(operands[1], &corner, index_map, &route);
                    read.expect("what is not always in the first part is sometimes in the second")
                });
            }
            Map::Update { .. } => {
                let (region, mut unshifted) = (&self.analysis.axis_maps(id), at.to_vec());
                route.is_whole = false;
                let is_shifted = self.shift(id, &mut unshifted, -1, index_map, &route);
                let within = Use { index_map: index_map.with(unshifted), route, step: usage.step };
                let (inside, read) = self.read_region(operands[1], region, &within, &within.route);
                return choose(inside, read, || {
                    let outside = match is_shifted {
                        true => Rc::clone(index_map),
                        false => self.outside_region(operands[1], region, index_map),
                    };
                    self.read(first, outside, within.route)
                });
            }
            Map::Band { .. } => {
                let (lowest, highest) = (offsets[0], offsets[1]);
                let [.., row, column] = at else { unreachable!("a band has two axes") };
                let above_lowest = column.shifted(-lowest).plus(row, -1);
                let inside = self.steps.within(&above_lowest, highest - lowest + 1);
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

    /// Whether a GPU's kernel will compute what a reduction reads at these coordinates into local memory, since one of
    /// them slides along the results.
    fn are_staged(&self, coordinates: &[AffineExpr], index_map: &IndexMap) -> bool {
        let group = &self.groups[index_map.group];
        let domain = group.reduce_domain.as_ref().filter(|own| own.is_appended);
        let last =
            group.shape.long_axes().last().filter(|&axis| group.shape[axis] >= MIN_SLIDING_LENGTH);
        let Some((domain, last)) =
            domain.zip(last).filter(|_| self.analysis.limits.hides_arithmetic)
        else {
            return false;
        };
        let slides = |at: &AffineExpr| {
            at.coefficient(last) != 0
                && domain.reduced.iter().any(|&axis| at.coefficient(axis) == at.coefficient(last))
        };
        coordinates.iter().any(slides)
    }

    /// The checked index for the `take` at `id`, whose indices are read through `index_map`.
    pub(super) fn look_up(
        &mut self,
        id: NodeId,
        axis: usize,
        index_map: Rc<IndexMap>,
        route: Route,
    ) -> StepId {
        let &[array, indices] = self.analysis.tree[id].operands() else {
            unreachable!("a take has two operands")
        };
        let (length, guard) = (self.analysis.shapes[array][axis], index_map.guard);
        let (index, check) = (
            self.read(indices, index_map, route),
            self.analysis.request.is_unchecked(id).then_some(id),
        );
        self.steps.derive(DType::I64, Action::Lookup { index, guard, length, check })
    }

    /// If the node is an update with a shift, adds `sign` times that to `coordinates`, which are those
    /// of `index_map`'s group in the node, and returns `true`.
    pub(super) fn shift(
        &mut self,
        id: NodeId,
        coordinates: &mut [AffineExpr],
        sign: isize,
        index_map: &IndexMap,
        route: &Route,
    ) -> bool {
        let Some(Update { source, shift: Some((axis, shift)), .. }) = self.analysis.update(id)
        else {
            return false;
        };
        let (shapes, along) = (&self.analysis.shapes, self.analysis.axis_maps(id)[axis]);
        let farthest =
            shapes[id][axis] - if along.step == 0 { 1.into() } else { shapes[source][along.axis] };
        let (index, guard) =
            (self.read(shift, index_map.with(Vec::new()), route.clone()), index_map.guard);
        let check = self.analysis.request.is_unchecked(id).then_some(id);
        let lookup = Action::Lookup { index, guard, length: farthest + 1, check };
        let shift = AffineExpr::of_step(self.steps.derive(DType::I64, lookup), Int::ZERO, farthest);
        coordinates[axis] = coordinates[axis].clone().plus(&shift, sign);
        true
    }

    /// Reads a part of a pad or join, whose first element is at `corner`. Returns the positions
    /// that lie inside the part, and the guarded step that reads it, unless none does.
    fn read_placed(
        &mut self,
        part: NodeId,
        corner: &[Int],
        index_map: &IndexMap,
        route: &Route,
    ) -> (Inside, Option<StepId>) {
        let (mut condition, mut coordinates) = (None, Vec::new());
        for (axis, &length) in self.analysis.shapes[part].iter().enumerate() {
            let coordinate = index_map.coordinates[axis].shifted(-corner[axis]);
            match self.steps.within(&coordinate, length) {
                Inside::Always => {}
                Inside::Never => return (Inside::Never, None),
                Inside::Where(step) => condition = Some(self.steps.both(condition, step)),
            }
            coordinates.push(coordinate.below(length));
        }
        self.read_where(condition, part, coordinates, index_map, route)
    }

    /// Reads `part` at these coordinates, at the positions of `index_map` where `condition` holds.
    fn read_where(
        &mut self,
        condition: Option<StepId>,
        part: NodeId,
        coordinates: Vec<AffineExpr>,
        index_map: &IndexMap,
        route: &Route,
    ) -> (Inside, Option<StepId>) {
        let guard =
            condition.map(|step| self.steps.both(index_map.guard, step)).or(index_map.guard);
        let inner = Rc::new(IndexMap { group: index_map.group, coordinates, guard });
        (
            condition.map_or(Inside::Always, Inside::Where),
            Some(self.read(part, inner, route.clone())),
        )
    }

    /// Like `read_placed`, for the source of an update.
    fn read_region(
        &mut self,
        source: NodeId,
        region: &[AxisMap<Int>],
        usage: &Use,
        route: &Route,
    ) -> (Inside, Option<StepId>) {
        let (shape, index_map) = (&self.analysis.shapes[source], &usage.index_map);
        let positions = self.groups[index_map.group].count(usage);
        let (mut condition, mut coordinates) = (None, vec![None::<AffineExpr>; shape.len()]);
        // Returns whether any position is left.
        let mut require = |steps: &mut Steps, address: &AffineExpr, length| {
            let inside = steps.within(address, length);
            if let Inside::Where(step) = inside {
                condition = Some(steps.both(condition, step));
            }
            !matches!(inside, Inside::Never)
        };
        for (at, &AxisMap { start, step, axis }) in index_map.coordinates.iter().zip(region) {
            let (length, stride) =
                if step == 0 { (1.into(), 1) } else { (shape[axis], step.unsigned_abs()) };
            let distance =
                AffineExpr::constant(0).plus(&at.shifted(-start), if step < 0 { -1 } else { 1 });
            let span = (length - 1) * stride + 1;
            if !require(&mut self.steps, &distance, span) {
                return (Inside::Never, None);
            }
            if length == 1 {
                continue;
            }
            let distance = distance.below(span);
            let (index, remainder) = (distance.divided_exactly(stride, positions))
                .unwrap_or_else(|| self.steps.divide(distance, stride.into()));
            // Both axes of a diagonal must give the same index.
            let difference =
                coordinates[axis].get_or_insert(index.clone()).clone().plus(&index, -1);
            let is_first = coordinates[axis].as_ref() == Some(&index);
            if !require(&mut self.steps, &remainder, 1.into())
                || !is_first && !require(&mut self.steps, &difference, 1.into())
            {
                return (Inside::Never, None);
            }
        }
        let coordinates = coordinates.into_iter().map(|own| own.unwrap_or(AffineExpr::constant(0)));
        self.read_where(condition, source, coordinates.collect(), index_map, route)
    }

    /// How to read the base of an update. A write must not seem to load what it stores, so if the
    /// region cuts one end off what it reads, it loads only the rest.
    fn outside_region(
        &mut self,
        source: NodeId,
        region: &[AxisMap<Int>],
        index_map: &Rc<IndexMap>,
    ) -> Rc<IndexMap> {
        let shape = &self.analysis.shapes[source];
        let bounds = |&AxisMap { start, step, axis }: &AxisMap<Int>| {
            (start, if step == 0 { start } else { start + shape[axis] - 1 })
        };
        if self.groups[index_map.group].sharing != Sharing::Write || !is_box(region) {
            return Rc::clone(index_map);
        }
        let mut crossed = (index_map.coordinates.iter().zip(region.iter().map(bounds)).enumerate())
            .filter(|(_, (at, (first, last)))| at.least < *first || *last < at.greatest);

        let (Some((axis, (at, (first, last)))), None) = (crossed.next(), crossed.next()) else {
            return Rc::clone(index_map);
        };
        let (least, greatest) = match (first <= at.least, at.greatest <= last) {
            (true, _) => (at.least.max(last + 1), at.greatest),
            (_, true) => (at.least, at.greatest.min(first - 1)),
            _ => return Rc::clone(index_map),
        };
        let (rest, length) = (at.shifted(-least), greatest - least + 1);
        let Inside::Where(inside) = self.steps.within(&rest, length) else {
            return Rc::clone(index_map);
        };
        let mut coordinates = index_map.coordinates.clone();
        coordinates[axis] = rest.below(length).shifted(least);
        let guard = Some(self.steps.both(index_map.guard, inside));
        Rc::new(IndexMap { group: index_map.group, coordinates, guard })
    }
}

/// Whether a region has all the elements between its corners, in their own order.
pub(super) fn is_box(region: &[AxisMap<Int>]) -> bool {
    let moving = region.iter().filter(|axis_map| axis_map.step != 0);
    moving.clone().all(|axis_map| axis_map.step == 1)
        && moving.map(|axis_map| axis_map.axis).is_sorted_by(|a, b| a < b)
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

pub(super) fn operand_coordinates(
    axis_maps: &[AxisMap<Int>],
    at: &[AffineExpr],
) -> Vec<AffineExpr> {
    let follow = |&AxisMap { start, step, axis }: &AxisMap<Int>| match step {
        0 => AffineExpr::constant(start),
        _ => AffineExpr::constant(start).plus(&at[axis], step),
    };
    axis_maps.iter().map(follow).collect()
}

/// Whether an affine view of shape `outer` shows every element of its operand.
fn covers(axis_maps: &[AxisMap<Int>], outer: &[Int], inner: &[Int]) -> bool {
    let moves_along = |axis_map: &AxisMap<Int>| (axis_map.step != 0).then_some(axis_map.axis);
    let spans = |axis_map: &AxisMap<Int>, length: Int| {
        moves_along(axis_map).is_some_and(|axis| outer[axis] == length)
            && axis_maps.iter().filter(|other| moves_along(other) == moves_along(axis_map)).count()
                == 1
    };
    axis_maps.iter().zip(inner).all(|(axis_map, &length)| length == 1 || spans(axis_map, length))
}

/// The operand's coordinates for a reshape. It matches up the shortest spans of axes that have
/// equal counts, so that only a span with several axes in the operand needs dividing. From
/// `[4, 5, 6]` to `[20, 6]`, only the first coordinate is divided.
fn reshaped(steps: &mut Steps, at: &[AffineExpr], outer: &[Int], inner: &[Int]) -> Vec<AffineExpr> {
    let mut coordinates = vec![AffineExpr::constant(0); inner.len()];
    let count = |lengths: &[Int]| lengths.iter().copied().product::<Int>();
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
