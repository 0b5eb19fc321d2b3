//! The buffer in which kernels record a bad index.

use crate::backend::Handle;
use crate::device::{Buffer, Device, Headroom};
use crate::error::Result;
use crate::ir::DType;

/// Two words: the tag of the check that failed (0 if none has), and the bad index.
type Words = [u64; 2];

pub struct FaultBuffer {
    device: Device,
    buffer: Buffer,
}

impl FaultBuffer {
    pub fn new(device: Device, headroom: Headroom) -> Result<Self> {
        let buffer = device.allocate(DType::U8, size_of::<Words>(), headroom)?;
        device.catch_up(&[], &[buffer.block])?;
        // SAFETY: the buffer is new, and long enough.
        unsafe { device.backend().upload(buffer.block, &[0; size_of::<Words>()]) }?;
        Ok(Self { device, buffer })
    }

    pub fn block(&self) -> Handle {
        self.buffer.block
    }

    /// Waits for the enqueued kernels. If one met a bad index, returns the tag and the index's
    /// bits.
    pub fn read(&self) -> Result<Option<(usize, u64)>> {
        let mut words = Words::default();
        let (out, bytes) = (words.as_mut_ptr().cast(), size_of::<Words>());
        // SAFETY: the buffer and `words` both hold two words.
        unsafe { self.device.backend().download(self.buffer.block, 0, out, bytes) }?;
        self.device.count(|stats| stats.waits += 1);
        let [tag, bits] = words;
        Ok((tag != 0).then_some((tag as usize, bits)))
    }
}
