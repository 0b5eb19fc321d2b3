//! How a GPU runs a kernel that reduces or scans.
//!
//! A *team* of threads takes a *row block*, and a group of threads holds one or more teams. The
//! same few numbers cover every shape. Many short rows get small teams; a row that fits in its
//! team's registers stays there between passes; a longer one is read again; and if there are too
//! few rows to fill the device, each is cut into *splits* for several groups.

use super::unrolling::{Draft, Work};
use super::{GROUP_SIZE, Grid, Neighbour};
use crate::ir::{Kernel, LaunchSizes, Limits};

/// Rows in more groups than this are not split. The CUDA prelude counts arrivals for as many.
pub const MAX_SPLIT_GROUPS: usize = 512;
/// Many groups even out the end of a long launch; few have less to merge after a short one.
const MANY_GROUPS: usize = 2048;
const FEW_GROUPS: usize = 512;
/// Merging splits takes about as long as this many iterations of a dot product.
const MIN_ITERATIONS_TO_SPLIT: usize = 8;
const MIN_ITERATIONS_PER_SPLIT: usize = 2;
/// One group merges a row's splits alone.
const MAX_SPLITS_PER_MEMBER: usize = 16;

/// How teams take the rows. In each iteration, a thread loads `unroll` by `lines` packets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Teams {
    /// Whether a packet has one element from each of several rows, and not several from one.
    pub is_outer: bool,
    /// The kept axis along which the rows of a block lie.
    pub row_axis: usize,
    pub lines: usize,
    pub unroll: usize,
    /// Whether one iteration covers a row, so that values can stay in registers between passes.
    pub is_held: bool,
    pub is_split: bool,
    /// Whether the splits of a scan pass their totals on within one launch.
    pub is_chained: bool,
    /// Loads that share an address. Only used where arithmetic is the bound, and a packet is one
    /// element.
    pub neighbours: Vec<Neighbour>,
    pub tiling: Option<TiledOrder>,
}

/// An order of blocks or of columns that steps along `axis` first, for so many `rows`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TiledOrder {
    pub axis: usize,
    pub rows: usize,
}

impl Teams {
    /// Chooses the teams, the width of a packet, and the grid to launch.
    pub(super) fn choose(
        kernel: &Kernel,
        sizes: &LaunchSizes,
        limits: &Limits,
        group_size: usize,
    ) -> (Self, usize, Grid) {
        let work = Work::new(kernel, sizes, group_size);
        let Draft { mut teams, width, team_size } = work.draft();
        let mut extents = sizes.extents.clone();
        extents[teams.row_axis] = extents[teams.row_axis].div_ceil(teams.rows(width));
        let row_blocks: usize = extents[..kernel.kept_rank].iter().product();
        let groups_per_split = row_blocks.div_ceil(group_size / team_size);
        let iteration_length = team_size * teams.unroll * teams.columns(width);
        let iterations = sizes.reduce_length.div_ceil(iteration_length);

        // Where merging takes a second launch, it costs more than any few iterations.
        let weight = if limits.has_device_fence && !kernel.scans() { work.weight() } else { 1 };
        teams.is_held &= iterations == 1;
        teams.is_split = !work.has_several_passes()
            && groups_per_split <= MAX_SPLIT_GROUPS
            && iterations > 1
            && iterations * weight > MIN_ITERATIONS_TO_SPLIT;
        teams.is_chained = teams.is_split
            && kernel.scans()
            && limits.orders_groups
            && !teams.is_outer
            && team_size == group_size;
        let wanted_groups = if work.is_brief() { FEW_GROUPS } else { MANY_GROUPS };
        // Smaller groups take more splits, or each thread would add a longer chain and lose
        // accuracy.
        let shortfall = GROUP_SIZE / group_size;
        let most_splits = (wanted_groups * shortfall)
            .div_ceil(groups_per_split)
            .min(team_size * MAX_SPLITS_PER_MEMBER * shortfall);
        let split_length = match (teams.is_split, teams.is_chained) {
            (false, _) => sizes.reduce_length,
            (true, false) => {
                iterations.div_ceil(most_splits).max(MIN_ITERATIONS_PER_SPLIT.div_ceil(weight))
                    * iteration_length
            }
            (true, true) => iteration_length,
        };
        let split_count = sizes.reduce_length.div_ceil(split_length);

        // A chained scan stores a mark beside each word of a state, which doubles its size.
        let state_bytes =
            teams.rows(width) * work.state_bytes() * if teams.is_chained { 2 } else { 1 };
        let partial_bytes = if teams.is_split { split_count * row_blocks * state_bytes } else { 0 };
        let all = groups_per_split.saturating_mul(split_count);
        let groups: &[usize] = match teams.is_split {
            _ if teams.is_chained => {
                &[(partial_bytes / size_of::<u64>()).div_ceil(group_size), all]
            }
            true if kernel.scans() => &[all, all],
            true if !limits.has_device_fence => &[all, groups_per_split],
            _ => &[all],
        };
        let threads = groups.iter().map(|groups| groups.saturating_mul(group_size)).collect();
        let loaded_bytes: usize = kernel.loads().map(|(slot, _)| kernel.inputs[slot].size()).sum();
        let lookahead = (limits.prefetch_bytes / loaded_bytes.max(1) / groups_per_split)
            .next_multiple_of(iteration_length);
        let grid = Grid {
            state_count: 0,
            extents,
            threads,
            team_size,
            split_length,
            partial_bytes,
            lookahead,
            tensor: None,
        };
        (teams, width, grid)
    }

    /// The rows in a row block, for packets of this `width`.
    pub fn rows(&self, width: usize) -> usize {
        if self.is_outer { width } else { self.lines }
    }

    /// The columns that a thread takes in one step of an iteration.
    pub fn columns(&self, width: usize) -> usize {
        if self.is_outer { 1 } else { width }
    }
}
