//! Emits what a thread does with one level: keeps its slices, shares them, and moves them to and from memory.

use super::super::emit::{real, store_packet, type_name, word_name};
use super::super::template::{Filled, Nest, Template, template};
use super::is_inside;
use crate::ir::DType;
use crate::schedule::wavefront::{Level, PerAxis, Wavefront};

pub struct LevelCode<'a> {
    wavefront: &'a Wavefront,
    number: usize,
    pub level: &'a Level,
    dtype: DType,
    /// The slices that a thread keeps.
    depth: usize,
    /// The rows and the columns that it keeps before its own, and after them.
    margins: [[usize; 2]; 2],
    nest: &'a Nest,
}

impl<'a> LevelCode<'a> {
    pub fn new(wavefront: &'a Wavefront, number: usize, nest: &'a Nest) -> Self {
        let uses = Vec::from_iter(wavefront.uses().filter(|(read, _)| read.level == number));
        let reach = |axis: usize, sign: isize| {
            uses.iter().map(|(read, _)| sign * read.shift[axis]).fold(0, isize::max).unsigned_abs()
        };
        let margins = [1, 2].map(|axis| [reach(axis, -1), reach(axis, 1)]);
        let depth = uses.iter().map(|&(_, age)| age).fold(0, usize::max) + 1;
        let level = &wavefront.levels[number];
        Self { wavefront, number, level, dtype: wavefront.dtype(level), depth, margins, nest }
    }

    pub fn is_shared(&self) -> bool {
        self.margins != [[0; 2]; 2]
    }

    pub fn saved_index(&self) -> Option<usize> {
        self.wavefront.saved_levels().position(|own| own == self.number)
    }

    /// Declares its local memory, if it needs any.
    pub fn share(&self) -> Option<String> {
        self.is_shared().then(|| {
            format!("LOCAL({}, shared{}, [WIDTH][THREADS]);", type_name(self.dtype), self.number)
        })
    }

    /// The cell that is so many steps old, and shifted by so many rows and columns from a lane's own.
    pub fn cell(&self, age: usize, [rows, columns]: [isize; 2], lane: &str) -> String {
        let [row, column] =
            [self.margins[0][0] as isize + rows, self.margins[1][0] as isize + columns];
        format!("level{}[{age}][{row}][{column} + {lane}]", self.number)
    }

    pub fn expand(&self, template: Template) -> Vec<String> {
        self.nest.lines(template.expand(|name, arguments| self.fill(name, arguments)))
    }

    fn fill(&self, name: &str, arguments: &[&str]) -> Filled {
        let (block, width) = (format!("block{}", self.level.block), self.wavefront.width);
        let ([rows, columns], word) = (self.margins, word_name(self.dtype.size() * width));
        let is_loaded = self.level.load.is_some();
        Some(vec![match (name, arguments) {
            ("MOVE", []) => return Some(self.expand(template!("wavefront/move.h"))),
            ("LEVEL", []) => format!("level{}", self.number),
            ("SHARED", []) => format!("shared{}", self.number),
            ("TYPE", []) => type_name(self.dtype),
            ("PACKET", []) => format!("PACKET({}, WIDTH, {word})", type_name(self.dtype)),
            ("WORD", []) => word,
            ("ZERO", []) => real(self.dtype, "0"),
            ("LAG", []) => self.level.lag.to_string(),
            ("DEPTH", []) => self.depth.to_string(),
            ("ROWS", []) => (rows[0] + 1 + rows[1]).to_string(),
            ("COLUMNS", []) => (columns[0] + width + columns[1]).to_string(),
            ("ABOVE", []) => rows[0].to_string(),
            ("LEFT", []) => columns[0].to_string(),
            ("OWN", [lane]) => self.cell(0, [0; 2], lane),
            ("HAS_HALO", []) => self.level.load?.has_halo.to_string(),
            ("IS_SAVED", []) => u8::from(self.saved_index().is_some()).to_string(),
            ("SAVED_INDEX", []) => self.saved_index().unwrap_or(0).to_string(),
            ("SPACING", [axis]) => self.spacings().get(axis.parse::<usize>().ok()?)?.to_string(),
            ("BLOCK", []) => block,
            ("BLOCK", [size]) => format!("{block}_{size}"),
            ("IS_WANTED", &[slice, row, column, lane]) => {
                self.is_wanted([slice, row, column], lane)
            }
            ("MOVE_PACKET", [at]) if is_loaded => {
                format!("packet.bits = *(GLOBAL const {word} *)({block} + ({at}));")
            }
            ("MOVE_PACKET", [at]) => {
                store_packet(&format!("{block} + ({at})"), "packet", self.dtype, width)
            }
            ("MOVE_LANE", [at, lane]) if is_loaded => {
                format!("packet.lane[{lane}] = {block}[{at}];")
            }
            ("MOVE_LANE", [at, lane]) => format!("{block}[{at}] = packet.lane[{lane}];"),
            _ => return None,
        }])
    }

    fn spacings(&self) -> PerAxis<usize> {
        self.wavefront.blocks[self.level.block].spacings
    }

    /// Whether a lane is loaded, or stored. An array may be a little smaller than the mesh.
    fn is_wanted(&self, cell: PerAxis<&str>, lane: &str) -> String {
        let inside = |&domain: &usize| is_inside(self.wavefront, domain, cell);
        let is_own = format!("(across + {lane} - COLUMNS_BEFORE < OWN_COLUMNS(step))");
        let Some(load) = self.level.load else {
            let domains = Vec::from_iter(self.level.stored.iter().map(inside));
            return format!("{is_own} & ({})", domains.join(" | "));
        };
        let [slice_pitch, row_pitch, end] = ["slice_pitch", "row_pitch", "end"]
            .map(|own| format!("block{}_{own}", self.level.block));
        let spacings = self.spacings();
        let [_, row, column] = [0, 1, 2].map(|axis| format!("{} / {}", cell[axis], spacings[axis]));
        let has_element = (0..3)
            .filter(|&axis| spacings[axis] > 1)
            .map(|axis| format!("({} % {} == 0)", cell[axis], spacings[axis]));
        let exists = format!(
            "({row} * {row_pitch} < {slice_pitch}) & ({column} < {row_pitch}) & (line + {column} < {end})"
        );
        let tests = [
            Some(format!("(is_interior | {exists})")),
            load.skipped.map(|own| format!("!{}", inside(&own))),
            (!load.has_halo).then_some(is_own),
        ];
        Vec::from_iter(tests.into_iter().flatten().chain(has_element)).join(" & ")
    }
}
