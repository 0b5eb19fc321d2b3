//! Fills the templates in `matmul/portable/`.

use super::prologue::Packets;
use super::{SIDES, TileCode, sum_type};
use crate::codegen::emit::{self, word_name};
use crate::codegen::mapper::Mapper;
use crate::codegen::template::{Filled, Template, template};
use crate::error::Result;
use crate::schedule::{Panels, STATE_SKEW, pack};

pub struct PortableCode<'a> {
    tile: TileCode<'a>,
    panels: &'a Panels,
}

impl<'a> PortableCode<'a> {
    pub fn new(mapper: &'a Mapper<'a>, panels: &'a Panels, kernel_index: usize) -> Self {
        Self { tile: TileCode::new(mapper, kernel_index), panels }
    }

    /// The preprocessor constants that only `kernel.h` has.
    pub fn constants(&self) -> Vec<(String, usize)> {
        let Panels { config, fetches, cells, resident_groups, lines, .. } = *self.panels;
        let shared = [
            ("DEPTH", config.depth),
            ("SLICED_K", config.sliced_k),
            ("WARP_COLUMNS", config.warp_columns),
            ("RESIDENT", resident_groups),
            ("PACK", pack(sum_type(self.tile.mapper))),
            ("PANELS", cells.panels.iter().sum()),
            ("CELLS", cells.count),
            ("ROUND", cells.round),
            if self.panels.reduces { ("STATE_SKEW", STATE_SKEW) } else { ("LINES", lines) },
        ];
        let mut constants = Vec::from_iter(shared.map(|(name, count)| (name.into(), count)));
        for (side, prefix) in SIDES.into_iter().enumerate() {
            let (lines, fetch) = ([config.rows, config.columns][side], fetches[side]);
            let own = [
                ("LINES", lines),
                ("OWN", [config.thread_rows, config.thread_columns][side]),
                ("MEMBERS", config.members()[side]),
                ("IS_DEEP", fetch.is_deep.into()),
                ("WIDTH", fetch.width),
                ("FETCHES", config.fetch_counts(fetches)[side]),
                ("BASE", cells.panels[..side].iter().sum()),
                ("SKEW", cells.skews[side]),
            ];
            constants.extend(own.map(|(name, count)| (format!("{prefix}_{name}"), count)));
        }
        constants
    }

    /// `common` fills the macros that every template has.
    pub fn expand(&self, common: impl Fn(&str, &[&str]) -> Filled) -> Result<String> {
        self.tile.nest.finish(template!("matmul/portable/kernel.h").expand(|name, arguments| {
            common(name, arguments).or_else(|| self.fill(name, arguments))
        }))
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let nested = |template, words: &[(&str, &str)]| {
            self.tile.nest.expand(template, words, &|name, arguments| self.fill(name, arguments))
        };
        let for_each_side = |template, words: &[(&str, &str)]| {
            (0..SIDES.len()).flat_map(|side| self.for_side(side, template, words)).collect()
        };
        Some(match (name, arguments) {
            ("DECLARE", []) => for_each_side(template!("matmul/portable/declare.h"), &[]),
            ("FETCH", &[start, guard]) => {
                let template = |side: usize| match self.panels.fetches[side].is_computed {
                    true => template!("matmul/portable/compute.h"),
                    false => template!("matmul/portable/fetch.h"),
                };
                (0..SIDES.len())
                    .flat_map(|side| {
                        self.for_side(side, template(side), &[("START", start), ("GUARD", guard)])
                    })
                    .collect()
            }
            ("STASH", []) => for_each_side(template!("matmul/portable/stash.h"), &[]),
            ("READ", &[step]) => {
                for_each_side(template!("matmul/portable/read.h"), &[("STEP", step)])
            }
            ("MULTIPLY", &[packs]) if self.tile.element_type().is_complex() => {
                nested(template!("matmul/portable/multiply_complex.h"), &[("PACKS", packs)])
            }
            ("MULTIPLY", &[packs]) => {
                nested(template!("matmul/portable/multiply.h"), &[("PACKS", packs)])
            }
            ("EPILOGUE", []) if self.panels.reduces => {
                nested(template!("matmul/portable/reduce.h"), &[])
            }
            ("EPILOGUE", []) => {
                let unroll =
                    if self.panels.is_unrolled { "#pragma unroll" } else { "#pragma unroll 1" };
                nested(template!("matmul/portable/epilogue.h"), &[("UNROLL", unroll)])
            }
            _ => return self.tile.fill(name, arguments),
        })
    }

    fn for_side(&self, side: usize, template: Template, words: &[(&str, &str)]) -> Vec<String> {
        self.tile
            .nest
            .expand(template, words, &|name, arguments| self.fill_side(side, name, arguments))
    }

    fn fill_side(&self, side: usize, name: &str, arguments: &[&str]) -> Filled {
        let (tile, dtype) = (&self.tile, self.tile.element_type());
        Some(match (name, arguments) {
            ("WORD", []) => vec![word_name(dtype.size() * self.panels.fetches[side].width)],
            ("WIDEN", [element]) => vec![emit::cast(dtype, sum_type(tile.mapper), element)],
            ("ADDRESS", &[line, term]) => {
                vec![format!("{} + ({})", tile.input(side), tile.index(side, line, term))]
            }
            ("PROLOGUE", &[target]) => {
                let fetch = self.panels.fetches[side];
                let word = word_name(dtype.size() * fetch.width);
                let target = format!("{}_{target}[unrolled].bits", SIDES[side].to_lowercase());
                let packets =
                    Packets { is_deep: fetch.is_deep, width: fetch.width, are_lines_kept: false };
                tile.prologue(side, packets, &|name, arguments| {
                    let bits = match (name, arguments) {
                        ("MOVE", [is_loaded, source, padding]) => {
                            format!(
                                "{is_loaded} ? *(GLOBAL const {word} *){source} : {padding}.bits"
                            )
                        }
                        ("KEEP", [packet]) => format!("{packet}.bits"),
                        _ => return None,
                    };
                    Some(vec![format!("{target} = {bits};")])
                })
            }
            ("FIND_CELL", []) => self.for_side(side, template!("matmul/portable/position.h"), &[]),
            _ => return tile.fill_side(side, name, arguments),
        })
    }
}
