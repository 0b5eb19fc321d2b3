//! The parameters of `templates/matmul/tensor/`, and which sets a matmul and a device can take.

mod catalogue;
mod estimate;
mod launches;
mod operands;
mod panels;

use std::fmt;

use super::choice::Fields;
use super::portable::WARP;
use super::{Problem, is_power_within};
use crate::ir::Limits;
pub use launches::{TensorGrid, TensorMap, TensorPanels};
pub use operands::Operands;
pub use panels::{Panel, SQUARE};

/// Four warps issue a `wgmma` together, each for a block of rows.
const WARPGROUP: usize = 4;
const BLOCK_ROWS: usize = 16;
/// The registers of a compute unit, which deals its warps out to four schedulers.
const REGISTERS: usize = 1 << 16;
const SCHEDULERS: usize = 4;
const MAX_REGISTERS: usize = 255;
/// The registers that a thread needs for addresses and the epilogue.
const SPARE_REGISTERS: usize = 48;
/// The registers for each thread of two warpgroups, if a third keeps only enough to start copies, or for a prologue.
const BORROWED_REGISTERS: [usize; 2] = [232, 216];
/// What the driver takes of a compute unit's local memory for each group.
const RESERVED_BYTES: usize = 1024;
/// The shortest chain of additions that `Operands::Split` may replace. Shorter sums are rounded so
/// seldom that the tensor cores' truncation would be the larger error.
const MIN_SPLIT_CHAIN: usize = 128;
/// The portable template splits its sums until there are about this many, to fill the device.
const PORTABLE_SUMS: usize = 1 << 21;
const LONG_CHAIN: usize = 512;
/// The copy engine's coordinates are signed 32-bit numbers.
const MAX_SIDE: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    Mma,
    Wgmma,
}

/// The tile sizes that are compiled in. `mma/kernel.h` and `wgmma/kernel.h` say what they mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorTileConfig {
    pub instruction: Instruction,
    pub operands: Operands,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub warp_rows: usize,
    pub warp_columns: usize,
    pub sliced_k: usize,
    pub cluster: usize,
    pub stages: usize,
    pub gathers: bool,
}

impl Instruction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mma => "mma",
            Self::Wgmma => "wgmma",
        }
    }
}

impl TensorTileConfig {
    pub fn mma(
        operands: Operands,
        [rows, columns, depth]: [usize; 3],
        [warp_rows, warp_columns]: [usize; 2],
        sliced_k: usize,
        stages: usize,
    ) -> Self {
        let (instruction, cluster) = (Instruction::Mma, 1);
        Self {
            instruction,
            operands,
            rows,
            columns,
            depth,
            warp_rows,
            warp_columns,
            sliced_k,
            cluster,
            stages,
            gathers: false,
        }
    }

    pub fn wgmma(operands: Operands, tile: [usize; 3], cluster: usize, stages: usize) -> Self {
        let warps = Self::mma(operands, tile, [BLOCK_ROWS, tile[1]], 1, stages);
        Self { instruction: Instruction::Wgmma, cluster, ..warps }
    }

    /// How many warps multiply. With `wgmma`, further warps only copy.
    pub fn warps(&self) -> usize {
        self.rows / self.warp_rows * (self.columns / self.warp_columns) * self.sliced_k
    }

    pub fn threads(&self, has_prologue: bool) -> usize {
        let copying = match self.instruction {
            Instruction::Mma => 0,
            // Only a whole warpgroup can give its registers up, and a prologue needs as many threads.
            Instruction::Wgmma if has_prologue || self.borrowed_registers(false).is_some() => {
                WARPGROUP
            }
            Instruction::Wgmma => 1,
        };
        (self.warps() + copying) * WARP
    }

    /// About how many registers a thread that multiplies needs.
    fn registers(&self) -> usize {
        let Self { operands, warp_rows, warp_columns, .. } = *self;
        let sets = if operands == Operands::Split { 3 } else { 1 };
        let sums = sets * warp_rows * warp_columns * operands.sum_size();
        let words = match self.instruction {
            Instruction::Mma => 2 * (warp_rows + warp_columns) * operands.step() * operands.size(),
            Instruction::Wgmma => 0,
        };
        (sums + words) / WARP / size_of::<u32>() + SPARE_REGISTERS
    }

    pub fn borrowed_registers(&self, has_prologue: bool) -> Option<usize> {
        let lacks = resident_warps(self.registers()) <= self.warps();
        (self.instruction == Instruction::Wgmma && lacks)
            .then_some(BORROWED_REGISTERS[usize::from(has_prologue)])
    }

    /// How many groups a compute unit has the registers and local memory for.
    pub fn resident_groups(&self, problem: &Problem, limits: &Limits) -> usize {
        let available = limits.tensor_cores.map_or(0, |cores| cores.local_bytes + RESERVED_BYTES);
        let by_registers =
            (resident_warps(self.registers()) * WARP / self.threads(problem.has_prologue())).max(1);
        by_registers.min(available / (self.local_bytes(problem) + RESERVED_BYTES))
    }

    /// With `Operands::Split`, how many steps of large products the tensor cores add up, and
    /// truncate. Two are much faster than one, and are safe where the portable template would add
    /// long chains too.
    fn chained_steps(&self, problem: &Problem) -> usize {
        let chain = problem.depth / PORTABLE_SUMS.div_ceil(problem.count());
        if self.instruction == Instruction::Wgmma && chain >= LONG_CHAIN { 2 } else { 1 }
    }

    /// Whether this configuration is as accurate as its precision promises, where `dot` would add
    /// chains of this length.
    pub(super) fn may_replace(&self, problem: &Problem, chain: usize) -> bool {
        self.operands != Operands::Split || chain >= MIN_SPLIT_CHAIN * self.chained_steps(problem)
    }

    pub(super) fn is_valid(&self) -> bool {
        let Self { operands, rows, columns, depth, warp_rows, warp_columns, sliced_k, .. } = *self;
        let suits_instruction = match self.instruction {
            Instruction::Mma => {
                is_power_within(warp_rows, BLOCK_ROWS, 128)
                    && is_power_within(warp_columns, BLOCK_ROWS, 128)
                    && is_power_within(rows, warp_rows, 256)
                    && is_power_within(columns, warp_columns, 256)
                    && is_power_within(sliced_k, 1, 8)
                    && self.warps() <= 16
            }
            Instruction::Wgmma => {
                !operands.is_double()
                    && [64, 128].contains(&rows)
                    && (16..=256).contains(&columns)
                    && columns.is_multiple_of(16)
                    && is_power_within(self.cluster, 1, if self.gathers { 1 } else { 2 })
            }
        };
        suits_instruction
            && is_power_within(depth, 2 * operands.step() * sliced_k, 256)
            && (2..=16).contains(&self.stages)
            && self.registers() <= MAX_REGISTERS
    }

    pub(super) fn fits(&self, problem: &Problem, limits: &Limits) -> bool {
        let (Some(cores), Problem { rows, columns, depth, .. }) = (limits.tensor_cores, *problem)
        else {
            return false;
        };
        Operands::of(problem) == Some(self.operands)
            && (!self.operands.is_double() || cores.has_f64)
            && (self.operands != Operands::Split || depth >= MIN_SPLIT_CHAIN)
            && (self.instruction == Instruction::Mma && !self.gathers || cores.has_warpgroups)
            // The few threads that fill panels for `wgmma` could not hide the latency of their loads.
            && (self.instruction == Instruction::Mma || [problem.left, problem.right].iter().all(|own| !own.is_computed || own.is_moved))
            && rows.max(columns).max(depth) <= MAX_SIDE
            && self.resident_groups(problem, limits) > 0
            && self.packed_bytes(problem) <= cores.packing_bytes
    }

    pub(super) fn parse(fields: &mut Fields<'_>) -> Option<Self> {
        let config = Operands::ALL.into_iter().find_map(|operands| {
            if let Some(tile) = fields.take(&format!("mma {operands}")) {
                let (warp, [sliced_k]) = (fields.take("warp")?, fields.take("slices")?);
                return Some(Self::mma(
                    operands,
                    tile,
                    warp,
                    sliced_k,
                    fields.take::<1>("stages")?[0],
                ));
            }
            let tile = fields.take(&format!("wgmma {operands}"))?;
            let ([cluster], [stages]) = (fields.take("cluster")?, fields.take("stages")?);
            Some(Self::wgmma(operands, tile, cluster, stages))
        })?;
        Some(Self { gathers: fields.take_word("gathered"), ..config })
    }
}

/// How many warps fit a compute unit, if each thread has so many registers.
fn resident_warps(registers: usize) -> usize {
    REGISTERS / SCHEDULERS / WARP / registers.next_multiple_of(8) * SCHEDULERS
}

impl fmt::Display for TensorTileConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { instruction, operands, rows, columns, depth, warp_rows, warp_columns, .. } =
            *self;
        write!(f, "{} {operands} {rows}x{columns}x{depth}, ", instruction.name())?;
        match instruction {
            Instruction::Mma => {
                write!(f, "warp {warp_rows}x{warp_columns}, slices {}", self.sliced_k)
            }
            Instruction::Wgmma => write!(f, "cluster {}", self.cluster),
        }?;
        write!(f, ", stages {}{}", self.stages, if self.gathers { ", gathered" } else { "" })
    }
}
