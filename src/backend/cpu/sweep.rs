//! The parts of element-wise launches that a [wavefront](super::wavefront) moves along one by one.

use std::{iter, mem};

use super::footprint::Touch;
use super::program::CpuProgram;
use super::run::Traffic;
use super::scratch::with_scratch;
use super::worker::{TileBuffers, Worker};
use crate::backend::Bindings;
use crate::ir::{LaunchSizes, address_bounds, gcd};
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

/// Whether a load and a store may have the same address at some position.
fn may_meet(load: &Touch<'_>, store: &Touch<'_>, extents: &[usize]) -> bool {
    let strides = iter::zip(&load.strides.axis_strides, &store.strides.axis_strides);
    let closing = strides.map(|(&own, &other)| i128::from(own) - i128::from(other));
    let [least, greatest] = address_bounds(0, extents.iter().copied().zip(closing.clone()));
    let divisor = closing.take(extents.len()).map(i128::unsigned_abs).fold(0, gcd);
    let closes =
        |gap: i128| (least..=greatest).contains(&gap) && gap.unsigned_abs().is_multiple_of(divisor);
    load.block == store.block && load.first().zip(store.first()).is_none_or(|(a, b)| closes(b - a))
}
