//! GPU blocks that are taken from or given to other libraries. The driver can free any block,
//! whichever library allocated it.

use std::sync::Arc;

use super::flush::evaluate;
use super::reservation::MemoryReservation;
use super::value::Value;
use super::write::copy_of;
use crate::backend::Handle;
use crate::device::Device;
use crate::error::Result;

struct Foreign(Device, Handle);

impl Drop for Foreign {
    fn drop(&mut self) {
        // SAFETY: the block's value is gone, and a driver needs no size.
        unsafe { self.0.backend().release(self.1, 0) };
    }
}

/// # Safety
/// As for [`MemoryReservation::fill`]. The device's driver allocated the block, and no one else
/// will free it.
pub unsafe fn adopt(reservation: MemoryReservation, block: Handle) -> Arc<Value> {
    let owner = Box::new(Foreign(reservation.device, block));
    // SAFETY: the caller vouches for the block.
    unsafe { reservation.fill(block, owner) }
}

/// Evaluates `value`, and returns its block.
pub fn block_of(value: &Arc<Value>) -> Result<Handle> {
    value.expect_elements()?;
    evaluate(&[value]).map(|()| value.buffer().block)
}

/// Like `block_of`, but first copies the value if anyone else could see a change to it.
pub fn sole_block_of(value: &mut Arc<Value>) -> Result<Handle> {
    block_of(value)?;
    if !value.claim() {
        *value = copy_of(value, None)?;
    }
    Ok(value.buffer().block)
}

/// Gives up the block that `sole_block_of` returned. Someone else must free it.
pub fn disown(value: &Value) {
    let owner = value.buffer().replace_owner(Box::new(()));
    if let Some(foreign) = owner.and_then(|owner| owner.downcast::<Foreign>().ok()) {
        std::mem::forget(*foreign);
    }
}

/// A value in a buffer from [`Device::borrowed`].
#[cfg(feature = "dynamic")]
pub fn borrowed(
    device: Device,
    dtype: crate::ir::DType,
    shape: crate::ir::Shape,
    buffer: crate::device::Buffer,
) -> Arc<Value> {
    Value::stored(device, dtype, shape, Arc::new(buffer), None)
}
