//! Shares an element-wise launch among threads.

use std::ops::Range;

use ndexpr_simd::streaming;

use super::parallel;
use super::program::CpuProgram;
use super::scratch::with_scratch;
use super::staging::{self, Staging};
use super::steps::MIN_BLOCK_LEN;
use super::worker::{TileBuffers, Worker};
use crate::backend::Bindings;
use crate::ir::LaunchSizes;
use crate::schedule::{Partition, Tiles};

/// A launch that moves more than this can't count on the caches, so it prefetches its inputs and
/// streams its outputs.
const STREAMING_BYTES: usize = 64 << 20;

/// How a launch uses memory.
#[derive(Clone, Copy)]
pub(super) struct Traffic {
    pub is_large: bool,
    pub writing: Writing,
    /// The fewest positions ahead that a large launch prefetches.
    pub lookahead: usize,
}

/// How results get to their outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Writing {
    /// As soon as they are computed.
    Direct,
    /// With stores that bypass the caches.
    Streamed,
    /// Only once a position's loads are all done, since an output replaces an input.
    AfterAllLoads,
}

impl Traffic {
    /// For work within the caches. Its `writing` is safe whatever the outputs are.
    pub const SMALL: Self = Self { is_large: false, writing: Writing::AfterAllLoads, lookahead: 0 };

    pub fn of(program: &CpuProgram, sizes: &LaunchSizes, bindings: &Bindings) -> Self {
        Self::of_count(program, sizes.count, bindings)
    }

    /// For work at so many positions.
    pub fn of_count(program: &CpuProgram, count: usize, bindings: &Bindings) -> Self {
        let is_large = count.saturating_mul(program.traffic) > STREAMING_BYTES;
        let writing = match bindings.outputs.iter().any(|output| bindings.inputs.contains(output)) {
            true => Writing::AfterAllLoads,
            false if is_large => Writing::Streamed,
            false => Writing::Direct,
        };
        Self { is_large, writing, lookahead: 0 }
    }

    /// Runs one thread's share of a launch with so many `bytes` of scratch memory.
    #[inline(always)]
    pub fn with_scratch(self, bytes: usize, work: impl FnOnce(*mut u8)) {
        with_scratch(bytes, work);
        if self.writing == Writing::Streamed {
            streaming::finish();
        }
    }
}

impl CpuProgram {
    /// # Safety
    /// The bindings fill the kernel's slots with host memory that covers `sizes`, and `partition`
    /// was chosen for it. No one else uses an output, and no position loads what another stores.
    pub unsafe fn run(&self, sizes: &LaunchSizes, partition: &Partition, bindings: &Bindings) {
        let traffic = |sizes| Traffic::of(self, sizes, bindings);
        // SAFETY: the caller's promise.
        unsafe {
            match partition {
                Partition::Whole => {
                    self.run_shared(sizes, bindings, 0..sizes.count, traffic(sizes))
                }
                Partition::Tiles(tiles) => self.run_tiles(sizes, bindings, tiles, traffic(sizes)),
                Partition::Regions(regions) => {
                    for own in regions.iter().map(|own| &own.sizes) {
                        self.in_regions().run_shared(own, bindings, 0..own.count, traffic(own));
                    }
                }
            }
        }
    }

    /// Runs these positions on all the threads.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[inline]
    pub(super) unsafe fn run_shared(
        &self,
        sizes: &LaunchSizes,
        bindings: &Bindings,
        positions: Range<usize>,
        traffic: Traffic,
    ) {
        let (first, count) = (positions.start, positions.len());
        let chunk_len = parallel::even_chunks(count, self.work).next_multiple_of(MIN_BLOCK_LEN);
        parallel::share(count, chunk_len, |chunks| {
            // SAFETY: the caller vouches for the bindings, and no two chunks share a position.
            traffic.with_scratch(self.scratch_bytes, |scratch| unsafe {
                let mut worker =
                    Worker::new(self, (sizes, bindings), traffic, TileBuffers::default(), scratch);
                chunks.for_each(|chunk| worker.run(first + chunk.start..first + chunk.end));
            });
        });
    }

    unsafe fn run_tiles(
        &self,
        sizes: &LaunchSizes,
        bindings: &Bindings,
        tiles: &Tiles,
        traffic: Traffic,
    ) {
        let count = tiles.count(sizes);
        let chunk_len = parallel::even_chunks(count, sizes.count / count * self.work);
        let bytes = self.scratch_bytes + staging::buffer_bytes(tiles);
        parallel::share(count, chunk_len, |chunks| {
            // SAFETY: the caller vouches for the bindings, and no two tiles share a position.
            traffic.with_scratch(bytes, |scratch| unsafe {
                let mut worker =
                    Worker::new(self, (sizes, bindings), traffic, TileBuffers::default(), scratch);
                let buffer = scratch.add(self.scratch_bytes);
                worker.staging = Some(Box::new(Staging::new(tiles, sizes, buffer)));
                chunks.for_each(|chunk| worker.run_tiles(tiles, chunk));
            });
        });
    }

    /// Runs these positions on this thread.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[cfg(feature = "fft")]
    pub(super) unsafe fn run_alone(
        &self,
        sizes: &LaunchSizes,
        bindings: &Bindings,
        positions: Range<usize>,
    ) {
        let traffic = Traffic::of(self, sizes, bindings);
        // SAFETY: the caller's promise.
        traffic.with_scratch(self.scratch_bytes, |scratch| unsafe {
            Worker::new(self, (sizes, bindings), traffic, TileBuffers::default(), scratch)
                .run(positions);
        });
    }

    /// Computes the output of a prologue at these positions, into `out` and on this thread.
    ///
    /// # Safety
    /// As for [`run`](Self::run), but for the outputs. `out` has room for the elements.
    pub(super) unsafe fn run_into(
        &self,
        sizes: &LaunchSizes,
        bindings: &Bindings,
        positions: Range<usize>,
        out: *mut u8,
    ) {
        let traffic =
            Traffic { is_large: Traffic::of(self, sizes, bindings).is_large, ..Traffic::SMALL };
        let buffers = TileBuffers { results: [out][..].into(), ..TileBuffers::default() };
        // SAFETY: the caller's promise.
        with_scratch(self.scratch_bytes, |scratch| unsafe {
            let width = positions.len();
            Worker::new(self, (sizes, bindings), traffic, buffers, scratch)
                .run_in_tile(positions, 0, width);
        });
    }
}
