//! Gives each value of a kernel a mapped object, and answers a template's macros from them.

use super::object::{Lanes, MappedObject, Moment, coordinate, packet_type, temporary};
use super::parameter::{Parameter, Size};
use super::spelling::{type_name, word_name};
use crate::ir::{DType, Kernel};
use crate::schedule::Schedule;

pub struct Mapper<'a> {
    kernel: &'a Kernel,
    schedule: &'a Schedule,
    objects: Vec<MappedObject<'a>>,
}

impl<'a> Mapper<'a> {
    pub fn new(kernel: &'a Kernel, schedule: &'a Schedule) -> Self {
        let objects = kernel.values().map(|(id, _)| MappedObject::of(kernel, id)).collect();
        Self { kernel, schedule, objects }
    }

    /// The kernel's parameters, in order.
    pub fn parameters(&self) -> Vec<Parameter> {
        let divisors = (1..self.kernel.rank).flat_map(divisor);
        (self.outputs().map(|(output, _)| output))
            .chain(self.objects.iter().flat_map(MappedObject::parameters))
            .chain([Size::Count].into_iter().chain(divisors).map(Parameter::Size))
            .collect()
    }

    /// The preprocessor constants that the schedule sets.
    pub fn constants(&self) -> [(&'static str, String); 3] {
        let Schedule { width, index_type, .. } = self.schedule;
        [
            ("WIDTH", width.to_string()),
            ("index_t", index_type.to_string()),
            ("MUL_HIGH", format!("mul_high_{index_type}")),
        ]
    }

    /// The lines for a macro, or `None` if there is no such macro with these arguments.
    pub fn fill(&self, name: &str, arguments: &[&str]) -> Option<Vec<String>> {
        let width = |text: &str| match text {
            "WIDTH" => Some(self.schedule.width),
            _ => text.parse().ok(),
        };
        let lanes =
            |first, text| Some(Lanes { first, width: width(text)?, schedule: self.schedule });
        Some(match (name, arguments) {
            ("PARAMETERS", []) => self.declarations(),
            ("LOAD", &[first, text]) => self.load(lanes(first, text)?),
            ("RESULTS", &[text]) => self.results(width(text)?),
            ("COMPUTE", &[first, lane, text]) => self.compute(lanes(first, text)?, lane),
            ("STORE", &[first, text]) => self.store(lanes(first, text)?),
            _ => return None,
        })
    }

    fn outputs(&self) -> impl Iterator<Item = (Parameter, DType)> {
        let types = self.kernel.store_types().enumerate();
        types.map(|(slot, dtype)| (Parameter::Output { slot, dtype }, dtype))
    }

    fn declarations(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.parameters().iter().map(Parameter::declaration).collect();
        lines.iter_mut().rev().skip(1).for_each(|line| line.push(','));
        lines
    }

    fn load(&self, lanes: Lanes<'_>) -> Vec<String> {
        let mut lines = self.coordinates(lanes, Moment::OnceForAllLanes, lanes.first);
        lines.extend(self.objects.iter().flat_map(|object| object.load(lanes)));
        lines
    }

    fn results(&self, width: usize) -> Vec<String> {
        let declare = |(output, dtype)| format!("{} {output}_lanes;", packet_type(dtype, width));
        self.outputs().map(declare).collect()
    }

    /// One temporary for each value, and then the lane of each output.
    fn compute(&self, lanes: Lanes<'_>, lane: &str) -> Vec<String> {
        let mut lines = self.coordinates(lanes, Moment::InEachLane, &lanes.position(lane));
        for ((id, value), object) in self.kernel.values().zip(&self.objects) {
            let (dtype, name) = (type_name(value.dtype), temporary(id));
            lines.push(format!("const {dtype} {name} = {};", object.value(lanes, lane)));
        }
        for ((output, _), &id) in self.outputs().zip(&self.kernel.stores) {
            lines.push(format!("{output}_lanes.lane[{lane}] = {};", temporary(id)));
        }
        lines
    }

    fn store(&self, Lanes { first, width, .. }: Lanes<'_>) -> Vec<String> {
        let store = |(output, dtype): (Parameter, DType)| {
            let word = word_name(dtype.size() * width);
            format!("*(GLOBAL {word} *)({output} + {first}) = {output}_lanes.bits;")
        };
        self.outputs().map(store).collect()
    }

    /// Splits `position` into one coordinate for each axis, if an object needs them at `moment`.
    fn coordinates(&self, lanes: Lanes<'_>, moment: Moment, position: &str) -> Vec<String> {
        if !self.objects.iter().any(|object| object.needs_coordinates(lanes) == Some(moment)) {
            return Vec::new();
        }
        let mut lines = Vec::new();
        let mut rest = position.to_owned();
        for axis in (1..self.kernel.rank).rev() {
            let [extent, multiplier, shift] = divisor(axis);
            let (above, at) = (format!("above{axis}"), coordinate(axis));
            lines.push(format!("const index_t {above} = DIVIDE({rest}, {multiplier}, {shift});"));
            lines.push(format!("const index_t {at} = {rest} - {above} * {extent};"));
            rest = above;
        }
        lines.push(format!("const index_t {} = {rest};", coordinate(0)));
        lines
    }
}

fn divisor(axis: usize) -> [Size; 3] {
    [Size::Extent { axis }, Size::Multiplier { axis }, Size::Shift { axis }]
}
