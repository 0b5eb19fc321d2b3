//! A model of how long a product takes on a GPU, from the device's limits alone.
//!
//! Its constants are a least-squares fit to timings on an H100. Most of what it knows carries over
//! to any GPU: idle parts of tiles, idle compute units, and the traffic that small tiles cause.

use super::{Choice, Problem};
use crate::ir::Limits;

/// In cycles of one compute unit, which issues this many threads' instructions in each.
const LANES: f64 = 128.0;
const READ_PACK: f64 = 1.6;
const FETCH_PACKET: f64 = 9.6;
const TURN: f64 = 10.3;
const FINISH_SUM: f64 = 8.9;
/// What a group waits in each turn, and at its start and end, unless another has work meanwhile.
const TURN_LATENCY: f64 = 290.0;
const GROUP_LATENCY: f64 = 900.0;
/// For each compute unit, in a cycle.
const FETCHED_BYTES: f64 = 59.0;
const STORED_BYTES: f64 = 45.0;
const MERGED_BYTES: f64 = 18.0;
const LAUNCH: f64 = 3460.0;
const MERGE: f64 = 5370.0;
const CYCLES_PER_MICROSECOND: f64 = 1590.0;

impl Choice {
    /// In microseconds.
    pub fn estimate(&self, problem: &Problem, limits: &Limits) -> f64 {
        let blocking = &self.blocking;
        let real = |count: usize| count as f64;
        let (size, issue) = (real(problem.sum_size()), real(blocking.threads().max(32)) / LANES);
        let sums = real(blocking.thread_rows * blocking.thread_columns);
        let packs = real(blocking.thread_rows + blocking.thread_columns) * size / 16.0;
        let step = sums * size / 4.0 + packs * READ_PACK;
        let packets = real(blocking.rows) / real(problem.left.width)
            + real(blocking.columns) / real(problem.right.width);
        let issued = issue * (real(blocking.depth / blocking.slices) * step + TURN)
            + packets * real(blocking.depth) * FETCH_PACKET / LANES;
        let fetched =
            real((blocking.rows + blocking.columns) * blocking.depth * problem.dtype.size());
        let turn = issued.hypot(fetched / FETCHED_BYTES);
        let finish = issue * sums * FINISH_SUM
            + real(blocking.rows * blocking.columns) * size / STORED_BYTES;

        let part_length = self.part_length(problem);
        let turns = real(part_length / blocking.depth);
        let together = |groups: usize| match groups {
            0 => 0.0,
            _ => {
                turns * (real(groups) * turn).hypot(TURN_LATENCY)
                    + real(groups) * finish
                    + GROUP_LATENCY
            }
        };
        let groups = blocking.tile_count(problem) * problem.depth.div_ceil(part_length);
        let (busiest, resident) =
            (groups.div_ceil(limits.compute_units), blocking.resident_groups(problem));
        let merge = match self.partial_bytes(problem) {
            0 => 0.0,
            bytes => MERGE + real(bytes) / real(limits.compute_units) / MERGED_BYTES,
        };
        let multiply = real(busiest / resident) * together(resident) + together(busiest % resident);
        (LAUNCH + multiply + merge) / CYCLES_PER_MICROSECOND
    }
}
