//! Fills the macros of `elementwise/flat.h`, where a thread's lanes are consecutive positions.

use super::address::{Address, Position};
use super::emit::{store_packet, type_name, word_name};
use super::lines::{for_each, indented};
use super::mapper::Mapper;
use super::object::MappedObject;
use super::parameter::Parameter;
use super::template::Filled;
use crate::ir::{Access, AccessId, DType, IdVec, InputId, StrideClass, ValueId};

/// The lines for a macro, or `None` if there is no such macro with these arguments.
/// The packet of the input that is `given` is not loaded, but is in scope under that name.
pub fn fill(
    mapper: &Mapper<'_>,
    whole_rows: bool,
    given: Option<InputId>,
    name: &str,
    arguments: &[&str],
) -> Filled {
    let (&first, rest) = arguments.split_first()?;
    let (&width, rest) = rest.split_first()?;
    let width = if width == "WIDTH" { mapper.schedule.width } else { width.parse().ok()? };
    let start = Position::named(first, "at", 0..mapper.kernel.rank);
    let lanes = Lanes { given, ..Lanes::new(mapper, start, width, whole_rows || width == 1) };
    Some(match (name, rest) {
        ("LOAD", []) => {
            let coordinates =
                if lanes.in_one_row { mapper.split(&lanes.start) } else { Vec::new() };
            [coordinates, lanes.load(), lanes.declare_results("")].concat()
        }
        ("COMPUTE", [lane]) => lanes.compute("", lane),
        ("STORE", []) => lanes.store(""),
        _ => return None,
    })
}

/// The consecutive positions that a thread works on, as the template's C expressions. Where a
/// thread keeps several packets of results, the methods' `which` is the subscript of one.
pub struct Lanes<'a> {
    mapper: &'a Mapper<'a>,
    start: Position,
    width: usize,
    in_one_row: bool,
    /// Whether the schedule guarantees that every packet is aligned.
    is_aligned: bool,
    /// For each value, whether it is the same in all lanes.
    is_shared: Vec<bool>,
    /// For each value, whether the lanes compute it.
    is_wanted: IdVec<ValueId, bool>,
    given: Option<InputId>,
}

impl<'a> Lanes<'a> {
    fn new(mapper: &'a Mapper<'a>, start: Position, width: usize, in_one_row: bool) -> Self {
        let is_shared = mapper.kernel.invariants(|access| {
            access.ignores_axes() || in_one_row && access.row_stride() == Some(StrideClass::Zero)
        });
        Self {
            mapper,
            start,
            width,
            in_one_row,
            is_aligned: false,
            is_shared,
            is_wanted: mapper.kernel.at_positions(),
            given: None,
        }
    }

    /// As many aligned lanes as the schedule's width, from a position whose coordinates are in
    /// scope.
    pub fn aligned(mapper: &'a Mapper<'a>, start: Position) -> Self {
        Self { is_aligned: true, ..Self::new(mapper, start, mapper.schedule.width, true) }
    }

    pub fn declare_results(&self, lengths: &str) -> Vec<String> {
        let result = |(output, dtype)| self.declare(&format!("{output}_lanes{lengths}"), dtype);
        self.mapper
            .outputs()
            .map(result)
            .chain(self.mapper.declare_placing(&self.width.to_string()))
            .collect()
    }

    /// Computes what the lanes share, and reads the packets.
    pub fn load(&self) -> Vec<String> {
        let mut lines = self.mapper.compute(
            &self.start,
            |id| self.is_wanted[id] && self.is_shared[id.index()],
            |_, _| None,
        );
        for ((id, value), object) in self.mapper.kernel.values().zip(&self.mapper.objects) {
            if let MappedObject::Array { input, address, guard: None } = *object
                && self.is_wanted[id]
                && self.is_packet(address)
            {
                let (packet, start) = (packet_name(address), address.emit(&self.start));
                let word = self.word(value.dtype);
                lines.push(self.declare(&packet, value.dtype));
                if matches!(input, Parameter::Input { slot, .. } if self.given == Some(slot)) {
                    lines.push(format!("{packet}.bits = given.bits;"));
                    continue;
                }
                lines.extend(self.by_alignment(
                    address,
                    vec![format!("{packet}.bits = *(GLOBAL const {word} *)({input} + ({start}));")],
                    vec![format!("{packet}.lane[lane] = {input}[{start} + lane];")],
                ));
            }
        }
        lines
    }

    pub fn compute(&self, which: &str, lane: &str) -> Vec<String> {
        let (mut lines, position) = self.position(lane);
        let from_packet = |_, address: Address<'_>| {
            self.is_packet(address).then(|| format!("{}.lane[{lane}]", packet_name(address)))
        };
        lines.extend(self.mapper.compute(
            &position,
            |id| self.is_wanted[id] && !self.is_shared[id.index()],
            from_packet,
        ));
        lines.extend(self.mapper.keep_lane(which, lane));
        lines
    }

    pub fn store(&self, which: &str) -> Vec<String> {
        let accesses = self.mapper.kernel.store_accesses().into_iter();
        accesses.flat_map(|access| self.store_at(access, which)).collect()
    }

    fn store_at(&self, access: AccessId, which: &str) -> Vec<String> {
        let (kernel, address) = (self.mapper.kernel, Address::of(self.mapper.kernel, access));
        let stores = || self.mapper.stores().filter(|(_, store)| store.access == access);
        let (mut each_lane, position) = self.position("lane");
        each_lane.extend(self.mapper.store_lane(access, &position, which, "lane"));
        if !self.is_packet(address) || stores().any(|(_, store)| store.guard.is_some()) {
            return self.for_each_lane(each_lane);
        }
        let start = address.emit(&self.start);
        let at_once = stores().map(|(output, store)| {
            let (packet, dtype) = (format!("{output}_lanes{which}"), kernel[store.value].dtype);
            store_packet(&format!("{output} + ({start})"), &packet, dtype, self.width)
        });
        self.by_alignment(address, at_once.collect(), each_lane)
    }

    /// Whether the lanes are neighbours at this address.
    fn is_packet(&self, address: Address<'_>) -> bool {
        let has_shared_terms = address.access.terms().iter().all(|id| self.is_shared[id.index()]);
        (address.access.row_stride())
            .is_none_or(|stride| stride == StrideClass::One && self.in_one_row && has_shared_terms)
    }

    /// Moves a packet at once if it is aligned, or else lane by lane. Offsets are kernel arguments,
    /// so the kernel may have to test the alignment at run time.
    fn by_alignment(
        &self,
        address: Address<'_>,
        at_once: Vec<String>,
        each_lane: Vec<String>,
    ) -> Vec<String> {
        if self.is_aligned || *address.access == Access::Dense || self.width == 1 {
            return at_once;
        }
        let mut lines =
            vec![format!("if (({}) % {} == 0) {{", address.emit(&self.start), self.width)];
        lines.extend(indented(at_once));
        lines.push("} else {".into());
        lines.extend(indented(self.for_each_lane(each_lane)));
        lines.push("}".into());
        lines
    }

    fn for_each_lane(&self, body: Vec<String>) -> Vec<String> {
        for_each("lane", &self.width.to_string(), body)
    }

    /// A lane's position, and the declarations that it needs besides those of the first lane.
    fn position(&self, lane: &str) -> (Vec<String>, Position) {
        let row_major = format!("({} + {lane})", self.start.row_major);
        let mut position = Position { row_major, ..self.start.clone() };
        if !self.in_one_row {
            return (self.mapper.split(&position), position);
        }
        let column = position.coordinates.last_mut().expect("a kernel has an axis");
        *column = format!("({column} + {lane})");
        (Vec::new(), position)
    }

    fn word(&self, dtype: DType) -> String {
        word_name(dtype.size() * self.width)
    }

    fn declare(&self, name: &str, dtype: DType) -> String {
        format!("PACKET({}, {}, {}) {name};", type_name(dtype), self.width, self.word(dtype))
    }
}

fn packet_name(address: Address<'_>) -> String {
    format!("packet{}", address.id)
}
