//! Shares device memory with other libraries, with no copy: an array can adopt one of their
//! buffers, be lent to them for a while, or become one.

#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "cust")]
mod cust;
#[cfg(feature = "opencl3")]
mod opencl3;

use std::panic::{self, AssertUnwindSafe};

use crate::array::{Array, Plain, Untyped};
use crate::backend::{ForeignQueue, Handle};
use crate::device::Device;
use crate::error::{Call, Refused, Result, error};
use crate::ir::Shape;
use crate::lazy::foreign;

/// What another library says of its buffer.
struct Offer<Q> {
    block: Handle,
    bytes: usize,
    /// The queue that has the last work on the buffer.
    queue: Q,
}

impl<T: Plain> Array<T> {
    /// # Safety
    /// `inspect` has checked that the device can use the block. `forget` leaves the block for us to
    /// free, and no one else can reach it afterwards.
    unsafe fn adopt<B, Q: ForeignQueue>(
        call: Call,
        device: &Device,
        shape: &[usize],
        mut buffer: B,
        inspect: impl FnOnce(&mut B) -> Result<Offer<Q>>,
        forget: impl FnOnce(B),
    ) -> Result<Self, Refused<B>> {
        let admitted = call.run(|| {
            let (Offer { block, bytes, queue }, seen) = (inspect(&mut buffer)?, Shape::new(shape)?);
            let wanted = seen.count() as u128 * size_of::<T>() as u128;
            if wanted != bytes as u128 {
                let ty = T::DEVICE_TYPE;
                return Err(error!(
                    Shape,
                    "shape {seen} of {ty} takes {wanted} bytes, but the buffer has {bytes}"
                ));
            }
            let reservation = (bytes > 0).then(|| Self::reservation(device, shape)).transpose()?;
            queue.precede_ours().map(|()| reservation.zip(Some(block)))
        });
        match admitted {
            Ok(Some((reservation, block))) => {
                forget(buffer);
                // SAFETY: the block has the right size, and the caller vouches for the rest.
                Ok(Self::new(Untyped::from(unsafe { foreign::adopt(reservation, block) })))
            }
            Ok(None) => {
                Self::upload(call, device, shape, &[]).map_err(|error| error.returning(buffer))
            }
            Err(error) => Err(error.returning(buffer)),
        }
    }

    /// Runs `work`, which reads the storage by way of `queue`.
    fn lend<R>(
        &self,
        queue: &impl ForeignQueue,
        work: impl FnOnce(Handle, usize) -> Result<R>,
    ) -> Result<R> {
        let block = foreign::block_of(self.untyped.value()?)?;
        ordered_with(queue, || work(block, self.len()))
    }

    /// Like `lend`, but `work` may write too. Shared storage is copied first.
    fn lend_mut<R>(
        &mut self,
        queue: &impl ForeignQueue,
        work: impl FnOnce(Handle, usize) -> Result<R>,
    ) -> Result<R> {
        let block = foreign::sole_block_of(self.untyped.value_mut()?)?;
        ordered_with(queue, || work(block, self.len()))
    }

    /// Gives up the storage to the buffer that `wrap` makes, which will free it.
    fn surrender<B, Q: ForeignQueue>(
        mut self,
        call: Call,
        queue: Result<Q>,
        wrap: impl FnOnce(&Q, Handle, usize) -> Result<B>,
    ) -> Result<B, Refused<Self>> {
        let wrapped = call.run(|| {
            let (queue, block) = (queue?, foreign::sole_block_of(self.untyped.value_mut()?)?);
            queue.follow_ours()?;
            let buffer = wrap(&queue, block, self.len())?;
            foreign::disown(self.untyped.value()?);
            Ok(buffer)
        });
        wrapped.map_err(|error| error.returning(self))
    }
}

/// Puts what `work` enqueues after all of our work so far, and before all of it to come.
fn ordered_with<R>(queue: &impl ForeignQueue, work: impl FnOnce() -> Result<R>) -> Result<R> {
    queue.follow_ours()?;
    // Order the queues even after a panic, or the pool could hand out a block that is still in use.
    let (outcome, ordered) = (panic::catch_unwind(AssertUnwindSafe(work)), queue.precede_ours());
    let result = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
    ordered.map(|()| result)
}
