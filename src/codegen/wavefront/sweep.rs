//! Emits one sweep: its kernel's values at a cell of the mesh, with levels in place of the kernel's loads and stores.

use super::super::address::Position;
use super::super::emit::{real, temporary};
use super::super::mapper::Mapper;
use super::super::object::MappedObject;
use super::super::parameter::{Parameter, Size};
use super::super::template::template;
use super::level::LevelCode;
use super::{count_along, is_inside, place_along};
use crate::error::Result;
use crate::ir::{Access, LaunchSizes};
use crate::schedule::wavefront::{Member, PerAxis, Read, Sweep, Wavefront};
use crate::schedule::{Grid, Layout, Schedule};

pub struct SweepCode<'a> {
    wavefront: &'a Wavefront,
    sweep: &'a Sweep,
    member: &'a Member,
    /// The kernel's values are emitted one position at a time.
    schedule: Schedule,
}

impl<'a> SweepCode<'a> {
    pub fn new(wavefront: &'a Wavefront, sweep: &'a Sweep) -> Self {
        let (layout, index_type) = (Layout::Flat { whole_rows: false }, wavefront.index_type());
        let schedule =
            Schedule { layout, width: 1, index_type, group_size: wavefront.group_size() };
        Self { wavefront, sweep, member: &wavefront.launches[sweep.launch], schedule }
    }

    /// Gives `add` the name and the value of each size that it needs.
    pub fn sizes(&self, sizes: &LaunchSizes, mut add: impl FnMut(String, u64)) {
        let grid = Grid::plain(sizes.extents.clone(), sizes.count);
        for size in self.needed_sizes() {
            add(
                format!("launch{}_{size}", self.member.alike),
                size.value(sizes, &self.schedule, &grid),
            );
        }
    }

    pub fn expand(&self, levels: &[LevelCode<'_>]) -> Result<String> {
        template!("wavefront/sweep.h").expand(|name, arguments| {
            Some(match (name, arguments) {
                ("LAG", []) => vec![self.sweep.lag.to_string()],
                ("ALIASES", []) => self.aliases(),
                ("COMPUTE", &[slice, row, column, lane]) => {
                    self.compute(levels, [slice, row, column], lane)
                }
                _ => return None,
            })
        })
    }

    fn objects(&self) -> impl Iterator<Item = MappedObject<'a>> {
        let kernel = &*self.member.kernel;
        self.sweep.computed.iter().map(|&id| MappedObject::of(kernel, id))
    }

    fn accesses(&self) -> impl Iterator<Item = &Access> {
        let kernel = &self.member.kernel;
        let ids = self.sweep.computed.iter().filter_map(|&id| kernel[id].definition.access());
        ids.map(|id| &kernel.accesses[id])
    }

    fn needed_sizes(&self) -> Vec<Size> {
        let has_dense = self.accesses().any(|own| *own == Access::Dense);
        let extents =
            (1..self.member.kernel.rank).filter(|_| has_dense).map(|axis| Size::Extent { axis });
        extents.chain(self.objects().flat_map(|own| own.sizes())).collect()
    }

    /// Gives the parameters that it needs the names that the mapper knows them by.
    fn aliases(&self) -> Vec<String> {
        let sizes = self.needed_sizes().into_iter().map(Parameter::Size);
        let bindings = self.objects().filter_map(|object| match object {
            MappedObject::Array { input: own, .. } | MappedObject::HostScalar(own) => Some(own),
            _ => None,
        });
        let mut lines = Vec::from_iter(bindings.chain(sizes).map(|parameter| {
            let outer = match parameter {
                Parameter::Input { slot, .. } => {
                    format!("block{}", self.member.inputs[slot.index()])
                }
                Parameter::Size(_) => format!("launch{}_{parameter}", self.member.alike),
                _ => format!("launch{}_{parameter}", self.sweep.launch),
            };
            format!("{} = {outer};", parameter.declaration())
        }));
        lines.sort_unstable();
        lines.dedup();
        lines
    }

    fn compute(&self, levels: &[LevelCode<'_>], cell: PerAxis<&str>, lane: &str) -> Vec<String> {
        let (Self { wavefront, sweep, .. }, kernel) = (self, &*self.member.kernel);
        let mapper = Mapper::new(kernel, &self.schedule);
        let from_level = |read @ Read { level, shift }| {
            levels[level].cell(wavefront.age(sweep, read), [shift[1], shift[2]], lane)
        };
        let mut position = Position::named("", "at", 0..kernel.rank);
        position.row_major = position.ravel(|axis| Size::Extent { axis });
        let is_placed = self.accesses().next().is_some();
        let coordinates = (position.coordinates.iter().enumerate().filter(|_| is_placed))
            .map(|(axis, name)| format!("const index_t {name} = {};", self.coordinate(axis, cell)));
        let reads = sweep.reads.iter().map(|&(id, read)| {
            mapper.define(id, &temporary(id), &read.map_or(real(kernel[id].dtype, "0"), from_level))
        });
        let computed = sweep.computed.iter().map(|&id| {
            let value = MappedObject::of(kernel, id).value(&position);
            let known = sweep.interior_guards.iter().find(|own| own.0 == id);
            let value = known
                .map_or(value.clone(), |(_, holds)| format!("is_interior ? {holds} : {value}"));
            mapper.define(id, &temporary(id), &value)
        });
        let writes = sweep.writes.iter().map(|write| {
            let (own, value) = (levels[write.level].cell(0, [0; 2], lane), temporary(write.value));
            match write.outside.map(Read::in_place).map(from_level) {
                Some(old) => format!(
                    "{own} = {} ? {value} : {old};",
                    is_inside(wavefront, sweep.domain, cell)
                ),
                None => format!("{own} = {value};"),
            }
        });
        coordinates.chain(reads).chain(computed).chain(writes).collect()
    }

    /// The kernel's coordinate on one of its axes. Any cell gets one within the domain, so that its loads are safe.
    fn coordinate(&self, kernel_axis: usize, cell: PerAxis<&str>) -> String {
        let (domain, form) = (self.sweep.domain, &self.wavefront.domains[self.sweep.domain]);
        let axes = (0..3).filter(|&axis| form.kernel_axes[axis] == Some(kernel_axis));
        let ravelled = axes.fold(None, |outer: Option<String>, axis| {
            let count = count_along(domain, form, axis);
            let place =
                format!("min({}, {count} - 1)", place_along(domain, form, axis, cell[axis]));
            Some(outer.map_or(place.clone(), |outer| format!("({outer}) * {count} + {place}")))
        });
        ravelled.unwrap_or("0".into())
    }
}
