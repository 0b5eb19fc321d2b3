//! The tiles of an element-wise launch that loads a transposed input.

use std::ops::Range;

use super::walk::{Coordinates, coordinates_of};
use crate::ir::LaunchSizes;
use crate::schedule::Tiles;

/// One of a launch's tiles, cut short at its edges.
pub struct Tile {
    pub corner: Coordinates,
    row_axis: usize,
    /// How many matrices it spans. If there are several, it has all of each.
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Tile {
    pub fn at(number: usize, grid: &[usize], tiles: &Tiles, sizes: &LaunchSizes) -> Self {
        let (mut corner, row_axis) = (coordinates_of(number, grid), tiles.row_axis);
        let mut locate_along = |axis: usize, length: usize| {
            corner[axis] *= length;
            length.min(sizes.extents[axis] - corner[axis])
        };
        let (rows, columns) =
            (locate_along(row_axis, tiles.rows), locate_along(sizes.last_axis(), tiles.columns));
        Self { corner, row_axis, batch: 1, rows, columns }
    }

    /// The row-major positions of one of its rows.
    pub fn row(&self, row: usize, sizes: &LaunchSizes) -> Range<usize> {
        let append = |above: usize, (axis, extent): (usize, &usize)| {
            above * extent + self.corner[axis] + if axis == self.row_axis { row } else { 0 }
        };
        let start = sizes.extents.iter().enumerate().fold(0, append);
        start..start + self.columns
    }

    /// The tile's positions as ranges: one for each row, or a single one if the rows are adjacent.
    pub fn runs(&self, sizes: &LaunchSizes) -> impl Iterator<Item = Range<usize>> {
        let are_joined =
            self.columns == sizes.row_length() && self.row_axis + 1 == sizes.last_axis();
        let rows = if are_joined { self.rows } else { 1 };
        let starts = (0..self.rows).step_by(rows).map(|row| self.row(row, sizes).start);
        starts.map(move |start| start..start + self.batch * rows * self.columns)
    }
}
