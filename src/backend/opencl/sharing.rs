//! Shares OpenCL contexts, queues and buffers with other libraries.

use std::ptr;

use cl3::command_queue::{self as queue, get_command_queue_info};
use cl3::memory::{self, get_mem_object_info};
use cl3::types::{cl_command_queue, cl_context, cl_device_id, cl_mem};

use super::{Found, OpenCl, enqueued, failure};
use crate::backend::{ForeignQueue, Handle};
use crate::error::{Result, error};
use crate::schedule::PACKET_BYTES;

/// An array's storage may be read or overwritten at any time, by kernels and by the host.
const LIMITING_FLAGS: u64 = memory::CL_MEM_READ_ONLY
    | memory::CL_MEM_WRITE_ONLY
    | memory::CL_MEM_HOST_WRITE_ONLY
    | memory::CL_MEM_HOST_NO_ACCESS;

pub struct Queue {
    device: &'static OpenCl,
    theirs: cl_command_queue,
}

impl OpenCl {
    /// # Safety
    /// `context` and `queue` are live.
    pub unsafe fn on_queue(context: cl_context, queue: cl_command_queue) -> Result<Self> {
        let ask = |question| get_command_queue_info(queue, question).map_err(failure);
        if u64::from(ask(queue::CL_QUEUE_PROPERTIES)?)
            & queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
            != 0
        {
            return Err(error!(InvalidArgument, "a device needs a queue that runs in order"));
        }
        let found = Found::of(isize::from(ask(queue::CL_QUEUE_DEVICE)?) as cl_device_id);
        let device = Self::new(found, context, queue)?;
        // SAFETY: the caller vouches for both, and these references are never released.
        unsafe { cl3::context::retain_context(context).and(queue::retain_command_queue(queue)) }
            .map_err(failure)?;
        Ok(device)
    }

    pub fn runs_on(&self, queue: cl_command_queue) -> bool {
        self.queue == queue
    }
}

/// The queue must be live.
pub fn is_in_context(queue: cl_command_queue, context: cl_context) -> Result<bool> {
    let own = get_command_queue_info(queue, queue::CL_QUEUE_CONTEXT).map_err(failure)?;
    Ok(isize::from(own) as cl_context == context)
}

impl Queue {
    /// # Safety
    /// The queue outlives the result.
    pub unsafe fn new(device: &'static OpenCl, theirs: cl_command_queue) -> Result<Self> {
        if !is_in_context(theirs, device.context)? {
            return Err(error!(
                DeviceMismatch,
                "the queue is not in the device's context; make the device with `Device::from_opencl3`"
            ));
        }
        Ok(Self { device, theirs })
    }

    /// The handle and the size of a live buffer, if kernels can use it.
    pub fn accept(&self, buffer: cl_mem) -> Result<(Handle, usize)> {
        let ask = |question| get_mem_object_info(buffer, question).map_err(failure);
        if isize::from(ask(memory::CL_MEM_CONTEXT)?) as cl_context != self.device.context {
            Err(error!(DeviceMismatch, "the buffer is not in the device's context"))
        } else if u64::from(ask(memory::CL_MEM_FLAGS)?) & LIMITING_FLAGS != 0 {
            Err(error!(
                InvalidArgument,
                "the buffer must be `CL_MEM_READ_WRITE`, and readable by the host"
            ))
        } else if !(isize::from(ask(memory::CL_MEM_HOST_PTR)?) as usize)
            .is_multiple_of(PACKET_BYTES)
        {
            Err(error!(InvalidArgument, "the buffer is not aligned to {PACKET_BYTES} bytes"))
        } else {
            Ok((Handle(buffer as usize), ask(memory::CL_MEM_SIZE)?.into()))
        }
    }

    /// A new reference to the first `bytes` of a block, which the pool may have made longer.
    ///
    /// # Safety
    /// The block is live, and at least `bytes` long.
    pub unsafe fn reference_to(&self, block: Handle, bytes: usize) -> Result<cl_mem> {
        if bytes == 0 {
            return Err(error!(Shape, "OpenCL has no buffer for an empty array"));
        }
        let (whole, region) = (block.memory_object(), [0, bytes]);
        let size = get_mem_object_info(whole, memory::CL_MEM_SIZE).map_err(failure)?;
        // SAFETY: the caller vouches for the block, and a region is an origin and a size.
        unsafe {
            match usize::from(size) == bytes {
                true => memory::retain_mem_object(whole).map(|()| whole),
                false => memory::create_sub_buffer(
                    whole,
                    0,
                    memory::CL_BUFFER_CREATE_TYPE_REGION,
                    region.as_ptr().cast(),
                ),
            }
        }
        .map_err(failure)
    }
}

fn order(earlier: cl_command_queue, later: cl_command_queue) -> Result<()> {
    if earlier == later {
        return Ok(());
    }
    // SAFETY: both queues are live and in one context, and a barrier keeps its own reference.
    unsafe {
        let marker =
            queue::enqueue_marker_with_wait_list(earlier, 0, ptr::null()).map_err(failure)?;
        // A queue may wait for another queue's event only once that queue has been flushed.
        let barrier = queue::flush(earlier)
            .and_then(|()| queue::enqueue_barrier_with_wait_list(later, 1, &marker));
        enqueued(barrier).and(enqueued(Ok(marker)))
    }
}

impl ForeignQueue for Queue {
    fn follow_ours(&self) -> Result<()> {
        order(self.device.queue, self.theirs)
    }

    fn precede_ours(&self) -> Result<()> {
        order(self.theirs, self.device.queue)
    }
}
