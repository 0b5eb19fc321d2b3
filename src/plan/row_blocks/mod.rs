//! Keeps a huge table out of memory, by running the tasks that make and consume it on one block of rows at a time.
//!
//! Take `softmax(q · kᵀ) · v`. It is three launches, and each row of scores is needed only for that row of the
//! result. So the three launches are repeated for each block of rows, and the scores need room for one block.
//!
//! This comes after the planner has made its launches, and looks only at their strides, so it serves any operations
//! and views. `rows` tells which positions of a launch belong to a row, with the help of `bounds`. `chain` finds the
//! tasks that must repeat, and `repeat` makes their copies.

mod bounds;
mod chain;
mod repeat;
mod rows;

use super::BufferRef;
use super::planner::Planner;
use super::symbolic::Real;
use crate::ir::Limits;
use chain::Chain;

/// A block's buffers take this many times the bytes that the device could move while it starts on the block.
/// Larger blocks would be no quicker, and on the CPU they would leave the caches.
const BYTES_PER_OVERHEAD: f64 = 6.0;
/// About what the host keeps for each task of a plan.
const TASK_BYTES: usize = 1 << 10;

/// The rows that a repeated task runs on.
#[derive(Clone, Copy)]
pub struct RowBlock {
    pub first: usize,
    pub len: usize,
    /// The rows of all the blocks.
    pub total: usize,
}

impl RowBlock {
    /// The block's share of so many elements, of which each row has the same number.
    pub fn share_of(self, count: usize) -> usize {
        count / self.total * self.len
    }
}

impl Planner<'_> {
    /// Repeats each chain for which that pays.
    pub(super) fn run_in_row_blocks(&mut self) {
        if !self.analysis.limits.fuses || self.launches.len() + self.calls.len() < 2 {
            return;
        }
        // Each large buffer that outgrows what it is computed from.
        let least = self.block_bytes(2, Real::ZERO) * 2.0;
        let bytes = |&buffer: &BufferRef| self.elements(buffer).bytes().real();
        let tables = self.launches.iter().flat_map(|launch| {
            launch.stores.iter().filter(move |&own| {
                matches!(own, BufferRef::Written(_))
                    && bytes(own) >= least
                    && bytes(own) > launch.loads.iter().map(bytes).sum::<Real>()
            })
        });
        for table in Vec::from_iter(tables.copied()) {
            let with_blocks = |chain: Chain| Some((self.blocks_for(&chain)?, chain));
            let found = self.chains_around(table).find_map(with_blocks);
            if let Some((blocks, chain)) = found {
                self.repeat(chain, &blocks);
            }
        }
    }

    /// The size of a block whose tasks are so many, and each time read `shared` bytes again.
    fn block_bytes(&self, tasks: usize, shared: Real) -> Real {
        let Limits { drain_microseconds, byte_picoseconds, .. } = self.analysis.limits;
        let overhead = shared + tasks as f64 * drain_microseconds * 1e6 / byte_picoseconds;
        overhead * BYTES_PER_OVERHEAD / self.analysis.scarcity()
    }

    /// `None` if the chain's own buffers are too small to be worth two blocks, or no larger than its others.
    fn blocks_for(&self, chain: &Chain) -> Option<Vec<RowBlock>> {
        let [own, others] = [true, false].map(|is_own| {
            let buffers = chain.buffers().filter(|&buffer| chain.owns(buffer) == is_own);
            buffers.map(|buffer| self.elements(buffer).bytes().real()).sum::<Real>()
        });
        // Beside long sums, it matters less that an operand is read again.
        let traffic = own * 2.0;
        let shared = chain.shared_bytes * traffic / (traffic + chain.matmul_time);
        let block = self.block_bytes(chain.members.len(), shared);
        if own < block * 2.0 || own <= others {
            return None;
        }
        // The plan grows with the number of blocks, and should take no more memory than one of them.
        let most = (own.int().fixed() as usize / (chain.members.len() * TASK_BYTES)).isqrt();
        let count = ((own / block).int().fixed() as usize).min(most).max(2);
        let (total, periods, wanted) = (chain.rows, &chain.periods, (chain.rows / count).max(1));

        // A block is a box in each launch. So it takes whole `unit`s, and lies within one `period`.
        let next = periods.iter().position(|&own| own > wanted)?;
        let (unit, period) = (periods[next - 1], periods[next]);
        let units = (period / unit).div_ceil((period / unit).div_ceil(wanted / unit));
        // Round numbers keep addresses aligned, and tiles full.
        let len = unit * units.next_multiple_of(1 << (units / 4).max(1).ilog2());
        let within = move |start: usize| {
            (0..period).step_by(len).map(move |own| RowBlock {
                first: start + own,
                len: len.min(period - own),
                total,
            })
        };
        Some((0..total).step_by(period).flat_map(within).collect())
    }
}
