//! Treats values as bytes: moves them between the host and a device, or sees them as another type.

use std::ops::Range;
use std::sync::Arc;

use super::flush::evaluate;
use super::pinning::{before_storing, with_memory_retry};
use super::value::Value;
use crate::device::Device;
use crate::error::Result;
use crate::ir::{DType, Shape};

/// A stored value that holds `data`, the row-major bytes of its elements.
pub fn upload(device: Device, dtype: DType, shape: Shape, data: &[u8]) -> Result<Arc<Value>> {
    assert_eq!(data.len(), shape.count() * dtype.size());
    before_storing(device, data.len());
    let buffer =
        with_memory_retry(device, |headroom| device.allocate(dtype, shape.count(), headroom))?;
    if !data.is_empty() {
        device.catch_up(&[], &[buffer.block])?;
        // SAFETY: the buffer is new, and long enough.
        unsafe { device.pinned().upload(device.backend(), buffer.block, data) }?;
        device.count(|stats| stats.bytes_copied += data.len() as u64);
    }
    let value = Value::stored(device, dtype, shape, Arc::new(buffer), None);
    value.note_elements(data);
    Ok(value)
}

/// Evaluates `value`, and copies the elements at these row-major positions.
///
/// # Safety
/// `out` is valid for writing `positions.len()` elements of the value's type.
pub unsafe fn download(value: &Arc<Value>, positions: Range<usize>, out: *mut u8) -> Result<()> {
    assert!(positions.end <= value.shape.count());
    value.expect_elements()?;
    evaluate(&[value])?;
    let (device, buffer) = (value.device, value.buffer());
    let (offset, bytes) =
        (positions.start * value.dtype.size(), positions.len() * value.dtype.size());
    if bytes > 0 {
        // SAFETY: the range is within the value, and the caller vouches for `out`.
        unsafe { device.pinned().download(device.backend(), buffer.block, offset, out, bytes) }?;
        device.count(|stats| {
            stats.waits += 1;
            stats.bytes_copied += bytes as u64;
        });
    }
    Ok(())
}

/// Evaluates `value`, and shares its storage under another type and shape of the same size.
pub fn reinterpret(value: &Arc<Value>, dtype: DType, shape: Shape) -> Result<Arc<Value>> {
    assert_eq!(value.bytes, shape.count().saturating_mul(dtype.size()));
    evaluate(&[value])?;
    Ok(Value::stored(
        value.device,
        dtype,
        shape,
        Arc::clone(value.buffer()),
        value.recorder.as_ref(),
    ))
}
