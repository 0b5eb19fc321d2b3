//! Moves vectors and owned `ndarray` arrays in and out. On the CPU, their memory changes hands.

use ndarray::{Array1, ArrayD, Dimension, s};

use super::host::{expect_len, try_with_capacity};
use super::{Array, Plain, Storage, Untyped};
use crate::backend::Handle;
use crate::device::Device;
use crate::error::{Call, Refused, Result};
use crate::ir::Shape;
use crate::lazy::{self, MemoryReservation};

impl<T: Plain> Array<T> {
    /// Takes row-major `data`. The CPU keeps that very memory, and a GPU gets a copy.
    ///
    /// # Errors
    /// As [`from_slice`](Self::from_slice). The error gives the vector back.
    #[track_caller]
    pub fn from_vec(
        device: &Device,
        shape: impl AsRef<[usize]>,
        data: Vec<T>,
    ) -> Result<Self, Refused<Vec<T>>> {
        Self::move_in(Call::to("from_vec"), device, shape.as_ref(), data)
    }

    pub(super) fn move_in(
        call: Call,
        device: &Device,
        shape: &[usize],
        data: Vec<T>,
    ) -> Result<Self, Refused<Vec<T>>> {
        if !can_work_in(device, data.as_ptr(), data.len()) {
            return Self::upload(call, device, shape, &data).map_err(|error| error.returning(data));
        }
        let reservation = call.run(|| {
            expect_len(&Shape::new(shape)?, data.len())?;
            Self::reservation(device, shape)
        });
        match reservation {
            Ok(reservation) => Ok(Self::adopt_vec(reservation, data, 0)),
            Err(error) => Err(error.returning(data)),
        }
    }

    /// Takes an `ndarray` array. The CPU keeps the memory of one in standard layout, and anything
    /// else is copied.
    ///
    /// ```
    /// # use ndexpr::{ndarray::array, prelude::*};
    /// let host = array![[1, 2], [3, 4]];
    /// let address = host.as_ptr();
    /// let doubled = (Array::from_owned_ndarray(&Device::cpu(), host)? * 2).into_ndarray()?;
    /// assert_eq!((doubled.as_ptr(), doubled.sum()), (address, 20));
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`from_ndarray`](Self::from_ndarray). The error gives the array back.
    #[track_caller]
    pub fn from_owned_ndarray<D: Dimension>(
        device: &Device,
        array: ndarray::Array<T, D>,
    ) -> Result<Self, Refused<ndarray::Array<T, D>>> {
        let call = Call::to("from_owned_ndarray");
        if !array.is_standard_layout() || !can_work_in(device, array.as_ptr(), array.len()) {
            return Self::upload_ndarray(call, device, &array)
                .map_err(|error| error.returning(array));
        }
        match call.run(|| Self::reservation(device, array.shape())) {
            Ok(reservation) => {
                let (data, first) = array.into_raw_vec_and_offset();
                Ok(Self::adopt_vec(reservation, data, first.expect("it is not empty")))
            }
            Err(error) => Err(error.returning(array)),
        }
    }

    /// The elements, in row-major order. On the CPU nothing is copied if the array is pending, or
    /// if it is the only user of memory that was moved in, as by [`from_vec`](Self::from_vec).
    ///
    /// # Errors
    /// As [`eval`](Self::eval). The error gives the array back.
    #[track_caller]
    pub fn into_vec(self) -> Result<Vec<T>, Refused<Self>> {
        let (mut data, first) =
            Call::to("into_vec").run(|| self.take_vec()).map_err(|error| error.returning(self))?;
        data.drain(..first);
        Ok(data)
    }

    /// As [`into_vec`](Self::into_vec), in standard layout.
    #[track_caller]
    pub fn into_ndarray(self) -> Result<ArrayD<T>, Refused<Self>> {
        match Call::to("into_ndarray").run(|| self.take_vec()) {
            Ok((data, first)) => Ok((Array1::from(data).slice_move(s![first..]))
                .into_shape_with_order(self.shape())
                .expect("`ndarray` takes every shape that we do")),
            Err(error) => Err(error.returning(self)),
        }
    }

    pub(crate) fn reservation(device: &Device, shape: &[usize]) -> Result<MemoryReservation> {
        let storage = Storage::of::<T>();
        MemoryReservation::new(*device, storage.dtype, storage.stored(shape)?)
    }

    /// Makes an array whose storage is the elements of `data` from index `first` on.
    fn adopt_vec(reservation: MemoryReservation, mut data: Vec<T>, first: usize) -> Self {
        let block = Handle::of_host(data.as_mut_ptr().wrapping_add(first).cast());
        // SAFETY: the callers checked `can_work_in`, and no one touches the vector until it is
        // taken back.
        let value = unsafe { reservation.fill(block, Box::new(data)) };
        // SAFETY: the value keeps these bytes alive, and `can_work_in` has ruled out padding.
        value.note_elements(unsafe {
            std::slice::from_raw_parts(block.host_address(), value.bytes)
        });
        Self::new(Untyped::from(value))
    }

    /// Returns a vector that ends with the array's elements, and the index of the first of them.
    /// After a success, only the array's shape may be read.
    fn take_vec(&self) -> Result<(Vec<T>, usize)> {
        let (value, len) = (self.untyped.value()?, self.len());
        if value.is_pending()
            && *self.device() == Device::cpu()
            && !lazy::would_inherit::<Vec<T>>(value)
        {
            let mut data = try_with_capacity::<T>(len)?;
            if can_work_in(self.device(), data.as_ptr(), len) {
                // SAFETY: the capacity is enough, and the elements are written before `set_len`.
                unsafe {
                    lazy::compute_at(value, Handle::of_host(data.as_mut_ptr().cast()))?;
                    data.set_len(len);
                }
                return Ok((data, 0));
            }
        }
        let Some((block, mut data)) = lazy::take_owner::<Vec<T>>(value)? else {
            return Ok((self.download()?, 0));
        };
        let first = (block.host_address().addr() - data.as_ptr().addr()) / size_of::<T>();
        data.truncate(first + len);
        Ok((*data, first))
    }
}

/// Whether kernels can use this host memory directly. They move whole words, so the words must be
/// aligned and free of padding.
fn can_work_in<T: Plain>(device: &Device, first: *const T, len: usize) -> bool {
    let word = Storage::of::<T>().dtype.size().min(size_of::<u64>());
    *device == Device::cpu()
        && len > 0
        && first.addr().is_multiple_of(word)
        && !T::DEVICE_TYPE.has_padding()
}
