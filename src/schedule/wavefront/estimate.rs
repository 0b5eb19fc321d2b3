//! What a wavefront takes: registers, groups, memory and time. Times are in units of the time to move one byte.

use foldhash::HashMap;

use super::super::{MAX_UNROLLED_COST, PACKET_BYTES};
use super::builder::Builder;
use super::{Candidate, Member, Mesh, Sweep, Wavefront, WavefrontSizes};
use crate::ir::{AccessId, DType, Definition, Kernel, LaunchSizes, Limits, ValueId};

/// The registers of a multiprocessor, and the fewest threads that keep it busy. More steps in a pass are worth more
/// than more threads.
const REGISTER_FILE: usize = 64 << 10;
const RESIDENT_THREADS: usize = 384;
/// What a thread needs besides its levels.
const OTHER_REGISTERS: usize = 48;
/// With this many groups for each multiprocessor, it hardly matters that some end before others.
const AMPLE_GROUPS: usize = 16;
/// A group spends at most this share of its steps on starting, unless that would leave the device idle.
const MAX_STARTING_SHARE: usize = 8;
/// Saved halos take at most this share of their arrays' memory, unless they are small anyway.
const MAX_HALO_SHARE: usize = 5;
const SMALL_BYTES: usize = 1 << 20;
/// The time for each byte of a saved halo: it moves three times, in small pieces.
const HALO_PRICE: usize = 8;
/// The instructions that a thread spends on each step, on each sweep, and on each load or store of a level.
const PER_STEP: usize = 24;
const PER_SWEEP: usize = 8;
const PER_TRANSFER: usize = 24;
/// A load of one element takes as long as so many instructions, even if it hits the cache.
const PER_LOAD: usize = 6;
/// The least that a GPU reads from its memory.
const SECTOR_BYTES: usize = 32;
/// The share of a launch's time for which the device is idle before it.
const IDLE_SHARE: f64 = 0.2;

/// The time of a launch that runs by itself.
pub fn alone(Candidate { kernel, sizes, .. }: &Candidate<'_>, limits: &Limits) -> f64 {
    let bytes = |access, dtype| moved_bytes(sizes, access, dtype);
    let loaded = kernel.inputs.entries().filter_map(|(slot, &dtype)| {
        kernel.loads().filter(|own| own.0 == slot).map(|(_, access)| bytes(access, dtype)).max()
    });
    let stored = kernel.stores.iter().map(|own| bytes(own.access, kernel[own.value].dtype));
    let arithmetic =
        instructions(kernel, kernel.values().map(|(id, _)| id)) as f64 * instruction_time(limits);
    let position = (loaded.chain(stored).sum::<usize>() as f64).hypot(arithmetic);
    sizes.count as f64 * position + IDLE_SHARE * limits.launch_time()
}

impl Wavefront {
    /// Whether it exceeds a limit that more launches would exceed too.
    pub(super) fn is_too_large(&self, limits: &Limits) -> bool {
        let shared = (0..self.levels.len()).filter(|&level| {
            self.uses().any(|(read, _)| read.level == level && read.crosses_threads())
        });
        let bytes = shared.map(|own| self.dtype(&self.levels[own]).size()).sum::<usize>();
        self.registers()[0] + OTHER_REGISTERS
            > REGISTER_FILE / (self.resident_groups() * self.group_size())
            || bytes * self.width * self.group_size() > limits.local_bytes
            || self.group_size() > limits.max_group_size.max(limits.large_group_size)
            || self.arithmetic(false) > 2 * MAX_UNROLLED_COST
    }

    /// How many groups a multiprocessor should have room for.
    pub fn resident_groups(&self) -> usize {
        RESIDENT_THREADS.div_ceil(self.group_size())
    }

    /// The registers that hold levels from one step to the next, and those of them that other threads fill.
    fn registers(&self) -> [usize; 2] {
        let (mut ages, width) = (HashMap::default(), self.width as isize);
        for (read, age) in self.uses() {
            for lane in 0..width {
                let oldest =
                    ages.entry((read.level, read.shift[1], lane + read.shift[2])).or_default();
                *oldest = age.max(*oldest);
            }
        }
        ages.into_iter().fold([0, 0], |[all, fetched], ((level, row, column), age)| {
            let (words, is_own) =
                (words(self.dtype(&self.levels[level])), row == 0 && (0..width).contains(&column));
            [all + age * words, fetched + if is_own { 0 } else { words }]
        })
    }

    /// The instructions of all the sweeps, for one step of a thread.
    fn arithmetic(&self, is_interior: bool) -> usize {
        let of_sweep = |Sweep { launch, domain, computed, interior_guards, writes, .. }: &Sweep| {
            let kernel = &self.launches[*launch].kernel;
            let is_known = |id: ValueId| interior_guards.iter().any(|own| own.0 == id);
            let remains =
                |&id: &ValueId| !is_known(id) && !kernel.operands(id).into_iter().any(is_known);
            let selects = writes
                .iter()
                .filter(|own| own.outside.is_some())
                .map(|own| words(kernel[own.value].dtype));
            match (is_interior, self.domains[*domain].has_interior) {
                (true, false) => 0,
                (true, true) => {
                    self.width * instructions(kernel, computed.iter().copied().filter(remains))
                }
                (false, _) => {
                    PER_SWEEP
                        + self.width
                            * (instructions(kernel, computed.iter().copied())
                                + selects.sum::<usize>())
                }
            }
        };
        self.sweeps.iter().map(of_sweep).sum()
    }

    /// The steps that a group takes besides one for each of its own slices.
    pub fn starting_steps(&self) -> usize {
        let stored = self.levels.iter().filter(|own| !own.stored.is_empty());
        self.halo[0][0] + stored.map(|own| own.lag).max().unwrap_or(0)
    }

    /// The threads of a slice that are in the halo, or partly so.
    pub fn halo_threads(&self) -> usize {
        self.halo[2].iter().sum::<usize>() / self.width + 1
    }

    /// `None` if the halos can't be saved.
    pub(super) fn sizes(
        &self,
        Builder { mesh, domains, interior, .. }: &Builder<'_>,
        launches: &[Candidate<'_>],
        limits: &Limits,
    ) -> Option<WavefrontSizes> {
        let ([slices, rows, columns], [tile_rows, tile_columns]) = (mesh.extents, self.tile());
        let (step_count, down, across) = match self.rank {
            1 => (columns.div_ceil(tile_columns), 1, 1),
            _ => (slices, rows.div_ceil(tile_rows), columns.div_ceil(tile_columns)),
        };
        let steps_for = |groups: usize| {
            step_count.div_ceil((groups * limits.compute_units).div_ceil(down * across))
        };
        let least =
            (MAX_STARTING_SHARE * self.starting_steps()).min(steps_for(self.resident_groups()));
        let steps_per_group = steps_for(AMPLE_GROUPS).max(least);
        let tiles = [step_count.div_ceil(steps_per_group), down, across];

        let ([threads_down, threads_across], lag) = (self.threads, self.greatest_lag());
        let reaches = match self.rank {
            1 => [0, 0, lag * tile_columns + threads_across * self.width - 1],
            _ => [lag, threads_down - 1, threads_across * self.width - 1],
        };
        let inner_starts = [0, 1, 2]
            .map(|axis| interior[axis].start..interior[axis].end.saturating_sub(reaches[axis]));

        let halo = self.halo[0].iter().sum::<usize>() * self.group_size()
            + steps_per_group * self.halo_threads();
        let halo_bytes =
            self.saved_levels().count() * tiles.iter().product::<usize>() * halo * PACKET_BYTES;
        let bytes = self.saved_levels().map(|own| self.levels[own].block);
        let bytes =
            bytes.map(|own| mesh.shapes[own].end * self.blocks[own].dtype.size()).sum::<usize>();
        (halo_bytes == 0 || self.rank < 3 && halo_bytes <= SMALL_BYTES.max(bytes / MAX_HALO_SHARE))
            .then(|| WavefrontSizes {
                mesh: Mesh::clone(mesh),
                domains: domains.clone(),
                inner_starts,
                launches: launches.iter().map(|own| own.sizes.clone()).collect(),
                step_count,
                steps_per_group,
                tiles,
                halo_bytes,
                saved_microseconds: 0.0,
            })
    }

    pub(super) fn time(&self, sizes: &WavefrontSizes, limits: &Limits) -> f64 {
        let groups = sizes.group_count().max(self.resident_groups() * limits.compute_units);
        let thread_steps =
            (groups * (sizes.steps_per_group + self.starting_steps()) * self.group_size()) as f64;
        let cells = sizes.mesh.extents.iter().product::<usize>() as f64;
        let (mut bytes, mut transfers) = (0.0, 0);
        for level in &self.levels {
            // The cache serves about half of the loads that tiles share.
            let loads = cells.midpoint(thread_steps * self.width as f64);
            let skipped =
                |own: usize| sizes.domains[own].counts.iter().product::<usize>() as f64 / cells;
            let loaded =
                level.load.map_or(0.0, |own| loads * (1.0 - own.skipped.map_or(0.0, skipped)));
            let stored = if level.stored.is_empty() { 0.0 } else { cells };
            bytes += (loaded + stored) * self.dtype(level).size() as f64
                / self.blocks[level.block].spacings.iter().product::<usize>() as f64;
            transfers += usize::from(level.load.is_some()) + usize::from(!level.stored.is_empty());
        }
        bytes += self.bytes_read_directly(sizes) as f64;
        let [registers, fetched] = self.registers();
        let [outer, inner] = [false, true].map(|is_interior| {
            let per_transfer = if is_interior { PER_TRANSFER / 2 } else { PER_TRANSFER };
            (PER_STEP
                + transfers * per_transfer
                + self.arithmetic(is_interior)
                + registers
                + 2 * fetched) as f64
        });
        let inner_share = (sizes.inner_starts.iter().map(|own| own.len() as f64).product::<f64>()
            / cells)
            .powi(2);
        let instructions = outer + (inner - outer) * inner_share;
        let saving = (HALO_PRICE * sizes.halo_bytes) as f64;
        bytes.hypot(thread_steps * instructions * instruction_time(limits))
            + saving
            + IDLE_SHARE * limits.launch_time()
    }

    /// What the loads that take no level bring from memory. The cache serves all but one load of each block.
    fn bytes_read_directly(&self, sizes: &WavefrontSizes) -> usize {
        let mut by_block = vec![0; self.blocks.len()];
        for &Sweep { launch, ref computed, .. } in &self.sweeps {
            let (Member { kernel, inputs, .. }, sizes) =
                (&self.launches[launch], &sizes.launches[launch]);
            for &id in computed {
                if let Definition::Load { slot, access, .. } = kernel[id].definition {
                    let most = &mut by_block[inputs[slot.index()]];
                    *most = (sizes.count * moved_bytes(sizes, access, kernel[id].dtype)).max(*most);
                }
            }
        }
        by_block.into_iter().sum()
    }

    /// Whether the sweeps take more cells from levels than are loaded into them. If not, the launches would load no
    /// more by themselves.
    pub(super) fn saves_loads(&self) -> bool {
        self.uses().count() > self.levels.iter().filter(|own| own.load.is_some()).count()
    }
}

/// The bytes that an access moves at each position. One that skips elements brings them from memory all the same.
fn moved_bytes(sizes: &LaunchSizes, access: AccessId, dtype: DType) -> usize {
    let strides = &sizes.strides[access].axis_strides;
    let step = strides.iter().map(|own| own.unsigned_abs() as usize).min().unwrap_or(0);
    (step * dtype.size()).min(SECTOR_BYTES)
}

/// An [operation's time](Limits::operation_time) includes about one more instruction for its operands.
fn instruction_time(limits: &Limits) -> f64 {
    limits.operation_time(DType::F32) / 2.0
}

fn instructions(kernel: &Kernel, values: impl Iterator<Item = ValueId>) -> usize {
    let of_value = |id: ValueId| match kernel[id].definition {
        Definition::Apply { op, ref operands } => {
            let dtype = kernel[operands[operands.len() - 1]].dtype;
            op.cost(dtype) as usize * words(dtype.part())
        }
        Definition::Load { .. } | Definition::Quotient { .. } => PER_LOAD,
        Definition::Number { .. } => 0,
        _ => 1,
    };
    values.map(of_value).sum()
}

fn words(dtype: DType) -> usize {
    dtype.size().div_ceil(4)
}
