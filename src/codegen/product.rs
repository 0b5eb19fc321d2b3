//! Fills the templates in `product/`.

use super::Constants;
use super::address::{Address, Position};
use super::flat::{self, Lanes};
use super::mapper::Mapper;
use super::parameter::Parameter;
use super::spelling::{self, type_name, word_name};
use super::template::{Filled, Nest, Template, template};
use crate::error::Result;
use crate::ir::{DType, Factor, Op, Product};
use crate::schedule::{Panels, pack};

/// The two factors, in the words of the templates.
const SIDES: [&str; 2] = ["LEFT", "RIGHT"];

/// Integers are summed without a sign, so that they wrap.
fn sum_type(mapper: &Mapper<'_>) -> DType {
    let (id, _) = mapper.kernel.product().expect("the kernel has a product");
    match mapper.kernel[id].dtype {
        DType::I32 => DType::U32,
        DType::I64 => DType::U64,
        other => other,
    }
}

/// The preprocessor constants of `merge.h`, which `kernel.h` has too.
pub fn sum_constants(mapper: &Mapper<'_>) -> Constants {
    let (dtype, schedule) = (sum_type(mapper), mapper.schedule);
    vec![
        ("THREADS".into(), schedule.group_size.to_string()),
        ("sum_t".into(), type_name(dtype)),
        ("sums_t".into(), word_name(dtype.size() * schedule.width)),
    ]
}

/// `common` fills the macros that every template has.
pub fn merge(mapper: &Mapper<'_>, common: impl Fn(&str, &[&str]) -> Filled) -> Result<String> {
    template!("product/merge.h").expand(|name, arguments| {
        common(name, arguments).or_else(|| flat::fill(mapper, true, name, arguments))
    })
}

pub struct Multiplier<'a> {
    mapper: &'a Mapper<'a>,
    panels: &'a Panels,
    product: Product,
    /// The group's place among the tiles.
    tile: Position,
    nest: Nest,
}

impl<'a> Multiplier<'a> {
    pub fn new(mapper: &'a Mapper<'a>, panels: &'a Panels) -> Self {
        let (_, product) = mapper.kernel.product().expect("the kernel has a product");
        let tile = Position::named("tile", "tile", 0..mapper.kernel.rank);
        Self { mapper, panels, product, tile, nest: Nest::default() }
    }

    /// The preprocessor constants that only `kernel.h` has.
    pub fn constants(&self) -> Vec<(String, usize)> {
        let Panels { blocking, fetches, cells, resident_groups, lines, .. } = *self.panels;
        let shared = [
            ("DEPTH", blocking.depth),
            ("SLICES", blocking.slices),
            ("WARP_COLUMNS", blocking.warp_columns),
            ("RESIDENT", resident_groups),
            ("PACK", pack(sum_type(self.mapper))),
            ("PANELS", cells.panels.iter().sum()),
            ("CELLS", cells.count),
            ("ROUND", cells.round),
            ("LINES", lines),
        ];
        let mut constants = Vec::from_iter(shared.map(|(name, count)| (name.into(), count)));
        for (side, prefix) in SIDES.into_iter().enumerate() {
            let (lines, fetch) = ([blocking.rows, blocking.columns][side], fetches[side]);
            let own = [
                ("LINES", lines),
                ("OWN", [blocking.thread_rows, blocking.thread_columns][side]),
                ("MEMBERS", blocking.members()[side]),
                ("IS_DEEP", fetch.is_deep.into()),
                ("WIDTH", fetch.width),
                ("TURNS", blocking.turns(fetches)[side]),
                ("BASE", cells.panels[..side].iter().sum()),
                ("SKEW", cells.skews[side]),
            ];
            constants.extend(own.map(|(name, count)| (format!("{prefix}_{name}"), count)));
        }
        constants
    }

    /// `common` fills the macros that every template has.
    pub fn expand(&self, common: impl Fn(&str, &[&str]) -> Filled) -> Result<String> {
        self.nest.finish(template!("product/kernel.h").expand(|name, arguments| {
            common(name, arguments).or_else(|| self.fill(name, arguments))
        }))
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        Some(match (name, arguments) {
            ("FIND_TILE", []) => self.tile.split(),
            ("TILE_ROW", []) => vec![self.tile.coordinates[self.product.row_axis].clone()],
            ("TILE_COLUMN", []) => vec![self.tile.coordinates.last()?.clone()],
            ("DECLARE", []) => self.for_each_side(template!("product/declare.h"), &[]),
            ("FETCH", &[start, guard]) => self
                .for_each_side(template!("product/fetch.h"), &[("START", start), ("GUARD", guard)]),
            ("STASH", []) => self.for_each_side(template!("product/stash.h"), &[]),
            ("READ", &[step]) => self.for_each_side(template!("product/read.h"), &[("STEP", step)]),
            ("MULTIPLY", &[packs]) => self.multiply(packs),
            ("EPILOGUE", []) => self.nest.lines(
                template!("product/epilogue.h")
                    .expand(|name, arguments| self.fill_epilogue(name, arguments)),
            ),
            _ => return None,
        })
    }

    /// A template once for each factor, where some macros stand for the `words` given.
    fn for_each_side(&self, template: Template, words: &[(&str, &str)]) -> Vec<String> {
        let expand = |side| {
            self.nest.lines(template.expand(|name, arguments| {
                let word = words.iter().find(|(known, _)| *known == name);
                word.map(|&(_, word)| vec![word.into()])
                    .or_else(|| self.fill_side(side, name, arguments))
            }))
        };
        (0..SIDES.len()).flat_map(expand).collect()
    }

    fn fill_side(&self, side: usize, name: &str, arguments: &[&str]) -> Filled {
        let Factor { slot, access } = [self.product.left, self.product.right][side];
        let (prefix, dtype) = (SIDES[side], self.mapper.kernel.inputs[slot]);
        Some(vec![match (name, arguments) {
            ("SIDE", []) => prefix.into(),
            ("SIDE", [constant]) if constant.starts_with(char::is_uppercase) => {
                format!("{prefix}_{constant}")
            }
            ("SIDE", [variable]) => format!("{}_{variable}", prefix.to_lowercase()),
            ("ELEMENT", []) => type_name(dtype),
            ("WORD", []) => word_name(dtype.size() * self.panels.fetches[side].width),
            ("WIDEN", [element]) => spelling::cast(dtype, sum_type(self.mapper), element),
            ("ADDRESS", &[line, term]) => {
                // Each factor ignores the other's line.
                let mut position = self.tile.in_tile(self.product.row_axis, line, line);
                position.coordinates.push(term.into());
                let address = Address::of(self.mapper.kernel, access).spell(&position);
                format!("{} + ({address})", Parameter::Input { slot, dtype })
            }
            ("PLACE", []) => {
                let place = template!("product/place.h");
                return Some(
                    self.nest.lines(
                        place.expand(|name, arguments| self.fill_side(side, name, arguments)),
                    ),
                );
            }
            _ => return None,
        }])
    }

    fn multiply(&self, packs: &str) -> Vec<String> {
        self.nest.lines(template!("product/multiply.h").expand(|name, arguments| match name {
            "PACKS" => Some(vec![packs.into()]),
            "MULTIPLY_ADD" => {
                let operands = Vec::from_iter(arguments.iter().map(|&operand| operand.into()));
                Some(vec![spelling::operation(Op::MulAdd, sum_type(self.mapper), &operands)])
            }
            _ => None,
        }))
    }

    fn fill_epilogue(&self, name: &str, arguments: &[&str]) -> Filled {
        let at = |row, column| self.tile.in_tile(self.product.row_axis, row, column);
        let lanes = |row, column| Lanes::aligned(self.mapper, at(row, column));
        Some(match (name, arguments) {
            ("UNROLL", []) => vec![
                if self.panels.is_unrolled { "#pragma unroll" } else { "#pragma unroll 1" }.into(),
            ],
            ("POSITION", &[row, column]) => vec![at(row, column).row_major],
            ("RESULTS", &[lengths]) => lanes("", "").declare_results(lengths),
            ("LOAD", &[row, column]) => lanes(row, column).load(),
            ("COMPUTE", &[row, column, which, lane]) => lanes(row, column).compute(which, lane),
            ("STORE", &[row, column, which]) => lanes(row, column).store(which),
            _ => return None,
        })
    }
}
