//! Shares CUDA streams and memory with other libraries.

use smallvec::SmallVec;

use super::Cuda;
use super::bindings::answer;
use super::driver::{Context, DeviceAddress, EVENT_DISABLE_TIMING, Stream};
use crate::backend::{ForeignQueue, Handle};
use crate::error::{Result, error};
use crate::schedule::PACKET_BYTES;

pub struct Streams {
    gpu: &'static Cuda,
    theirs: SmallVec<[Stream; 2]>,
}

impl Handle {
    pub fn device_address(self) -> DeviceAddress {
        self.0 as DeviceAddress
    }
}

impl Cuda {
    /// Waits for the streams of all libraries.
    #[cfg(feature = "dynamic")]
    pub fn synchronize_context(&self) -> Result<()> {
        // SAFETY: it takes no argument.
        self.chip.call(|driver| unsafe { driver.cuCtxSynchronize() })
    }

    fn expect_context(&self, what: &str, context: Context) -> Result<()> {
        if context == self.chip.context {
            return Ok(());
        }
        Err(error!(
            DeviceMismatch,
            "the {what} is on another GPU than the array's, or is not in its primary context"
        ))
    }

    /// # Safety
    /// The stream is live.
    #[cfg(feature = "cust")]
    pub unsafe fn context_of(&self, stream: Stream) -> Result<Context> {
        // SAFETY: the caller vouches for the stream.
        self.chip.call(|driver| unsafe { answer(|context| driver.cuStreamGetCtx(stream, context)) })
    }
}

impl Streams {
    /// # Safety
    /// The stream is in the GPU's primary context, and outlives the result.
    #[cfg(feature = "dynamic")]
    pub unsafe fn in_our_context(gpu: &'static Cuda, theirs: Stream) -> Self {
        Self { gpu, theirs: [theirs][..].into() }
    }

    /// # Safety
    /// The streams are in `context`, and outlive the result.
    pub unsafe fn new(gpu: &'static Cuda, context: Context, theirs: &[Stream]) -> Result<Self> {
        gpu.expect_context("stream", context).map(|()| Self { gpu, theirs: theirs.into() })
    }

    /// The handle of a block in our context, if kernels can use it.
    pub fn accept(&self, address: DeviceAddress, bytes: usize) -> Result<Handle> {
        if bytes > 0 && !address.is_multiple_of(PACKET_BYTES as DeviceAddress) {
            return Err(error!(
                InvalidArgument,
                "the buffer is not aligned to {PACKET_BYTES} bytes"
            ));
        }
        Ok(Handle(address as usize))
    }

    /// Checks that a block is in our context, for a library that doesn't record the block's context.
    #[cfg(feature = "cust")]
    pub fn expect_context_of(&self, address: DeviceAddress, bytes: usize) -> Result<()> {
        const CONTEXT: i32 = 1;
        const DEVICE_ORDINAL: i32 = 9;
        if bytes == 0 {
            return Ok(());
        }
        let (mut context, mut ordinal): (Context, i32) = (std::ptr::null_mut(), -1);
        let mut answers = [(&raw mut context).cast(), (&raw mut ordinal).cast()];
        // SAFETY: each answer has its question's type, and any address may be asked about.
        let is_pooled_here = self.gpu.chip.call(|driver| unsafe {
            driver.cuPointerGetAttributes(
                2,
                [CONTEXT, DEVICE_ORDINAL].as_ptr(),
                answers.as_mut_ptr(),
                address,
            )?;
            let ours = answer(|device| driver.cuCtxGetDevice(device))?;
            // A block from one of the driver's memory pools has a device but no context.
            Ok(context.is_null()
                && answer(|device| driver.cuDeviceGet(device, ordinal)) == Ok(ours))
        })?;
        if is_pooled_here { Ok(()) } else { self.gpu.expect_context("buffer", context) }
    }

    fn order(&self, earlier: Stream, later: Stream) -> Result<()> {
        // SAFETY: both streams are live, and a wait keeps what it needs of its event.
        self.gpu.chip.call(|driver| unsafe {
            let event = answer(|event| driver.cuEventCreate(event, EVENT_DISABLE_TIMING))?;
            let ordered = driver
                .cuEventRecord(event, earlier)
                .and_then(|()| driver.cuStreamWaitEvent(later, event, 0));
            ordered.and(driver.cuEventDestroy_v2(event))
        })
    }
}

impl ForeignQueue for Streams {
    fn follow_ours(&self) -> Result<()> {
        self.theirs.iter().try_for_each(|&theirs| self.order(self.gpu.chip.stream, theirs))
    }

    fn precede_ours(&self) -> Result<()> {
        self.theirs.iter().try_for_each(|&theirs| self.order(theirs, self.gpu.chip.stream))
    }
}
