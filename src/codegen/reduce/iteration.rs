//! Fills `reduce/iteration.h`, where a thread takes its next positions through one pass.

use super::{ReduceCode, field, row_value};
use crate::codegen::address::{Address, Position};
use crate::codegen::emit::{store_packet, temporary, type_name, word_name};
use crate::codegen::lines::for_each;
use crate::codegen::object::MappedObject;
use crate::codegen::parameter::Parameter;
use crate::codegen::template::{Filled, template};
use crate::ir::{Access, DType, Definition, Pass, Recipe, StrideClass, ValueId};

pub struct Iteration<'a> {
    code: &'a ReduceCode<'a>,
    pass: &'a Pass,
    recipe: &'a Recipe,
    /// The C variable that the iteration adds to, if its pass reduces or scans.
    states: &'a str,
    /// The C variable for the reductions that [prepare](crate::ir::Reducer::prepares).
    prepared_states: &'a str,
}

/// A load that depends on no value but those of its whole row, and so can be made ahead of its use.
struct PlainLoad<'a> {
    input: Parameter,
    address: Address<'a>,
    dtype: DType,
    /// The stride between lanes. Where it is one, the schedule guarantees aligned packets.
    lane_stride: StrideClass,
    /// Whether the load waits for the step that uses it. That suits data which all rows share, and
    /// so is cached, when the registers are full of held values.
    is_late: bool,
}

impl<'a> Iteration<'a> {
    fn new(code: &'a ReduceCode<'a>, pass: usize, [states, prepared_states]: [&'a str; 2]) -> Self {
        let (pass, recipe) = (&code.reduce_passes.passes[pass], &code.recipes[pass]);
        Self { code, pass, recipe, states, prepared_states }
    }

    pub fn lines(code: &'a ReduceCode<'a>, pass: usize, states: [&'a str; 2]) -> Vec<String> {
        let iteration = Self::new(code, pass, states);
        code.nested(template!("reduce/iteration.h"), |name, arguments| {
            iteration.fill(name, arguments)
        })
    }

    /// Asks the cache for what the first pass loads at a column.
    pub fn prefetch(code: &'a ReduceCode<'a>) -> Vec<String> {
        let iteration = Self::new(code, 0, [""; 2]);
        let ask = |load: PlainLoad<'_>| {
            format!("prefetch_line({} + ({}));", load.input, iteration.start_of(&load, "0"))
        };
        code.find_column().into_iter().chain(iteration.plain_loads().map(ask)).collect()
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let stores = || self.code.mapper.outputs().filter(|_| self.pass.stores);
        Some(match name {
            "DECLARE_LOADS" => self.plain_loads().map(|load| self.declare(&load)).collect(),
            "DECLARE_KEPT" => self
                .preparing_reductions()
                .flat_map(|reduction| self.declare_kept(reduction))
                .collect(),
            "ADD_KEPT" => {
                self.preparing_reductions().flat_map(|reduction| self.add_kept(reduction)).collect()
            }
            "COLUMN" => vec![self.code.column_at(arguments.first()?)],
            "FIND_COLUMN" => self.code.find_column(),
            "LOAD" => {
                let due = self.plain_loads().filter(|load| load.is_late == (arguments == ["late"]));
                due.flat_map(|load| self.load(&load)).collect()
            }
            "DECLARE_RESULTS" => stores()
                .map(|(output, dtype)| format!("{} {output}_lanes;", self.packet(dtype)))
                .collect(),
            "COMPUTE" => self.compute(),
            "ACCUMULATE" => self
                .pass
                .reductions
                .iter()
                .flat_map(|&reduction| self.accumulate(reduction))
                .collect(),
            "STORE" if self.pass.stores => self.store(),
            "STORE" => Vec::new(),
            _ => return None,
        })
    }

    fn plain_loads(&self) -> impl Iterator<Item = PlainLoad<'a>> {
        let ReduceCode { mapper, reduce_passes, .. } = self.code;
        let holds = self.recipe.given.iter().any(|&id| !reduce_passes.is_per_row(id));
        self.recipe.computed.iter().filter_map(move |&id| match mapper.objects[id.index()] {
            MappedObject::Array { input, address, guard: None } if self.is_plain(address) => {
                let is_shared = address.access.terms().is_empty()
                    && (0..mapper.kernel.kept_rank)
                        .all(|axis| self.stride(address, axis) == StrideClass::Zero);
                let (dtype, lane_stride) = (mapper.kernel[id].dtype, self.lane_stride(address));
                Some(PlainLoad { input, address, dtype, lane_stride, is_late: holds && is_shared })
            }
            _ => None,
        })
    }

    /// A row that is looked up is still a run of packets.
    fn is_plain(&self, address: Address<'_>) -> bool {
        let is_run = !self.code.teams.is_outer && self.lane_stride(address) == StrideClass::One;
        address.access.terms().iter().all(|&id| is_run && self.code.reduce_passes.is_per_row(id))
    }

    /// The address of a line's first lane.
    fn start_of(&self, load: &PlainLoad<'_>, line: &str) -> String {
        load.address.emit_with(&self.position(line, "0"), |id| row_value(id, line))
    }

    fn stride(&self, address: Address<'_>, axis: usize) -> StrideClass {
        match address.access {
            Access::Strided { axes, .. } => axes[axis],
            Access::Dense if axis + 1 == self.code.mapper.kernel.rank => StrideClass::One,
            Access::Dense => StrideClass::Any,
        }
    }

    fn lane_stride(&self, address: Address<'_>) -> StrideClass {
        let ReduceCode { mapper, teams, .. } = self.code;
        self.stride(address, if teams.is_outer { teams.row_axis } else { mapper.kernel.rank - 1 })
    }

    fn position(&self, line: &str, lane: &str) -> Position {
        match self.code.teams.is_outer {
            true => self.code.position(lane, "0"),
            false => self.code.position(line, lane),
        }
    }

    fn word(&self, dtype: DType) -> String {
        word_name(dtype.size() * self.code.mapper.schedule.width)
    }

    fn packet(&self, dtype: DType) -> String {
        format!("PACKET({}, WIDTH, {})", type_name(dtype), self.word(dtype))
    }

    fn declare(&self, load: &PlainLoad<'_>) -> String {
        let kind = match load.lane_stride {
            StrideClass::One => self.packet(load.dtype),
            _ => format!("LANES({}, WIDTH)", type_name(load.dtype)),
        };
        format!("{kind} load{}[UNROLL_FACTOR][LINES];", load.address.id)
    }

    /// The compiler sees which lines and lanes have the same address, and loads it once.
    fn load(&self, load: &PlainLoad<'_>) -> Vec<String> {
        let PlainLoad { input, address, dtype, lane_stride, .. } = *load;
        if lane_stride != StrideClass::One {
            let element = self.code.element(input, address, &self.position("line", "lane"));
            return for_each("lane", "WIDTH", vec![format!("{} = {element};", load.element())]);
        }
        let (word, start) = (self.word(dtype), self.start_of(load, "line"));
        vec![format!("{}.bits = *(GLOBAL const {word} *)({input} + ({start}));", load.packet())]
    }

    fn compute(&self) -> Vec<String> {
        let ReduceCode { mapper, reduce_passes, .. } = self.code;
        let recall = |&id: &ValueId| {
            self.code.recall(
                id,
                &match mapper.kernel[id].definition {
                    _ if reduce_passes.is_per_row(id) => row_value(id, "row"),
                    Definition::Scan { .. } => {
                        format!("finish_{}({})", self.code.instance(id).name(), held(id))
                    }
                    _ => held(id),
                },
            )
        };
        let mut lines = Vec::from_iter(self.recipe.given.iter().map(recall));
        let at_hand = |_, address: Address<'_>| {
            self.plain_loads().find(|load| load.address.id == address.id).map(|load| load.element())
        };
        let is_computed = |id| self.recipe.computed.contains(&id);
        lines.extend(mapper.compute(&self.position("line", "lane"), is_computed, at_hand));
        let kept = self.recipe.computed.iter().filter(|&&id| self.code.is_held(id));
        lines.extend(kept.map(|&id| format!("{} = {};", held(id), temporary(id))));
        if self.pass.stores {
            lines.extend(mapper.keep_lane("", "lane"));
        }
        lines
    }

    fn state(&self, reduction: ValueId) -> String {
        let slot = if self.code.mapper.kernel.scans() {
            "unrolled % STRETCHES * ROWS + row"
        } else {
            "row"
        };
        format!("{}.{}[{slot}]", self.states, field(reduction))
    }

    fn accumulate(&self, reduction: ValueId) -> Vec<String> {
        let (reducer, state) = (self.code.instance(reduction).name(), self.state(reduction));
        let operands = self.code.mapper.kernel.operands(reduction);
        let [x, y] = [operands[0], operands[operands.len() - 1]].map(temporary);
        if self.code.instance(reduction).reducer.prepares() {
            let (kept, largest) = (kept(reduction), largest(reduction));
            return vec![
                format!("{kept} = {x};"),
                format!("{largest} = max({largest}, size_{reducer}({x}));"),
            ];
        }
        let column = if self.code.teams.is_outer { "column" } else { "column + lane" };
        let running =
            self.code.is_held(reduction).then(|| format!("{} = {state};", held(reduction)));
        [format!("{state} = add_{reducer}({state}, {x}, {y}, {column});")]
            .into_iter()
            .chain(running)
            .collect()
    }

    /// The reductions that keep their operands until the iteration has computed them all.
    fn preparing_reductions(&self) -> impl Iterator<Item = ValueId> {
        self.pass
            .reductions
            .iter()
            .copied()
            .filter(|&reduction| self.code.instance(reduction).reducer.prepares())
    }

    fn declare_kept(&self, reduction: ValueId) -> [String; 2] {
        let (dtype, index) = (self.code.instance(reduction).dtype, reduction.index());
        [
            format!("{dtype} kept{index}[UNROLL_FACTOR][LINES][WIDTH];"),
            format!("u32 largest{index}[ROWS] = {{ 0 }};"),
        ]
    }

    fn add_kept(&self, reduction: ValueId) -> Vec<String> {
        self.code.nested(template!("reduce/kept.h"), |name, _| {
            Some(vec![match name {
                "STATE" => format!("{}.{}[row]", self.prepared_states, field(reduction)),
                "TYPE" => self.code.instance(reduction).dtype.to_string(),
                "REDUCER" => self.code.instance(reduction).name(),
                "KEPT" => kept(reduction),
                "LARGEST" => largest(reduction),
                _ => return None,
            }])
        })
    }

    fn store(&self) -> Vec<String> {
        let mapper = self.code.mapper;
        let address = mapper.address(mapper.kernel.stores[0]);
        if self.lane_stride(address) != StrideClass::One {
            return for_each(
                "lane",
                "WIDTH",
                mapper.store_lane(address.id, &self.position("line", "lane"), "", "lane"),
            );
        }
        let start = address.emit(&self.position("line", "0"));
        let store = |(output, dtype)| {
            let packet = format!("{output}_lanes");
            store_packet(&format!("{output} + ({start})"), &packet, dtype, mapper.schedule.width)
        };
        mapper.outputs().map(store).collect()
    }
}

impl PlainLoad<'_> {
    fn packet(&self) -> String {
        format!("load{}[unrolled][line]", self.address.id)
    }

    fn element(&self) -> String {
        format!("{}.lane[lane]", self.packet())
    }
}

pub fn held(id: ValueId) -> String {
    format!("held{}[unrolled][line][lane]", id.index())
}

fn kept(reduction: ValueId) -> String {
    format!("kept{}[unrolled][line][lane]", reduction.index())
}

fn largest(reduction: ValueId) -> String {
    format!("largest{}[row]", reduction.index())
}
