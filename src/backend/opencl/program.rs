//! A kernel built for an OpenCL device.

use std::ffi::CString;
use std::ptr;

use cl3::command_queue::{enqueue_nd_range_kernel, flush};
use cl3::error_codes::error_text;
use cl3::types::{cl_kernel, cl_program};
use cl3::{kernel, program};
use parking_lot::Mutex;

use super::{OpenCl, failure, fork, loop_guard};
use crate::backend::{Argument, Backend, GpuLaunch, LaunchGraph, Program};
use crate::error::{Result, error};

pub struct ClProgram {
    device: &'static OpenCl,
    /// A kernel object holds its arguments, so it serves one launch at a time.
    kernel: Mutex<cl_kernel>,
    max_group_size: usize,
}

// SAFETY: only setting a kernel's arguments is not thread-safe, and that is under the lock.
unsafe impl Send for ClProgram {}
// SAFETY: as for `Send`.
unsafe impl Sync for ClProgram {}

/// Our reference to a program object. A kernel keeps its own.
struct Unbuilt(cl_program);

impl ClProgram {
    pub fn from_source(
        device: &'static OpenCl,
        source: &str,
        name: &str,
    ) -> Result<(Self, Vec<u8>)> {
        fork::expect_parent()?;
        let guarded = device.loop_guard.as_ref().map(|guard| guard.add_to(source, name));
        let created = program::create_program_with_source(
            device.context,
            &[guarded.as_deref().unwrap_or(source)],
        );
        let unbuilt = Unbuilt(created.map_err(failure)?);
        let built = Self::build(device, &unbuilt, name)?;
        let binaries = program::get_program_info(unbuilt.0, program::CL_PROGRAM_BINARIES);
        Ok((built, binaries.map_err(failure)?.to_vec_vec_uchar().concat()))
    }

    pub fn from_binary(device: &'static OpenCl, binary: &[u8], name: &str) -> Result<Self> {
        fork::expect_parent()?;
        // SAFETY: the device is the context's.
        let created = unsafe {
            program::create_program_with_binary(device.context, &[device.device.id], &[binary])
        };
        Self::build(device, &Unbuilt(created.map_err(failure)?), name)
    }

    fn build(device: &'static OpenCl, &Unbuilt(program): &Unbuilt, name: &str) -> Result<Self> {
        let id = device.device.id;
        program::build_program(program, &[id], &device.build_options, None, ptr::null_mut())
            .map_err(|code| {
                let log =
                    program::get_program_build_info(program, id, program::CL_PROGRAM_BUILD_LOG);
                let log = log.map(String::from).unwrap_or_default();
                error!(Compile, "OpenCL failed with {}:\n{}", error_text(code), log.trim_end())
            })?;
        let name = CString::new(name).expect("kernel names hold no NUL");
        let kernel = kernel::create_kernel(program, &name).map_err(failure)?;
        let max_group_size =
            kernel::get_kernel_work_group_info(kernel, id, kernel::CL_KERNEL_WORK_GROUP_SIZE);
        Ok(Self {
            device,
            kernel: Mutex::new(kernel),
            max_group_size: max_group_size.map_or(1, usize::from),
        })
    }

    fn wait(&self) -> Result<()> {
        if let Some(guard) = &self.device.loop_guard
            && guard.is_raised(self.device)?
        {
            self.device.launches.fail(loop_guard::FAULT);
        }
        self.device.synchronize()
    }
}

impl Program for ClProgram {
    fn max_group_size(&self) -> usize {
        self.max_group_size
    }

    unsafe fn launch(
        &self,
        &GpuLaunch { threads, group_size, arguments, .. }: &GpuLaunch<'_>,
        _graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        fork::expect_parent()?;
        let global = threads.next_multiple_of(group_size);
        let queue = self.device.queue;
        let guard = self.device.loop_guard.as_ref().map(|guard| Argument::from(guard.0));
        let kernel = self.kernel.lock();
        // SAFETY: the caller vouches for the arguments, and the lock keeps them ours.
        unsafe {
            for (index, Argument { bits, bytes }) in (0..).zip(guard.iter().chain(arguments)) {
                kernel::set_kernel_arg(*kernel, index, *bytes, ptr::from_ref(bits).cast())
                    .map_err(failure)?;
            }
            let event = enqueue_nd_range_kernel(
                queue,
                *kernel,
                1,
                ptr::null(),
                &global,
                &group_size,
                0,
                ptr::null(),
            );
            self.device.launches.watch(event.map_err(failure)?);
        }
        drop(kernel);
        // The kernel will run whatever happens now, so no error may invite a retry.
        if self.device.device.is_gpu {
            let _ = flush(queue);
            Ok(())
        } else {
            // A CPU driver compiles and runs on threads in this process, and crashes if `main`
            // returns while they are busy.
            self.wait().map_err(|cause| error!(DeviceFault, "{cause}"))
        }
    }
}

impl Drop for ClProgram {
    fn drop(&mut self) {
        let Ok(()) = fork::expect_parent() else { return };
        // SAFETY: this is our only reference; queued launches keep their own.
        let _ = unsafe { kernel::release_kernel(*self.kernel.get_mut()) };
    }
}

impl Drop for Unbuilt {
    fn drop(&mut self) {
        // SAFETY: this is our only reference.
        let _ = unsafe { program::release_program(self.0) };
    }
}
