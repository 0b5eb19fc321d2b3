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

use std::cmp::Reverse;

use super::planner::Planner;
use super::symbolic::Real;
use super::{BufferRef, FAR_SMALLER};
use chain::{Chain, Member};

/// A block's buffers take this many times the bytes that the device could move while it starts on the block.
/// Larger blocks would be no quicker, and on the CPU they would leave the caches.
const BYTES_PER_OVERHEAD: f64 = 6.0;
/// Tiles with longer sums take longer to drain too, so the starts count for at least this share.
const MIN_SHARE: f64 = 1.0 / 3.0;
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
        let least = self.block_bytes(self.analysis.limits.drain_time().into()) * 4.0;
        let bytes = |&buffer: &BufferRef| self.elements(buffer).bytes().real();
        let tables = self.launches.iter().flat_map(|launch| {
            launch.stores.iter().filter(move |&own| {
                matches!(own, BufferRef::Written(_))
                    && bytes(own) >= least
                    && bytes(own) > launch.loads.iter().map(bytes).sum::<Real>()
            })
        });
        // The largest go first, since a smaller one's chain may hold them too, and in coarser rows.
        let mut tables = Vec::from_iter(tables.copied());
        tables.sort_by_key(|&own| Reverse(self.elements(own).bytes()));
        for table in tables {
            let with_blocks = |chain: Chain| Some((self.blocks_for(&chain)?, chain));
            let found = self.chains_around(table).find_map(with_blocks);
            if let Some((blocks, chain)) = found {
                self.repeat(chain, &blocks);
            }
        }
    }

    /// The size of a block that takes this much time to start on.
    fn block_bytes(&self, overhead: Real) -> Real {
        overhead * BYTES_PER_OVERHEAD / self.analysis.scarcity()
    }

    /// `None` if the chain's own buffers are too small to be worth two blocks, or no larger than its others.
    fn blocks_for(&self, chain: &Chain) -> Option<Vec<RowBlock>> {
        let [own, others] = [true, false].map(|is_own| {
            let buffers = chain.buffers().filter(|&buffer| chain.owns(buffer) == is_own);
            buffers.map(|buffer| self.elements(buffer).bytes().real()).sum::<Real>()
        });
        let limits = self.analysis.limits;
        let start = |member: &Member| match member {
            Member::Launch(launch, _) if launch.sizes.count * FAR_SMALLER >= chain.count => {
                limits.drain_time()
            }
            _ => limits.launch_time().min(limits.drain_time()),
        };
        // Beside long sums, it matters less to start a task, or to read an operand again.
        let share = own * 2.0 / (own * 2.0 + chain.matmul_time);
        let starts = share.max(MIN_SHARE) * chain.members.values().map(start).sum::<f64>();
        let block = self.block_bytes(starts + chain.shared_bytes * share);
        if own < block * 2.0 || own <= others {
            return None;
        }
        // The plan grows with the number of blocks, and should take no more memory than one of them.
        let most = (own.int().fixed() as usize / (chain.members.len() * TASK_BYTES)).isqrt();
        let count = ((own / block).int().fixed() as usize + 1).min(most).max(2);
        let (total, periods, wanted) = (chain.rows, &chain.periods, (chain.rows / count).max(1));

        // A block is a box in each launch. So it takes whole `unit`s, and lies within one `period`.
        let next = periods.iter().position(|&own| own > wanted)?;
        let (unit, period) = (periods[next - 1], periods[next]);
        let units = (period / unit).div_ceil((period / unit).div_ceil(wanted / unit));
        // Round numbers keep addresses aligned, and tiles full.
        let round = 1 << (units / 4).max(1).ilog2();
        let len = unit * (units / round * round);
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
