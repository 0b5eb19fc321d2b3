//! Values whose storage belongs to an outside owner, such as a `Vec`, instead of the pool.

use std::any::Any;
use std::sync::Arc;

use super::flush::evaluate;
use super::inspect::preview;
use super::pinning::{before_storing, with_memory_retry};
use super::value::Value;
use super::write::compute_into;
use crate::backend::Handle;
use crate::device::{Buffer, Device, Owner};
use crate::error::Result;
use crate::ir::{DType, Shape};
use crate::plan::Home;

/// A future value that already counts against its device's memory limit, but has no storage yet.
pub struct MemoryReservation {
    pub(super) device: Device,
    dtype: DType,
    shape: Shape,
    buffer: Buffer,
}

impl MemoryReservation {
    pub fn new(device: Device, dtype: DType, shape: Shape) -> Result<Self> {
        before_storing(device, shape.count().saturating_mul(dtype.size()));
        let buffer =
            with_memory_retry(device, |headroom| device.admit(dtype, shape.count(), headroom))?;
        Ok(Self { device, dtype, shape, buffer })
    }

    /// # Safety
    /// `block` holds the value's elements, is aligned as the device's own blocks must be, and is
    /// used by no one else for as long as `owner` lives.
    pub unsafe fn fill(mut self, block: Handle, owner: Owner) -> Arc<Value> {
        self.buffer.block = block;
        self.buffer.replace_owner(owner);
        Value::stored(self.device, self.dtype, self.shape, Arc::new(self.buffer), None)
    }
}

/// Takes the storage of `value` and its owner, if the owner is an `O` and no one else can reach the
/// storage. The caller must then drop `value` without reading it.
pub fn take_owner<O: Any>(value: &Arc<Value>) -> Result<Option<(Handle, Box<O>)>> {
    evaluate(&[value])?;
    let buffer = value.buffer();
    let is_free = value.claim() && buffer.is_owned_by::<O>();
    let owner = is_free.then(|| buffer.replace_owner(Box::new(()))).flatten();
    Ok(owner.and_then(|owner| Some((buffer.block, owner.downcast().ok()?))))
}

/// Whether evaluating `value`, which is pending, would leave it in a block that an `O` owns.
pub fn would_inherit<O: Any>(value: &Arc<Value>) -> bool {
    let Ok(graph) = preview(value) else { return false };
    let plan = &graph.job.plan(value.device).plan;
    let result =
        plan.result_of(graph.job.request.asked[0]).and_then(|own| plan.results[own].buffer);
    let home = result.map(|buffer| plan.memory.home(buffer));
    matches!(home, Some(Home::Input(slot)) if graph.job.inputs[slot].is_owned_by::<O>())
}

/// Computes `value`, which must not be empty, into `block`. `value` itself stays pending.
///
/// # Safety
/// As for [`MemoryReservation::fill`], until this returns.
pub unsafe fn compute_at(value: &Arc<Value>, block: Handle) -> Result<()> {
    value.expect_elements()?;
    let reservation = MemoryReservation::new(value.device, value.dtype, value.shape.clone())?;
    // SAFETY: the caller vouches for the block, and the target does not outlive this call.
    compute_into(unsafe { reservation.fill(block, Box::new(())) }, value).map(drop)
}
