//! Shares storage with programs that use `cudarc`.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtrMut};

use super::Offer;
use crate::Array;
use crate::Plain;
use crate::backend::Handle;
use crate::backend::cuda::{Cuda, Streams};
use crate::device::Device;
use crate::error::{Call, Refused, Result};

/// With the feature `cudarc`. `docs/guide/sharing.md` has the rules.
///
/// Each method is an error for a stream that is not in the primary context of the array's device.
impl<T: Plain> Array<T> {
    /// Takes over `slice`, whose row-major elements fill `shape`. Our work on it follows what has
    /// been enqueued.
    ///
    /// # Errors
    /// If the slice's size, device or context is wrong, or it would exceed the memory limit. The
    /// error gives the slice back.
    #[track_caller]
    pub fn from_cudarc(
        device: &Device,
        shape: impl AsRef<[usize]>,
        slice: CudaSlice<T>,
    ) -> Result<Self, Refused<CudaSlice<T>>> {
        let (call, stream) = (Call::to("from_cudarc"), Arc::clone(slice.stream()));
        let inspect = |slice: &mut CudaSlice<T>| {
            let (queue, bytes) = (streams(device, &stream)?, slice.num_bytes());
            // This also makes the slice's stream wait for any other stream that has used the slice.
            let block = queue.accept(slice.device_ptr_mut(&stream).0, bytes)?;
            Ok(Offer { block, bytes, queue })
        };
        // SAFETY: the device has accepted the block, and a slice is its only owner.
        unsafe {
            Self::adopt(call, device, shape.as_ref(), slice, inspect, |slice| _ = slice.leak())
        }
    }

    /// Evaluates the array, and gives up its storage for work on `stream`. Storage that another array
    /// shares is copied first.
    ///
    /// # Errors
    /// As [`eval`](Self::eval). The error gives the array back.
    #[track_caller]
    pub fn into_cudarc(self, stream: &Arc<CudaStream>) -> Result<CudaSlice<T>, Refused<Self>> {
        let queue = streams(self.device(), stream);
        self.surrender(Call::to("into_cudarc"), queue, |_, block, len| {
            Ok(slice(stream, block, len))
        })
    }

    /// Evaluates the array, and lends its storage to `work`, which may enqueue reads on `stream`.
    ///
    /// # Errors
    /// As [`eval`](Self::eval).
    #[track_caller]
    pub fn with_cudarc<R>(
        &self,
        stream: &Arc<CudaStream>,
        work: impl FnOnce(&CudaView<'_, T>) -> R,
    ) -> Result<R> {
        Call::to("with_cudarc").run(|| {
            self.lend(&streams(self.device(), stream)?, |block, len| {
                Ok(work(&Loan::new(stream, block, len).0.as_view()))
            })
        })
    }

    /// As [`with_cudarc`](Self::with_cudarc), for writes too. Storage that another array shares is
    /// copied first.
    #[track_caller]
    pub fn with_cudarc_mut<R>(
        &mut self,
        stream: &Arc<CudaStream>,
        work: impl FnOnce(&mut CudaViewMut<'_, T>) -> R,
    ) -> Result<R> {
        Call::to("with_cudarc_mut").run(|| {
            self.lend_mut(&streams(self.device(), stream)?, |block, len| {
                Ok(work(&mut Loan::new(stream, block, len).0.as_view_mut()))
            })
        })
    }
}

fn streams(device: &Device, stream: &CudaStream) -> Result<Streams> {
    let gpu = device.backend_of::<Cuda>("a CUDA")?;
    // SAFETY: each caller keeps the stream alive while it uses the result.
    unsafe { Streams::new(gpu, stream.context().cu_ctx().cast(), &[stream.cu_stream().cast()]) }
}

/// Wraps `block` as a slice. The caller has already made `stream` wait for our work.
fn slice<T>(stream: &Arc<CudaStream>, block: Handle, len: usize) -> CudaSlice<T> {
    // SAFETY: each caller has a block of `len` elements, and frees it only if it is theirs.
    let mut slice = unsafe { stream.upgrade_device_ptr(block.device_address(), len) };
    // This counts as a write, which makes any other stream wait too.
    drop(slice.device_ptr_mut(stream));
    slice
}

/// A slice that frees nothing.
struct Loan<T>(ManuallyDrop<CudaSlice<T>>);

impl<T> Loan<T> {
    fn new(stream: &Arc<CudaStream>, block: Handle, len: usize) -> Self {
        Self(ManuallyDrop::new(slice(stream, block, len)))
    }
}

impl<T> Drop for Loan<T> {
    fn drop(&mut self) {
        // SAFETY: the slice is not used again. Leaking it makes its stream wait for any other
        // stream that used it.
        unsafe { ManuallyDrop::take(&mut self.0) }.leak();
    }
}
