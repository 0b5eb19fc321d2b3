//! Runs on an `opencl3` program's own queue. Passes a buffer to an expression, lends it to a kernel,
//! and takes it back. Nothing is copied.
//!
//! ```sh
//! cargo run --release --features opencl3 --example share_opencl3
//! ```

mod support;

use std::process::ExitCode;
use std::ptr;

use ndexpr::prelude::*;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const SQUARE: &str =
    "kernel void square(global float *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }";

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> support::Result<()> {
    let found = [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL]
        .map(|kind| get_all_devices(kind).unwrap_or_default());
    let first = *found.concat().first().ok_or("there is no OpenCL device")?;
    let context = Context::from_device(&first.into())?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let square =
        Kernel::create(&Program::create_and_build_from_source(&context, SQUARE, "")?, "square")?;
    let mut data = [1.0_f32, 2.0, 3.0];
    // SAFETY: there is no host pointer.
    let mut buffer = unsafe { Buffer::create(&context, CL_MEM_READ_WRITE, 3, ptr::null_mut()) }?;
    // SAFETY: the write blocks, and the lengths agree.
    unsafe { queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &data, &[]) }?;
    let (before, dev) = (buffer.get(), Device::from_opencl3(&context, &queue)?);

    // No one else can read the old elements, so the result is stored over them.
    let mut x = Array::from_opencl3(&dev, [3], buffer, &queue)? * 10.0;
    // SAFETY: the argument is the kernel's, and has an element for each work-item.
    x.with_opencl3_mut(&queue, |x| unsafe {
        ExecuteKernel::new(&square)
            .set_arg(&x.get())
            .set_global_work_size(3)
            .enqueue_nd_range(&queue)
    })??;

    let buffer = (x + 0.5).into_opencl3(&queue)?;
    // SAFETY: the read blocks, and the lengths agree.
    unsafe { queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut data, &[]) }?;
    println!("{data:?} on {dev:?}: it went in as {before:?} and came back as {:?}", buffer.get());
    assert_eq!((data, buffer.get()), ([100.5, 400.5, 900.5], before));
    Ok(())
}
