//! Passes a `cust` buffer to an expression, lends it to a kernel, and takes it back. Nothing is copied.
//!
//! ```sh
//! cargo run --release --features cust --example share_cust
//! ```

mod support;

use std::process::ExitCode;

use cust::launch;
use cust::memory::DeviceBuffer;
use cust::module::Module;
use cust::stream::{Stream, StreamFlags};
use ndexpr::prelude::*;

/// Each thread squares its own element.
const SQUARE: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry square(.param .u64 elements) {
    .reg .u64 %address;
    .reg .u32 %thread;
    .reg .f32 %x;
    ld.param.u64 %address, [elements];
    mov.u32 %thread, %tid.x;
    mad.wide.u32 %address, %thread, 4, %address;
    ld.f32 %x, [%address];
    mul.f32 %x, %x, %x;
    st.f32 [%address], %x;
}";

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> support::Result<()> {
    let (dev, _context) = (Device::cuda(0)?, cust::quick_init()?);
    let (module, stream) =
        (Module::from_ptx(SQUARE, &[])?, Stream::new(StreamFlags::NON_BLOCKING, None)?);
    let buffer = DeviceBuffer::from_slice(&[1.0_f32, 2.0, 3.0])?;
    let before = buffer.as_device_ptr().as_raw();

    // No one else can read the old elements, so the result is stored over them.
    let mut x = Array::from_cust(&dev, [3], buffer, &stream)? * 10.0;
    let square = module.get_function("square")?;
    // SAFETY: the argument is the kernel's, and has an element for each thread.
    x.with_cust_mut(&stream, |x| unsafe {
        launch!(square<<<1, 3, 0, stream>>>(x.as_device_ptr()))
    })??;

    let buffer = (x + 0.5).into_cust(&stream)?;
    let (after, result) = (buffer.as_device_ptr().as_raw(), buffer.as_host_vec()?);
    println!("{result:?} on {dev:?}: it went in at {before:#x} and came back at {after:#x}");
    assert_eq!((result, after), (vec![100.5, 400.5, 900.5], before));
    Ok(())
}
