//! When a launch is cut into tiles, and into which.

use super::GROUP_SIZE;
use crate::ir::{AccessId, DType, Definition, InputId, Kernel, LaunchSizes};

/// Rows and columns for staging on a GPU, the fastest first.
const STAGED_SHAPES: [[usize; 2]; 3] = [[64, 64], [32, 64], [32, 32]];
/// What OpenCL promises a work-group.
const SHARED_BYTES: usize = 32 << 10;
/// Along a shorter axis, most of a staged tile would be idle.
const MIN_STAGED_EXTENT: usize = 32;
/// An unstaged tile gives each thread up to this many rows.
const ROWS_PER_THREAD: usize = 8;
const UNALIGNED_COLUMNS: usize = 128;
const MIN_UNALIGNED_ROWS: usize = 16;
/// What a thread that reads several arrays should load from them in all.
const BYTES_PER_THREAD: usize = 32;
/// Narrower elements can't fill the bus one at a time, so they are stored in packets if they can be.
const MIN_UNPACKED_SIZE: usize = 4;

/// A CPU's tile reads a few cache lines from each column, and stays in the L2 cache.
const CACHED_SHAPE: [usize; 2] = [64, 256];
/// A tile that must take whole rows may spill to the last cache.
const MAX_CACHED_BYTES: usize = 4 << 20;
const MAX_CACHED_LOADS: usize = 4;
/// Fewer positions stay in the cache in any order.
const MIN_CACHED_COUNT: usize = 1 << 14;

/// Rectangles that span the last axis and one other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tiles {
    pub row_axis: usize,
    pub rows: usize,
    pub columns: usize,
    pub staged: Vec<StagedLoad>,
}

/// A load that is contiguous down a tile's columns, as a transposed array is. It is read in that
/// order into shared memory, or on the CPU into a cache-sized tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StagedLoad {
    pub slot: InputId,
    pub access: AccessId,
    pub dtype: DType,
}

impl Tiles {
    pub(super) fn unstaged(row_axis: usize, rows: usize, columns: usize) -> Self {
        Self { row_axis, rows, columns, staged: Vec::new() }
    }

    pub(super) fn for_gpu(
        kernel: &Kernel,
        sizes: &LaunchSizes,
        packet_width: usize,
    ) -> Option<Self> {
        let Some((row_axis, mut staged)) = crosswise_loads(kernel, sizes) else {
            return Self::for_unaligned_rows(kernel, sizes, packet_width);
        };
        let row_count = sizes.extents[row_axis];
        if row_count < MIN_STAGED_EXTENT {
            let rows = row_count.next_power_of_two().min(ROWS_PER_THREAD);
            let tiles = Self::unstaged(row_axis, rows, GROUP_SIZE);
            return (sizes.row_length() >= GROUP_SIZE).then_some(tiles);
        }
        loop {
            let bytes: usize = staged.iter().map(|load| load.dtype.size()).sum();
            let fits = |[rows, columns]: &[usize; 2]| (rows + 1) * columns * bytes <= SHARED_BYTES;
            if let Some([rows, columns]) = STAGED_SHAPES.into_iter().find(fits) {
                return Some(Self { row_axis, rows, columns, staged });
            }
            staged.pop();
        }
    }

    /// Where packets would seldom be aligned, or a stencil reads each row several times, threads
    /// that walk down columns need neither packets nor a division for each element.
    fn for_unaligned_rows(
        kernel: &Kernel,
        sizes: &LaunchSizes,
        packet_width: usize,
    ) -> Option<Self> {
        let row_axis = kernel.rank.checked_sub(2)?;
        let rows = GROUP_SIZE / UNALIGNED_COLUMNS * rows_per_thread(kernel, sizes, row_axis);
        let columns = UNALIGNED_COLUMNS;
        let is_large =
            sizes.extents[row_axis] >= MIN_UNALIGNED_ROWS && sizes.row_length() >= columns;
        let is_wide = kernel.moved_types().all(|dtype| dtype.size() >= MIN_UNPACKED_SIZE);

        let along_rows = sizes.strides.iter().filter(|strides| strides.row_stride() == 1);
        let pitches = along_rows.map(|strides| strides.axis_strides[row_axis].unsigned_abs());
        let is_unaligned = (pitches.chain([sizes.row_length() as u64]))
            .any(|pitch| !pitch.is_multiple_of(packet_width as u64));
        let rereads = kernel.loads().count() > kernel.inputs.len();
        let tiles = Self::unstaged(row_axis, rows, columns);
        (is_large && (is_wide || !kernel.stores_densely()) && (is_unaligned || rereads))
            .then_some(tiles)
    }

    pub fn for_cpu(kernel: &Kernel, sizes: &LaunchSizes) -> Option<Self> {
        let (row_axis, mut staged) = crosswise_loads(kernel, sizes)?;
        staged.truncate(MAX_CACHED_LOADS);
        let [rows, columns] = CACHED_SHAPE;
        let pays = !staged.is_empty() && sizes.count >= MIN_CACHED_COUNT;
        pays.then_some(Self { row_axis, rows, columns, staged })
    }

    /// Gives a CPU's tiles these `columns`, and up to so many `rows` that the last cache holds them.
    pub(super) fn reshape(&mut self, columns: usize, rows: usize) {
        let row_bytes = columns * self.staged.iter().map(|load| load.dtype.size()).sum::<usize>();
        (self.rows, self.columns) =
            (self.rows.min(rows).min(MAX_CACHED_BYTES / row_bytes), columns);
    }

    pub fn area(&self) -> usize {
        self.rows * self.columns
    }

    /// How many tiles there are along each axis.
    pub fn grid(&self, sizes: &LaunchSizes) -> Vec<usize> {
        let mut grid = sizes.extents.clone();
        grid[self.row_axis] = grid[self.row_axis].div_ceil(self.rows);
        grid[sizes.last_axis()] = sizes.row_length().div_ceil(self.columns);
        grid
    }

    pub fn count(&self, sizes: &LaunchSizes) -> usize {
        self.grid(sizes).iter().product()
    }
}

/// The axis along which some load is contiguous, if the kernel's rows are long and cut across it.
/// Also returns the loads that are contiguous along that axis and depend on no other value.
fn crosswise_loads(kernel: &Kernel, sizes: &LaunchSizes) -> Option<(usize, Vec<StagedLoad>)> {
    let axis_of = |access: AccessId| {
        sizes.strides[access]
            .crosswise_axis()
            .filter(|_| kernel.accesses[access].terms().is_empty())
    };
    let axis = kernel.loads().find_map(|(_, access)| axis_of(access))?;
    let staged = kernel.values().filter_map(|(_, value)| match value.definition {
        Definition::Load { slot, access, guard: None } if axis_of(access) == Some(axis) => {
            Some(StagedLoad { slot, access, dtype: value.dtype })
        }
        _ => None,
    });
    (sizes.row_length() >= MIN_STAGED_EXTENT).then(|| (axis, staged.collect()))
}

/// A thread that reads one array takes many rows, to keep enough loads in flight. With more arrays
/// that needs fewer rows, and memory is quicker when all threads stay within a few rows of each.
fn rows_per_thread(kernel: &Kernel, sizes: &LaunchSizes, row_axis: usize) -> usize {
    let spans_tiles = |access: AccessId| {
        sizes.strides[access].row_stride() != 0 && sizes.strides[access].axis_strides[row_axis] != 0
    };
    let is_streamed = |slot| kernel.loads().any(|(own, access)| own == slot && spans_tiles(access));
    let streamed = kernel.inputs.entries().filter(|&(slot, _)| is_streamed(slot));
    match streamed.map(|(_, dtype)| dtype.size()).sum() {
        0..=8 => ROWS_PER_THREAD,
        bytes => 1 << (BYTES_PER_THREAD / bytes).max(1).ilog2(),
    }
}
