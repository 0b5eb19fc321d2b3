use std::error::Error;
use std::time::Duration;

use cust::context::legacy::{self, ContextFlags};
use cust::memory::{AsyncCopyDestination, CopyDestination, DeviceBuffer, DeviceSlice};
use cust::stream::{Stream, StreamFlags};
use ndexpr::ErrorKind;
use ndexpr::prelude::*;

use crate::slow_count;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LEN: usize = 1000;

/// Enqueues a copy that starts a while later.
fn copy_late(stream: &Stream, from: &DeviceSlice<f32>, to: &mut DeviceSlice<f32>) -> Result<()> {
    stream.add_callback(Box::new(|| std::thread::sleep(Duration::from_millis(200))))?;
    // SAFETY: each caller keeps both until it has seen the copy's result.
    Ok(unsafe { to.async_copy_from(from, stream) }?)
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_buffer_comes_in_and_goes_back_in_order() -> Result<()> {
    let (_context, dev) = (cust::quick_init()?, Device::cuda(0)?);
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;
    // The first iteration compiles, which would hide a lack of order.
    for (number, is_from_pool) in [(4.0, false), (5.0, false), (6.0, true)] {
        let numbers = DeviceBuffer::from_slice(&[number; LEN])?;
        let mut buffer = match is_from_pool {
            // SAFETY: it is written before it is read, on the same stream.
            true => unsafe { DeviceBuffer::uninitialized_async(LEN, &stream) },
            false => DeviceBuffer::zeroed(LEN),
        }?;
        let address = buffer.as_device_ptr();
        copy_late(&stream, &numbers, &mut buffer)?;
        let sum = Array::from_cust(&dev, [LEN], buffer, &stream)? + slow_count(&dev, LEN).eval()?;
        let back = sum.into_cust(&stream)?;
        assert!(back.as_host_vec()?.into_iter().eq((0..LEN).map(|index| index as f32 + number)));
        assert_eq!(back.as_device_ptr(), address);
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_loan_is_in_order_and_changes_no_other_array() -> Result<()> {
    let (_context, dev) = (cust::quick_init()?, Device::cuda(0)?);
    let (stream, sevens) =
        (Stream::new(StreamFlags::NON_BLOCKING, None)?, DeviceBuffer::from_slice(&[7.0; LEN])?);
    let (mut x, mut counted) = (slow_count(&dev, LEN), vec![0.0; LEN]);
    x.with_cust(&stream, |slice| slice.copy_to(&mut counted))??;
    assert!(counted.iter().copied().eq((0..LEN).map(|index| index as f32)));
    let clone = x.clone();
    x.with_cust_mut(&stream, |slice| copy_late(&stream, &sevens, slice))??;
    assert_eq!((x.to_vec()?, clone.to_vec()?), (vec![7.0; LEN], counted));

    let empty = Array::<f32>::ones(&dev, [0]).into_cust(&stream)?;
    assert!(Array::from_cust(&dev, [0], empty, &stream)?.is_empty());
    Ok(())
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_wrong_buffer_is_refused_and_handed_back() -> Result<()> {
    let (_context, dev) = (cust::quick_init()?, Device::cuda(0)?);
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    let refusal = |len, stream: &Stream| -> Result<_> {
        let refused = Array::from_cust(&dev, [len], DeviceBuffer::from_slice(&[1, 2, 3])?, stream)
            .unwrap_err();
        assert_eq!(refused.value.as_host_vec()?, [1, 2, 3]);
        Ok((refused.error.kind(), refused.error.to_string()))
    };
    assert_eq!(refusal(2, &stream)?.0, ErrorKind::Shape);
    let _apart = legacy::Context::create_and_push(
        ContextFlags::empty(),
        cust::device::Device::get_device(0)?,
    )?;
    for (stream, culprit) in
        [(&stream, "the buffer"), (&Stream::new(StreamFlags::DEFAULT, None)?, "the stream")]
    {
        let (kind, message) = refusal(3, stream)?;
        assert!(kind == ErrorKind::DeviceMismatch && message.contains(culprit), "{message}");
    }
    Ok(())
}
