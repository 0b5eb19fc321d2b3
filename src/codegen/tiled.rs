//! Fills the macros of `elementwise/tiled.h`, where a thread's lanes lie down a column of a tile.

use super::address::{Address, Position};
use super::emit::type_name;
use super::mapper::Mapper;
use super::parameter::Parameter;
use super::template::Filled;
use crate::ir::AccessId;
use crate::schedule::{StagedLoad, Tiles};

/// The lines for a macro, or `None` if there is no such macro with these arguments.
pub fn fill(mapper: &Mapper<'_>, tiles: &Tiles, name: &str, arguments: &[&str]) -> Filled {
    let tile = Position::named("(index_t)GROUP_ID", "tile", 0..mapper.kernel.rank);
    let last_axis = mapper.kernel.rank - 1;
    let at = |row: &str, column: &str| tile.in_tile(tiles.row_axis, row, column);
    let staged = tiles.staged.iter();
    Some(match (name, arguments) {
        ("FIND_TILE", []) => tile.split(),
        ("TILE_ROW", []) => vec![tile.coordinates[tiles.row_axis].clone()],
        ("TILE_COLUMN", []) => vec![tile.coordinates[last_axis].clone()],
        ("SHARE", [lengths]) => staged
            .map(|load| {
                format!("LOCAL({}, {}, {lengths});", type_name(load.dtype), stage(load.access))
            })
            .collect(),
        ("STAGE", [row, column, cell]) => staged
            .map(|&StagedLoad { slot, access, dtype }| {
                let address = Address::of(mapper.kernel, access).emit(&at(row, column));
                format!(
                    "{}{cell} = {}[{address}];",
                    stage(access),
                    Parameter::Input { slot, dtype }
                )
            })
            .collect(),
        ("RESULTS", [width]) => (mapper.outputs())
            .map(|(output, dtype)| format!("LANES({}, {width}) {output}_lanes;", type_name(dtype)))
            .chain(mapper.declare_placing(width))
            .collect(),
        ("COMPUTE", [row, column, cell, lane]) => {
            let from_stage = |_, address: Address<'_>| {
                let is_staged = tiles.staged.iter().any(|load| load.access == address.id);
                is_staged.then(|| format!("{}{cell}", stage(address.id)))
            };
            [mapper.compute(&at(row, column), |_| true, from_stage), mapper.keep_lane("", lane)]
                .concat()
        }
        ("STORE", [row, column, lane]) => (mapper.kernel.store_accesses().into_iter())
            .flat_map(|access| mapper.store_lane(access, &at(row, column), "", lane))
            .collect(),
        _ => return None,
    })
}

fn stage(access: AccessId) -> String {
    format!("stage{access}")
}
