//! The parts of element-wise launches that a [wavefront](super::wavefront) moves along one by one.

use std::mem;

use super::footprint::Touch;
use super::program::CpuProgram;
use super::run::Traffic;
use super::scratch::with_scratch;
use super::worker::{TileBuffers, Worker};
use crate::backend::Bindings;
use crate::ir::{LaunchSizes, gcd};
use crate::schedule::Partition;

/// An element-wise launch that has no lookup, or one region or one store of such a launch.
#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    pub program: &'a CpuProgram,
    pub sizes: &'a LaunchSizes,
    pub bindings: &'a Bindings,
}

impl<'a> Sweep<'a> {
    /// The sweeps that have the effect of this whole launch. One that `is_thin` may write all the edges of a plate,
    /// which a wavefront reaches at different times. So its stores are taken apart.
    ///
    /// # Safety
    /// As for [`touches`](Self::touches).
    pub unsafe fn parts(self, partition: &'a Partition, is_thin: bool) -> Vec<Self> {
        let in_region = |sizes| Self { program: self.program.in_regions(), sizes, ..self };
        let regions = match partition {
            Partition::Regions(all) => all.iter().map(|own| in_region(&own.sizes)).collect(),
            _ => vec![self],
        };
        let by_store = |own: Self| {
            // SAFETY: the caller's promise.
            match is_thin && own.program.stores.len() > 1 && unsafe { own.has_independent_stores() }
            {
                true => {
                    own.program.by_store().iter().map(|program| Self { program, ..own }).collect()
                }
                false => vec![own],
            }
        };
        regions.into_iter().flat_map(by_store).collect()
    }

    /// # Safety
    /// The bindings are live blocks that cover the sizes. No address depends on their elements, since there is no lookup.
    pub unsafe fn touches(self) -> Vec<Touch<'a>> {
        let mut touches = Vec::new();
        with_scratch(self.program.scratch_bytes, |mut own| {
            // SAFETY: the caller's promise.
            touches = unsafe { self.worker(&mut own) }.touches()
        });
        touches
    }

    /// No position of a launch loads what another stores. This tells whether none loads what it stores itself either.
    unsafe fn has_independent_stores(self) -> bool {
        // SAFETY: the caller's promise.
        let (stores, loads): (Vec<_>, Vec<_>) =
            unsafe { self.touches() }.into_iter().partition(|own| own.is_written);
        stores
            .iter()
            .all(|store| loads.iter().all(|load| !may_meet(load, store, &self.sizes.extents)))
    }

    /// A worker that leaves its results in the cache. It takes its memory from the start of `scratch`.
    ///
    /// # Safety
    /// As for [`Worker::new`].
    pub unsafe fn worker(self, scratch: &mut *mut u8) -> Worker<'a> {
        let Self { program, sizes, bindings } = self;
        let own = mem::replace(scratch, scratch.wrapping_add(program.scratch_bytes));
        let traffic = Traffic::of_count(program, 0, bindings);
        // SAFETY: the caller vouches for the sweep and the memory.
        unsafe { Worker::new(program, (sizes, bindings), traffic, TileBuffers::default(), own) }
    }
}

/// Whether two accesses may have the same address at some position.
fn may_meet(first: &Touch<'_>, second: &Touch<'_>, extents: &[usize]) -> bool {
    let start =
        |own: &Touch<'_>| Some(i128::from(own.strides.offset.wrapping_add(own.shift? as i64)));
    let (mut least, mut greatest, mut divisor) = (0, 0, 0);
    for (axis, &extent) in extents.iter().enumerate() {
        let closing = i128::from(first.strides.axis_strides[axis])
            - i128::from(second.strides.axis_strides[axis]);
        let reach = closing * (extent as i128 - 1);
        (least, greatest) = (least + reach.min(0), greatest + reach.max(0));
        divisor = gcd(divisor, closing.unsigned_abs());
    }
    let closes =
        |gap: i128| (least..=greatest).contains(&gap) && gap.unsigned_abs().is_multiple_of(divisor);
    first.block == second.block
        && start(first).zip(start(second)).is_none_or(|(a, b)| closes(b - a))
}
