//! A model of how long a matmul takes on a GPU, from the device's limits alone.
//!
//! Its constants are a least-squares fit to timings on an H100. Most of what it knows carries over
//! to any GPU: idle parts of tiles, idle compute units, and the traffic that small tiles cause.

use super::choice::usable_units;
use super::portable::WARP;
use super::problem::Fetch;
use super::{Choice, PortableTileConfig, Problem, TileConfig};
use crate::ir::Limits;
use crate::schedule::PACKET_BYTES;

/// Costs are in cycles of one compute unit, which issues this many threads' instructions a cycle.
pub const LANES: f64 = 128.0;
const READ_PACK: f64 = 1.5;
const FETCH_PACKET: f64 = 4.7;
/// The instructions of a typical prologue. This one is counted, not fitted.
pub const COMPUTE_PACKET: f64 = 20.0;
const FINISH_WORD: f64 = 10.0;
/// The cycles that a group waits, unless another has work meanwhile: in each iteration, for each
/// pack of a thread's results, and at its start and end.
const ITERATION_LATENCY: f64 = 240.0;
const PACK_LATENCY: f64 = 25.0;
const GROUP_LATENCY: f64 = 180.0;
/// The bytes that one compute unit moves in a cycle.
const FETCHED_BYTES: f64 = 38.0;
const STORED_BYTES: f64 = 55.0;
const MERGED_BYTES: f64 = 15.0;
const LAUNCH: f64 = 6900.0;
const MERGE: f64 = 4600.0;
const CYCLES_PER_MICROSECOND: f64 = 1790.0;
/// Where the host is the slower, this share of the device's time still counts, and so breaks ties.
const HIDDEN_SHARE: f64 = 0.1;

impl Choice {
    /// The estimated time on the device, in microseconds.
    pub fn estimate(&self, problem: &Problem, limits: &Limits) -> f64 {
        let work = match &self.config {
            TileConfig::Portable(config) => Work::of(config, problem),
            TileConfig::Tensor(config) => config.work(problem, limits),
        };
        let iterations = real(self.split_length(problem) / self.config.tile()[2]);
        let together = |groups: usize| match real(groups) {
            0.0 => 0.0,
            groups => {
                iterations * (groups * work.iteration).hypot(work.iteration_latency)
                    + groups * work.finish
                    + work.latency
            }
        };
        let groups = self.config.tile_count(problem) * self.split_count(problem);
        let busiest = groups.div_ceil(usable_units(limits, self.cluster(problem)));
        let resident = work.resident_groups.max(1);
        let multiply = real(busiest / resident) * together(resident) + together(busiest % resident);
        let merge = match self.partial_bytes(problem) {
            0 => 0.0,
            bytes => work.merge.0 + real(bytes) / real(limits.compute_units) / work.merge.1,
        };
        (work.launch + multiply.hypot(work.memory) + merge) / CYCLES_PER_MICROSECOND
    }

    /// The microseconds from one call to the next, when the device takes `device_time` for each.
    pub fn with_launches(&self, device_time: f64, problem: &Problem, limits: &Limits) -> f64 {
        let packs =
            matches!(self.config, TileConfig::Tensor(config) if config.packed_bytes(problem) > 0);
        let launches = real(1 + usize::from(packs) + usize::from(self.merges(problem)));
        device_time.max(launches * limits.launch_microseconds + HIDDEN_SHARE * device_time)
    }
}

/// The cycles that one group takes.
pub struct Work {
    /// The work of one iteration, which multiplies a pair of panels; and how long the iteration
    /// waits unless another group has work meanwhile.
    pub iteration: f64,
    pub iteration_latency: f64,
    /// The work and the wait outside the loop.
    pub finish: f64,
    pub latency: f64,
    pub resident_groups: usize,
    /// The cycles for all groups to move the operands and results once, unless counted above.
    pub memory: f64,
    /// The cycles before any group starts.
    pub launch: f64,
    /// The cycles to start a merge, and the bytes that each compute unit then merges in a cycle.
    pub merge: (f64, f64),
}

impl Work {
    fn of(config: &PortableTileConfig, problem: &Problem) -> Self {
        let PortableTileConfig {
            rows, columns, depth, thread_rows, thread_columns, sliced_k, ..
        } = *config;
        let (size, issue) = (problem.sum_size(), real(config.threads().max(WARP)) / LANES);
        let words = real(thread_rows * thread_columns * size / 4);
        // A complex term takes two multiply-adds for each part.
        let multiplying = if problem.dtype.is_complex() { 2.0 * words } else { words };
        let step =
            multiplying + real((thread_rows + thread_columns) * size / PACKET_BYTES) * READ_PACK;
        let fetching = |lines: usize, fetch: Fetch| {
            real(lines * depth / fetch.width)
                * if fetch.is_computed { COMPUTE_PACKET } else { FETCH_PACKET }
        };
        let fetching = fetching(rows, problem.left) + fetching(columns, problem.right);
        let issued = issue * real(depth / sliced_k) * step + fetching / LANES;

        let (rows, columns) = (rows.min(problem.rows), columns.min(problem.columns));
        let fetched = real((rows + columns) * depth * problem.dtype.size());
        Self {
            iteration: issued.hypot(fetched / FETCHED_BYTES),
            iteration_latency: ITERATION_LATENCY,
            finish: issue * words * FINISH_WORD + real(rows * columns * size) / STORED_BYTES,
            latency: GROUP_LATENCY + words / 4.0 / real(sliced_k) * PACK_LATENCY,
            resident_groups: config.resident_groups(problem),
            memory: 0.0,
            launch: LAUNCH,
            merge: (MERGE, MERGED_BYTES),
        }
    }
}

pub fn real(count: usize) -> f64 {
    count as f64
}
