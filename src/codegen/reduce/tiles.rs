//! Fills `reduce/tiles.h`, and calls it wherever the order of blocks or of columns is tiled.

use std::ops::Range;

use super::ReduceCode;
use crate::codegen::parameter::{Divided, Size};
use crate::codegen::template::template;

impl ReduceCode<'_> {
    pub fn tiles_definition(&self) -> Option<Vec<String>> {
        let fill = |name: &str, _: &[&str]| (name == "TILED").then(|| vec![self.function()]);
        self.teams.tiling.map(|_| self.nested(template!("reduce/tiles.h"), fill))
    }

    /// The block that the team of this `number` takes.
    pub fn block_of(&self, number: &str) -> String {
        let kept_rank = self.mapper.kernel.kept_rank;
        self.tiled(number, 0..kept_rank, Size::BlockCount { kept_rank }, "1")
    }

    /// The column that a thread takes at this `step` along its row.
    pub fn column_at(&self, step: &str) -> String {
        let reduced = self.mapper.kernel.kept_rank..self.mapper.kernel.rank;
        self.tiled(step, reduced, Size::ReduceLength, "COLUMNS")
    }

    /// Reorders a row-major `index` over `axes`, if the tiles lie among those.
    fn tiled(&self, index: &str, axes: Range<usize>, count: Size, width: &str) -> String {
        let Some(tiling) = self.teams.tiling.filter(|tiling| axes.contains(&tiling.axis)) else {
            return index.into();
        };
        let later = tiling.axis + 1..axes.end;
        let row =
            later.clone().fold(index.into(), |rest: String, axis| Divided::Axis(axis).emit(&rest));
        let row_length = Vec::from_iter(later.map(|axis| Size::Extent { axis }.to_string()));
        format!("{}({index}, {row}, {}, {count}, {width})", self.function(), row_length.join(" * "))
    }

    fn function(&self) -> String {
        format!("tiled_{}", self.kernel_index)
    }
}
