//! Copies each load that is contiguous across a launch's rows, as a transposed input is, to a
//! row-major buffer that fits the cache. It does so a tile at a time, as the blocks reach it.

use std::ops::Range;

use ndexpr_simd::streaming::CACHE_LINE;
use ndexpr_simd::{by_size, streaming};

use super::walk::{address_at, coordinates_of};
use crate::backend::Bindings;
use crate::ir::{AccessId, LaunchSizes};
use crate::schedule::{StagedLoad, Tiles};

/// Columns that are transposed together. They are few, since they may all fall in one cache set.
const COLUMNS_AT_ONCE: usize = 4;
const PREFETCHED_COLUMNS: isize = 16;

/// One thread's staged tile. It sees the launch as a matrix: a row is all the positions that follow
/// one another without a step along the tiles' row axis.
pub struct Staging<'a> {
    tiles: &'a Tiles,
    sizes: &'a LaunchSizes,
    buffer: *mut u8,
    row_length: usize,
    /// The most columns that the next tile may have.
    pub most_columns: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    /// Where the current block starts in the tile.
    cell: [usize; 2],
}

/// The memory that a thread needs to stage these tiles.
pub fn buffer_bytes(tiles: &Tiles) -> usize {
    tiles.staged.iter().map(|load| tiles.rows * pitch(tiles, load)).sum()
}

/// Bytes from one row of a staged tile to the next. A cache line of padding spreads the rows over
/// the cache's sets.
fn pitch(tiles: &Tiles, load: &StagedLoad) -> usize {
    (tiles.columns * load.dtype.size()).next_multiple_of(CACHE_LINE) + CACHE_LINE
}

impl<'a> Staging<'a> {
    /// `buffer` has room for [`buffer_bytes`].
    pub fn new(tiles: &'a Tiles, sizes: &'a LaunchSizes, buffer: *mut u8) -> Self {
        let (row_length, most_columns) = (sizes.count_after(tiles.row_axis), tiles.columns);
        Self {
            tiles,
            sizes,
            buffer,
            row_length,
            most_columns,
            rows: 0..0,
            columns: 0..0,
            cell: [0; 2],
        }
    }

    /// Starts a block at the position `first`, with a new tile if the last one lacks it. Returns the
    /// most positions that the block may have.
    ///
    /// # Safety
    /// The position is within the launch, which the bindings cover.
    pub unsafe fn start_block(&mut self, first: usize, bindings: &Bindings) -> usize {
        let (row, column) = (first / self.row_length, first % self.row_length);
        if !self.rows.contains(&row) || !self.columns.contains(&column) {
            let axis_end = (row + 1).next_multiple_of(self.sizes.extents[self.tiles.row_axis]);
            self.rows = row..axis_end.min(row + self.tiles.rows);
            self.columns = column..self.row_length.min(column + self.most_columns);
            // SAFETY: the tile is within the launch.
            self.loads().for_each(|(load, buffer)| unsafe { self.fill(load, buffer, bindings) });
        }
        self.cell = [row - self.rows.start, column - self.columns.start];
        self.columns.end - column
    }

    /// The current block of the load with this `access`, if it is staged.
    pub fn block(&self, access: AccessId) -> Option<*const u8> {
        let (load, buffer) = self.loads().find(|(load, _)| load.access == access)?;
        let [row, column] = self.cell;
        Some(buffer.wrapping_add(row * pitch(self.tiles, load) + column * load.dtype.size()))
    }

    /// Each staged load, with its part of the buffer.
    fn loads(&self) -> impl Iterator<Item = (&StagedLoad, *mut u8)> {
        self.tiles.staged.iter().scan(self.buffer, |next, load| {
            let own = *next;
            *next = own.wrapping_add(self.tiles.rows * pitch(self.tiles, load));
            Some((load, own))
        })
    }

    unsafe fn fill(&self, load: &StagedLoad, buffer: *mut u8, bindings: &Bindings) {
        let Self { tiles, sizes, .. } = self;
        let (strides, size) = (&sizes.strides[load.access], load.dtype.size());
        let steps =
            [strides.axis_strides[tiles.row_axis], strides.row_stride()].map(|own| own as isize);
        let mut column = self.columns.start;
        // An address moves in equal steps only along the last axis.
        while column < self.columns.end {
            let corner = coordinates_of(self.rows.start * self.row_length + column, &sizes.extents);
            let len =
                (sizes.row_length() - corner[sizes.last_axis()]).min(self.columns.end - column);
            // SAFETY: the run is part of the tile, which is within the input and fits the buffer.
            unsafe {
                let base = bindings.inputs[load.slot.index()].host_address();
                let from = base.add(address_at(&corner, strides) as usize * size);
                let to = buffer.add((column - self.columns.start) * size);
                by_size!(
                    size,
                    transpose(from, steps, [self.rows.len(), len], to, pitch(tiles, load))
                );
            }
            column += len;
        }
    }
}

/// Reads a matrix down its columns, and writes it to rows that are `pitch` bytes apart.
///
/// # Safety
/// There is a `T` at each of the matrix's steps from `corner`, and `buffer` has room for its rows.
unsafe fn transpose<T: Copy>(
    corner: *const u8,
    [down, across]: [isize; 2],
    [rows, columns]: [usize; 2],
    buffer: *mut u8,
    pitch: usize,
) {
    let cell = |row: usize, column: usize| {
        corner.cast::<T>().wrapping_offset(row as isize * down + column as isize * across)
    };
    let transpose_columns = |columns: Range<usize>| {
        for column in columns.clone() {
            let lowest = cell(if down > 0 { 0 } else { rows - 1 }, column);
            let ahead = lowest.wrapping_offset(across.wrapping_mul(PREFETCHED_COLUMNS));
            streaming::prefetch(ahead.cast(), rows * size_of::<T>());
        }
        for row in 0..rows {
            for column in columns.clone() {
                // SAFETY: the cell is in the matrix.
                unsafe { *buffer.add(row * pitch).cast::<T>().add(column) = *cell(row, column) };
            }
        }
    };
    let even = columns - columns % COLUMNS_AT_ONCE;
    (0..even)
        .step_by(COLUMNS_AT_ONCE)
        .for_each(|first| transpose_columns(first..first + COLUMNS_AT_ONCE));
    transpose_columns(even..columns);
}
