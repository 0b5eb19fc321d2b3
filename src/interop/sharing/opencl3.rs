//! Shares a context, a queue and storage with programs that use `opencl3`.

use std::mem;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::memory::{Buffer, ClMem};

use super::Offer;
use crate::Array;
use crate::Plain;
use crate::backend::Handle;
use crate::backend::opencl::{OpenCl, Queue};
use crate::device::Device;
use crate::error::{Call, Refused, Result};

impl Device {
    /// With the feature `opencl3`: the device that runs its work on `queue`, and so can share the
    /// buffers of `context`. It keeps both until the process ends. One queue always gives the same
    /// device, which is called `opencl-queue:N`.
    ///
    /// # Errors
    /// If the queue is another context's, or runs its commands out of order.
    #[track_caller]
    pub fn from_opencl3(context: &Context, queue: &CommandQueue) -> Result<Self> {
        // SAFETY: both are live.
        Call::to("Device::from_opencl3")
            .run(|| unsafe { Self::on_queue(context.get(), queue.get()) })
    }
}

/// With the feature `opencl3`, on a device from [`Device::from_opencl3`]. `docs/guide/sharing.md`
/// has the rules.
///
/// `queue` must be the device's own, or another in the same context. Any other is an error.
impl<T: Plain> Array<T> {
    /// Takes over `buffer`, whose row-major elements fill `shape`. Our work on it follows what has
    /// been enqueued on `queue`.
    ///
    /// # Errors
    /// If the buffer's size or context is wrong, its flags limit its use, or it would exceed the
    /// memory limit. The error gives the buffer back.
    #[track_caller]
    pub fn from_opencl3(
        device: &Device,
        shape: impl AsRef<[usize]>,
        buffer: Buffer<T>,
        queue: &CommandQueue,
    ) -> Result<Self, Refused<Buffer<T>>> {
        let inspect = |buffer: &mut Buffer<T>| {
            let queue = shared(device, queue)?;
            queue.accept(buffer.get()).map(|(block, bytes)| Offer { block, bytes, queue })
        };
        // SAFETY: the device has accepted the block, and a buffer is its only owner.
        unsafe {
            Self::adopt(
                Call::to("from_opencl3"),
                device,
                shape.as_ref(),
                buffer,
                inspect,
                mem::forget,
            )
        }
    }

    /// Evaluates the array, and gives up its storage for work on `queue`. Storage that another array
    /// shares is copied first.
    ///
    /// # Errors
    /// As [`eval`](Self::eval), or if the array is empty, which no OpenCL buffer can be. The error
    /// gives the array back.
    #[track_caller]
    pub fn into_opencl3(self, queue: &CommandQueue) -> Result<Buffer<T>, Refused<Self>> {
        let queue = shared(self.device(), queue);
        self.surrender(Call::to("into_opencl3"), queue, |queue, block, len| {
            let buffer = buffer(queue, block, len)?;
            // `buffer` holds its own reference to the memory object, so release ours.
            drop(Buffer::<T>::new(block.memory_object()));
            Ok(buffer)
        })
    }

    /// Evaluates the array, and lends its storage to `work`, which may enqueue reads on `queue`.
    ///
    /// # Errors
    /// As [`eval`](Self::eval), or if it is empty.
    #[track_caller]
    pub fn with_opencl3<R>(
        &self,
        queue: &CommandQueue,
        work: impl FnOnce(&Buffer<T>) -> R,
    ) -> Result<R> {
        Call::to("with_opencl3").run(|| {
            let queue = shared(self.device(), queue)?;
            self.lend(&queue, |block, len| Ok(work(&buffer(&queue, block, len)?)))
        })
    }

    /// As [`with_opencl3`](Self::with_opencl3), for writes too. Storage that another array shares
    /// is copied first.
    #[track_caller]
    pub fn with_opencl3_mut<R>(
        &mut self,
        queue: &CommandQueue,
        work: impl FnOnce(&mut Buffer<T>) -> R,
    ) -> Result<R> {
        Call::to("with_opencl3_mut").run(|| {
            let queue = shared(self.device(), queue)?;
            self.lend_mut(&queue, |block, len| Ok(work(&mut buffer(&queue, block, len)?)))
        })
    }
}

fn buffer<T>(queue: &Queue, block: Handle, len: usize) -> Result<Buffer<T>> {
    // SAFETY: each caller has a live block of `len` elements.
    unsafe { queue.reference_to(block, len * size_of::<T>()) }.map(Buffer::new)
}

fn shared(device: &Device, queue: &CommandQueue) -> Result<Queue> {
    // SAFETY: each caller keeps the queue alive while it uses the result.
    unsafe { Queue::new(device.backend_of::<OpenCl>("an OpenCL")?, queue.get()) }
}
