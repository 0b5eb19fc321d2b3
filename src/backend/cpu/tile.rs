//! Tiles a launch that loads a transposed input. Each tile of that input is first *staged*: copied
//! to a row-major buffer that fits the cache.

use std::ops::Range;

use ndexpr_simd::streaming;
use ndexpr_simd::streaming::CACHE_LINE;

use super::walk::{Coordinates, address_at, coordinates_of};
use crate::ir::{LaunchSizes, Strides};
use crate::schedule::Tiles;

/// Columns that are transposed together. They are few, since they may all fall in one cache set.
const COLUMNS_AT_ONCE: usize = 4;
const PREFETCHED_COLUMNS: isize = 16;

/// One of a launch's tiles, cut short at its edges.
pub struct Tile {
    pub corner: Coordinates,
    row_axis: usize,
    pub rows: usize,
    pub columns: usize,
}

/// Bytes from one row of a staged tile to the next. A cache line of padding spreads the rows over
/// the cache's sets.
pub fn pitch(tiles: &Tiles, element_size: usize) -> usize {
    tiles.columns * element_size + CACHE_LINE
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
        Self { corner, row_axis, rows, columns }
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
        (0..self.rows)
            .step_by(rows)
            .map(move |row| self.row(row, sizes).start..self.row(row + rows - 1, sizes).end)
    }
}

/// Reads a tile down its columns, and writes it to rows that are `pitch` bytes apart.
///
/// # Safety
/// `base` holds a `T` wherever `strides` puts one of the tile's positions, and `buffer` has room for
/// the tile's rows.
pub unsafe fn transpose<T: Copy>(
    tile: &Tile,
    strides: &Strides,
    base: *const u8,
    buffer: *mut u8,
    pitch: usize,
) {
    let (down, across) =
        (strides.axis_strides[tile.row_axis] as isize, strides.row_stride() as isize);
    let corner = base.cast::<T>().wrapping_offset(address_at(&tile.corner, strides) as isize);
    let cell = |row: usize, column: usize| {
        corner.wrapping_offset(row as isize * down + column as isize * across)
    };
    let transpose_columns = |columns: Range<usize>| {
        for column in columns.clone() {
            let lowest = cell(if down > 0 { 0 } else { tile.rows - 1 }, column);
            let ahead = lowest.wrapping_offset(across.wrapping_mul(PREFETCHED_COLUMNS));
            streaming::prefetch(ahead.cast(), tile.rows * size_of::<T>());
        }
        for row in 0..tile.rows {
            for column in columns.clone() {
                // SAFETY: the cell is in the tile.
                unsafe { *buffer.add(row * pitch).cast::<T>().add(column) = *cell(row, column) };
            }
        }
    };
    let even = tile.columns - tile.columns % COLUMNS_AT_ONCE;
    (0..even)
        .step_by(COLUMNS_AT_ONCE)
        .for_each(|first| transpose_columns(first..first + COLUMNS_AT_ONCE));
    transpose_columns(even..tile.columns);
}
