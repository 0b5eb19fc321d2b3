//! How a GPU runs a kernel that folds or scans.
//!
//! A *team* of threads takes a *block* of rows, and a group of threads holds one or more teams. The
//! same few numbers cover every shape. Many short rows get small teams; a row that fits in its
//! team's registers stays there between passes; a longer one is read again; and if there are too
//! few rows to fill the device, each is split into *parts* for several groups.

use super::streams::Streams;
use super::{GROUP_SIZE, Grid, MAX_BYTES_PER_THREAD, PACKET_BYTES};
use crate::ir::{DType, Geometry, Kernel, Limits, Stages};

/// Enough to fill the largest GPUs.
const BUSY_THREADS: usize = 1 << 18;
/// Rows in more groups than this are not split. The templates count arrivals for as many.
const MAX_SPLIT_GROUPS: usize = 512;
const WANTED_GROUPS: usize = 2048;
/// Merging parts takes about as long as this many batches.
const MIN_BATCHES_TO_SPLIT: usize = 8;
const MIN_BATCHES_PER_PART: usize = 2;
/// The last group merges the parts alone.
const MAX_PARTS_PER_MEMBER: usize = 16;

/// The loads that a thread keeps in flight: of packets, and of single elements.
const PACKET_TURNS: usize = 4;
const ELEMENT_TURNS: usize = 8;
const MAX_HELD_TURNS: usize = 16;
/// A row of up to this many packets gets a thread for each.
const SHORT_ROW: usize = 32;
/// Rows for each thread where that shares loads among them.
const SHARING_LINES: usize = 8;
const MAX_ROWS_ABREAST: usize = 4;
/// Teams side by side where rows are: enough to fill a cache line, or else a warp.
const FEW_TEAMS: usize = 8;
const MANY_TEAMS: usize = 32;
/// With fewer positions, latency matters more than bandwidth.
const SMALL_COUNT: usize = 1 << 21;

const MAX_UNROLLED_COST: usize = 2048;
const COST_PER_FOLD: usize = 4;
const MAX_STATE_BYTES_PER_THREAD: usize = 128;

pub fn knob(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// What a thread takes at a time, a *batch*, is `turns` by `lines` packets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Teams {
    /// Whether a packet has one element from each of several rows, and not several from one.
    pub is_across: bool,
    /// The kept axis along which the rows of a block lie.
    pub row_axis: usize,
    pub lines: usize,
    /// How many of the lines at each place on that axis are spread evenly over the last kept one.
    pub twins: usize,
    pub turns: usize,
    /// Whether one batch covers a row, so that values can stay in registers between passes.
    pub is_held: bool,
    pub is_split: bool,
    /// Whether the parts of a scan pass their totals on within one launch.
    pub is_chained: bool,
}

/// A choice in the making.
struct Draft {
    teams: Teams,
    width: usize,
    team_size: usize,
}

impl Teams {
    /// With the width of a packet, and the grid to launch.
    pub(super) fn choose(
        kernel: &Kernel,
        geometry: &Geometry,
        limits: &Limits,
        group_size: usize,
    ) -> (Self, usize, Grid) {
        let (streams, stages) = (Streams::of(kernel, geometry), Stages::of(kernel));
        let work = Work { kernel, geometry, streams, stages, group_size };
        let Draft { mut teams, width, team_size } =
            if work.streams.run_across() { work.across() } else { work.along() };

        let mut extents = geometry.extents.clone();
        extents[teams.row_axis] = extents[teams.row_axis].div_ceil(teams.rows(width) / teams.twins);
        extents[kernel.kept_rank - 1] /= teams.twins;
        let blocks: usize = extents[..kernel.kept_rank].iter().product();
        let bands = blocks.div_ceil(group_size / team_size);
        let batch = team_size * teams.turns * teams.columns(width);
        let batches = geometry.fold_length.div_ceil(batch);
        teams.is_held &= batches == 1 && !kernel.scans();
        teams.is_split = (work.stages.passes.len() == 1 || kernel.scans())
            && bands <= MAX_SPLIT_GROUPS
            && batches > knob("K_MINSPLIT", MIN_BATCHES_TO_SPLIT);
        teams.is_chained = teams.is_split
            && kernel.scans()
            && !teams.is_across
            && team_size == group_size
            && limits.orders_groups
            && knob("K_CHAIN", 1) == 1;

        let most_parts = (knob("K_GROUPS", WANTED_GROUPS) / bands)
            .min(team_size * knob("K_PPM", MAX_PARTS_PER_MEMBER));
        let part_length = match (teams.is_split, teams.is_chained) {
            (false, _) => geometry.fold_length,
            (true, false) => {
                batches.div_ceil(most_parts).max(knob("K_BPP", MIN_BATCHES_PER_PART)) * batch
            }
            (true, true) => batch,
        };
        let parts = geometry.fold_length.div_ceil(part_length);
        // A note has a mark beside each word.
        let state_bytes =
            teams.rows(width) * work.state_bytes() * if teams.is_chained { 2 } else { 1 };
        let partial_bytes = if teams.is_split { parts * blocks * state_bytes } else { 0 };
        let all = bands.saturating_mul(parts);
        let groups: &[usize] = match teams.is_split {
            _ if teams.is_chained => {
                &[(partial_bytes / size_of::<u64>()).div_ceil(group_size), all]
            }
            true if kernel.scans() => &[all, all],
            true if !limits.has_device_fence => &[all, bands],
            _ => &[all],
        };
        let threads = groups.iter().map(|groups| groups.saturating_mul(group_size)).collect();
        (teams, width, Grid { extents, threads, team_size, part_length, partial_bytes })
    }

    /// In a block, for packets of this `width`.
    pub fn rows(&self, width: usize) -> usize {
        if self.is_across { width } else { self.lines }
    }

    /// That a thread takes in one turn.
    pub fn columns(&self, width: usize) -> usize {
        if self.is_across { 1 } else { width }
    }
}

struct Work<'a> {
    kernel: &'a Kernel,
    geometry: &'a Geometry,
    streams: Streams<'a>,
    stages: Stages<'a>,
    group_size: usize,
}

impl Work<'_> {
    fn along(&self) -> Draft {
        let Self { kernel, geometry, streams, group_size, .. } = self;
        let width = streams.packet_width(geometry.last_axis(), self.widest(PACKET_BYTES));
        let (rows, packets) = (geometry.fold_count(), geometry.fold_length / width);
        let (last_kept, deep) = (kernel.kept_rank - 1, self.turns_in_flight(width));
        let has_several_passes = self.stages.passes.len() > 1;
        let mut teams =
            Teams { row_axis: last_kept, lines: 1, twins: 1, turns: deep, ..Teams::default() };
        let mut team_size = packets.div_ceil(deep);

        if streams.are_reread() && !has_several_passes && rows >= BUSY_THREADS {
            (teams.lines, teams.turns, team_size) = (knob("K_SHARE", SHARING_LINES), 1, 1);
            // A table of pairs: a thread's rows share the loads of each side.
            if last_kept > 0 && streams.any_ignores(last_kept - 1) {
                teams.row_axis -= 1;
                let twins = knob("K_TWINS", 2);
                if geometry.extents[last_kept].is_multiple_of(twins) {
                    (teams.lines, teams.twins) = (teams.lines * twins, twins);
                }
            }
        } else if packets <= knob("K_SHORTROW", SHORT_ROW) {
            let has_plenty = rows.saturating_mul(packets) >= BUSY_THREADS && !kernel.scans();
            (teams.lines, teams.turns, team_size) = (if has_plenty { deep } else { 1 }, 1, packets);
        } else if kernel.scans() {
            teams.turns = knob("K_SCAN", 8);
            team_size = packets.div_ceil(teams.turns);
        } else if has_several_passes {
            let holding = packets.div_ceil(*group_size).next_power_of_two();
            if holding <= self.affordable(MAX_HELD_TURNS, width) {
                teams.turns = deep.max(holding);
            }
        }
        if geometry.extents[teams.row_axis] < teams.lines / teams.twins {
            teams.lines = 1;
        }
        teams.lines = self.affordable(teams.lines.min(self.most_rows()), width);
        teams.twins = teams.twins.min(teams.lines.div_ceil(2));
        teams.turns = self.affordable(teams.turns, width * teams.lines);
        teams.is_held = has_several_passes || teams.turns == 1;
        Draft {
            teams,
            width,
            team_size: team_size
                .next_power_of_two()
                .min(*group_size)
                .min(knob("K_TEAM", GROUP_SIZE)),
        }
    }

    fn across(&self) -> Draft {
        let Self { kernel, geometry, streams, group_size, .. } = self;
        let row_axis = kernel.kept_rank - 1;
        let width =
            streams.packet_width(row_axis, self.widest(MAX_ROWS_ABREAST.min(self.most_rows())));
        let turns = if streams.count() == 1 && !kernel.scans() {
            ELEMENT_TURNS
        } else {
            self.turns_in_flight(width)
        };
        let turns = self.affordable(turns, width);
        let is_held = self.stages.passes.len() > 1 && !kernel.scans();
        let is_narrow = is_held || geometry.count <= knob("K_SMALL", SMALL_COUNT);
        let abreast = if is_narrow { FEW_TEAMS } else { knob("K_ABREAST", MANY_TEAMS) };
        let abreast = abreast.min((geometry.fold_count() / width).next_power_of_two());
        let team_size = geometry.fold_length.div_ceil(turns).next_power_of_two();
        let teams = Teams {
            is_across: true,
            row_axis,
            lines: 1,
            twins: 1,
            turns,
            is_held,
            ..Teams::default()
        };
        Draft { teams, width, team_size: team_size.min(group_size / abreast).max(1) }
    }

    fn turns_in_flight(&self, width: usize) -> usize {
        if width == 1 { knob("K_ETURNS", ELEMENT_TURNS) } else { knob("K_TURNS", PACKET_TURNS) }
    }

    /// The most elements in a packet, up to `most`.
    fn widest(&self, most: usize) -> usize {
        let largest = self.kernel.moved_types().map(DType::size).max().unwrap_or(PACKET_BYTES);
        self.affordable(most.min(PACKET_BYTES / largest), 1)
    }

    /// Up to `wanted` times this many `positions` for a thread to unroll, as a power of two.
    fn affordable(&self, wanted: usize, positions: usize) -> usize {
        let folds = self.stages.passes.iter().map(|pass| pass.folds.len()).sum::<usize>();
        let cost = self.kernel.cost() as usize + folds * COST_PER_FOLD;
        let bytes: usize = self.kernel.moved_types().map(DType::size).sum();
        let most = (MAX_UNROLLED_COST / cost.max(1))
            .min(knob("K_BYTES", MAX_BYTES_PER_THREAD) / bytes.max(1));
        1 << wanted.min(most / positions).max(1).ilog2()
    }

    fn most_rows(&self) -> usize {
        (knob("K_STATE", MAX_STATE_BYTES_PER_THREAD) / self.state_bytes().max(1)).max(1)
    }

    /// Of all the folds of one row, with room to align each.
    fn state_bytes(&self) -> usize {
        let folds = self.stages.passes.iter().flat_map(|pass| &pass.folds);
        let reductions = folds.map(|&id| self.kernel.reduction(id));
        reductions.map(|(reducer, dtype)| reducer.state_size(dtype).next_multiple_of(8)).sum()
    }
}
