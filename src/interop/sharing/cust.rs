//! Shares storage with programs that use `cust`.

use std::{mem, ptr};

use cust::memory::{DeviceBuffer, DeviceCopy, DevicePointer, DeviceSlice};
use cust::stream::Stream;

use super::Offer;
use crate::Array;
use crate::Plain;
use crate::backend::Handle;
use crate::backend::cuda::{Cuda, Streams};
use crate::device::Device;
use crate::error::{Call, Refused, Result};

/// With the feature `cust`. `docs/guide/sharing.md` has the rules.
///
/// Each method keeps its order with `stream`, and with the default stream, on which `cust` makes its
/// plain copies. It is an error for a stream that is not in the primary context of the array's device.
impl<T: Plain + DeviceCopy> Array<T> {
    /// Takes over `buffer`, whose row-major elements fill `shape`. Our work on it follows what has
    /// been enqueued.
    ///
    /// # Errors
    /// If the buffer's size, device or context is wrong, or it would exceed the memory limit. The
    /// error gives the buffer back.
    #[track_caller]
    pub fn from_cust(
        device: &Device,
        shape: impl AsRef<[usize]>,
        buffer: DeviceBuffer<T>,
        stream: &Stream,
    ) -> Result<Self, Refused<DeviceBuffer<T>>> {
        let inspect = |buffer: &mut DeviceBuffer<T>| {
            let (queue, bytes) = (streams(device, stream)?, buffer.len() * size_of::<T>());
            let address = buffer.as_device_ptr().as_raw();
            queue.expect_context_of(address, bytes)?;
            Ok(Offer { block: queue.accept(address, bytes)?, bytes, queue })
        };
        // SAFETY: the device has accepted the block, and a buffer is its only owner.
        unsafe {
            Self::adopt(Call::to("from_cust"), device, shape.as_ref(), buffer, inspect, mem::forget)
        }
    }

    /// Evaluates the array, and gives up its storage for work on `stream`. Storage that another array
    /// shares is copied first.
    ///
    /// # Errors
    /// As [`eval`](Self::eval). The error gives the array back.
    #[track_caller]
    pub fn into_cust(self, stream: &Stream) -> Result<DeviceBuffer<T>, Refused<Self>> {
        let (call, queue) = (Call::to("into_cust"), streams(self.device(), stream));
        if queue.is_ok() && self.check().is_ok() && self.is_empty() {
            // SAFETY: `cust` never frees an empty buffer, so it gets no block.
            return Ok(unsafe { DeviceBuffer::from_raw_parts(DevicePointer::null(), 0) });
        }
        // SAFETY: the block has `len` elements, and is the buffer's to free.
        self.surrender(call, queue, |_, block, len| unsafe {
            Ok(DeviceBuffer::from_raw_parts(pointer(block), len))
        })
    }

    /// Evaluates the array, and lends its storage to `work`, which may enqueue reads on `stream`.
    /// As with any `DeviceSlice`, a copy of it is good only while the original is borrowed.
    ///
    /// # Errors
    /// As [`eval`](Self::eval).
    #[track_caller]
    pub fn with_cust<R>(
        &self,
        stream: &Stream,
        work: impl FnOnce(&DeviceSlice<T>) -> R,
    ) -> Result<R> {
        let work = |block, len| Ok(work(&slice(block, len)));
        Call::to("with_cust").run(|| self.lend(&streams(self.device(), stream)?, work))
    }

    /// As [`with_cust`](Self::with_cust), for writes too. Storage that another array shares is
    /// copied first.
    #[track_caller]
    pub fn with_cust_mut<R>(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(&mut DeviceSlice<T>) -> R,
    ) -> Result<R> {
        let work = |block, len| Ok(work(&mut slice(block, len)));
        Call::to("with_cust_mut").run(|| self.lend_mut(&streams(self.device(), stream)?, work))
    }
}

fn pointer<T: DeviceCopy>(block: Handle) -> DevicePointer<T> {
    DevicePointer::from_raw(block.device_address())
}

fn slice<T: DeviceCopy>(block: Handle, len: usize) -> DeviceSlice<T> {
    // SAFETY: each caller has been lent a block of `len` elements.
    unsafe { DeviceSlice::from_raw_parts(pointer(block), len) }
}

fn streams(device: &Device, stream: &Stream) -> Result<Streams> {
    let (gpu, stream) = (device.backend_of::<Cuda>("a CUDA")?, stream.as_inner().cast());
    // SAFETY: each caller keeps the stream alive while it uses the result.
    unsafe { Streams::new(gpu, gpu.context_of(stream)?, &[stream, ptr::null_mut()]) }
}
