//! How a GPU runs a kernel that folds or scans.
//!
//! A *team* of threads takes a *block* of rows, and a group of threads holds one or more teams. The
//! same few numbers cover every shape. Many short rows get small teams; a row that fits in its
//! team's registers stays there between passes; a longer one is read again; and if there are too
//! few rows to fill the device, each is split into *parts* for several groups.

use super::unrolling::{Draft, Work};
use super::{GROUP_SIZE, Grid, Neighbour};
use crate::ir::{Kernel, LaunchSizes, Limits};

/// Rows in more groups than this are not split. The CUDA prelude counts arrivals for as many.
pub const MAX_SPLIT_GROUPS: usize = 512;
/// Many groups even out the end of a long launch; few have less to merge after a short one.
const MANY_GROUPS: usize = 2048;
const FEW_GROUPS: usize = 512;
/// Merging parts takes about as long as this many batches.
const MIN_BATCHES_TO_SPLIT: usize = 8;
const MIN_BATCHES_PER_PART: usize = 2;
/// One group merges a row's parts alone.
const MAX_PARTS_PER_MEMBER: usize = 16;

/// What a thread takes at a time, a *batch*, is `unroll` by `lines` packets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Teams {
    /// Whether a packet has one element from each of several rows, and not several from one.
    pub is_outer: bool,
    /// The kept axis along which the rows of a block lie.
    pub row_axis: usize,
    pub lines: usize,
    pub unroll: usize,
    /// Whether one batch covers a row, so that values can stay in registers between passes.
    pub is_held: bool,
    pub is_split: bool,
    /// Whether the parts of a scan pass their totals on within one launch.
    pub is_chained: bool,
    /// Only where arithmetic is the bound, and a packet is one element.
    pub neighbours: Vec<Neighbour>,
}

impl Teams {
    /// With the width of a packet, and the grid to launch.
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
        let blocks: usize = extents[..kernel.kept_rank].iter().product();
        let row_blocks = blocks.div_ceil(group_size / team_size);
        let batch = team_size * teams.unroll * teams.columns(width);
        let batches = sizes.reduce_length.div_ceil(batch);

        teams.is_held &= batches == 1;
        teams.is_split = !work.has_several_passes()
            && row_blocks <= MAX_SPLIT_GROUPS
            && batches > MIN_BATCHES_TO_SPLIT;
        teams.is_chained = teams.is_split
            && kernel.scans()
            && limits.orders_groups
            && !teams.is_outer
            && team_size == group_size;
        let wanted_groups = if work.is_brief() { FEW_GROUPS } else { MANY_GROUPS };
        // Smaller groups take more parts, or each thread would add a longer run and lose accuracy.
        let shortfall = GROUP_SIZE / group_size;
        let most_parts = (wanted_groups * shortfall)
            .div_ceil(row_blocks)
            .min(team_size * MAX_PARTS_PER_MEMBER * shortfall);
        let split_length = match (teams.is_split, teams.is_chained) {
            (false, _) => sizes.reduce_length,
            (true, false) => batches.div_ceil(most_parts).max(MIN_BATCHES_PER_PART) * batch,
            (true, true) => batch,
        };
        let parts = sizes.reduce_length.div_ceil(split_length);

        // A chain's notes have a mark beside each word.
        let state_bytes =
            teams.rows(width) * work.state_bytes() * if teams.is_chained { 2 } else { 1 };
        let partial_bytes = if teams.is_split { parts * blocks * state_bytes } else { 0 };
        let all = row_blocks.saturating_mul(parts);
        let groups: &[usize] = match teams.is_split {
            _ if teams.is_chained => {
                &[(partial_bytes / size_of::<u64>()).div_ceil(group_size), all]
            }
            true if kernel.scans() => &[all, all],
            true if !limits.has_device_fence => &[all, row_blocks],
            _ => &[all],
        };
        let threads = groups.iter().map(|groups| groups.saturating_mul(group_size)).collect();
        let loaded_bytes: usize = kernel.loads().map(|(slot, _)| kernel.inputs[slot].size()).sum();
        let lookahead =
            (limits.prefetch_bytes / loaded_bytes.max(1) / row_blocks).next_multiple_of(batch);
        let grid = Grid {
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

    /// In a block, for packets of this `width`.
    pub fn rows(&self, width: usize) -> usize {
        if self.is_outer { width } else { self.lines }
    }

    /// That a thread takes in one turn.
    pub fn columns(&self, width: usize) -> usize {
        if self.is_outer { 1 } else { width }
    }
}
