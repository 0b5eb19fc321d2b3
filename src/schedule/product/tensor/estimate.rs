//! What a group of threads takes on the tensor cores, in the terms of [`super::super::estimate`].

use super::{Instruction, Operands, SCHEDULERS, TensorBlocking, WARPGROUP};
use crate::ir::Limits;
use crate::schedule::Problem;
use crate::schedule::product::estimate::{LANES, Work, real};

impl TensorBlocking {
    pub(in crate::schedule) fn work(&self, problem: &Problem, limits: &Limits) -> Work {
        let Self { instruction, operands, rows, columns, depth, .. } = *self;
        let halves = match instruction {
            Instruction::Mma => limits.tensor_cores.map_or(1.0, |cores| cores.half_speed_up),
            Instruction::Wgmma => 30.0,
        };
        let speed_up = match operands {
            Operands::Half => halves,
            Operands::Tf32 => halves / 2.0,
            Operands::Split => halves / 6.0,
            Operands::F64 => 1.0,
        };
        let multiplied = real(rows * columns * depth) / speed_up / LANES;
        let _ = (SCHEDULERS, WARPGROUP);
        let (rows, columns) = (rows.min(problem.rows), columns.min(problem.columns));
        let fetched = real((rows + columns / self.cluster) * depth * operands.size());
        Work {
            turn: multiplied.hypot(fetched / 60.0),
            turn_latency: 100.0,
            finish: real(rows * columns * problem.dtype.size()) / 20.0,
            latency: 1000.0,
            resident_groups: self.resident_groups(problem, limits),
            launch: 4000.0 + real(self.packed_bytes(problem)) / real(limits.compute_units) / 6.0,
        }
    }
}
