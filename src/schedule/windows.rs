//! How a GPU reduces windows that slide along its results.
//!
//! In `x.windows([3, 3]).sum_axis([2, 3])`, the result at `(i, j)` reads `x` at `(i + p, j + q)`. A value that
//! depends only on those two sums *slides*. A group computes it once for each cell of its tile and of the *halo*
//! around that, into local memory. Each position within a window is a *tap*.

use super::{GROUP_SIZE, Grid, MAX_UNROLLED_COST};
use crate::ir::{
    Access, Definition, Kernel, LaunchSizes, Limits, MIN_SLIDING_LENGTH, ReducePasses, Strides,
    ValueId,
};

/// A tile's columns, if it has several rows.
const COLUMNS: usize = 64;
const MIN_ROWS: usize = 8;
/// The results for each thread, from the most to the fewest.
const WIDTHS: [usize; 4] = [8, 4, 2, 1];
/// The taps of a block are one chain of additions, whose error grows with its length.
const MAX_TAPS: usize = 128;
/// A window with no longer side is one block, and has a kernel of its own. All others share a few.
const MAX_WHOLE_SIDE: usize = 16;
const BLOCK_ROWS: usize = 8;
/// What a tap of a variance costs.
const PREPARING_COST: u32 = 24;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WindowTiles {
    /// A tile spans the last kept axis, and the one before it if this is set.
    pub has_rows: bool,
    /// The reduced axis that slides along a tile's rows, and that which slides along its columns.
    pub window_axes: [Option<usize>; 2],
    /// The rows and columns of the taps that are staged together. A large window is several such *blocks*.
    pub block: [usize; 2],
    /// Whether one block covers those two axes exactly.
    pub is_whole: bool,
    pub unrolls_columns: bool,
    /// Whether each value slides, and changes from one tap to the next.
    pub slides: Vec<bool>,
}

impl WindowTiles {
    /// Also returns the results for each thread. `None` if nothing slides, or tiles would leave the device idle.
    pub(super) fn choose(
        kernel: &Kernel,
        sizes: &LaunchSizes,
        limits: &Limits,
    ) -> Option<(Self, usize, Grid)> {
        let (last, extents) = (kernel.kept_rank - 1, &sizes.extents);
        if !kernel.has_reduction()
            || kernel.scans()
            || !kernel.stores.is_empty()
            || kernel.accesses.contains(&Access::Dense)
            || limits.max_group_size < GROUP_SIZE
            || extents[last] < MIN_SLIDING_LENGTH
        {
            return None;
        }
        let partner = |kept: usize, taken: Option<usize>| {
            let follows = |axis: usize, own: &Strides| {
                own.axis_strides[axis] == own.axis_strides[kept] && own.axis_strides[axis] != 0
            };
            let mut others =
                (kernel.kept_rank..kernel.rank).rev().filter(|&axis| Some(axis) != taken);
            others.find(|&axis| {
                extents[axis] > 1 && sizes.strides.iter().any(|own| follows(axis, own))
            })
        };
        let (has_rows, along_columns) =
            (last > 0 && extents[last - 1] >= MIN_ROWS, partner(last, None));
        let window_axes =
            [has_rows.then(|| partner(last - 1, along_columns)).flatten(), along_columns];
        let slides = sliding_values(kernel, sizes, window_axes);

        let sides = window_axes.map(|axis| axis.map_or(1, |axis| extents[axis]));
        let is_whole = sides[0].max(sides[1]) <= MAX_WHOLE_SIDE && sides[0] * sides[1] <= MAX_TAPS;
        let block = match window_axes {
            _ if is_whole => sides,
            [None, _] => [1, MAX_TAPS / 2],
            [_, None] => [MAX_WHOLE_SIDE, 1],
            _ => [BLOCK_ROWS, MAX_TAPS / BLOCK_ROWS],
        };
        let mut tiles =
            Self { has_rows, window_axes, block, is_whole, unrolls_columns: false, slides };
        let (staged, tap_cost) = (tiles.staged(kernel), tiles.tap_cost(kernel));
        let cell_bytes = staged.iter().map(|&id| kernel[id].dtype.size()).sum::<usize>();
        let code = |width: usize| width * block[0] * tap_cost;
        let fits = |&width: &usize| {
            tiles.cells(width).iter().product::<usize>() * cell_bytes <= limits.local_bytes
                && (width == 1
                    || code(width) <= MAX_UNROLLED_COST
                        && tiles.tile_count(kernel, sizes, width) >= limits.compute_units)
        };
        let width = WIDTHS.into_iter().find(fits).filter(|_| !staged.is_empty())?;
        tiles.unrolls_columns = is_whole && code(width) * block[1] <= MAX_UNROLLED_COST;
        // Few long windows are better shared among the threads of a team.
        let count = tiles.tile_count(kernel, sizes, width);
        (count >= limits.compute_units || sizes.reduce_length <= MAX_TAPS).then(|| {
            let grid =
                Grid::plain(tiles.grid(kernel, sizes, width), count.saturating_mul(GROUP_SIZE));
            (tiles, width, grid)
        })
    }

    /// The kept axes along a tile's rows and its columns.
    pub fn tile_axes(&self, kernel: &Kernel) -> [Option<usize>; 2] {
        [self.has_rows.then(|| kernel.kept_rank - 2), Some(kernel.kept_rank - 1)]
    }

    /// The rows and columns of results in a tile.
    pub fn tile(&self, width: usize) -> [usize; 2] {
        if self.has_rows {
            [GROUP_SIZE / COLUMNS * width, COLUMNS]
        } else {
            [1, GROUP_SIZE * width]
        }
    }

    /// The same with the halo.
    pub fn cells(&self, width: usize) -> [usize; 2] {
        [0, 1].map(|side| self.tile(width)[side] + self.block[side] - 1)
    }

    /// The sliding values that the taps of any pass read.
    pub fn staged(&self, kernel: &Kernel) -> Vec<ValueId> {
        let passes = ReducePasses::of(kernel);
        let roots = Vec::from_iter(passes.passes.iter().flat_map(|pass| &pass.roots).copied());
        let given = passes.recipe(&roots, |id| self.slides[id.index()]).given;
        given.into_iter().filter(|id| self.slides[id.index()]).collect()
    }

    fn tap_cost(&self, kernel: &Kernel) -> usize {
        let passes = ReducePasses::of(kernel);
        let costs =
            kernel.values().filter(|&(id, _)| !self.slides[id.index()]).map(|(id, value)| {
                match value.definition.reducer() {
                    Some(reducer) if reducer.prepares() => PREPARING_COST,
                    Some(_) => 1,
                    None => match value.definition {
                        Definition::Apply { op, .. } if !passes.is_per_row(id) => {
                            op.cost(value.dtype)
                        }
                        _ => 0,
                    },
                }
            });
        costs.sum::<u32>() as usize
    }

    /// The tiles along each kept axis, and the blocks along each reduced one.
    fn grid(&self, kernel: &Kernel, sizes: &LaunchSizes, width: usize) -> Vec<usize> {
        let mut grid = sizes.extents.clone();
        let axes = self.tile_axes(kernel).into_iter().chain(self.window_axes);
        for (axis, length) in axes.zip(self.tile(width).into_iter().chain(self.block)) {
            axis.into_iter().for_each(|axis| grid[axis] = grid[axis].div_ceil(length));
        }
        grid
    }

    fn tile_count(&self, kernel: &Kernel, sizes: &LaunchSizes, width: usize) -> usize {
        self.grid(kernel, sizes, width)[..kernel.kept_rank].iter().product()
    }
}

fn sliding_values(
    kernel: &Kernel,
    sizes: &LaunchSizes,
    window_axes: [Option<usize>; 2],
) -> Vec<bool> {
    let pairs = || {
        (window_axes.iter().zip([2, 1]))
            .filter_map(|(&axis, back)| Some((axis?, kernel.kept_rank - back)))
    };
    let (mut follows, mut moves) = (Vec::<bool>::new(), Vec::<bool>::new());
    for (id, value) in kernel.values() {
        let strides = value.definition.access().map(|access| &sizes.strides[access].axis_strides);
        let operands = kernel.operands(id);
        follows.push(
            value.definition.reducer().is_none()
                && strides.is_none_or(|own| pairs().all(|(axis, kept)| own[axis] == own[kept]))
                && operands.iter().all(|own| follows[own.index()]),
        );
        moves.push(
            strides.is_some_and(|own| pairs().any(|(axis, _)| own[axis] != 0))
                || operands.iter().any(|own| moves[own.index()]),
        );
    }
    follows.into_iter().zip(moves).map(|(follows, moves)| follows && moves).collect()
}
