//! Passes a `cudarc` buffer to an expression, lends it to cuBLAS, and takes it back. Nothing is copied.
//!
//! ```sh
//! cargo run --release --features cudarc --example share_cudarc
//! ```

mod support;

use std::process::ExitCode;

use cudarc::cublas::{CudaBlas, Gemv, GemvConfig, sys::cublasOperation_t};
use cudarc::driver::{CudaContext, CudaView, CudaViewMut, DevicePtr};
use ndexpr::prelude::*;

fn main() -> ExitCode {
    support::exit_code(run())
}

fn run() -> support::Result<()> {
    let (dev, stream) = (Device::cuda(0)?, CudaContext::new(0)?.new_stream()?);
    let buffer = stream.clone_htod(&[1.0_f32, 2.0, 3.0])?;
    let before = buffer.device_ptr(&stream).0;

    // No one else can read the old elements, so the result is stored over them.
    let mut y = Array::from_cudarc(&dev, [3], buffer)? * 10.0;

    // y += a x. To cuBLAS, which is column-major, the matrix is transposed.
    let (a, x) = (Array::<f32>::arange(&dev, 6).reshape([3, 2]), Array::<f32>::ones(&dev, [2]));
    let (blas, trans) = (CudaBlas::new(stream.clone())?, cublasOperation_t::CUBLAS_OP_T);
    let config = GemvConfig { trans, m: 2, n: 3, alpha: 1.0, lda: 2, incx: 1, beta: 1.0, incy: 1 };
    // SAFETY: the sizes are those of the three arrays.
    let gemv = |a: &CudaView<_>, x: &CudaView<_>, y: &mut CudaViewMut<_>| unsafe {
        blas.gemv(config, a, x, y)
    };
    a.with_cudarc(&stream, |a| {
        x.with_cudarc(&stream, |x| y.with_cudarc_mut(&stream, |y| gemv(a, x, y)))
    })????;

    let buffer = (y + 0.5).into_cudarc(&stream)?;
    let (after, result) = (buffer.device_ptr(&stream).0, stream.clone_dtoh(&buffer)?);
    println!("{result:?} on {dev:?}: it went in at {before:#x} and came back at {after:#x}");
    assert_eq!((result, after), (vec![11.5, 25.5, 39.5], before));
    Ok(())
}
