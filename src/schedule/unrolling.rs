//! How much of a reduction each thread takes at a time, and how many threads share a row. The
//! numbers were tuned on an H100.

use super::neighbours::neighbours;
use super::streams::Streams;
use super::teams::TiledOrder;
use super::{MAX_BYTES_PER_THREAD, PACKET_BYTES, Teams};
use crate::ir::{
    DType, Definition, Kernel, KernelValue, LaunchSizes, ReducePasses, Reducer, ValueId,
};

/// Enough to fill the largest GPUs.
const BUSY_THREADS: usize = 1 << 18;
/// Up to `TINY_COUNT` positions take about as long as a launch; up to `BRIEF_COUNT`, as tens do.
const TINY_COUNT: usize = 1 << 21;
const BRIEF_COUNT: usize = 1 << 26;

/// Unroll factors, which are the loads that a thread keeps in flight. It needs fewer steps where it
/// has several arrays or wide packets.
const FEW_STEPS: usize = 4;
const MANY_STEPS: usize = 8;
const MAX_HELD_STEPS: usize = 16;
/// A row of up to this many packets gets a thread for each.
const SHORT_ROW: usize = 32;
/// Rows for each thread where that shares loads among them.
const SHARING_LINES: usize = 8;
const MAX_ROWS_ABREAST: usize = 4;
/// Teams side by side in an outer reduction: enough to fill a cache line, or else a warp.
const FEW_TEAMS: usize = 8;
const MANY_TEAMS: usize = 32;

const GPU_CACHE_LINE: usize = 128;

const MAX_ITERATION_COST: usize = 2048;
const MAX_F64_FUNCTION_COST: usize = 48;
const COST_PER_REDUCTION: usize = 4;
const MAX_STATE_BYTES_PER_THREAD: usize = 128;
/// A scan keeps a state for each position of an iteration, and in local memory some for each row.
const MAX_SCAN_BYTES_PER_ITERATION: usize = 256;
const MAX_SCAN_BYTES_PER_THREAD: usize = 32;

/// A choice of teams, before it is decided whether to split the rows.
pub(super) struct Draft {
    pub teams: Teams,
    pub width: usize,
    pub team_size: usize,
}

pub(super) struct Work<'a> {
    kernel: &'a Kernel,
    sizes: &'a LaunchSizes,
    streams: Streams<'a>,
    analysis: ReducePasses<'a>,
    group_size: usize,
}

impl<'a> Work<'a> {
    pub fn new(kernel: &'a Kernel, sizes: &'a LaunchSizes, group_size: usize) -> Self {
        Self {
            kernel,
            sizes,
            streams: Streams::of(kernel, sizes),
            analysis: ReducePasses::of(kernel),
            group_size,
        }
    }

    pub fn draft(&self) -> Draft {
        let mut draft = if self.streams.are_outer() { self.outer() } else { self.inner() };
        let Draft { teams, width, team_size } = &mut draft;
        if self.sizes.reduce_length > *team_size * teams.unroll * teams.columns(*width) {
            let most = self.most_positions() / (*width * teams.lines);
            teams.unroll = teams.unroll.min(1 << most.max(1).ilog2());
        }
        let crosswise = self.streams.crosswise_axis(teams.is_outer);
        if let Some(axis) = crosswise.filter(|_| !self.kernel.scans()) {
            self.tile(&mut draft, axis);
        }
        draft
    }

    /// Spreads neighbouring threads along `axis` too, so that each warp reads a small tile.
    fn tile(&self, Draft { teams, team_size, .. }: &mut Draft, axis: usize) {
        let Self { kernel, sizes, group_size, .. } = self;
        let size = kernel.moved_types().map(DType::size).min().unwrap_or(PACKET_BYTES);
        let per_cache_line = (GPU_CACHE_LINE / size).min(MANY_TEAMS);
        let is_kept = axis < kernel.kept_rank;
        match (teams.is_outer, is_kept) {
            (false, true) => {
                // A team that must take whole rows can shrink only while the device stays busy.
                let busy = if self.has_several_passes() { BUSY_THREADS / FEW_TEAMS } else { 1 };
                let wanted = (busy / sizes.row_count()).max(FEW_TEAMS).next_power_of_two();
                *team_size = (*team_size).min(wanted);
            }
            (true, false) => {
                *team_size = (*team_size).max(group_size / (per_cache_line / 2)).min(*group_size)
            }
            _ => {}
        }
        // `argmax` breaks ties by meeting its columns in order. So a thread must stay in one row of
        // the tile, which it does if the rows divide the size of its team.
        let rows = if is_kept { per_cache_line / 2 } else { per_cache_line.min(*team_size) };
        let is_last = axis + 1 == if is_kept { kernel.kept_rank } else { kernel.rank };
        teams.tiling = (!is_last).then_some(TiledOrder { axis, rows });
    }

    /// Whether a row must be finished before some of its work can start.
    pub fn has_several_passes(&self) -> bool {
        self.analysis.passes.len() != 1 && !self.kernel.scans()
    }

    /// How many times as long an iteration takes as that of a dot product, for each total that
    /// splits would have to merge.
    pub fn weight(&self) -> usize {
        let totals = self.analysis.passes.iter().map(|pass| pass.reductions.len()).sum::<usize>();
        self.streams.count().div_ceil(2 * totals.max(1)).max(1)
    }

    pub fn is_brief(&self) -> bool {
        // A kernel that also stores has fewer groups in flight, and so a longer uneven end.
        let bytes = self.kernel.moved_types().map(DType::size).sum::<usize>();
        let weight = if self.kernel.stores.is_empty() || self.kernel.scans() {
            1
        } else {
            bytes.div_ceil(4)
        };
        self.sizes.count <= BRIEF_COUNT / weight
    }

    fn inner(&self) -> Draft {
        let Self { kernel, sizes, streams, group_size, .. } = self;
        let mut width = streams.packet_width(sizes.last_axis(), self.widest(PACKET_BYTES));
        let (rows, packets) = (sizes.row_count(), sizes.reduce_length / width);
        let unroll = if width == 1 || kernel.scans() { MANY_STEPS } else { FEW_STEPS };
        let mut teams =
            Teams { row_axis: kernel.kept_rank - 1, lines: 1, unroll, ..Teams::default() };
        let mut team_size = packets.div_ceil(unroll);

        if streams.are_reread()
            && self.analysis.passes.len() == 1
            && rows.saturating_mul(packets) >= BUSY_THREADS * SHORT_ROW
        {
            // Neighbouring threads then read the same element, and a thread's rows share the rest.
            teams.row_axis -=
                usize::from(teams.row_axis > 0 && streams.any_ignores(teams.row_axis - 1));
            if !streams.any_steps_along(sizes.last_axis()) {
                (width, teams.neighbours) = (1, neighbours(kernel, sizes));
            }
            (teams.lines, teams.unroll) = (self.affordable(SHARING_LINES, width), 1);
            team_size = (BUSY_THREADS * teams.lines / rows).min(packets);
        } else if packets <= SHORT_ROW {
            let has_plenty = rows.saturating_mul(packets) >= BUSY_THREADS && !kernel.scans();
            // Where packets are single elements, merging the threads' states takes longer than loading.
            // So a thread takes several, unless that would scatter the stores of a cheap reduction.
            let is_stored = !kernel.stores.is_empty();
            let is_cheap = self.state_bytes() <= size_of::<u64>() && packets > FEW_STEPS;
            let shares = has_plenty && width == 1 && !(is_stored && is_cheap);
            teams.unroll = if shares { packets.next_power_of_two().min(unroll) } else { 1 };
            team_size = packets.div_ceil(teams.unroll);
            // A thread that stores whole rows would scatter them too, if it took several.
            let takes_rows = has_plenty && !(is_stored && team_size == 1);
            teams.lines = if takes_rows { unroll / teams.unroll } else { 1 };
        } else if self.has_several_passes() {
            let holding = packets.div_ceil(*group_size).next_power_of_two();
            // A row that is read again comes from the cache, unless stores have evicted it. That
            // costs less than the registers for the longest rows would.
            let most = if kernel.stores.is_empty() { MANY_STEPS } else { MAX_HELD_STEPS };
            if holding <= self.affordable(most, width) {
                teams.unroll = unroll.max(holding);
            }
        } else if !kernel.scans() && self.is_brief() && rows >= BUSY_THREADS / group_size {
            team_size = team_size.min(group_size / 2);
        }
        let most_lines =
            if sizes.extents[teams.row_axis] < teams.lines { 1 } else { self.most_rows() };
        teams.lines = self.affordable(teams.lines.min(most_lines), width);
        teams.unroll = self.affordable(teams.unroll, width * teams.lines);
        teams.is_held = self.has_several_passes() || teams.unroll == 1 && !kernel.scans();
        Draft { teams, width, team_size: team_size.next_power_of_two().min(*group_size) }
    }

    fn outer(&self) -> Draft {
        let Self { kernel, sizes, streams, group_size, .. } = self;
        let (row_axis, is_held) = (kernel.kept_rank - 1, self.has_several_passes());
        let full_width =
            streams.packet_width(row_axis, self.widest(MAX_ROWS_ABREAST.min(self.most_rows())));
        // Each row of a packet has its own states, and large states crowd the loads out of the
        // registers. Half the rows for twice the steps keep as many bytes in flight. An `argmax`
        // needs all its rows, since the comparisons within each row wait for one another.
        let states = (self.reductions().filter(|(reducer, _)| !reducer.returns_index()))
            .map(|(reducer, dtype)| reducer.state_size(dtype));
        let is_crowded = !kernel.scans()
            && self.most_positions() >= MANY_STEPS
            && states.sum::<usize>() * full_width > PACKET_BYTES;
        let thinning = if is_crowded { 2 } else { 1 };
        let width = full_width.div_ceil(thinning);
        let is_light = full_width == 1 || streams.count() == 1;
        let mut unroll =
            self.affordable(thinning * if is_light { MANY_STEPS } else { FEW_STEPS }, width);
        if is_crowded && sizes.row_count() >= BUSY_THREADS {
            // Steps past the end of a short row would take most of the time.
            unroll = unroll.min(sizes.reduce_length.next_power_of_two());
        }

        let blocks = sizes.row_count() / width;
        let is_narrow =
            is_held || sizes.count <= TINY_COUNT || self.is_brief() && blocks <= 2 * MANY_TEAMS;
        let abreast = if is_narrow { FEW_TEAMS * full_width / width } else { MANY_TEAMS };
        let abreast = abreast.min(blocks.next_power_of_two());
        let team_size = sizes.reduce_length.div_ceil(unroll).next_power_of_two();
        let teams =
            Teams { is_outer: true, row_axis, lines: 1, unroll, is_held, ..Teams::default() };
        Draft { teams, width, team_size: team_size.min(group_size / abreast).max(1) }
    }

    /// The most elements in a packet, up to `most`.
    fn widest(&self, most: usize) -> usize {
        // What is loaded once for a row, such as its index, is no part of a packet.
        let loads = self.kernel.values().filter(|&(id, value)| {
            matches!(value.definition, Definition::Load { .. }) && !self.analysis.is_per_row(id)
        });
        let types = loads.map(|(_, value)| value.dtype).chain(self.kernel.store_types());
        let largest = types.map(DType::size).max().unwrap_or(PACKET_BYTES);
        self.affordable(most.min(PACKET_BYTES / largest), 1)
    }

    /// How many times a thread can afford to unroll this many `positions`: a power of two, up to
    /// `wanted`.
    fn affordable(&self, wanted: usize, positions: usize) -> usize {
        let reductions =
            self.analysis.passes.iter().map(|pass| pass.reductions.len()).sum::<usize>();
        let cost = self.kernel.cost() as usize + reductions * COST_PER_REDUCTION;
        let bytes: usize = self.kernel.moved_types().map(DType::size).sum();
        let mut most = (MAX_ITERATION_COST / cost.max(1)).min(MAX_BYTES_PER_THREAD / bytes.max(1));
        if self.kernel.scans() {
            most = most.min(MAX_SCAN_BYTES_PER_ITERATION / self.state_bytes());
        }
        1 << wanted.min(most / positions).max(1).ilog2()
    }

    /// The most positions in an iteration of a long row. Functions of `f64` take many registers, and
    /// keep a thread busy for so long that it needs few loads in flight.
    fn most_positions(&self) -> usize {
        let cost_of = |(id, value): (ValueId, &KernelValue)| match value.definition {
            Definition::Apply { op, .. }
                if value.dtype == DType::F64 && !self.analysis.is_per_row(id) =>
            {
                op.cost(value.dtype)
            }
            _ => 0,
        };
        let cost: u32 = self.kernel.values().map(cost_of).filter(|&cost| cost > 1).sum();
        let is_streamed = !self.streams.are_reread() && !self.kernel.scans();
        MAX_F64_FUNCTION_COST
            .checked_div(cost as usize)
            .filter(|_| is_streamed)
            .unwrap_or(usize::MAX)
    }

    fn most_rows(&self) -> usize {
        let most = if self.kernel.scans() {
            MAX_SCAN_BYTES_PER_THREAD
        } else {
            MAX_STATE_BYTES_PER_THREAD
        };
        (most / self.state_bytes()).max(1)
    }

    fn reductions(&self) -> impl Iterator<Item = (Reducer, DType)> {
        let reductions = self.analysis.passes.iter().flat_map(|pass| &pass.reductions);
        reductions.map(|&id| self.kernel.reduction(id))
    }

    /// The bytes in the states of all of one row's reductions, with padding to align each. A kernel
    /// without any has a dummy word.
    pub fn state_bytes(&self) -> usize {
        let alignment = self.reductions().map(|(_, dtype)| dtype.size()).fold(8, usize::max);
        self.reductions()
            .map(|(reducer, dtype)| reducer.state_size(dtype).next_multiple_of(alignment))
            .sum::<usize>()
            .max(4)
    }
}

#[test]
fn a_state_is_padded_to_its_widest_field() {
    use crate::ir::{Definition, Id, KernelBuilder, NumberId};

    let mut builder = KernelBuilder::default();
    for (slot, dtype) in [DType::C64, DType::F64].into_iter().enumerate() {
        let operand = builder.define(dtype, Definition::Number { slot: NumberId::at(slot) });
        builder.reduce(Reducer::Sum, dtype, &[operand]);
    }
    let sizes = LaunchSizes { extents: vec![1, 2], ..LaunchSizes::default() };
    assert_eq!(Work::new(&builder.finish(2, 1), &sizes, 256).state_bytes(), 32);
}
