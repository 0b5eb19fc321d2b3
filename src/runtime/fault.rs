//! Where the kernels of a plan report a bad index.

use super::Device;
use super::pool::{Buffer, Room};
use crate::backend::Handle;
use crate::error::Result;
use crate::ir::DType;
use crate::plan::Request;

/// The tag of a bad index, or 0 while there is none; and the index.
type Report = [u64; 2];

pub struct Fault {
    device: Device,
    buffer: Buffer,
}

impl Fault {
    pub fn new(device: Device, room: Room) -> Result<Self> {
        let buffer = device.allocate(DType::U8, size_of::<Report>(), room)?;
        // SAFETY: the buffer is new, and long enough.
        unsafe { device.backend().upload(buffer.block, &[0; size_of::<Report>()]) }?;
        Ok(Self { device, buffer })
    }

    pub fn block(&self) -> Handle {
        self.buffer.block
    }

    /// Waits for the kernels of `request` so far, and fails if one of them met a bad index.
    pub fn check(&self, request: &Request) -> Result<()> {
        let mut report = Report::default();
        let (out, bytes) = (report.as_mut_ptr().cast(), size_of::<Report>());
        // SAFETY: both hold a report.
        unsafe { self.device.backend().download(self.buffer.block, 0, out, bytes) }?;
        match report {
            [0, _] => Ok(()),
            [tag, bits] => Err(request.bad_index(tag as usize, bits)),
        }
    }
}
