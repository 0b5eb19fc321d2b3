//! The time that a group takes on the tensor cores, in the model that every matmul shares.
//! The constants are in cycles, and are a least-squares fit to timings on Hopper.

use super::{Instruction, Operands, Panel, TensorTileConfig, WARP, WARPGROUP};
use crate::ir::Limits;
use crate::schedule::Problem;
use crate::schedule::matmul::estimate::{COMPUTE_PACKET, LANES, Work, real};

/// Speed-ups over a compute unit's ordinary lanes: of `wgmma` on halves, and of `mma` on `f64`.
const WGMMA_SPEED_UP: f64 = 19.0;
const F64_SPEED_UP: f64 = 1.14;
/// The share of its peak that `mma` has on halves.
const MMA_SHARE: f64 = 0.8;
/// With `Operands::Split`, adding up the large products costs this many products of pieces.
const CARRY: f64 = 5.6;
/// The bytes that one compute unit moves in a cycle.
const READ_BYTES: f64 = 98.0;
const FETCHED_BYTES: f64 = 60.0;
const MEMORY_BYTES: f64 = 14.0;
const STORED_BYTES: f64 = 52.0;
const GATHERED_BYTES: f64 = 28.0;
const PACKED_BYTES: f64 = 6.8;
const MERGED_BYTES: f64 = 8.7;
const FETCH_PACKET: f64 = 0.11;
const COPY_ROW: f64 = 1.3;
/// The cycles that a group waits: for a fetch, shared among its stages; for halves that come one by
/// one, which nothing overlaps; in each iteration; for each word of a thread's sums; and once.
const FETCH_LATENCY: f64 = 580.0;
const SINGLE_HALVES_LATENCY: f64 = 900.0;
const ITERATION_LATENCY: f64 = 14.0;
const WORD_LATENCY: f64 = 20.0;
const GROUP_LATENCY: f64 = 710.0;
const GATHER_LATENCY: f64 = 2850.0;
const LAUNCH: f64 = 2400.0;
const PACK: f64 = 3250.0;
const MERGE: f64 = 1800.0;

impl TensorTileConfig {
    pub(in crate::schedule) fn work(&self, problem: &Problem, limits: &Limits) -> Work {
        let (units, sum_size) = (real(limits.compute_units), self.operands.sum_size());
        let Problem { batch, rows, columns, depth, dtype, .. } = *problem;
        let moved = real(batch * dtype.size())
            * (real(rows + columns) * real(depth) + real(rows * columns));
        let stored = real(self.rows.min(rows) * self.columns.min(columns) * dtype.size());
        let gathers = real(self.gathers.into());
        let words = real(self.warp_rows * self.warp_columns / WARP * sum_size / size_of::<u32>());
        let has_singles = self.panels(problem).iter().any(|panel| panel.width == 1);
        let waits = real((has_singles && self.operands == Operands::Half).into());
        let packing = match self.packed_bytes(problem) {
            0 => 0.0,
            bytes => PACK + real(bytes) / units / PACKED_BYTES,
        };
        Work {
            iteration: self
                .multiplying(problem, limits)
                .max(self.reading())
                .hypot(self.fetching(problem)),
            iteration_latency: ITERATION_LATENCY
                + FETCH_LATENCY / real(self.stages - 1)
                + waits * SINGLE_HALVES_LATENCY,
            finish: gathers * real(self.rows * self.columns * sum_size) / GATHERED_BYTES,
            latency: GROUP_LATENCY
                + words * WORD_LATENCY
                + stored / STORED_BYTES
                + gathers * GATHER_LATENCY,
            resident_groups: self.resident_groups(problem, limits),
            memory: moved / units / MEMORY_BYTES,
            launch: LAUNCH + packing,
            merge: (MERGE, MERGED_BYTES),
        }
    }

    /// The cycles to multiply one pair of panels. `reading` and `fetching` are for one pair too.
    fn multiplying(&self, problem: &Problem, limits: &Limits) -> f64 {
        let of_halves = match self.instruction {
            Instruction::Mma => {
                limits.tensor_cores.map_or(1.0, |cores| cores.half_speed_up * MMA_SHARE)
            }
            Instruction::Wgmma => WGMMA_SPEED_UP,
        };
        let speed_up = match self.operands {
            Operands::Half => of_halves,
            Operands::Tf32 => of_halves / 2.0,
            Operands::Split => of_halves / (6.0 + CARRY / real(self.chained_steps(problem))),
            Operands::F64 => F64_SPEED_UP,
            Operands::C64 => F64_SPEED_UP / 4.0,
        };
        real(self.rows * self.columns * self.depth) / LANES / speed_up
    }

    /// The cycles to read local memory. `wgmma` reads a piece again for each product that it is in.
    fn reading(&self) -> f64 {
        let pieces = self.operands.pieces();
        let lines = match self.instruction {
            Instruction::Mma => (self.warp_rows + self.warp_columns) * pieces,
            Instruction::Wgmma => {
                (self.warp_rows + self.warp_columns / WARPGROUP) * pieces * (pieces + 1) / 2
            }
        };
        real(self.warps() / self.sliced_k * lines * self.depth * self.operands.piece_size())
            / READ_BYTES
    }

    fn fetching(&self, problem: &Problem) -> f64 {
        let ([left, right], size) = (self.panels(problem), self.operands.piece_size());
        let packets = |panel: Panel| real(panel.rows * panel.columns / panel.width);
        let cycles = match self.instruction {
            Instruction::Mma => {
                let lines = self.rows.min(problem.rows) + self.columns.min(problem.columns);
                real(lines * self.depth * size) / FETCHED_BYTES
                    + (packets(left) + packets(right)) * FETCH_PACKET
            }
            Instruction::Wgmma => {
                let rows = |panel: Panel| panel.copied_rows * panel.columns * size / panel.pitch;
                real(rows(left) + rows(right) / self.cluster) * COPY_ROW
            }
        };
        let computed = [left, right].into_iter().filter(|own| own.is_computed).map(packets);
        computed.sum::<f64>() * COMPUTE_PACKET / LANES + cycles * real(self.operands.pieces())
    }
}
