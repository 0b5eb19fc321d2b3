//! Arrays that are made from nothing. They are lazy, and take no memory until they are evaluated.

use super::{Array, Element, Number, Numeric, Untyped};
use crate::error::Call;
use crate::ir::{Scalar, Shape};
use crate::runtime::{self, Device};

impl<T: Element> Array<T> {
    /// Zero, or `false`, everywhere.
    #[must_use]
    #[track_caller]
    pub fn zeros(device: &Device, shape: impl AsRef<[usize]>) -> Self {
        Self::filled(Call::to("zeros"), device, shape.as_ref(), T::default().to_scalar())
    }

    /// One, or `true`, everywhere.
    #[must_use]
    #[track_caller]
    pub fn ones(device: &Device, shape: impl AsRef<[usize]>) -> Self {
        Self::filled(
            Call::to("ones"),
            device,
            shape.as_ref(),
            Scalar { dtype: T::DTYPE, bits: T::ONE_BITS },
        )
    }

    /// `number` everywhere.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// assert_eq!(Array::<f32>::full(&Device::cpu(), [2], 0.5).to_vec()?, [0.5, 0.5]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn full(device: &Device, shape: impl AsRef<[usize]>, number: impl Number<T>) -> Self {
        Self::filled(Call::to("full"), device, shape.as_ref(), number.into_scalar())
    }

    /// `number` as an array of rank 0.
    #[must_use]
    #[track_caller]
    pub fn scalar(device: &Device, number: impl Number<T>) -> Self {
        Self::filled(Call::to("scalar"), device, &[], number.into_scalar())
    }

    fn filled(call: Call, &device: &Device, shape: &[usize], number: Scalar) -> Self {
        Self::new(Untyped::carrying(call, device, || {
            Ok(runtime::filled(device, Shape::new(shape)?, number))
        }))
    }
}

impl<T: Numeric> Array<T> {
    /// 0, 1, … `len - 1`, each converted as by [`cast`](Self::cast).
    #[must_use]
    #[track_caller]
    pub fn arange(device: &Device, len: usize) -> Self {
        let build = || Ok(runtime::positions(*device, Shape::new(&[len])?, T::DTYPE));
        Self::new(Untyped::carrying(Call::to("arange"), *device, build))
    }
}
