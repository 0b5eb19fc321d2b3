//! Fills the templates in `matmul/tensor/`.

use super::prologue::Packets;
use super::{SIDES, TileCode, sum_type};
use crate::codegen::address::Position;
use crate::codegen::emit::{type_name, word_name};
use crate::codegen::mapper::Mapper;
use crate::codegen::parameter::{Parameter, Size};
use crate::codegen::template::{Filled, Template, template};
use crate::codegen::{Constants, to_constants};
use crate::error::Result;
use crate::ir::DType;
use crate::schedule::{Instruction, Panel, SQUARE, TensorPanels, pack};

/// How many rows of tiles the jobs go down before they move to the next column.
const ROW_BLOCK: usize = 8;
/// The packets of a computed panel that a thread works on at once.
const MAX_UNROLLED_PACKETS: usize = 8;

pub struct TensorCode<'a> {
    tile: TileCode<'a>,
    panels: &'a TensorPanels,
    piece_type: DType,
}

impl<'a> TensorCode<'a> {
    pub fn new(mapper: &'a Mapper<'a>, panels: &'a TensorPanels, kernel_index: usize) -> Self {
        let tile = TileCode::new(mapper, kernel_index);
        let piece_type = panels.config.operands.piece_type(tile.element_type());
        Self { tile, panels, piece_type }
    }

    /// The constants and text of `pack.h`. `common` fills the macros that every template has.
    pub fn pack(&self, common: impl Fn(&str, &[&str]) -> Filled) -> (Constants, Result<String>) {
        let mut constants = self.piece_constants();
        constants.extend(to_constants([("SQUARE", SQUARE)]));
        for (prefix, panel) in SIDES.iter().zip(self.panels.panels) {
            constants.extend(to_constants([(
                format!("{prefix}_IS_TRANSPOSED"),
                usize::from(panel.is_transposed),
            )]));
        }
        let text = template!("matmul/tensor/pack.h").expand(|name, arguments| match name {
            "SQUARES" => {
                let packed = (0..SIDES.len()).filter(|&side| self.panels.panels[side].is_packed);
                let square = |side| self.for_side(side, template!("matmul/tensor/square.h"), &[]);
                Some(packed.flat_map(square).collect())
            }
            _ => common(name, arguments),
        });
        (constants, self.tile.nest.finish(text))
    }

    /// The constants and text of the instruction's `kernel.h`. `common` is as for `pack`.
    pub fn multiply(
        &self,
        common: impl Fn(&str, &[&str]) -> Filled,
    ) -> (Constants, Result<String>) {
        let kernel = self.by_instruction(
            template!("matmul/tensor/mma/kernel.h"),
            template!("matmul/tensor/wgmma/kernel.h"),
        );
        let text = kernel.expand(|name, arguments| {
            common(name, arguments).or_else(|| self.fill(name, arguments))
        });
        (self.constants(), self.tile.nest.finish(text))
    }

    fn piece_constants(&self) -> Constants {
        let pieces = self.panels.config.operands.pieces();
        to_constants([("PIECES", pieces.to_string()), ("piece_t", type_name(self.piece_type))])
    }

    fn constants(&self) -> Constants {
        let TensorPanels { config, panels, resident_groups, lines, chained_steps, .. } =
            *self.panels;
        let has_prologue = panels.iter().any(|own| own.is_computed);
        let (operands, sum_type) = (config.operands, sum_type(self.tile.mapper));
        let mut constants = self.piece_constants();
        constants.extend(to_constants([
            ("DEPTH", config.depth),
            ("STEP", operands.step()),
            ("STAGES", config.stages),
            ("STAGE_BYTES", config.stage_bytes(&panels)),
            ("CLUSTER", config.cluster),
            ("GATHERS", config.gathers.into()),
            ("IS_MOVED_IN", self.by_instruction(0, 1)),
            ("ROW_BLOCK", ROW_BLOCK),
            ("RESIDENT", resident_groups),
            ("BLOCKS", self.sum_count() / 4),
            ("EPILOGUE_OFFSET", config.epilogue_offset(&panels)),
            ("ROUND", config.round()),
            ("LINES", lines),
            ("PACK", pack(sum_type)),
        ]));
        let pack_width = self.tile.mapper.schedule.width.min(pack(sum_type));
        constants.extend(to_constants([("pack_t", word_name(pack_width * sum_type.size()))]));
        constants.extend(match config.instruction {
            Instruction::Mma => to_constants([
                ("SLICED_K", config.sliced_k.to_string()),
                ("MMA", format!("mma_{}", self.operand_name())),
                ("WORDS", if operands.is_double() { "1" } else { "2" }.into()),
                ("word_t", if operands.is_double() { type_name(sum_type) } else { "u32".into() }),
                ("IS_COMPLEX", u8::from(sum_type.is_complex()).to_string()),
            ]),
            Instruction::Wgmma => to_constants([
                ("CHAIN", chained_steps * operands.step()),
                ("WARPS", config.warps()),
                ("COPIED_BYTES", config.copied_bytes(&panels)),
                ("REGISTERS", config.borrowed_registers(has_prologue).unwrap_or(0)),
                ("HAS_PROLOGUE", has_prologue.into()),
            ]),
        });
        for (side, (prefix, panel)) in SIDES.iter().zip(panels).enumerate() {
            let own = [
                ("IS_LEFT", usize::from(side == 0)),
                ("IS_DEEP", panel.is_deep.into()),
                ("LINES", [config.rows, config.columns][side]),
                ("OWN", [config.warp_rows, config.warp_columns][side]),
                ("ROWS", panel.rows),
                ("COLUMNS", panel.columns),
                ("WIDTH", panel.width),
                ("IS_CACHED", panel.is_cached.into()),
                ("PITCH", panel.pitch),
                ("BASE", side * operands.pieces() * panels[0].bytes),
                ("BYTES", panel.bytes),
            ];
            constants
                .extend(to_constants(own.map(|(name, count)| (format!("{prefix}_{name}"), count))));
        }
        constants
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let nested = |template: Template, words: &[(&str, &str)]| {
            self.tile.nest.expand(template, words, &|name, arguments| self.fill(name, arguments))
        };
        let for_each_side = |template: Template, words: &[(&str, &str)]| {
            (0..SIDES.len()).flat_map(|side| self.for_side(side, template, words)).collect()
        };
        Some(match (name, arguments) {
            ("FIND_JOB", []) => nested(template!("matmul/tensor/job.h"), &[]),
            ("TILES_ACROSS", []) => {
                vec![Size::Extent { axis: self.tile.mapper.kernel.rank - 1 }.to_string()]
            }
            ("FETCH", &[start, stage]) => {
                let template = self.by_instruction(
                    template!("matmul/tensor/mma/fetch.h"),
                    template!("matmul/tensor/wgmma/fetch.h"),
                );
                let stored = (0..SIDES.len()).filter(|&side| !self.panels.panels[side].is_computed);
                stored
                    .flat_map(|side| {
                        self.for_side(side, template, &[("START", start), ("STAGE", stage)])
                    })
                    .collect()
            }
            ("COMPUTE_PANELS", &[start, stage]) => {
                let words = [
                    ("START", start),
                    ("STAGE", stage),
                    ("IS_SWIZZLED", self.by_instruction("false", "true")),
                ];
                self.computed_sides().flat_map(|side| self.compute_panel(side, &words)).collect()
            }
            ("KEEP_LINES", []) => {
                let sides = self.computed_sides().filter(|&side| self.packets(side).are_lines_kept);
                sides
                    .flat_map(|side| {
                        self.for_side(side, template!("matmul/tensor/wgmma/keep_lines.h"), &[])
                    })
                    .collect()
            }
            ("PREFETCH_MAPS", []) => self
                .panels
                .mapped_sides()
                .map(|side| format!("prefetch_map({});", Parameter::Map { side }))
                .collect(),
            ("READ", &[step]) => {
                for_each_side(template!("matmul/tensor/mma/read.h"), &[("WHICH", step)])
            }
            ("MULTIPLY", &[set]) => {
                nested(template!("matmul/tensor/mma/multiply.h"), &[("SET", set)])
            }
            ("MULTIPLY", []) => match self.panels.config.operands.pieces() {
                1 => nested(template!("matmul/tensor/wgmma/multiply.h"), &[]),
                _ => nested(template!("matmul/tensor/wgmma/multiply_pieces.h"), &[]),
            },
            ("WGMMA", &[sums, operator @ ("=" | "+="), left, right, term]) => {
                self.wgmma(sums, operator == "+=", [left, right], term)
            }
            ("GATHER", []) => nested(template!("matmul/tensor/gather.h"), &[]),
            ("SETTLE", []) => nested(template!("matmul/tensor/settle.h"), &[]),
            ("EPILOGUE", []) if self.panels.reduces => {
                nested(template!("matmul/tensor/reduce.h"), &[])
            }
            ("EPILOGUE", []) => nested(template!("matmul/tensor/epilogue.h"), &[]),
            _ => return self.tile.fill(name, arguments),
        })
    }

    fn for_side(&self, side: usize, template: Template, words: &[(&str, &str)]) -> Vec<String> {
        self.tile
            .nest
            .expand(template, words, &|name, arguments| self.fill_side(side, name, arguments))
    }

    fn packets(&self, side: usize) -> Packets {
        let Panel { is_deep, width, rows, columns, .. } = self.panels.panels[side];
        // Only the threads that don't multiply have the registers to spare.
        let are_lines_kept = self.by_instruction(false, true)
            && rows * columns / width <= MAX_UNROLLED_PACKETS * self.filling_threads()
            && self.tile.mapper.schedule.index_type == DType::U32;
        Packets { is_deep, width, are_lines_kept }
    }

    /// The threads that fill a computed panel.
    fn filling_threads(&self) -> usize {
        self.by_instruction(self.tile.mapper.schedule.group_size, 128)
    }

    fn computed_sides(&self) -> impl Iterator<Item = usize> {
        (0..SIDES.len()).filter(|&side| self.panels.panels[side].is_computed)
    }

    /// Fills one operand's panel from its prologue. The `words` are for `compute.h`.
    fn compute_panel(&self, side: usize, words: &[(&str, &str)]) -> Vec<String> {
        let (tile, panel) = (&self.tile, self.panels.panels[side]);
        let (packets, bytes) = (self.packets(side), self.piece_type.size() * panel.width);
        let pass = |is_padding: bool| {
            // The loop that pads is not unrolled, so it can't index registers.
            let packets =
                Packets { are_lines_kept: packets.are_lines_kept && !is_padding, ..packets };
            let how = |name: &str, arguments: &[&str]| {
                let store = |packet| format!("*({} *)cell = {packet}.bits;", word_name(bytes));
                Some(vec![match (name, arguments) {
                    ("MOVE", [is_loaded, _, padding]) if is_padding => {
                        format!("if (!{is_loaded}) {}", store(padding))
                    }
                    ("MOVE", [is_loaded, source, _]) => {
                        format!("start_copy<{bytes}, false>(cell, {source}, {is_loaded});")
                    }
                    ("KEEP", [packet]) => store(packet),
                    _ => return None,
                }])
            };
            tile.nest.expand(template!("matmul/tensor/compute.h"), words, &|name, arguments| {
                match name {
                    "UNROLL" => {
                        Some(vec![if is_padding { 1 } else { MAX_UNROLLED_PACKETS }.to_string()])
                    }
                    "PROLOGUE" => Some(tile.prologue(side, packets, &how)),
                    _ => self.fill_side(side, name, arguments),
                }
            })
        };
        let padding = tile.pads_with_others(side, packets).map(|condition| {
            let words = [("PADS_WITH_OTHERS", &*condition)];
            tile.nest.expand(template!("matmul/tensor/pad.h"), &words, &|_, _| Some(pass(true)))
        });
        [pass(false), padding.unwrap_or_default()].concat()
    }

    /// Fills the macros for one operand. Rows and columns are those of the operand's panel.
    fn fill_side(&self, side: usize, name: &str, arguments: &[&str]) -> Filled {
        let (kernel, panel) = (self.tile.mapper.kernel, self.panels.panels[side]);
        let lines = [Size::RowCount { axis: self.tile.matmul.row_axis }, Size::ColumnCount][side];
        let (height, length) =
            if panel.is_deep { (lines, Size::TermCount) } else { (Size::TermCount, lines) };
        let stored_index = |row, column| match panel.is_deep {
            true => self.tile.index(side, row, column),
            false => self.tile.index(side, column, row),
        };
        let stored = self.tile.matmul.operands()[side].stored();
        let batch_axes = Vec::from_iter(stored.into_iter().flat_map(|own| kernel.batch_axes(own)));
        Some(vec![match (name, arguments) {
            ("HEIGHT", []) => height.to_string(),
            ("LENGTH", []) => length.to_string(),
            ("STORED", &[row, column]) => {
                format!("{}[{}]", self.tile.input(side), stored_index(row, column))
            }
            ("SOURCE", []) if panel.is_packed => format!("((piece_t *){})", Parameter::Partials),
            ("SOURCE", []) => self.tile.input(side).to_string(),
            ("INDEX", &[row, column, piece]) if panel.is_packed => {
                let (offset, pitch) = (Size::PackedOffset { side }, Size::PackedPitch { side });
                let extent = |axis| Size::Extent { axis };
                let matrix = self.tile.position.ravel_along(batch_axes.iter().copied(), extent);
                format!(
                    "{offset} + (({matrix} * PIECES + {piece}) * {height} + {row}) * {pitch} + {column}"
                )
            }
            ("INDEX", &[row, column, _]) => stored_index(row, column),
            ("FILLERS", []) => self.filling_threads().to_string(),
            ("PACKETS", []) => (panel.rows * panel.columns / panel.width)
                .div_ceil(self.filling_threads())
                .to_string(),
            ("FIND_PACKET", []) => {
                return Some(self.for_side(side, template!("matmul/tensor/packet.h"), &[]));
            }
            ("DECLARE_PARTS" | "KEEP_PARTS", []) => {
                let [declarations, lines] = self.tile.kept_parts(
                    side,
                    self.packets(side),
                    &MAX_UNROLLED_PACKETS.to_string(),
                );
                return Some(if name == "KEEP_PARTS" { lines } else { declarations });
            }
            ("FIND_MATRIX", &[matrix]) => {
                return Some(unravel(matrix, &self.tile.position, &batch_axes));
            }
            _ => return self.tile.fill_side(side, name, arguments),
        }])
    }

    /// Emits a `wgmma` instruction, which `adds` to the sums or else replaces them. Its text must
    /// list every sum's register.
    fn wgmma(&self, sums: &str, adds: bool, [left, right]: [&str; 2], term: &str) -> Vec<String> {
        let (config, count) = (self.panels.config, self.sum_count());
        let listed =
            |item: &dyn Fn(usize) -> String| Vec::from_iter((0..count).map(item)).join(", ");
        let transposes = self.panels.panels.map(|panel| format!(", {}", u8::from(!panel.is_deep)));
        let words = [
            ("SHAPE", format!("m64n{}k{}", config.columns, config.operands.step())),
            ("TYPE", self.operand_name()),
            ("SUMS", listed(&|sum| format!("%{sum}"))),
            ("BINDINGS", listed(&|sum| format!("\"+f\"({sums}[{sum}])"))),
            ("LEFT", format!("%{count}")),
            ("RIGHT", format!("%{}", count + 1)),
            ("ADDS", u8::from(adds).to_string()),
            ("LEFT_PIECE", left.into()),
            ("RIGHT_PIECE", right.into()),
            ("TERM", term.into()),
            (
                "TRANSPOSES",
                if self.piece_type.size() == 2 { transposes.concat() } else { String::new() },
            ),
        ];
        let words = words.each_ref().map(|(name, word)| (*name, word.as_str()));
        self.tile.nest.expand(template!("matmul/tensor/wgmma/issue.h"), &words, &|_, _| None)
    }

    /// How many sums each thread holds.
    fn sum_count(&self) -> usize {
        self.panels.config.warp_rows * self.panels.config.warp_columns / 32
    }

    /// The name of the pieces' type in PTX.
    fn operand_name(&self) -> String {
        if self.piece_type == DType::F32 { "tf32".into() } else { self.piece_type.to_string() }
    }

    fn by_instruction<T>(&self, mma: T, wgmma: T) -> T {
        match self.panels.config.instruction {
            Instruction::Mma => mma,
            Instruction::Wgmma => wgmma,
        }
    }
}

/// Declares the coordinates of `position` along `axes`: the inverse of [`Position::ravel_along`].
fn unravel(position: &str, tile: &Position, axes: &[usize]) -> Vec<String> {
    let declare = |(index, &axis): (usize, &usize)| {
        let below = axes[index + 1..].iter().map(|&axis| format!(" / {}", Size::Extent { axis }));
        let wrap = (index > 0).then(|| format!(" % {}", Size::Extent { axis }));
        let steps = String::from_iter(below.chain(wrap));
        format!("const index_t {} = {position}{steps};", tile.coordinates[axis])
    };
    axes.iter().enumerate().map(declare).collect()
}
