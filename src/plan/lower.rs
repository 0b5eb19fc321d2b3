//! Parts a run of steps into a kernel, which holds no size, and the geometry that it runs with.

use foldhash::HashMap;

use super::axes::Axes;
use super::form::Form;
use super::step::{Action, Step, StepId, Steps, ViewNames};
use super::{Cut, Launch, Place};
use crate::ir::{
    Access, DType, Definition, Geometry, KernelBuilder, Placement, Shape, Stride, ValueId,
};
use crate::tree::NodeId;

/// The positions of a group.
pub struct Domain {
    pub axes: Axes,
    pub count: usize,
    /// The row-major position.
    pub dense: Form,
}

impl Domain {
    pub fn dense_address(shape: &Shape) -> Form {
        let next = |above: Form, (axis, &length): (usize, &usize)| {
            Form::of_axis(axis, length).plus(&above, length as i128)
        };
        shape.iter().enumerate().fold(Form::constant(0), next)
    }

    /// Only a whole array counts, so that its first row takes the same kernel as any other.
    fn is_dense(&self, address: &Form, count: usize) -> bool {
        count == self.count && address.coincides_with(&self.dense)
    }

    /// The most kernel arguments that go to no step: three to divide by each axis, two more for
    /// tiles, the buffer for bad indices, and the address that a write stores at.
    pub fn own_arguments(&self, written: Option<&Form>) -> usize {
        3 * self.axes.rank() + written.map_or(0, |address| self.address_arguments(address, 0))
    }

    /// The kernel arguments for one step.
    pub fn arguments(&self, action: &Action) -> usize {
        match action {
            Action::Number { .. } => 1,
            Action::Load { address, count, .. } => 1 + self.address_arguments(address, *count),
            Action::Index { address, count } => self.address_arguments(address, *count),
            Action::Quotient { address, .. } => 2 + self.address_arguments(address, 0),
            Action::Within { address, .. } => 1 + self.address_arguments(address, 0),
            Action::Lookup { .. } => 3,
            Action::Apply { .. } | Action::Same(_) => 0,
        }
    }

    fn address_arguments(&self, address: &Form, count: usize) -> usize {
        if self.is_dense(address, count) {
            return 0;
        }
        let open_axes = self.axes.classes(address).filter(|&class| class == Stride::Any);
        1 + open_axes.count() + address.steps().count()
    }
}

/// A launch in the making.
pub struct Lowering<'a> {
    steps: &'a Steps,
    domain: &'a Domain,
    places: &'a HashMap<NodeId, Place>,
    /// Where the group's earlier runs left their steps.
    temporaries: &'a HashMap<StepId, Place>,
    builder: KernelBuilder,
    geometry: Geometry,
    values: HashMap<StepId, ValueId>,
    numbers: Vec<usize>,
    loads: Vec<Place>,
    views: Vec<ViewNames>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        steps: &'a Steps,
        domain: &'a Domain,
        places: &'a HashMap<NodeId, Place>,
        temporaries: &'a HashMap<StepId, Place>,
    ) -> Self {
        let (extents, count) = (domain.axes.extents(), domain.count);
        Self {
            steps,
            domain,
            places,
            temporaries,
            builder: KernelBuilder::default(),
            geometry: Geometry { extents, count, span: count as u64, ..Geometry::default() },
            values: HashMap::default(),
            numbers: Vec::new(),
            loads: Vec::new(),
            views: Vec::new(),
        }
    }

    pub fn compute(&mut self, id: StepId) {
        let Step { dtype, ref action, .. } = self.steps[id];
        let definition = match *action {
            Action::Number { slot } => {
                self.numbers.push(slot);
                Definition::Number { slot: self.numbers.len() - 1 }
            }
            Action::Load { node, ref address, count, guard, ref views } => {
                let (access, guard) = (self.access(address, count), guard.map(|id| self.read(id)));
                self.views.push(views.clone());
                Definition::Load { slot: self.slot(self.places[&node], dtype), access, guard }
            }
            Action::Index { ref address, count } => {
                Definition::Index { access: self.access(address, count) }
            }
            Action::Quotient { ref address, divisor } => Definition::Quotient {
                access: self.access(address, 0),
                divisor: self.constant(divisor),
            },
            Action::Within { ref address, length } => Definition::Within {
                access: self.access(address, 0),
                length: self.constant(length),
            },
            Action::Lookup { index, guard, length, node } => {
                let index = self.read(index);
                Definition::Lookup {
                    index: self.builder.widen(index),
                    guard: guard.map(|id| self.read(id)),
                    length: self.constant(length),
                    // Never 0, since a take comes after its operands.
                    tag: self.constant(node.index()),
                }
            }
            Action::Apply { op, ref operands } => {
                let operands: Vec<_> = operands.iter().map(|&id| self.read(id)).collect();
                self.values.insert(id, self.builder.apply(op, dtype, &operands));
                return;
            }
            Action::Same(_) => unreachable!("steps are resolved before they are computed"),
        };
        self.values.insert(id, self.builder.define(dtype, definition));
    }

    /// Stores these steps in `places`, at an address among `count` elements.
    pub fn finish(
        mut self,
        stores: &[StepId],
        (address, count): (&Form, usize),
        places: Vec<Place>,
        cut: Cut,
    ) -> Launch {
        let (stores, access) =
            (stores.iter().map(|id| self.values[id]).collect(), self.access(address, count));
        Launch {
            kernel: self.builder.finish(self.domain.axes.rank(), stores, access),
            geometry: self.geometry,
            numbers: self.numbers,
            loads: self.loads,
            stores: places,
            releases: Vec::new(),
            views: self.views,
            cut,
        }
    }

    /// The value of a step, which is brought in on first use if it is not one of this run's.
    fn read(&mut self, id: StepId) -> ValueId {
        let id = self.steps.resolve(id);
        if let Some(&value) = self.values.get(&id) {
            return value;
        }
        if self.steps.is_leaf(id) {
            self.compute(id);
        } else {
            let dtype = self.steps[id].dtype;
            let access = self.access(&self.domain.dense, self.domain.count);
            let slot = self.slot(self.temporaries[&id], dtype);
            self.views.push(ViewNames::new());
            let load = Definition::Load { slot, access, guard: None };
            self.values.insert(id, self.builder.define(dtype, load));
        }
        self.values[&id]
    }

    fn slot(&mut self, place: Place, dtype: DType) -> usize {
        self.loads.iter().position(|&known| known == place).unwrap_or_else(|| {
            self.builder.input(dtype);
            self.loads.push(place);
            self.loads.len() - 1
        })
    }

    /// For an address among `count` elements, or 0 if it belongs to no array.
    fn access(&mut self, address: &Form, count: usize) -> usize {
        let axes = &self.domain.axes;
        let (terms, term_strides) =
            address.steps().map(|(step, stride)| (self.read(step), stride)).unzip();
        let axis_strides = axes.strides(address).collect();
        self.geometry.placements.push(Placement {
            offset: address.offset,
            axis_strides,
            term_strides,
        });
        self.geometry.span = self.geometry.span.max(address.reach()).max(count as u64);
        self.builder.access(match self.domain.is_dense(address, count) {
            true => Access::Dense,
            false => Access::Strided { axes: axes.classes(address).collect(), terms },
        })
    }

    fn constant(&mut self, number: usize) -> usize {
        self.geometry.span = self.geometry.span.max(number as u64);
        self.geometry.constants.push(number as u64);
        self.geometry.constants.len() - 1
    }
}
