//! OpenCL 1.2 devices, through a loader that is found at run time.

mod discovery;
mod fork;
mod launches;
mod loop_guard;
mod program;
#[cfg(feature = "opencl3")]
mod sharing;

use std::ffi::CString;
use std::ptr;

use cl3::command_queue as queue;
use cl3::error_codes::{self as codes, error_text};
use cl3::memory;
use cl3::types::{
    CL_BLOCKING, CL_NON_BLOCKING, cl_command_queue, cl_context, cl_event, cl_int, cl_mem,
};

use super::{Backend, Copying, Gpu, Handle, Info, Program};
use crate::error::{Error, Result, error};

pub use discovery::{Found, devices};
use launches::Launches;
use loop_guard::LoopGuard;
use program::ClProgram;
#[cfg(feature = "opencl3")]
pub use sharing::{Queue, is_in_context};

pub struct OpenCl {
    device: Found,
    context: cl_context,
    queue: cl_command_queue,
    launches: Launches,
    loop_guard: Option<LoopGuard>,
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
        fork::expect_parent()?;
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
        Self::new(device, context, queue)
    }

    fn new(device: Found, context: cl_context, queue: cl_command_queue) -> Result<Self> {
        fork::watch();
        let build_options = CString::new(device.build_options()?).expect("the options hold no NUL");
        let unguarded = Self {
            loop_guard: None,
            device,
            context,
            queue,
            launches: Launches::default(),
            build_options,
            identity: device.identity()?,
            info: device.info()?,
        };
        let loop_guard = LoopGuard::for_device(&unguarded)?;
        // The guard's source text also affects each binary, so it is part of the identity.
        let identity = loop_guard.as_ref().map_or_else(String::new, |guard| guard.add_to("", ""))
            + &unguarded.identity;
        Ok(Self { loop_guard, identity, ..unguarded })
    }

    fn create_buffer(&self, flags: u64, bytes: usize) -> Result<cl_mem> {
        fork::expect_parent()?;
        let flags = memory::CL_MEM_READ_WRITE | flags;
        // SAFETY: no caller's flags ask for a host pointer.
        unsafe { memory::create_buffer(self.context, flags, bytes, ptr::null_mut()) }
            .map_err(failure)
    }

    /// Has the device start on a command that was just enqueued.
    fn start(&self, outcome: Result<cl_event, cl_int>) -> Result<Copying> {
        // If the flush fails, so will the wait for the command.
        let _ = queue::flush(self.queue);
        outcome.map(|event| Copying(event as usize)).map_err(failure)
    }
}

impl Handle {
    pub fn memory_object(self) -> cl_mem {
        self.0 as cl_mem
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

/// Releases a command's event, since the queue's own order is all that we need. The command will run
/// even if the release fails.
fn enqueued(outcome: Result<cl_event, cl_int>) -> Result<()> {
    // SAFETY: the event is new, and ours alone.
    outcome.map(|event| _ = unsafe { cl3::event::release_event(event) }).map_err(failure)
}

impl Backend for OpenCl {
    fn info(&self) -> &Info {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let block = Handle(self.create_buffer(0, bytes)? as usize);
        // Drivers put off allocating until first use, which is too late to free memory and retry, so
        // write one byte now. Migrating the buffer would be more direct, but crashes NVIDIA's driver
        // when threads share a queue.
        static FIRST_BYTE: u8 = 0;
        // SAFETY: the byte outlives the write, and the buffer is released only if it is not returned.
        unsafe {
            self.start_upload(block, 0, &FIRST_BYTE, 1)
                .and_then(|Copying(event)| enqueued(Ok(event as cl_event)))
                .inspect_err(|_| self.release(block, bytes))
        }?;
        Ok(block)
    }

    unsafe fn release(&self, block: Handle, _bytes: usize) {
        let Ok(()) = fork::expect_parent() else { return };
        // Queued work would keep the memory alive, and the caller may need it for an allocation now.
        let _ = self.synchronize();
        // SAFETY: the caller gives up the buffer.
        let _ = unsafe { memory::release_mem_object(block.memory_object()) };
    }

    fn pin(&self, bytes: usize) -> Option<Handle> {
        self.device.has_own_memory().then_some(())?;
        let buffer = self.create_buffer(memory::CL_MEM_ALLOC_HOST_PTR, bytes).ok()?;
        let (access, mut address) = (memory::CL_MAP_READ | memory::CL_MAP_WRITE, ptr::null_mut());
        // SAFETY: the range is the buffer's, which stays mapped for good or else is released.
        unsafe {
            let mapping = queue::enqueue_map_buffer(
                self.queue,
                buffer,
                CL_BLOCKING,
                access,
                0,
                bytes,
                &mut address,
                0,
                ptr::null(),
            );
            enqueued(mapping).inspect_err(|_| _ = memory::release_mem_object(buffer)).ok()?;
        }
        Some(Handle::of_host(address.cast()))
    }

    unsafe fn start_upload(
        &self,
        block: Handle,
        offset: usize,
        from: *const u8,
        bytes: usize,
    ) -> Result<Copying> {
        fork::expect_parent()?;
        let (to, from) = (block.memory_object(), from.cast());
        // SAFETY: the caller vouches for both ranges.
        self.start(unsafe {
            queue::enqueue_write_buffer(
                self.queue,
                to,
                CL_NON_BLOCKING,
                offset,
                bytes,
                from,
                0,
                ptr::null(),
            )
        })
    }

    unsafe fn start_download(
        &self,
        block: Handle,
        offset: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<Copying> {
        fork::expect_parent()?;
        let (from, to) = (block.memory_object(), to.cast());
        // SAFETY: the caller vouches for both ranges.
        self.start(unsafe {
            queue::enqueue_read_buffer(
                self.queue,
                from,
                CL_NON_BLOCKING,
                offset,
                bytes,
                to,
                0,
                ptr::null(),
            )
        })
    }

    unsafe fn copy(&self, from: Handle, to: Handle, bytes: usize) -> Result<()> {
        fork::expect_parent()?;
        let (from, to) = (from.memory_object(), to.memory_object());
        // SAFETY: the caller vouches for both blocks.
        let Copying(event) = self.start(unsafe {
            queue::enqueue_copy_buffer(self.queue, from, to, 0, 0, bytes, 0, ptr::null())
        })?;
        self.launches.watch(event as cl_event);
        // As after a launch.
        if self.device.is_gpu { Ok(()) } else { self.synchronize() }
    }

    // Waiting for the whole queue need not report that one of its commands failed.
    fn finish(&self, Copying(event): Copying) -> Result<()> {
        let ended = cl3::event::wait_for_events(&[event as cl_event]).map_err(failure);
        // A wait that fails need not have seen the copy end, and its memory is about to be freed.
        let copied =
            ended.inspect_err(|_| _ = self.synchronize()).and(enqueued(Ok(event as cl_event)));
        self.launches.check().and(copied)
    }

    fn synchronize(&self) -> Result<()> {
        fork::expect_parent()?;
        let ended = queue::finish(self.queue).map_err(failure);
        self.launches.check().and(ended)
    }

    fn wait_while(&self, goes_on: &mut dyn FnMut() -> bool) -> Result<bool> {
        fork::expect_parent()?;
        // SAFETY: the queue is live, and the marker waits for no list of events.
        let marker =
            unsafe { queue::enqueue_marker_with_wait_list(self.queue, 0, std::ptr::null()) }
                .map_err(failure)?;
        let flushed = queue::flush(self.queue).map_err(failure);
        let is_done =
            flushed.and_then(|()| super::poll(|| Ok(self.launches.has_ended(marker)), goes_on));
        if !matches!(is_done, Ok(true)) {
            self.launches.watch(marker);
        }
        self.launches.check().and(is_done)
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

    /// OpenCL allows it everywhere, but some drivers that run on the host's cores are not thread-safe.
    fn compiles_in_parallel(&self) -> bool {
        self.device.has_own_memory()
    }
}
