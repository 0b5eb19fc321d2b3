//! Fills `reduce/iteration.h`, where a thread takes its next positions through one pass.

use super::{Staged, field, row_value};
use crate::codegen::address::{Address, Position};
use crate::codegen::emit::{store_packet, temporary, type_name, word_name};
use crate::codegen::lines::for_each;
use crate::codegen::object::MappedObject;
use crate::codegen::parameter::Parameter;
use crate::codegen::template::{Filled, template};
use crate::ir::{Access, DType, Definition, Pass, Recipe, Stride, ValueId};

pub struct Batch<'a> {
    staged: &'a Staged<'a>,
    pass: &'a Pass,
    recipe: &'a Recipe,
    /// The variable that it adds to, if its pass folds or scans.
    states: &'a str,
    /// The same for the folds that [prepare](crate::ir::Reducer::prepares).
    prepared_states: &'a str,
}

/// A load that depends on no other value, and so can be made ahead of its use.
struct PlainLoad<'a> {
    input: Parameter,
    address: Address<'a>,
    dtype: DType,
    /// Where it is one, the schedule has seen to it that packets are aligned.
    lane_stride: Stride,
    /// Whether it waits for its turn: it is in the cache, and registers are full of held values.
    is_late: bool,
}

impl<'a> Batch<'a> {
    fn new(staged: &'a Staged<'a>, pass: usize, [states, prepared_states]: [&'a str; 2]) -> Self {
        let (pass, recipe) = (&staged.stages.passes[pass], &staged.recipes[pass]);
        Self { staged, pass, recipe, states, prepared_states }
    }

    pub fn lines(staged: &'a Staged<'a>, pass: usize, states: [&'a str; 2]) -> Vec<String> {
        let batch = Self::new(staged, pass, states);
        staged
            .nested(template!("reduce/iteration.h"), |name, arguments| batch.fill(name, arguments))
    }

    /// Asks the cache for what the first pass loads at a column.
    pub fn prefetch(staged: &'a Staged<'a>) -> Vec<String> {
        let (batch, position) = (Self::new(staged, 0, [""; 2]), staged.position("0", "0"));
        let ask = |load: PlainLoad<'_>| {
            format!("prefetch_line({} + ({}));", load.input, load.address.spell(&position))
        };
        staged.find_column().into_iter().chain(batch.plain_loads().map(ask)).collect()
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let stores = || self.staged.mapper.outputs().filter(|_| self.pass.stores);
        Some(match name {
            "DECLARE_LOADS" => self.plain_loads().map(|load| self.declare(&load)).collect(),
            "DECLARE_KEPT" => {
                self.preparing_folds().flat_map(|fold| self.declare_kept(fold)).collect()
            }
            "ADD_KEPT" => self.preparing_folds().flat_map(|fold| self.add_kept(fold)).collect(),
            "FIND_COLUMN" => self.staged.find_column(),
            "LOAD" => {
                let due = self.plain_loads().filter(|load| load.is_late == (arguments == ["late"]));
                due.flat_map(|load| self.load(&load)).collect()
            }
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

    fn plain_loads(&self) -> impl Iterator<Item = PlainLoad<'a>> {
        let Staged { mapper, stages, .. } = self.staged;
        let holds = self.recipe.given.iter().any(|&id| !stages.is_per_row(id));
        self.recipe.computed.iter().filter_map(move |&id| match mapper.objects[id.index()] {
            MappedObject::Array { input, address, guard: None }
                if address.access.terms().is_empty() =>
            {
                let is_shared = (0..mapper.kernel.kept_rank)
                    .all(|axis| self.stride(address, axis) == Stride::Zero);
                let (dtype, lane_stride) = (mapper.kernel[id].dtype, self.lane_stride(address));
                Some(PlainLoad { input, address, dtype, lane_stride, is_late: holds && is_shared })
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

    fn declare(&self, load: &PlainLoad<'_>) -> String {
        let kind = match load.lane_stride {
            Stride::One => self.packet(load.dtype),
            _ => format!("LANES({}, WIDTH)", type_name(load.dtype)),
        };
        format!("{kind} load{}[TURNS][LINES];", load.address.index)
    }

    /// The compiler sees which lines and lanes have the same address, and loads it once.
    fn load(&self, load: &PlainLoad<'_>) -> Vec<String> {
        let PlainLoad { input, address, dtype, lane_stride, .. } = *load;
        if lane_stride != Stride::One {
            let element = self.staged.element(input, address, &self.position("line", "lane"));
            return for_each("lane", "WIDTH", vec![format!("{} = {element};", load.element())]);
        }
        let (word, start) = (self.word(dtype), address.spell(&self.position("line", "0")));
        vec![format!("{}.bits = *(GLOBAL const {word} *)({input} + ({start}));", load.packet())]
    }

    fn compute(&self) -> Vec<String> {
        let Staged { mapper, stages, .. } = self.staged;
        let recall = |&id: &ValueId| {
            self.staged.recall(
                id,
                &match mapper.kernel[id].definition {
                    _ if stages.is_per_row(id) => row_value(id, "row"),
                    Definition::Scan { .. } => {
                        format!("finish_{}({})", self.staged.instance(id).name(), held(id))
                    }
                    _ => held(id),
                },
            )
        };
        let mut lines = Vec::from_iter(self.recipe.given.iter().map(recall));
        let at_hand = |_, address: Address<'_>| {
            self.plain_loads()
                .find(|load| load.address.index == address.index)
                .map(|load| load.element())
        };
        let is_computed = |id| self.recipe.computed.contains(&id);
        lines.extend(mapper.compute(&self.position("line", "lane"), is_computed, at_hand));
        let kept = self.recipe.computed.iter().filter(|&&id| self.staged.is_held(id));
        lines.extend(kept.map(|&id| format!("{} = {};", held(id), temporary(id))));
        if self.pass.stores {
            lines.extend(mapper.keep_lane("", "lane"));
        }
        lines
    }

    fn state(&self, fold: ValueId) -> String {
        let slot =
            if self.staged.mapper.kernel.scans() { "turn % STRETCHES * ROWS + row" } else { "row" };
        format!("{}.{}[{slot}]", self.states, field(fold))
    }

    fn accumulate(&self, fold: ValueId) -> Vec<String> {
        let (reducer, state) = (self.staged.instance(fold).name(), self.state(fold));
        let operands = self.staged.mapper.kernel.operands(fold);
        let [x, y] = [operands[0], operands[operands.len() - 1]].map(temporary);
        if self.staged.instance(fold).reducer.prepares() {
            let (kept, largest) = (kept(fold), largest(fold));
            return vec![
                format!("{kept} = {x};"),
                format!("{largest} = max({largest}, size_{reducer}({x}));"),
            ];
        }
        let column = if self.staged.teams.is_across { "column" } else { "column + lane" };
        let running = self.staged.is_held(fold).then(|| format!("{} = {state};", held(fold)));
        [format!("{state} = add_{reducer}({state}, {x}, {y}, {column});")]
            .into_iter()
            .chain(running)
            .collect()
    }

    /// Those that keep their operands until the batch has computed them all.
    fn preparing_folds(&self) -> impl Iterator<Item = ValueId> {
        self.pass
            .folds
            .iter()
            .copied()
            .filter(|&fold| self.staged.instance(fold).reducer.prepares())
    }

    fn declare_kept(&self, fold: ValueId) -> [String; 2] {
        let (dtype, index) = (self.staged.instance(fold).dtype, fold.index());
        [
            format!("{dtype} kept{index}[TURNS][LINES][WIDTH];"),
            format!("u32 largest{index}[ROWS] = {{ 0 }};"),
        ]
    }

    fn add_kept(&self, fold: ValueId) -> Vec<String> {
        self.staged.nested(template!("reduce/kept.h"), |name, _| {
            Some(vec![match name {
                "STATE" => format!("{}.{}[row]", self.prepared_states, field(fold)),
                "TYPE" => self.staged.instance(fold).dtype.to_string(),
                "REDUCER" => self.staged.instance(fold).name(),
                "KEPT" => kept(fold),
                "LARGEST" => largest(fold),
                _ => return None,
            }])
        })
    }

    fn store(&self) -> Vec<String> {
        let (mapper, address) = (self.staged.mapper, self.staged.mapper.store_address());
        if self.lane_stride(address) != Stride::One {
            return for_each(
                "lane",
                "WIDTH",
                mapper.store_lane(&self.position("line", "lane"), "", "lane"),
            );
        }
        let start = address.spell(&self.position("line", "0"));
        let store = |(output, dtype)| {
            let packet = format!("{output}_lanes");
            store_packet(&format!("{output} + ({start})"), &packet, dtype, mapper.schedule.width)
        };
        mapper.outputs().map(store).collect()
    }
}

impl PlainLoad<'_> {
    fn packet(&self) -> String {
        format!("load{}[turn][line]", self.address.index)
    }

    fn element(&self) -> String {
        format!("{}.lane[lane]", self.packet())
    }
}

pub fn held(id: ValueId) -> String {
    format!("held{}[turn][line][lane]", id.index())
}

fn kept(fold: ValueId) -> String {
    format!("kept{}[turn][line][lane]", fold.index())
}

fn largest(fold: ValueId) -> String {
    format!("largest{}[row]", fold.index())
}
