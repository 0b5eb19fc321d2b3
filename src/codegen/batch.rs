//! Fills `fold/batch.h`, where a thread takes its next positions through one pass.

use super::address::{Address, Position};
use super::object::MappedObject;
use super::parameter::Parameter;
use super::spelling::{for_each, temporary, type_name, word_name};
use super::staged::{Staged, field, row_value};
use super::template::template;
use crate::ir::{Access, DType, Definition, Pass, Recipe, Stride, ValueId};

pub struct Batch<'a> {
    staged: &'a Staged<'a>,
    pass: &'a Pass,
    recipe: &'a Recipe,
    /// The variable that it adds to; or, after a scan, the one with all that comes before each turn.
    states: &'a str,
}

/// A load that depends on no other value, and so is made before the batch is computed.
struct EarlyLoad<'a> {
    input: Parameter,
    address: Address<'a>,
    dtype: DType,
    /// Whether it differs from line to line, and from lane to lane.
    has_lines: bool,
    has_lanes: bool,
}

impl<'a> Batch<'a> {
    pub fn lines(staged: &'a Staged<'a>, pass: usize, states: &'a str) -> Vec<String> {
        let (pass, recipe) = (&staged.stages.passes[pass], &staged.recipes[pass]);
        let batch = Self { staged, pass, recipe, states };
        staged.nested(template!("fold/batch.h"), |name, _| batch.fill(name))
    }

    fn fill(&self, name: &str) -> Option<Vec<String>> {
        let stores = || self.staged.mapper.outputs().filter(|_| self.pass.stores);
        Some(match name {
            "DECLARE_LOADS" => self.early_loads().map(|load| self.declare(&load)).collect(),
            "FIND_COLUMN" if self.staged.needs_column_coordinates() => self.staged.column().split(),
            "FIND_COLUMN" => Vec::new(),
            "LOAD" => self.early_loads().flat_map(|load| self.load(&load)).collect(),
            "DECLARE_RESULTS" => stores()
                .map(|(output, dtype)| format!("{} {output}_lanes;", self.packet(dtype)))
                .collect(),
            "COMPUTE" => self.compute(),
            "ACCUMULATE" => {
                self.pass.folds.iter().flat_map(|&fold| self.accumulate(fold)).collect()
            }
            "STORE" if self.pass.stores => self.store(),
            "STORE" => Vec::new(),
            _ => return None,
        })
    }

    fn early_loads(&self) -> impl Iterator<Item = EarlyLoad<'a>> {
        let (mapper, teams) = (self.staged.mapper, self.staged.teams);
        self.recipe.computed.iter().filter_map(move |&id| match mapper.objects[id.index()] {
            MappedObject::Array { input, address, guard: None }
                if address.access.terms().is_empty() =>
            {
                Some(EarlyLoad {
                    input,
                    address,
                    dtype: mapper.kernel[id].dtype,
                    has_lines: teams.lines > 1
                        && self.stride(address, teams.row_axis) != Stride::Zero,
                    has_lanes: self.lane_stride(address) != Stride::Zero,
                })
            }
            _ => None,
        })
    }

    fn stride(&self, address: Address<'_>, axis: usize) -> Stride {
        match address.access {
            Access::Strided { axes, .. } => axes[axis],
            Access::Dense if axis + 1 == self.staged.mapper.kernel.rank => Stride::One,
            Access::Dense => Stride::Any,
        }
    }

    /// Where it is one, the schedule has seen to it that packets are aligned.
    fn lane_stride(&self, address: Address<'_>) -> Stride {
        let Staged { mapper, teams, .. } = self.staged;
        self.stride(address, if teams.is_across { teams.row_axis } else { mapper.kernel.rank - 1 })
    }

    fn position(&self, line: &str, lane: &str) -> Position {
        match self.staged.teams.is_across {
            true => self.staged.position(lane, "0"),
            false => self.staged.position(line, lane),
        }
    }

    fn word(&self, dtype: DType) -> String {
        word_name(dtype.size() * self.staged.mapper.schedule.width)
    }

    fn packet(&self, dtype: DType) -> String {
        format!("PACKET({}, WIDTH, {})", type_name(dtype), self.word(dtype))
    }

    fn declare(&self, load: &EarlyLoad<'_>) -> String {
        let kind = match self.lane_stride(load.address) {
            Stride::One => self.packet(load.dtype),
            Stride::Any => format!("LANES({}, WIDTH)", type_name(load.dtype)),
            Stride::Zero => format!("LANES({}, 1)", type_name(load.dtype)),
        };
        format!(
            "{kind} load{}[TURNS][{}];",
            load.address.index,
            if load.has_lines { "LINES" } else { "1" }
        )
    }

    fn load(&self, load: &EarlyLoad<'_>) -> Vec<String> {
        let (EarlyLoad { input, address, .. }, [line, lane]) = (load, load.indices());
        let at = |lane| address.spell(&self.position(line, lane));
        let one_line = match self.lane_stride(*address) {
            Stride::One => {
                let word = self.word(load.dtype);
                vec![format!(
                    "{}.bits = *(GLOBAL const {word} *)({input} + ({}));",
                    load.packet(),
                    at("0")
                )]
            }
            Stride::Any => for_each(
                "lane",
                "WIDTH",
                vec![format!("{} = {input}[{}];", load.element(), at(lane))],
            ),
            Stride::Zero => vec![format!("{} = {input}[{}];", load.element(), at(lane))],
        };
        if load.has_lines { for_each("line", "LINES", one_line) } else { one_line }
    }

    fn compute(&self) -> Vec<String> {
        let Staged { mapper, stages, .. } = self.staged;
        let recall = |&id: &ValueId| {
            self.staged.recall(
                id,
                &match mapper.kernel[id].definition {
                    _ if stages.is_per_row(id) => row_value(id, "row"),
                    Definition::Scan { .. } => {
                        format!(
                            "merge_{}({}, {})",
                            self.staged.instance(id).name(),
                            self.state(id),
                            held(id)
                        )
                    }
                    _ => held(id),
                },
            )
        };
        let mut lines = Vec::from_iter(self.recipe.given.iter().map(recall));
        let at_hand = |address: Address<'_>| {
            self.early_loads()
                .find(|load| load.address.index == address.index)
                .map(|load| load.element())
        };
        let is_computed = |id| self.recipe.computed.contains(&id);
        lines.extend(mapper.compute(&self.position("line", "lane"), is_computed, at_hand));
        let kept = self.recipe.computed.iter().filter(|&&id| self.staged.is_held(id));
        lines.extend(kept.map(|&id| format!("{} = {};", held(id), temporary(id))));
        if self.pass.stores {
            lines.extend(mapper.keep_lane("lane"));
        }
        lines
    }

    fn state(&self, fold: ValueId) -> String {
        let slot = if self.staged.mapper.kernel.scans() { "turn * ROWS + row" } else { "row" };
        format!("{}.{}[{slot}]", self.states, field(fold))
    }

    fn accumulate(&self, fold: ValueId) -> Vec<String> {
        let (reducer, state) = (self.staged.instance(fold).name(), self.state(fold));
        let operands = self.staged.mapper.kernel.operands(fold);
        let [x, y] = [operands[0], operands[operands.len() - 1]].map(temporary);
        let column = if self.staged.teams.is_across { "column" } else { "column + lane" };
        let running = self.staged.is_held(fold).then(|| format!("{} = {state};", held(fold)));
        [format!("{state} = add_{reducer}({state}, {x}, {y}, {column});")]
            .into_iter()
            .chain(running)
            .collect()
    }

    fn store(&self) -> Vec<String> {
        let (mapper, address) = (self.staged.mapper, self.staged.mapper.store_address());
        if self.lane_stride(address) != Stride::One {
            return for_each(
                "lane",
                "WIDTH",
                mapper.store_lane(&self.position("line", "lane"), "lane"),
            );
        }
        let start = address.spell(&self.position("line", "0"));
        let store = |(output, dtype)| {
            format!("*(GLOBAL {} *)({output} + ({start})) = {output}_lanes.bits;", self.word(dtype))
        };
        mapper.outputs().map(store).collect()
    }
}

impl EarlyLoad<'_> {
    fn indices(&self) -> [&'static str; 2] {
        [if self.has_lines { "line" } else { "0" }, if self.has_lanes { "lane" } else { "0" }]
    }

    fn packet(&self) -> String {
        format!("load{}[turn][{}]", self.address.index, self.indices()[0])
    }

    fn element(&self) -> String {
        format!("{}.lane[{}]", self.packet(), self.indices()[1])
    }
}

fn held(id: ValueId) -> String {
    format!("held{}[turn][line][lane]", id.index())
}
