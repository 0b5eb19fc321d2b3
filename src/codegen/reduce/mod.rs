//! Fills the templates in `reduce/`: the kernel's outline, its states, and the values of its rows.

mod iteration;
mod tiles;

use super::address::{Address, Position};
use super::emit::{temporary, type_name};
use super::mapper::Mapper;
use super::parameter::{Parameter, Size};
pub use super::reducer::field;
use super::reducer::{Instance, States, finished};
use super::template::{Filled, Nest, Template, template};
use crate::error::Result;
use crate::ir::{Definition, KernelValue, Recipe, ReducePasses, ValueId};
use crate::schedule::{Neighbour, Teams};
use iteration::{Iteration, held};

/// The most words of each thread that go through shared memory at once.
const MAX_SHUFFLE_WORDS: usize = 16;

pub struct ReduceCode<'a> {
    pub mapper: &'a Mapper<'a>,
    pub teams: &'a Teams,
    pub reduce_passes: ReducePasses<'a>,
    /// One for each pass.
    pub recipes: Vec<Recipe>,
    /// The index of the kernel in its source file.
    kernel_index: usize,
    nest: Nest,
}

impl<'a> ReduceCode<'a> {
    pub fn new(mapper: &'a Mapper<'a>, teams: &'a Teams, kernel_index: usize) -> Self {
        let reduce_passes = ReducePasses::of(mapper.kernel);
        let recipes = reduce_passes.pass_recipes(teams.is_held || mapper.kernel.scans());
        Self { mapper, teams, reduce_passes, recipes, kernel_index, nest: Nest::default() }
    }

    /// The preprocessor constants that only these templates have.
    pub fn constants(&self) -> Vec<(&'static str, usize)> {
        let (teams, width, kernel) = (self.teams, self.mapper.schedule.width, self.mapper.kernel);
        let stretches = if kernel.scans() && teams.is_outer { 1 } else { teams.unroll };
        let slots = teams.rows(width) * if kernel.scans() { stretches } else { 1 };
        let bytes = |&id: &ValueId| {
            let (reducer, dtype) = kernel.reduction(id);
            reducer.state_size(dtype)
        };
        let most_bytes = self
            .reduce_passes
            .passes
            .iter()
            .map(|pass| pass.reductions.iter().map(bytes).sum())
            .max();
        vec![
            ("THREADS", self.mapper.schedule.group_size),
            ("IS_OUTER", teams.is_outer.into()),
            ("LINES", teams.lines),
            ("UNROLL_FACTOR", teams.unroll),
            ("STRETCHES", stretches),
            ("ROWS", teams.rows(width)),
            ("COLUMNS", teams.columns(width)),
            ("SHUFFLE_WORDS", (slots * most_bytes.unwrap_or(0) / 4).clamp(1, MAX_SHUFFLE_WORDS)),
            ("HELD", teams.is_held.into()),
            ("SPLIT", teams.is_split.into()),
            ("CHAINED", teams.is_chained.into()),
            ("TILE_ROWS", teams.tiling.map_or(1, |tiling| tiling.rows)),
        ]
    }

    /// `common` fills the macros that every template has.
    pub fn expand(&self, common: impl Fn(&str, &[&str]) -> Filled) -> Result<String> {
        let scans = self.mapper.kernel.scans();
        let template =
            if scans { template!("reduce/scan.h") } else { template!("reduce/kernel.h") };
        let text = template.expand(|name, arguments| {
            (common(name, arguments).or_else(|| self.fill(name, arguments)))
                .or_else(|| scans.then(|| self.fill_scan(name, arguments))?)
        });
        self.nest.finish(text)
    }

    /// The lines of a template that a macro stands for.
    pub fn nested(
        &self,
        template: Template,
        fill: impl Fn(&str, &[&str]) -> Filled,
    ) -> Vec<String> {
        self.nest.lines(template.expand(fill))
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let (kernel, block) = (self.mapper.kernel, self.block());
        let passes = 0..self.reduce_passes.passes.len();
        Some(match (name, arguments) {
            ("DEFINITIONS", []) => self.definitions(),
            ("FIND_POSITION", []) => self
                .nested(template!("reduce/position.h"), |name, arguments| {
                    self.fill(name, arguments)
                }),
            ("BLOCK", [number]) => vec![self.block_of(number)],
            ("FIND_BLOCK", []) => block.split(),
            ("BLOCK_ROW", []) => vec![block.coordinates[self.teams.row_axis].clone()],
            ("DECLARE_ROWS", []) => {
                let values = kernel.values().filter(|&(id, _)| self.reduce_passes.is_per_row(id));
                values
                    .map(|(id, value)| {
                        format!("{} {};", type_name(value.dtype), row_value(id, "ROWS"))
                    })
                    .collect()
            }
            ("DECLARE_HELD", []) => {
                let values = kernel.values().filter(|&(id, _)| self.is_held(id));
                let declare = |(id, value): (ValueId, &KernelValue)| {
                    let kind = match value.definition {
                        Definition::Scan { .. } => self.instance(id).name(),
                        _ => type_name(value.dtype),
                    };
                    format!("{kind} held{}[UNROLL_FACTOR][LINES][WIDTH];", id.index())
                };
                values.map(declare).collect()
            }
            ("ROWS", ["0"]) => self.rows(0),
            ("PASSES", []) => {
                passes.flat_map(|pass| [self.pass(pass), self.rows(pass + 1)]).flatten().collect()
            }
            ("STORE_ROW", []) => {
                let outputs = self.mapper.row_outputs().zip(&kernel.row_stores);
                let emit = |(output, &store)| {
                    let address = self.mapper.address(store).emit(&self.position("row", "0"));
                    format!("{output}[{address}] = {};", row_value(store.value, "row"))
                };
                outputs.map(emit).collect()
            }
            _ => return None,
        })
    }

    fn fill_scan(&self, name: &str, arguments: &[&str]) -> Filled {
        let scan = self.reduce_passes.passes[0].reductions[0];
        Some(vec![match (name, arguments) {
            ("TOTALS", []) => self.states(0),
            ("STATES", []) => self.states(1),
            ("FIELD", []) => field(scan),
            ("REDUCER", []) => self.instance(scan).name(),
            ("RUNNING", []) => held(scan),
            ("PREPEND", &[states, slot]) => {
                return Some(self.nested(
                    template!("reduce/prepend.h"),
                    |name, arguments| match name {
                        "BEFORE" => Some(vec![format!("{states}.{}[{slot}]", field(scan))]),
                        _ => self.fill_scan(name, arguments),
                    },
                ));
            }
            ("PREFETCH", []) => return Some(Iteration::prefetch(self)),
            ("ITERATION", &[pass, states]) => {
                return Some(Iteration::lines(self, pass.parse().ok()?, [states; 2]));
            }
            _ => return None,
        }])
    }

    /// The reducers, and the states of each pass.
    fn definitions(&self) -> Vec<String> {
        let reductions = self.reduce_passes.passes.iter().flat_map(|pass| &pass.reductions);
        let reducers =
            Instance::definitions(reductions.map(|&id| self.instance(id)), &self.nest).into_iter();
        let states = (0..self.reduce_passes.passes.len()).map(|pass| {
            self.nested(template!("reduce/states.h"), |name, arguments| {
                self.fill_pass(pass, name, arguments)
            })
        });
        let for_scan = |is_needed: bool, template| {
            is_needed
                .then(|| self.nested(template, |name, arguments| self.fill_scan(name, arguments)))
        };
        let levels = for_scan(
            self.teams.is_split && self.mapper.kernel.scans(),
            template!("reduce/levels.h"),
        );
        let chain = for_scan(self.teams.is_chained, template!("reduce/chain.h"));
        let packets = Some(self.packet_types()).filter(|types| !types.is_empty());
        let tiles = self.tiles_definition();
        Vec::from_iter(
            reducers.chain(states).chain(levels).chain(chain).chain(packets).chain(tiles),
        )
        .join(&String::new())
    }

    /// Declares the packet types through which the compiler knows that neighbouring loads are
    /// aligned.
    fn packet_types(&self) -> Vec<String> {
        let (kernel, mut types) = (self.mapper.kernel, Vec::new());
        for (slot, access) in kernel.loads() {
            let Some(load) = self
                .teams
                .neighbours
                .iter()
                .find(|load| load.access == access && load.alignment > 1)
            else {
                continue;
            };
            let name = type_name(kernel.inputs[slot]);
            types.push(format!(
                "typedef PACKET({name}, {}, u128) packet_{name}_{};",
                load.alignment, self.kernel_index
            ));
        }
        types.sort_unstable();
        types.dedup();
        types
    }

    fn pass(&self, pass: usize) -> Vec<String> {
        self.nested(template!("reduce/pass.h"), |name, arguments| {
            self.fill_pass(pass, name, arguments)
        })
    }

    fn fill_pass(&self, pass: usize, name: &str, arguments: &[&str]) -> Filled {
        // A scan's second set of states has a slot for each stretch too.
        let is_per_stretch = self.mapper.kernel.scans() && pass > 0;
        let (reductions, slots) = match is_per_stretch {
            true => (&self.reduce_passes.passes[0].reductions, "STRETCHES * ROWS"),
            false => (&self.reduce_passes.passes[pass].reductions, "ROWS"),
        };
        let each = |line: &dyn Fn(ValueId, String, String) -> String| {
            reductions.iter().map(|&id| line(id, self.instance(id).name(), field(id))).collect()
        };
        Some(match (name, arguments) {
            ("REDUCTION_COUNT", []) => vec![reductions.len().to_string()],
            ("ITERATION", &[iteration, subtotal]) => {
                Iteration::lines(self, pass, [iteration, subtotal])
            }
            ("JOIN", [subtotal, iteration, row]) => {
                let apart = reductions.iter().map(|&id| (self.instance(id), field(id)));
                let join = |(instance, field): (Instance, String)| {
                    let (subtotal, iteration) = (
                        format!("{subtotal}.{field}[{row}]"),
                        format!("{iteration}.{field}[{row}]"),
                    );
                    format!(
                        "{subtotal} = UNROLL_FACTOR * COLUMNS == 1 ? {iteration} : merge_{}({subtotal}, {iteration});",
                        instance.name()
                    )
                };
                apart.filter(|(instance, _)| !instance.reducer.prepares()).map(join).collect()
            }
            ("FINISH", [a]) => each(&|id, reducer, field| {
                let value =
                    finished(self.mapper.kernel, id, &reducer, &format!("{a}.{field}[row]"));
                format!("{} = {value};", row_value(id, "row"))
            }),
            _ => {
                let instances = reductions.iter().map(|&id| (id, self.instance(id))).collect();
                return States { name: self.states(pass), slots, instances }.fill(name, arguments);
            }
        })
    }

    /// Computes the per-row values that become available after this many passes.
    fn rows(&self, passes: usize) -> Vec<String> {
        let due = self.reduce_passes.row_values(passes);
        if due.is_empty() {
            return Vec::new();
        }
        let position = self.position("row", "0");
        let Recipe { given, .. } = self.reduce_passes.recipe(&due, |id| !due.contains(&id));
        let lines = (given.iter().map(|&id| self.recall(id, &row_value(id, "row"))))
            .chain(self.mapper.compute(
                &position,
                |id| due.contains(&id),
                |input, address| Some(self.element(input, address, &position)),
            ))
            .chain(due.iter().map(|&id| format!("{} = {};", row_value(id, "row"), temporary(id))));
        let lines = Vec::from_iter(lines);
        self.nested(template!("reduce/rows.h"), |name, _| {
            (name == "COMPUTE_ROW").then(|| lines.clone())
        })
    }

    /// Emits a load that has no guard.
    pub fn element(&self, input: Parameter, address: Address<'_>, position: &Position) -> String {
        let neighbour = self.teams.neighbours.iter().find(|load| load.access == address.id);
        let (Some(&Neighbour { leader, distance, alignment, .. }), Parameter::Input { dtype, .. }) =
            (neighbour, input)
        else {
            return format!("{input}[{}]", address.emit(position));
        };
        let start =
            format!("{input} + ({})", Address::of(self.mapper.kernel, leader).emit(position));
        match alignment {
            1 => format!("({start})[{distance}]"),
            _ => format!(
                "((GLOBAL const packet_{}_{} *)({start}))[{}].lane[{}]",
                type_name(dtype),
                self.kernel_index,
                distance / alignment,
                distance % alignment
            ),
        }
    }

    /// Declares the temporary of a value that was computed earlier, and is kept in `from`.
    pub fn recall(&self, id: ValueId, from: &str) -> String {
        self.mapper.define(id, &temporary(id), from)
    }

    /// Whether a pass keeps this value for a later one.
    pub fn is_held(&self, id: ValueId) -> bool {
        !self.reduce_passes.is_per_row(id)
            && self.recipes.iter().any(|recipe| recipe.given.contains(&id))
    }

    pub fn instance(&self, reduction: ValueId) -> Instance {
        let (reducer, dtype) = self.mapper.kernel.reduction(reduction);
        Instance { reducer, dtype, kernel_index: self.kernel_index }
    }

    fn states(&self, pass: usize) -> String {
        format!("states{pass}_{}", self.kernel_index)
    }

    fn block(&self) -> Position {
        Position::named("block", "at", 0..self.mapper.kernel.kept_rank)
    }

    fn column(&self) -> Position {
        Position::named("column", "at", self.mapper.kernel.kept_rank..self.mapper.kernel.rank)
    }

    /// The position in one of the block's rows, `past` elements after the step's column. A row past
    /// the edge is clamped to the last row.
    pub fn position(&self, row: &str, past: &str) -> Position {
        let (mut block, mut column, row_axis) = (self.block(), self.column(), self.teams.row_axis);
        block.coordinates[row_axis] = match self.teams.lines {
            1 => format!("(top + {row})"),
            _ => format!("min(top + {row}, row_count - 1)"),
        };
        let extent =
            |axis| if axis == row_axis { Size::RowCount { axis } } else { Size::Extent { axis } };
        let row_major =
            format!("({} * {} + column + {past})", block.ravel(extent), Size::ReduceLength);
        let last = column.coordinates.last_mut().expect("a reduction has an axis to reduce");
        *last = format!("({last} + {past})");
        Position {
            row_major,
            coordinates: [block.coordinates, column.coordinates].concat(),
            ..block
        }
    }

    /// Declares the coordinates of the step's column, if any address needs them.
    pub fn find_column(&self) -> Vec<String> {
        self.mapper.split(&self.column())
    }
}

pub fn row_value(id: ValueId, row: &str) -> String {
    format!("row{}[{row}]", id.index())
}
