//! Memory that another library reads and writes too, as DLPack has it.
//!
//! An array is a value, and such memory is not: it may change whenever our caller is not calling us. So no array keeps
//! it. Each access makes an array of it for a moment, and all the work that uses that array is enqueued at once.

use std::any::Any;
use std::slice;
use std::sync::Arc;

use ndarray::SliceInfoElem;

use super::{DType, DynArray};
use crate::backend::cuda::{Cuda, Streams};
use crate::backend::{ForeignQueue, Handle};
use crate::device::Device;
use crate::error::{Call, Result, error};
use crate::ir::Shape;
use crate::lazy::{self, foreign};

/// The handle of CUDA's legacy default stream.
const DEFAULT_STREAM: usize = 1;

/// Row-major elements on the CPU or on CUDA, which stay at one address.
///
/// On CUDA, each of our accesses comes after the work that the default stream has been given, and before what it is
/// given later.
///
/// ```
/// # use ndexpr::{dynamic::{DynArray, SharedMemory}, prelude::*};
/// let mut own = DynArray::try_from(Array::<u8>::arange(&Device::cpu(), 3))?;
/// // SAFETY: `own` is not used again.
/// let memory = unsafe { SharedMemory::of(&mut own) }?;
/// let loan = memory.lend()?;
/// let mut doubled = [DynArray::try_from(loan.array().typed::<u8>()? * 2)?];
/// loan.settle(&mut doubled)?;
/// // SAFETY: the memory has three bytes.
/// unsafe { (memory.address() as *mut u8).write(9) };
/// assert_eq!(doubled[0].typed::<u8>()?.to_vec()?, [0, 2, 4]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[derive(Clone)]
pub struct SharedMemory {
    device: Device,
    dtype: DType,
    shape: Shape,
    block: Handle,
    owner: Arc<dyn Any + Send + Sync>,
}

/// The elements of a [`SharedMemory`], for a moment.
pub struct Loan {
    array: DynArray,
    streams: Option<Streams>,
}

impl SharedMemory {
    /// The bytes to which an address on a GPU must be aligned.
    pub const GPU_ALIGNMENT: usize = crate::schedule::PACKET_BYTES;

    /// Evaluates an array, and gives its storage. Storage that another array shares is copied first.
    ///
    /// # Errors
    /// On an OpenCL device, and as [`Array::eval`](crate::Array::eval).
    ///
    /// # Safety
    /// The array is not used again until the last write to the memory. The library remembers facts about an array's
    /// elements, such as that they are valid indices.
    #[track_caller]
    pub unsafe fn of(array: &mut DynArray) -> Result<Self> {
        Call::to("SharedMemory::of").run(|| {
            let device = *array.device();
            streams(device, DEFAULT_STREAM)?;
            let block = foreign::sole_block_of(&mut array.0)?;
            array.0.catch_up()?;
            let (dtype, shape) = (array.dtype(), array.0.shape.clone());
            Ok(Self { device, dtype, shape, block, owner: Arc::new(array.clone()) })
        })
    }

    /// Another library's memory. It is never freed or given to another array, and `owner` is dropped after its last
    /// use has been enqueued.
    ///
    /// # Errors
    /// On an OpenCL device, or if the address is not aligned: to an element's part, or on a GPU to
    /// [`GPU_ALIGNMENT`](Self::GPU_ALIGNMENT).
    ///
    /// # Safety
    /// The device can reach that many valid elements at `address`, until `owner` has been dropped and the device is idle.
    /// No one writes to them during a call of ours.
    #[track_caller]
    pub unsafe fn from_raw(
        device: &Device,
        dtype: DType,
        shape: &[usize],
        address: usize,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        Call::to("SharedMemory::from_raw").run(|| {
            let shape = Shape::new(shape)?.countable()?;
            let is_gpu = streams(*device, DEFAULT_STREAM)?.is_some();
            let alignment = if is_gpu { Self::GPU_ALIGNMENT } else { dtype.part().size() };
            if !address.is_multiple_of(alignment) {
                return Err(error!(
                    InvalidArgument,
                    "the memory is not aligned to {alignment} bytes"
                ));
            }
            Ok(Self { device: *device, dtype, shape, block: Handle::at(address), owner })
        })
    }

    /// Where the first element is, on its device.
    pub fn address(&self) -> usize {
        self.block.host_address() as usize
    }

    /// Begins a read.
    pub fn lend(&self) -> Result<Loan> {
        let streams = streams(self.device, DEFAULT_STREAM)?;
        streams.iter().try_for_each(Streams::precede_ours)?;
        let buffer = self.device.borrowed(self.block, Box::new(Arc::clone(&self.owner)));
        Ok(Loan {
            array: DynArray(foreign::borrowed(self.device, self.dtype, self.shape.clone(), buffer)),
            streams,
        })
    }

    /// As [`DynArray::assign_slice`], but in place and at once.
    #[track_caller]
    pub fn assign_slice(&self, parts: &[SliceInfoElem], source: DynArray) -> Result<()> {
        let call = Call::to("assign_slice");
        call.run(|| {
            let Loan { mut array, streams } = self.lend()?;
            let region = array.region_for(parts, &source)?;
            source.0.expect_elements()?;
            lazy::write_now(call, &mut array.0, region, source.0)?;
            if foreign::block_of(&array.0)? != self.block && array.0.bytes > 0 {
                // SAFETY: the block holds an array of this shape, and the write has stopped using it.
                unsafe { lazy::compute_at(&array.0, self.block) }?;
            }
            Loan { array, streams }.settle(&mut [])
        })
    }

    /// Makes a CUDA stream wait for our work so far. It does nothing on the CPU.
    ///
    /// # Safety
    /// The stream is live, and in the primary context of the device.
    pub unsafe fn precede(&self, stream: usize) -> Result<()> {
        streams(self.device, stream)?.iter().try_for_each(Streams::follow_ours)
    }

    /// Waits until no library has work on the device, so that its memory can be given back.
    pub fn wait_for_all_streams(device: &Device) -> Result<()> {
        device.backend_of::<Cuda>("a CUDA").map_or(Ok(()), Cuda::synchronize_context)
    }
}

impl Loan {
    /// The elements. No clone of it may outlive the loan, nor any array that depends on it and is not settled.
    pub fn array(&self) -> &DynArray {
        &self.array
    }

    /// Evaluates what was computed from the elements, so that later writes to the memory can't change it.
    pub fn settle(&self, results: &mut [DynArray]) -> Result<()> {
        let block = self.array.0.buffer().block;
        DynArray::eval_all(results)?;
        for result in results.iter_mut().filter(|own| own.0.buffer().block == block) {
            result.0 = lazy::copy_of(&result.0, None)?;
        }
        self.array.device().catch_up(&[], slice::from_ref(&block))?;
        self.streams.iter().try_for_each(Streams::follow_ours)
    }
}

/// `None` on the CPU.
fn streams(device: Device, theirs: usize) -> Result<Option<Streams>> {
    if device == Device::cpu() {
        return Ok(None);
    }
    let refusal = |_| {
        error!(Unsupported, "memory is shared only on the CPU and on CUDA, and not on {device}")
    };
    let gpu = device.backend_of::<Cuda>("a CUDA").map_err(refusal)?;
    // SAFETY: the default stream is always live, and the caller of `precede` vouches for any other.
    Ok(Some(unsafe { Streams::in_our_context(gpu, theirs as _) }))
}
