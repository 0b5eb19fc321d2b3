//! Fills the templates in `windows/`, which reduce windows from a tile in local memory.

use super::address::Position;
use super::emit::{temporary, type_name};
use super::lines::for_each;
use super::mapper::Mapper;
use super::parameter::Size;
use super::reducer::{Instance, finished};
use super::template::{Filled, Nest, template};
use crate::error::Result;
use crate::ir::{Recipe, ReducePasses, ValueId};
use crate::schedule::WindowTiles;

pub struct WindowCode<'a> {
    mapper: &'a Mapper<'a>,
    tiles: &'a WindowTiles,
    passes: ReducePasses<'a>,
    /// The index of the kernel in its source file.
    kernel_index: usize,
    nest: Nest,
}

impl<'a> WindowCode<'a> {
    pub fn new(mapper: &'a Mapper<'a>, tiles: &'a WindowTiles, kernel_index: usize) -> Self {
        Self {
            mapper,
            tiles,
            passes: ReducePasses::of(mapper.kernel),
            kernel_index,
            nest: Nest::default(),
        }
    }

    /// The preprocessor constants that only these templates have.
    pub fn constants(&self) -> [(&'static str, usize); 10] {
        let (tiles, schedule) = (self.tiles, self.mapper.schedule);
        let (tile, cells) = (tiles.tile(schedule.width), tiles.cells(schedule.width));
        [
            ("THREADS", schedule.group_size),
            ("ROWS", tile[0]),
            ("COLUMNS", tile[1]),
            ("BLOCK_ROWS", tiles.block[0]),
            ("BLOCK_COLUMNS", tiles.block[1]),
            ("CELL_ROWS", cells[0]),
            ("CELL_COLUMNS", cells[1]),
            ("WHOLE", tiles.is_whole.into()),
            ("RESTAGES", (!self.has_one_block() || self.passes.passes.len() > 1).into()),
            ("UNROLLS_COLUMNS", tiles.unrolls_columns.into()),
        ]
    }

    /// `common` fills the macros that every template has.
    pub fn expand(&self, common: impl Fn(&str, &[&str]) -> Filled) -> Result<String> {
        let fill = |name: &str, arguments: &[&str]| {
            common(name, arguments).or_else(|| self.fill(name, arguments))
        };
        self.nest.finish(template!("windows/kernel.h").expand(fill))
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let (kernel, tile) = (self.mapper.kernel, self.tile());
        let reductions = || self.passes.passes.iter().flat_map(|pass| &pass.reductions).copied();
        Some(match (name, arguments) {
            ("DEFINITIONS", []) => {
                Instance::definitions(reductions().map(|id| self.instance(id)), &self.nest).concat()
            }
            ("SHARE", [length]) => (self.tiles.staged(kernel).into_iter())
                .map(|id| {
                    format!("LOCAL({}, {}, {length});", type_name(kernel[id].dtype), stage(id))
                })
                .collect(),
            ("FIND_TILE", []) => tile.split(),
            ("LENGTH", [side]) => vec![length_of(self.tiles.tile_axes(kernel)[side_of(side)?])],
            ("TILE", [side]) => {
                vec![coordinate(&tile, self.tiles.tile_axes(kernel)[side_of(side)?])]
            }
            ("DECLARE_RESULTS", [length]) => reductions()
                .map(|id| format!("{} {}{length};", type_name(kernel[id].dtype), result(id)))
                .collect(),
            ("PASSES", []) => {
                let expand = |pass| {
                    template!("windows/pass.h").expand(|name, own| self.fill_pass(pass, name, own))
                };
                (0..self.passes.passes.len())
                    .flat_map(|pass| self.nest.lines(expand(pass)))
                    .collect()
            }
            ("STORE", &[row, column, lane]) => {
                // Indices are checked even if no store needs them.
                let all =
                    (0..=self.passes.passes.len()).flat_map(|done| self.passes.row_values(done));
                let roots =
                    Vec::from_iter(all.chain(kernel.row_stores.iter().map(|own| own.value)));
                let mut position = self.position([row, column], ["0"; 2]);
                position.coordinates[kernel.kept_rank..].fill("0".into());
                let stores =
                    self.mapper.row_outputs().zip(&kernel.row_stores).map(|(output, &store)| {
                        format!(
                            "{output}[{}] = {};",
                            self.mapper.address(store).emit(&position),
                            temporary(store.value)
                        )
                    });
                let recipe = self.passes.recipe(&roots, |_| false);
                self.compute(&recipe, &position, ["", lane]).into_iter().chain(stores).collect()
            }
            _ => return None,
        })
    }

    fn fill_pass(&self, pass: usize, name: &str, arguments: &[&str]) -> Filled {
        let (kernel, own, window_axes) =
            (self.mapper.kernel, &self.passes.passes[pass], self.tiles.window_axes);
        let slides = |id: &ValueId| self.tiles.slides[id.index()];
        let of_tap = self.passes.recipe(&own.roots, |id| slides(&id));
        let staged = Vec::from_iter(of_tap.given.iter().copied().filter(slides));
        let each = |lines: &dyn Fn(ValueId, usize, String) -> Vec<String>| {
            own.reductions
                .iter()
                .flat_map(|&id| lines(id, id.index(), self.instance(id).name()))
                .collect()
        };
        Some(match (name, arguments) {
            ("WINDOW", [side]) => vec![length_of(window_axes[side_of(side)?])],
            ("BLOCK", [side]) => vec![coordinate(&self.block(), window_axes[side_of(side)?])],
            ("BLOCK_COUNT", []) if self.has_one_block() => vec!["1".into()],
            ("BLOCK_COUNT", []) => {
                vec![Size::WindowBlockCount { kept_rank: kernel.kept_rank }.to_string()]
            }
            ("FIND_BLOCK", []) => self.block().split(),
            // A sliding value is the same at a cell's own first tap as at any other tap that reaches the cell.
            ("COMPUTE_CELL", &[row, column]) => {
                let recipe = self.passes.recipe(&staged, |_| false);
                self.compute(&recipe, &self.position([row, column], ["0"; 2]), [""; 2])
            }
            ("STAGE", [cell]) => staged
                .iter()
                .map(|&id| format!("{}{cell} = {};", stage(id), temporary(id)))
                .collect(),
            ("DECLARE", [states]) => each(&|_, index, reducer| {
                let start = format!("{states}{index}[lane] = start_{reducer}();");
                [
                    vec![format!("{reducer} {states}{index}[WIDTH];")],
                    for_each("lane", "WIDTH", vec![start, "AFTER_COPY;".into()]),
                ]
                .concat()
            }),
            ("ACCUMULATE", &[row, column, tap_row, tap_column, cell, states, lane]) => {
                let position = self.position([row, column], [tap_row, tap_column]);
                let adds: Vec<_> = each(&|id, index, _| {
                    vec![self.add(id, &format!("{states}{index}[{lane}]"), &position)]
                });
                [self.compute(&of_tap, &position, [cell, lane]), adds].concat()
            }
            ("MERGE", [total, part, lane]) => each(&|_, index, reducer| {
                let [total, part] = [total, part].map(|own| format!("{own}{index}[{lane}]"));
                vec![format!("{total} = block == 0 ? {part} : merge_{reducer}({total}, {part});")]
            }),
            ("FINISH", [total, lane]) => each(&|id, index, reducer| {
                let value = finished(kernel, id, &reducer, &format!("{total}{index}[{lane}]"));
                vec![format!("{}[{lane}] = {value};", result(id))]
            }),
            _ => return None,
        })
    }

    /// Declares a recipe's temporaries. It is given the staged values of a `cell`, and the results of a `lane`.
    fn compute(
        &self,
        recipe: &Recipe,
        position: &Position,
        [cell, lane]: [&str; 2],
    ) -> Vec<String> {
        let recall = |&id: &ValueId| {
            let from = if self.tiles.slides[id.index()] {
                stage(id) + cell
            } else {
                format!("{}[{lane}]", result(id))
            };
            self.mapper.define(id, &temporary(id), &from)
        };
        let computed =
            self.mapper.compute(position, |id| recipe.computed.contains(&id), |_, _| None);
        recipe.given.iter().map(recall).chain(computed).collect()
    }

    /// Adds the tap at this position to a reduction's state.
    fn add(&self, id: ValueId, state: &str, position: &Position) -> String {
        let (kernel, instance) = (self.mapper.kernel, self.instance(id));
        let (name, operands) = (instance.name(), kernel.operands(id));
        let [x, y] = [operands[0], operands[operands.len() - 1]].map(temporary);
        let sum = if instance.reducer.prepares() {
            format!("add_{name}(prepare_{name}({state}, {x}, size_{name}({x})), {x}, {y}, 0)")
        } else if instance.reducer.returns_index() {
            // The taps come out of order, and only a merge gives a tie to the earlier one.
            let is_blocked = |axis| self.tiles.window_axes.contains(&Some(axis));
            let length =
                |axis| if is_blocked(axis) { Size::Length { axis } } else { Size::Extent { axis } };
            let index = position.ravel_along(kernel.kept_rank..kernel.rank, length);
            format!("merge_{name}({state}, add_{name}(start_{name}(), {x}, {y}, {index}))")
        } else {
            format!("add_{name}({state}, {x}, {y}, 0)")
        };
        format!("{state} = {sum};")
    }

    fn has_one_block(&self) -> bool {
        let kernel = self.mapper.kernel;
        self.tiles.is_whole
            && kernel.rank - kernel.kept_rank == self.tiles.window_axes.iter().flatten().count()
    }

    fn instance(&self, reduction: ValueId) -> Instance {
        let (reducer, dtype) = self.mapper.kernel.reduction(reduction);
        Instance { reducer, dtype, kernel_index: self.kernel_index }
    }

    fn tile(&self) -> Position {
        Position::named("(index_t)GROUP_ID", "tile", 0..self.mapper.kernel.kept_rank)
    }

    fn block(&self) -> Position {
        Position::named("block", "block", self.mapper.kernel.kept_rank..self.mapper.kernel.rank)
    }

    /// The position in the tile and the block that has these rows and columns, of the result and of the tap.
    fn position(&self, result: [&str; 2], tap: [&str; 2]) -> Position {
        let mut coordinates = [self.tile().coordinates, self.block().coordinates].concat();
        let axes =
            self.tiles.tile_axes(self.mapper.kernel).into_iter().chain(self.tiles.window_axes);
        for (axis, at) in axes.zip(result.into_iter().chain(tap)) {
            axis.into_iter().for_each(|axis| coordinates[axis] = at.into());
        }
        Position { row_major: String::new(), coordinates, first_axis: 0, along_sums: None }
    }
}

fn side_of(name: &str) -> Option<usize> {
    ["rows", "columns"].iter().position(|&own| own == name)
}

fn length_of(axis: Option<usize>) -> String {
    axis.map_or("1".into(), |axis| Size::Length { axis }.to_string())
}

fn coordinate(position: &Position, axis: Option<usize>) -> String {
    axis.map_or("0".into(), |axis| position.coordinates[axis - position.first_axis].clone())
}

fn stage(id: ValueId) -> String {
    format!("stage{}", id.index())
}

fn result(reduction: ValueId) -> String {
    format!("result{}", reduction.index())
}
