//! Shares a launch among threads, each with its own registers.

use std::cell::Cell;
use std::ptr;

use smallvec::SmallVec;

use super::memory::CACHE_LINE;
use super::program::CpuProgram;
use super::worker::{Worker, Writing};
use super::{parallel, streaming, tile};
use crate::backend::Bindings;
use crate::ir::Geometry;
use crate::schedule::Tiles;

/// A launch that moves more than this can't count on the caches, so it prefetches its inputs and
/// streams its outputs.
const STREAMING_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "read through pointers")] [u8; CACHE_LINE]);

thread_local! {
    static REGISTER_FILE: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

impl CpuProgram {
    /// # Safety
    /// The bindings fill the kernel's slots with host memory that covers `geometry`, and `tiles`
    /// were chosen for it. No one else uses an output, and no position loads what another stores.
    pub unsafe fn run(&self, geometry: &Geometry, tiles: Option<&Tiles>, bindings: &Bindings) {
        let is_large = geometry.count.saturating_mul(self.traffic) > STREAMING_BYTES;
        let writing = match bindings.outputs.iter().any(|output| bindings.inputs.contains(output)) {
            true => Writing::AfterAllLoads,
            false if is_large => Writing::Streamed,
            false if self.stores_densely => Writing::Direct,
            false => Writing::AfterAllLoads,
        };
        let (count, chunk_len, stage_bytes) = match tiles {
            None => (geometry.count, self.chunk_len, 0),
            Some(tiles) => {
                let pitches = tiles.staged.iter().map(|load| tile::pitch(tiles, load.dtype.size()));
                let count = tiles.count(geometry);
                (
                    count,
                    self.chunk_len.div_ceil(geometry.count / count),
                    tiles.rows * pitches.sum::<usize>(),
                )
            }
        };
        parallel::share(count, chunk_len, |chunks| {
            // A thread that is exiting may have lost its own already.
            let mut register_file = REGISTER_FILE.try_with(Cell::take).unwrap_or_default();
            let lines = (self.register_count * self.register_bytes + stage_bytes) / CACHE_LINE;
            register_file.resize(lines.max(register_file.len()), Line([0; CACHE_LINE]));
            let mut values = SmallVec::from_buf([ptr::null(); 16]);
            values.resize(self.value_count, ptr::null());
            let mut worker = Worker {
                program: self,
                geometry,
                bindings,
                is_large,
                writing,
                registers: register_file.as_mut_ptr().cast(),
                values: &mut values,
                start: SmallVec::new(),
                staged_rows: Vec::new(),
            };
            // SAFETY: the caller vouches for the bindings, and no two chunks share a position.
            unsafe {
                worker.set_up();
                match tiles {
                    None => chunks.for_each(|chunk| worker.run_positions(chunk)),
                    Some(tiles) => chunks.for_each(|chunk| worker.run_tiles(tiles, chunk)),
                }
            }
            if writing == Writing::Streamed {
                streaming::finish();
            }
            let _ = REGISTER_FILE.try_with(|kept| kept.set(register_file));
        });
    }
}
