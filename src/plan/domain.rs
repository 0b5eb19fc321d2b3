//! The positions of a group, and what its addresses cost in kernel arguments.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::Launch;
use super::affine::AffineExpr;
use super::axes::{Axes, Tiling};
use super::draft::DraftSizes;
use super::lengths::Lengths;
use super::order::in_order;
use super::reduce_domain::ReduceDomain;
use super::step::{Action, StepId, Steps};
use super::symbolic::Int;
use crate::ir::StrideClass;

/// The arguments that a reduction's template takes besides the sizes of its axes.
const REDUCTION_ARGUMENTS: usize = 8;
/// The same for a matmul, besides its addresses.
const MATMUL_ARGUMENTS: usize = 10;

impl Launch<DraftSizes> {
    /// A bound on the arguments that it takes to compute the kernel's values, whatever its strides are.
    pub(super) fn loading_arguments(&self) -> usize {
        let kernel = &self.kernel;
        let strides = kernel.accesses.iter().map(|own| 1 + kernel.rank + own.terms().len());
        self.loads.len()
            + self.numbers.len()
            + 3 * (kernel.rank + self.sizes.constants.len())
            + strides.sum::<usize>()
    }

    /// The same for a launch of its own.
    pub(super) fn most_arguments(&self) -> usize {
        self.loading_arguments() + self.stores.len() + REDUCTION_ARGUMENTS.max(MATMUL_ARGUMENTS)
    }
}

/// An address in a buffer of `count` elements.
pub struct Span {
    pub address: AffineExpr,
    pub count: Int,
}

/// Whether a stored value has an element for each position, or only for each row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    Positions,
    Rows,
}

pub struct Domain {
    pub axes: Axes,
    /// Where a value of each position is stored.
    pub positions: Span,
    /// Where a value of each row is stored, if the group reduces. A scan stores no such values.
    pub rows: Option<Span>,
    /// The row-major position in the kernel's own axes. `None` if reduced rows have length 1.
    dense: Option<AffineExpr>,
    /// Present if the group has a matmul, and its axes suit one.
    pub tiling: Option<Tiling>,
}

impl Domain {
    /// The domain of a group that neither reduces nor scans. It stores pieces at `placed`.
    pub fn plain(shape: &Lengths, actions: &[&Action], placed: &[&AffineExpr]) -> Self {
        let addresses =
            actions.iter().filter_map(|action| action.address()).chain(placed.iter().copied());
        let order = Vec::from_iter(0..shape.len());
        let address = AffineExpr::row_major(shape, 0..shape.len());
        Self {
            axes: Axes::merged(shape, &order, &Vec::from_iter(addresses)),
            tiling: None,
            dense: Some(address.clone()),
            positions: Span { address, count: shape.count() },
            rows: None,
        }
    }

    /// The domain of a group that reduces or scans. Unless it `stores_positions`, its axes follow
    /// the memory order of a load.
    pub fn reducing(
        reduce_domain: &ReduceDomain,
        actions: &[&Action],
        placed: &[&AffineExpr],
        stores_positions: bool,
    ) -> Self {
        let (shape, mut kept, mut reduced) = (
            &reduce_domain.shape,
            Vec::from_iter(reduce_domain.kept()),
            reduce_domain.reduced.clone(),
        );
        let moves_along_all = |address: &&AffineExpr| {
            (0..shape.len()).all(|axis| shape[axis] == 1 || address.coefficient(axis) != 0)
        };
        let loads = actions.iter().filter(|action| matches!(action, Action::Load { .. }));
        if let Some(lead) = loads.filter_map(|load| load.address()).find(moves_along_all)
            && !stores_positions
        {
            let slowest_first = |&axis: &usize| Reverse(lead.coefficient(axis).abs());
            kept.sort_by_key(slowest_first);
            let finds_indices = |action: &&Action| matches!(action, Action::Reduce { reducer, .. } if reducer.returns_index());
            if !actions.iter().any(finds_indices) {
                reduced.sort_by_key(slowest_first);
            }
        }

        let positions = Span { address: reduce_domain.address(), count: shape.count() };
        let rows = Span { address: reduce_domain.row_address(), count: reduce_domain.row_count() };
        let addresses = actions.iter().filter_map(|action| action.address());
        let addresses = Vec::from_iter(
            addresses.chain([&positions.address, &rows.address]).chain(placed.iter().copied()),
        );
        let axes = Axes::merged(shape, &kept, &addresses)
            .with_reduced(Axes::merged(shape, &reduced, &addresses));
        let dense = (reduce_domain.length() > 1)
            .then(|| AffineExpr::row_major(shape, [kept, reduced].concat()));
        Self {
            axes,
            positions,
            rows: (!reduce_domain.is_scan).then_some(rows),
            dense,
            tiling: None,
        }
    }

    /// Lays a matmul with these operands along the axes.
    pub fn tile(&mut self, steps: &Steps, operands: [StepId; 2], depth_axis: usize) {
        let addresses = |own| {
            in_order(steps, &[own])
                .into_iter()
                .filter_map(|id| steps[id].action.address())
                .collect()
        };
        self.tiling = self.axes.tile(operands.map(addresses), depth_axis);
    }

    /// The spread of a node that has `count` elements.
    pub fn spread_of(&self, count: Int) -> Spread {
        let is_per_row = self.rows.as_ref().is_some_and(|rows| rows.count == count);
        if is_per_row { Spread::Rows } else { Spread::Positions }
    }

    pub fn span(&self, spread: Spread) -> &Span {
        self.rows.as_ref().filter(|_| spread == Spread::Rows).unwrap_or(&self.positions)
    }

    /// The steps of `order` that are constant along a row. Empty unless the group reduces.
    pub fn steps_per_row(&self, steps: &Steps, order: &[StepId]) -> HashSet<StepId> {
        let mut per_row = HashSet::default();
        let stays = |address| {
            self.axes.strides(address).skip(self.axes.kept_rank).all(|stride| stride == 0)
        };
        for &id in order.iter().filter(|_| self.rows.is_some()) {
            let action = &steps[id].action;
            let follows_rows = action.address().is_none_or(stays)
                && !matches!(action, Action::Matmul { .. })
                && steps.operands(id).iter().all(|operand| per_row.contains(operand));
            if follows_rows || matches!(action, Action::Reduce { .. }) {
                per_row.insert(id);
            }
        }
        per_row
    }

    /// Whether an access can be dense. Only one to a whole array can, so that an array's first row
    /// takes the same kernel as any other row.
    pub fn is_dense(&self, address: &AffineExpr, count: Int) -> bool {
        count == self.positions.count
            && self.dense.as_ref().is_some_and(|dense| address.coincides_with(dense))
    }

    /// The most kernel arguments that belong to no step: three to divide by each axis, two more for
    /// tiles, the fault buffer, and the addresses of the stores.
    pub fn own_arguments<'a>(&self, placed: impl Iterator<Item = &'a Span>) -> usize {
        let written: usize =
            placed.map(|span| self.address_arguments(&span.address, span.count)).sum();
        let reducing = match self.axes.has_reduction() {
            true => REDUCTION_ARGUMENTS + 2 * self.reload_arguments(),
            false => 0,
        };
        3 * self.axes.rank() + written + reducing + self.tiling.map_or(0, |_| MATMUL_ARGUMENTS)
    }

    /// The most kernel arguments that it takes to read what an earlier kernel of the group stored.
    pub fn reload_arguments(&self) -> usize {
        if self.axes.has_reduction() { 2 + self.axes.rank() } else { 1 }
    }

    /// The kernel arguments for one step.
    pub fn arguments(&self, action: &Action) -> usize {
        match action {
            Action::Number { .. } => 1,
            Action::Load { address, count, .. } => 1 + self.address_arguments(address, *count),
            Action::Index { address, count } => self.address_arguments(address, *count),
            Action::Quotient { address, .. } => 2 + self.address_arguments(address, Int::ZERO),
            Action::Within { address, .. } => 1 + self.address_arguments(address, Int::ZERO),
            Action::Lookup { .. } => 3,
            _ => 0,
        }
    }

    fn address_arguments(&self, address: &AffineExpr, count: Int) -> usize {
        if self.is_dense(address, count) {
            return 0;
        }
        let open_axes = self.axes.classes(address).filter(|&class| class == StrideClass::Any);
        // A prologue's address may have a stride along the summed axis too.
        1 + open_axes.count() + address.steps().count() + usize::from(self.tiling.is_some())
    }
}
