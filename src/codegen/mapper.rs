//! Gives each value of a kernel a mapped object, and emits from those objects what every template
//! needs: parameters, computations and stores.

use super::address::{Address, Position};
use super::emit::{temporary, type_name};
use super::lines::separated;
use super::object::{MappedObject, with_shared_divisors};
use super::parameter::{Divided, Parameter, Size};
use crate::ir::{Access, AccessId, DType, Id, Kernel, NumberId, Store, ValueId};
use crate::schedule::{Layout, Schedule};

pub struct Mapper<'a> {
    pub kernel: &'a Kernel,
    pub schedule: &'a Schedule,
    pub objects: Vec<MappedObject<'a>>,
}

impl<'a> Mapper<'a> {
    pub fn new(kernel: &'a Kernel, schedule: &'a Schedule) -> Self {
        let mut objects =
            Vec::from_iter(kernel.values().map(|(id, _)| MappedObject::of(kernel, id)));
        for (id, operands) in with_shared_divisors(kernel, &schedule.layout) {
            objects[id.index()] = MappedObject::SharedDivisor(operands);
        }
        Self { kernel, schedule, objects }
    }

    pub fn outputs(&self) -> impl Iterator<Item = (Parameter, DType)> {
        let types = self.kernel.store_types().enumerate();
        types.map(|(slot, dtype)| (Parameter::Output { slot, dtype }, dtype))
    }

    /// The outputs that have one element for each row. They follow [`outputs`](Self::outputs).
    pub fn row_outputs(&self) -> impl Iterator<Item = Parameter> {
        let types = self.kernel.output_types().enumerate().skip(self.kernel.stores.len());
        types.map(|(slot, dtype)| Parameter::Output { slot, dtype })
    }

    /// Each of the [`outputs`](Self::outputs), with the store that fills it.
    pub fn stores(&self) -> impl Iterator<Item = (Parameter, Store)> {
        self.outputs().zip(&self.kernel.stores).map(|((output, _), &store)| (output, store))
    }

    pub fn address(&self, store: Store) -> Address<'a> {
        Address::of(self.kernel, store.access)
    }

    /// The kernel's last parameters, in order.
    pub fn sizes(&self) -> Vec<Size> {
        let Kernel { rank, kept_rank, .. } = *self.kernel;
        let mut sizes = match &self.schedule.layout {
            Layout::Flat { .. } => vec![Size::Count],
            Layout::Tiled(tiles) => {
                vec![Size::RowCount { axis: tiles.row_axis }, Size::ColumnCount]
            }
            Layout::Reduce(teams) => vec![
                Size::RowCount { axis: teams.row_axis },
                Size::ReduceLength,
                Size::SplitLength,
                Size::BlockCount { kept_rank },
                Size::TeamShift,
            ],
            Layout::Windows(tiles) => {
                let axes =
                    tiles.tile_axes(self.kernel).into_iter().chain(tiles.window_axes).flatten();
                axes.map(|axis| Size::Length { axis })
                    .chain([Size::WindowBlockCount { kept_rank }])
                    .collect()
            }
            Layout::Matmul(_) | Layout::Tensor(_) | Layout::Pack(_) => vec![
                if self.kernel.has_reduction() { Size::LineCount } else { Size::Count },
                Size::RowCount { axis: self.kernel.matmul_axes()[0] },
                Size::ColumnCount,
                Size::TermCount,
                Size::SplitLength,
                Size::BlockCount { kept_rank: rank },
            ],
            Layout::Merge => vec![Size::Count, Size::SplitCount, Size::TeamShift],
            Layout::MergeStates => {
                vec![Size::LineCount, Size::RowLines, Size::StateCount, Size::TeamShift]
            }
        };
        if let Layout::Tensor(tensor) | Layout::Pack(tensor) = &self.schedule.layout {
            sizes.push(Size::SplitCount);
            for side in (0..2).filter(|&side| tensor.panels[side].is_packed) {
                sizes.extend([
                    Size::PackedOffset { side },
                    Size::PackedPitch { side },
                    Size::Squares { side },
                ]);
            }
        }
        if matches!(&self.schedule.layout, Layout::Reduce(teams) if teams.is_split) {
            sizes.extend([Size::SplitCount, Size::RowBlockCount { kept_rank }]);
        }
        if matches!(&self.schedule.layout, Layout::Reduce(teams) if teams.is_chained) {
            sizes.push(Size::Lookahead);
        }
        for axis in (1..rank).filter(|&axis| axis != kept_rank || self.kernel.matmul().is_some()) {
            sizes.push(Size::Extent { axis });
            sizes.extend(Divided::Axis(axis).sizes());
        }
        sizes.extend(self.objects.iter().flat_map(MappedObject::sizes));
        let store_accesses = self.kernel.store_accesses().into_iter();
        sizes.extend(store_accesses.flat_map(|access| Address::of(self.kernel, access).sizes()));
        sizes
    }

    /// The kernel's first parameters, in the order of [`Bindings`](crate::backend::Bindings).
    pub fn bindings(&self) -> impl Iterator<Item = Parameter> {
        let inputs = self.kernel.inputs.entries();
        let numbers = self.kernel.number_types().enumerate();
        (self.outputs().map(|(output, _)| output))
            .chain(self.row_outputs())
            .chain(inputs.map(|(slot, &dtype)| Parameter::Input { slot, dtype }))
            .chain(
                numbers.map(|(slot, dtype)| Parameter::Number { slot: NumberId::at(slot), dtype }),
            )
            .chain(self.kernel.checks_indices().then_some(Parameter::Fault))
            .chain(self.schedule.has_partials().then_some(Parameter::Partials))
    }

    /// The declarations of all the kernel's parameters.
    pub fn declarations(&self) -> Vec<String> {
        let maps = match &self.schedule.layout {
            Layout::Tensor(panels) => panels.mapped_sides().collect(),
            _ => Vec::new(),
        };
        let parameters = (self.bindings())
            .chain(self.sizes().into_iter().map(Parameter::Size))
            .chain(self.schedule.is_relaunched().then_some(Parameter::Launch))
            .chain(maps.into_iter().map(|side| Parameter::Map { side }));
        separated(parameters.map(|parameter| parameter.declaration()))
    }

    /// Declares the coordinates of a position, if any address needs them.
    pub fn split(&self, position: &Position) -> Vec<String> {
        let is_needed = self.kernel.accesses.iter().any(Access::needs_coordinates);
        if is_needed { position.split() } else { Vec::new() }
    }

    /// Declares a constant that has the type of `id`.
    pub fn define(&self, id: ValueId, name: &str, value: &str) -> String {
        format!("const {} {name} = {value};", type_name(self.kernel[id].dtype))
    }

    /// Declares a temporary for each value that `is_wanted`. Given a load's input and address,
    /// `fetched` returns the C for its element if the template has loaded it already.
    pub fn compute(
        &self,
        position: &Position,
        is_wanted: impl Fn(ValueId) -> bool,
        fetched: impl Fn(Parameter, Address<'_>) -> Option<String>,
    ) -> Vec<String> {
        let values = self.kernel.values().zip(&self.objects).filter(|((id, _), _)| is_wanted(*id));
        let define = |((id, _), object): (_, &MappedObject<'_>)| {
            let at_hand = match *object {
                MappedObject::Array { input, address, guard: None } => fetched(input, address),
                _ => None,
            };
            let expression = at_hand.unwrap_or_else(|| object.value(position));
            self.define(id, &temporary(id), &expression)
        };
        values.map(define).collect()
    }

    /// Declares where the lanes keep the guards of their stores, and the terms of their addresses.
    pub fn declare_placing(&self, width: &str) -> Vec<String> {
        let guarded = self.stores().filter(|(_, store)| store.guard.is_some());
        let terms = self.kernel.store_terms().into_iter();
        (guarded.map(|(output, _)| format!("bool {output}_guards[{width}];")))
            .chain(terms.map(|id| format!("i64 {};", kept_term(id, width))))
            .collect()
    }

    /// Sets this lane of each output's packet, once every value is computed. `which` is a
    /// subscript, or empty.
    pub fn keep_lane(&self, which: &str, lane: &str) -> Vec<String> {
        let mut lines = Vec::new();
        for (output, Store { value, guard, .. }) in self.stores() {
            lines.push(format!("{output}_lanes{which}.lane[{lane}] = {};", temporary(value)));
            lines.extend(guard.map(|id| format!("{output}_guards[{lane}] = {};", temporary(id))));
        }
        let terms = self.kernel.store_terms().into_iter();
        lines.extend(terms.map(|id| format!("{} = {};", kept_term(id, lane), temporary(id))));
        lines
    }

    /// Stores this lane of each output that has this `access`.
    pub fn store_lane(
        &self,
        access: AccessId,
        position: &Position,
        which: &str,
        lane: &str,
    ) -> Vec<String> {
        let address =
            Address::of(self.kernel, access).emit_with(position, |id| kept_term(id, lane));
        let emit = |(output, store): (_, Store)| {
            let guard = store.guard.map(|_| format!("if ({output}_guards[{lane}]) "));
            let guard = guard.unwrap_or_default();
            format!("{guard}{output}[{address}] = {output}_lanes{which}.lane[{lane}];")
        };
        self.stores().filter(|(_, store)| store.access == access).map(emit).collect()
    }
}

fn kept_term(id: ValueId, lane: &str) -> String {
    format!("{}_lanes[{lane}]", temporary(id))
}
