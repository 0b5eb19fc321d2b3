use std::error::Error;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaStream, CudaViewMut, DevicePtr, LaunchConfig, PushKernelArg,
};
use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use crate::slow_count;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LEN: usize = 1000;
const FILL_LATE: &str = r#"
extern "C" __global__ void fill_late(float *out, float number) {
    for (const long long start = clock64(); clock64() - start < 300000000;) {}
    out[threadIdx.x] = number;
}"#;

fn open() -> Result<(Device, Arc<CudaStream>)> {
    Ok((Device::cuda(0)?, CudaContext::new(0)?.new_stream()?))
}

/// Enqueues a fill that ends a while later. Unloading its module would wait for it.
fn fill_late(stream: &Arc<CudaStream>, view: &mut CudaViewMut<'_, f32>, number: f32) -> Result<()> {
    let module = stream.context().load_module(cudarc::nvrtc::compile_ptx(FILL_LATE)?)?;
    let kernel = Box::leak(Box::new(module.load_function("fill_late")?));
    let config =
        LaunchConfig { grid_dim: (1, 1, 1), block_dim: (LEN as u32, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the arguments are the kernel's, and the view has an element for each thread.
    unsafe { stream.launch_builder(kernel).arg(view).arg(&number).launch(config) }?;
    Ok(())
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_slice_comes_in_and_goes_back_in_order() -> Result<()> {
    let (dev, stream) = open()?;
    // The first iteration compiles, which would hide a lack of order.
    for (number, filler) in [(4.0, &stream), (5.0, &stream), (6.0, &stream.context().new_stream()?)]
    {
        let mut slice = stream.alloc_zeros::<f32>(LEN)?;
        let address = slice.device_ptr(&stream).0;
        fill_late(filler, &mut slice.as_view_mut(), number)?;
        let sum = Array::from_cudarc(&dev, [LEN], slice)? + slow_count(&dev, LEN).eval()?;
        let (back, stats) = dev.measure(|| sum.into_cudarc(&stream));
        let back = back?;
        assert!(
            stream.clone_dtoh(&back)?.into_iter().eq((0..LEN).map(|index| index as f32 + number))
        );
        assert_eq!((back.device_ptr(&stream).0, stats.bytes_copied), (address, 0));
    }
    Ok(stream.context().check_err()?)
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_loan_is_in_order_and_changes_no_other_array() -> Result<()> {
    let (dev, own) = open()?;
    for stream in [own.context().default_stream(), own] {
        let mut x = slow_count(&dev, LEN);
        let counted = x.with_cudarc(&stream, |view| stream.clone_dtoh(view))??;
        assert!(counted.iter().copied().eq((0..LEN).map(|index| index as f32)));
        let clone = x.clone();
        x.with_cudarc_mut(&stream, |view| fill_late(&stream, view, 7.0))??;
        assert_eq!((x.to_vec()?, clone.to_vec()?), (vec![7.0; LEN], counted));
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn another_stream_than_the_one_named_waits_too() -> Result<()> {
    let (dev, named) = open()?;
    let other = named.context().new_stream()?;
    for shift in [1.0, 2.0, 3.0] {
        let lent = (slow_count(&dev, LEN) + shift)
            .with_cudarc(&named, |view| other.clone_dtoh(view))??;
        let given = (slow_count(&dev, LEN) - shift).into_cudarc(&named)?;
        assert_eq!((lent[0], other.clone_dtoh(&given)?[0]), (shift, -shift));
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn each_side_frees_what_it_is_given() -> Result<()> {
    let ((dev, stream), len) = (open()?, 1 << 30);
    // More than any GPU has, in all.
    for _ in 0..100 {
        let theirs = Array::from_cudarc(&dev, [len], stream.alloc_zeros::<f32>(len)?)?;
        assert_eq!(theirs.index_axis(0, -1).item()?, 0.0);
        let ours = Array::<f32>::ones(&dev, [len]).into_cudarc(&stream)?;
        assert_eq!(stream.clone_dtoh(&ours.slice(len - 1..))?, [1.0]);
    }
    let empty = Array::<f32>::ones(&dev, [0]).into_cudarc(&stream)?;
    assert!(Array::from_cudarc(&dev, [3, 0], empty)?.is_empty());
    Ok(stream.context().check_err()?)
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_wrong_slice_is_refused_and_handed_back() -> Result<()> {
    let ((dev, stream), mismatch) = (open()?, ErrorKind::DeviceMismatch);
    let apart = CudaContext::new_non_primary(0, 0)?.default_stream();
    for (dev, len, stream, kind) in [
        (dev, 4, &stream, ErrorKind::Shape),
        (Device::cpu(), 3, &stream, mismatch),
        (dev, 3, &apart, mismatch),
    ] {
        let refused = Array::from_cudarc(&dev, [len], stream.clone_htod(&[1, 2, 3])?).unwrap_err();
        assert_eq!(
            (refused.error.kind(), stream.clone_dtoh(&refused.value)?),
            (kind, vec![1, 2, 3])
        );
    }
    let refused = Array::<i32>::ones(&dev, [2]).into_cudarc(&apart).unwrap_err();
    assert_eq!((refused.error.kind(), refused.value.to_vec()?), (mismatch, vec![1, 1]));
    Ok(())
}
