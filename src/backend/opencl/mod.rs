//! OpenCL 1.2 devices, through a loader that is found at run time.

mod discovery;
mod program;

use std::ffi::CString;
use std::{ptr, slice};

use cl3::command_queue as queue;
use cl3::error_codes::{self as codes, error_text};
use cl3::memory;
use cl3::types::{
    CL_BLOCKING, CL_NON_BLOCKING, cl_bool, cl_command_queue, cl_context, cl_event, cl_int, cl_mem,
};

use super::{Backend, Gpu, Handle, Info, Program};
use crate::error::{Error, Result, error};

pub use discovery::{Found, devices};
use program::ClProgram;

pub struct OpenCl {
    device: Found,
    context: cl_context,
    queue: cl_command_queue,
    build_options: CString,
    identity: String,
    info: Info,
}

// SAFETY: every OpenCL call that takes these objects is thread-safe.
unsafe impl Send for OpenCl {}
// SAFETY: as for `Send`.
unsafe impl Sync for OpenCl {}

impl OpenCl {
    pub fn open(ordinal: usize) -> Result<Self> {
        let &device = devices().get(ordinal).ok_or_else(|| {
            error!(
                Unavailable,
                "there is no opencl:{ordinal}: found {} OpenCL devices, which need an OpenCL loader and the vendor's driver",
                devices().len()
            )
        })?;
        let context =
            cl3::context::create_context(&[device.id], ptr::null(), None, ptr::null_mut())
                .map_err(failure)?;
        // SAFETY: the device is the context's, and no properties means an in-order queue.
        let queue =
            unsafe { queue::create_command_queue(context, device.id, 0) }.map_err(failure)?;
        let build_options = CString::new(device.build_options()?).expect("the options hold no NUL");
        Ok(Self {
            device,
            context,
            queue,
            build_options,
            identity: device.identity()?,
            info: device.info()?,
        })
    }

    /// # Safety
    /// `block` is live and at least as long as `data`, which outlives the write.
    unsafe fn write(&self, block: Handle, data: &[u8], blocking: cl_bool) -> Result<()> {
        let (buffer, from) = (block.0 as cl_mem, data.as_ptr().cast());
        // SAFETY: the caller vouches for both.
        enqueued(unsafe {
            queue::enqueue_write_buffer(
                self.queue,
                buffer,
                blocking,
                0,
                data.len(),
                from,
                0,
                ptr::null(),
            )
        })
    }
}

fn failure(code: cl_int) -> Error {
    match code {
        codes::CL_MEM_OBJECT_ALLOCATION_FAILURE | codes::CL_OUT_OF_HOST_MEMORY => {
            error!(OutOfMemory, "the device's memory is full ({})", error_text(code))
        }
        codes::CL_INVALID_BUFFER_SIZE => error!(OutOfMemory, "the device has no buffer that large"),
        _ => error!(DeviceFault, "OpenCL reported {}", error_text(code)),
    }
}

/// Lets go of a command's event: the queue's own order is all that we need.
fn enqueued(outcome: Result<cl_event, cl_int>) -> Result<()> {
    // SAFETY: the event is new, and ours alone.
    outcome.and_then(|event| unsafe { cl3::event::release_event(event) }).map_err(failure)
}

impl Backend for OpenCl {
    fn info(&self) -> &Info {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        // SAFETY: the flags ask for no host pointer.
        let buffer = unsafe {
            memory::create_buffer(self.context, memory::CL_MEM_READ_WRITE, bytes, ptr::null_mut())
        }
        .map_err(failure)?;
        let block = Handle(buffer as usize);
        // Drivers put off allocating until first use, which is too late to make room or retry. A
        // migration would say this better, but crashes NVIDIA's driver when threads share a queue.
        static FIRST_BYTE: u8 = 0;
        // SAFETY: the byte outlives the write, and the buffer is released only if it is not returned.
        unsafe {
            self.write(block, slice::from_ref(&FIRST_BYTE), CL_NON_BLOCKING)
                .inspect_err(|_| self.release(block, bytes))
        }?;
        Ok(block)
    }

    unsafe fn release(&self, block: Handle, _bytes: usize) {
        // Queued work would keep the memory, and whoever releases it needs it now.
        let _ = self.synchronize();
        // SAFETY: the caller gives up the buffer.
        let _ = unsafe { memory::release_mem_object(block.0 as cl_mem) };
    }

    unsafe fn upload(&self, block: Handle, data: &[u8]) -> Result<()> {
        // SAFETY: the buffer is long enough, and a blocking write is done with `data` on return.
        unsafe { self.write(block, data, CL_BLOCKING) }
    }

    unsafe fn download(
        &self,
        block: Handle,
        offset: usize,
        out: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        let (buffer, out) = (block.0 as cl_mem, out.cast());
        // SAFETY: the caller vouches for both ranges, and the read blocks.
        enqueued(unsafe {
            queue::enqueue_read_buffer(
                self.queue,
                buffer,
                CL_BLOCKING,
                offset,
                bytes,
                out,
                0,
                ptr::null(),
            )
        })
    }

    fn synchronize(&self) -> Result<()> {
        queue::finish(self.queue).map_err(failure)
    }
}

impl Gpu for OpenCl {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn compile(&'static self, source: &str, name: &str) -> Result<(Box<dyn Program>, Vec<u8>)> {
        let (program, binary) = ClProgram::from_source(self, source, name)?;
        Ok((Box::new(program), binary))
    }

    fn load(&'static self, binary: &[u8], name: &str) -> Result<Box<dyn Program>> {
        Ok(Box::new(ClProgram::from_binary(self, binary, name)?))
    }
}
