//! Other libraries' streams and blocks.

use cudarc::driver::result as api;
use cudarc::driver::sys::{self, CUcontext, CUdeviceptr, CUstream};
use smallvec::SmallVec;

use super::{Cuda, in_context};
use crate::backend::{ForeignQueue, Handle};
use crate::error::{Result, error};
use crate::schedule::PACKET_BYTES;

pub struct Streams {
    gpu: &'static Cuda,
    theirs: SmallVec<[CUstream; 2]>,
}

impl Handle {
    pub fn device_address(self) -> CUdeviceptr {
        self.0 as CUdeviceptr
    }
}

impl Cuda {
    fn expect_context(&self, what: &str, context: CUcontext) -> Result<()> {
        if context == self.context {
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
    pub unsafe fn context_of(&self, stream: CUstream) -> Result<CUcontext> {
        let mut context = std::ptr::null_mut();
        // SAFETY: the caller vouches for the stream.
        in_context(self.context, || unsafe { sys::cuStreamGetCtx(stream, &mut context).result() })?;
        Ok(context)
    }
}

impl Streams {
    /// # Safety
    /// The streams are in `context`, and outlive the result.
    pub unsafe fn new(gpu: &'static Cuda, context: CUcontext, theirs: &[CUstream]) -> Result<Self> {
        gpu.expect_context("stream", context).map(|()| Self { gpu, theirs: theirs.into() })
    }

    /// The handle of a block in our context, if kernels can use it.
    pub fn accept(&self, address: CUdeviceptr, bytes: usize) -> Result<Handle> {
        if bytes > 0 && !address.is_multiple_of(PACKET_BYTES as CUdeviceptr) {
            return Err(error!(
                InvalidArgument,
                "the buffer is not aligned to {PACKET_BYTES} bytes"
            ));
        }
        Ok(Handle(address as usize))
    }

    /// For a block whose owner does not know where it is.
    #[cfg(feature = "cust")]
    pub fn expect_context_of(&self, address: CUdeviceptr, bytes: usize) -> Result<()> {
        use sys::CUpointer_attribute::{
            CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        };
        if bytes == 0 {
            return Ok(());
        }
        let (mut context, mut ordinal): (CUcontext, i32) = (std::ptr::null_mut(), -1);
        let mut questions = [CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL];
        let mut answers = [(&raw mut context).cast(), (&raw mut ordinal).cast()];
        // SAFETY: each answer has its question's type, and any address may be asked about.
        let device = in_context(self.gpu.context, || unsafe {
            sys::cuPointerGetAttributes(2, questions.as_mut_ptr(), answers.as_mut_ptr(), address)
                .result()?;
            let mut device = 0;
            sys::cuCtxGetDevice(&mut device).result().map(|()| device)
        })?;
        // A block from one of the driver's pools has only a device.
        let is_pooled_here = context.is_null() && api::device::get(ordinal) == Ok(device);
        if is_pooled_here { Ok(()) } else { self.gpu.expect_context("buffer", context) }
    }

    fn order(&self, earlier: CUstream, later: CUstream) -> Result<()> {
        // SAFETY: both streams are live, and a wait keeps what it needs of its event.
        in_context(self.gpu.context, || unsafe {
            let event = api::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
            let flags = sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
            let ordered = api::event::record(event, earlier)
                .and_then(|()| api::stream::wait_event(later, event, flags));
            ordered.and(api::event::destroy(event))
        })
    }
}

impl ForeignQueue for Streams {
    fn follow_ours(&self) -> Result<()> {
        self.theirs.iter().try_for_each(|&theirs| self.order(self.gpu.stream, theirs))
    }

    fn precede_ours(&self) -> Result<()> {
        self.theirs.iter().try_for_each(|&theirs| self.order(theirs, self.gpu.stream))
    }
}
