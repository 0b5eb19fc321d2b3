//! Fills the macros with which a matmul's tile is reduced, and the kernel that merges the tiles' states.

use super::TileCode;
use crate::codegen::address::Position;
use crate::codegen::emit::temporary;
use crate::codegen::flat::Lanes;
use crate::codegen::mapper::Mapper;
use crate::codegen::parameter::Size;
use crate::codegen::reducer::{Instance, States, field, finished};
use crate::codegen::template::{Filled, template};
use crate::error::Result;
use crate::ir::{ReducePasses, ValueId};

/// The text of `merge_states.h`. `common` fills the macros that every template has.
pub fn merge_states(
    mapper: &Mapper<'_>,
    index: usize,
    common: impl Fn(&str, &[&str]) -> Filled,
) -> Result<String> {
    let tile = TileCode::new(mapper, index);
    tile.nest.finish(template!("matmul/merge_states.h").expand(|name, arguments| {
        match (name, arguments) {
            ("FINISH_ROW", &[row, states]) => Some(tile.finish_row(row, states)),
            _ => common(name, arguments).or_else(|| tile.fill_reducing(name, arguments)),
        }
    }))
}

impl TileCode<'_> {
    pub(super) fn fill_reducing(&self, name: &str, arguments: &[&str]) -> Filled {
        let (kernel, states) = (self.mapper.kernel, self.states());
        let (row_axis, last_axis) = (self.matmul.row_axis, kernel.rank - 1);
        let at = |row, column| self.position.in_tile(row_axis, row, column);
        Some(match (name, arguments) {
            ("DEFINITIONS" | "IN_STRIPE", []) if !kernel.has_reduction() => Vec::new(),
            ("DEFINITIONS", []) => {
                let mut all =
                    Instance::definitions(states.instances.iter().map(|own| own.1), &self.nest);
                for own in [template!("reduce/states.h"), template!("matmul/keep_states.h")] {
                    all.push(
                        self.nest.expand(own, &[], &|name, arguments| states.fill(name, arguments)),
                    );
                }
                all.join(&String::new())
            }
            ("IN_STRIPE", []) => {
                vec![format!(" + launch * {} * RIGHT_LINES", Size::Extent { axis: last_axis })]
            }
            ("LINE", &[row]) => vec![at(row, "0").ravel_in_tiles(0..last_axis, row_axis)],
            ("ACCUMULATE", &[own, row, column, lane, is_inside]) => {
                let index = at(row, column).ravel_in_tiles(kernel.kept_rank..kernel.rank, row_axis);
                let mut lines = Lanes::aligned(self.mapper, at(row, column)).compute("", lane);
                for &(id, instance) in &states.instances {
                    let (reducer, state) = (instance.name(), format!("{own}.{}[0]", field(id)));
                    let operands = kernel.operands(id);
                    let [x, y] = [operands[0], operands[operands.len() - 1]].map(temporary);
                    let ready = match instance.reducer.prepares() {
                        true => format!("prepare_{reducer}({state}, {x}, size_{reducer}({x}))"),
                        false => state.clone(),
                    };
                    // A select, unlike a branch, lets the work of all the sums overlap.
                    let added = format!("add_{reducer}({ready}, {x}, {y}, {index} + {lane})");
                    lines.push(format!("const {reducer} added{id} = {added};"));
                    lines.push(format!("{state} = {is_inside} ? added{id} : {state};"));
                }
                lines
            }
            _ => return states.fill(name, arguments),
        })
    }

    fn states(&self) -> States {
        let (kernel, kernel_index) = (self.mapper.kernel, self.kernel_index);
        let instance = |id: ValueId| {
            let (reducer, dtype) = kernel.reduction(id);
            (id, Instance { reducer, dtype, kernel_index })
        };
        States {
            name: format!("states_{kernel_index}"),
            slots: "1",
            instances: kernel.reductions().map(instance).collect(),
        }
    }

    /// Computes and stores the values of a row, from its merged states.
    fn finish_row(&self, row: &str, states: &str) -> Vec<String> {
        let (mapper, kernel) = (self.mapper, self.mapper.kernel);
        let (mut position, passes) =
            (Position::named(row, "at", 0..kernel.kept_rank), ReducePasses::of(kernel));
        let mut lines = position.split();
        position.coordinates.resize(kernel.rank, "0".into());
        lines.extend(self.states().instances.into_iter().map(|(id, instance)| {
            let value =
                finished(kernel, id, &instance.name(), &format!("{states}.{}[0]", field(id)));
            mapper.define(id, &temporary(id), &value)
        }));
        let roots = Vec::from_iter(kernel.row_stores.iter().map(|own| own.value));
        let due = passes.recipe(&roots, |_| false).computed;
        lines.extend(mapper.compute(&position, |id| due.contains(&id), |_, _| None));
        lines.extend(mapper.row_outputs().zip(&kernel.row_stores).map(|(output, &store)| {
            format!(
                "{output}[{}] = {};",
                mapper.address(store).emit(&position),
                temporary(store.value)
            )
        }));
        lines
    }
}
