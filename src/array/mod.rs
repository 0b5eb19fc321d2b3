//! The typed handle that users hold. It checks shapes and devices, and appends nodes.

mod compose;
mod display;
mod element;
mod eval;
mod host;
mod library;
mod moves;
pub(crate) mod numbers;
mod operand;
mod plain;
mod storage;
mod untyped;

use std::marker::PhantomData;

use crate::codegen::Target;
use crate::device::Device;
use crate::error::{Call, Result};
use crate::ir::{Op, Shape};
use crate::lazy;
use crate::tree::View;
pub(crate) use compose::Composite;
pub(crate) use element::Sealed;
#[cfg(any(feature = "dynamic", feature = "npy"))]
pub use element::numpy_name;
pub use element::{
    Arithmetic, ComplexPart, Element, Inexact, Integer, Logical, Numeric, Ordered, Real,
};
#[cfg(feature = "dynamic")]
pub(crate) use eval::eval_by_device;
pub use eval::{Arrays, eval};
#[cfg(any(feature = "fft", feature = "mpi", feature = "npy"))]
pub(crate) use host::try_with_capacity;
pub(crate) use library::LibraryLaunch;
pub(crate) use operand::IntoArgument;
pub use operand::{Number, Operand};
pub use plain::{Mover, Plain};
pub(crate) use plain::{Unshared, bytes_of, offset_of};
pub(crate) use storage::Storage;
pub(crate) use untyped::{Argument, Untyped};

/// A row-major array of rank 0 to 16 on a device: stored, or still pending.
///
/// Operators and lazy methods only record work. It runs, fused into as few kernels as it can, when
/// a result is needed. An array is a value: cloning is cheap, and nothing done later changes it.
///
/// Building never fails. The first mistake is carried along, and whatever evaluates the result
/// returns it as an [`Error`](crate::Error).
///
/// ```
/// # use ndexpr::prelude::*;
/// let dev = Device::cpu();
/// let column = Array::from_slice(&dev, [2, 1], &[10, 20])?;
/// let table = column + Array::arange(&dev, 3);
/// assert_eq!(table.shape(), [2, 3]);
/// assert_eq!(table.to_vec()?, [10, 11, 12, 20, 21, 22]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[derive(Clone)]
pub struct Array<T> {
    pub(crate) untyped: Untyped,
    element: PhantomData<T>,
}

impl<T: Element> Array<T> {
    /// Applies `op` to `arguments`, on the device of the first array among them.
    #[track_caller]
    pub(crate) fn apply<const N: usize>(op: Op, arguments: [Argument; N]) -> Self {
        Self::apply_as(Call::to(op.name()), op, arguments)
    }

    pub(crate) fn apply_as<const N: usize>(call: Call, op: Op, arguments: [Argument; N]) -> Self {
        Self::new(Untyped::apply(call, op, T::DTYPE, arguments))
    }

    /// The view that `make` gives for the shapes of `arguments`.
    pub(crate) fn view_of<const N: usize>(
        call: Call,
        device: Device,
        arguments: [Argument; N],
        make: impl Fn(&[Shape]) -> Result<View>,
    ) -> Self {
        Self::new(Untyped::view(call, device, T::DTYPE, arguments.into(), &make))
    }

    /// The view that `make` gives for this array's shape.
    pub(crate) fn viewed(self, call: Call, make: impl Fn(&Shape) -> Result<View>) -> Self {
        Self::new(self.untyped.viewed(call, &make))
    }
}

impl<T: Plain> Array<T> {
    pub(crate) fn new(untyped: Untyped) -> Self {
        Self { untyped, element: PhantomData }
    }

    /// The length of each axis.
    ///
    /// # Panics
    /// If the array carries a mistake, with the message that [`check`](Self::check) returns.
    #[track_caller]
    pub fn shape(&self) -> &[usize] {
        match self.untyped.value() {
            Ok(value) => Storage::of::<T>().seen(&value.shape),
            Err(mistake) => panic!("{mistake}"),
        }
    }

    /// The number of axes. Panics as [`shape`](Self::shape) does.
    #[track_caller]
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements. Panics as [`shape`](Self::shape) does.
    #[track_caller]
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether there are no elements. Panics as [`shape`](Self::shape) does.
    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that it lives on.
    pub fn device(&self) -> &Device {
        &self.untyped.device
    }

    /// Looks for a mistake, and runs nothing.
    ///
    /// # Errors
    /// The first mistake that was made in building the array.
    pub fn check(&self) -> Result<()> {
        self.untyped.value().map(drop)
    }

    /// The array's value before a compound assignment such as `+=` left it with a mistake, or
    /// `None` if that has not happened. Later compound assignments change nothing. A bad index of a
    /// `take` is such a mistake too, so this checks any indices that are pending.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let mut total = Array::<i32>::arange(&Device::cpu(), 3);
    /// total += Array::ones(&Device::cpu(), [2]);
    /// assert!(total.check().is_err());
    /// assert_eq!(total.before_mistake().unwrap().to_vec()?, [0, 1, 2]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    pub fn before_mistake(&self) -> Option<Self> {
        self.untyped.before_mistake().map(Self::new)
    }
}

impl<T: Element> Array<T> {
    /// The flat tree of its pending work, one node to a line; or the mistake that it carries.
    /// The text is for people, and may change.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let x = Array::from_slice(&Device::cpu(), [2], &[1.0_f32, 2.0])?;
    /// let lines = ["%0: f32[2] = array 0", "%1: f32[2] = sin %0", "%2: f32[2] = mul %1 %1"];
    /// assert!((x.sin() * x.sin()).tree().lines().eq(lines));
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    pub fn tree(&self) -> String {
        self.untyped.value().and_then(lazy::tree).unwrap_or_else(|mistake| format!("{mistake}\n"))
    }

    /// The kernels that evaluating it would run: what each reads and writes, and why it ends where
    /// it does. The text is for people, and may change.
    ///
    /// # Errors
    /// If the array carries a mistake.
    pub fn explain(&self) -> Result<String> {
        self.untyped.value().and_then(lazy::explain)
    }

    /// One file with the kernels that evaluating the array would run. In ISPC and SYCL it also has
    /// a host function that runs them; see `docs/guide/export.md`. Needs no such device or
    /// compiler.
    ///
    /// ```
    /// # use ndexpr::{Target, prelude::*};
    /// let x = Array::<f32>::arange(&Device::cpu(), 8);
    /// assert!(x.exp().source(Target::Cuda)?.contains("__global__"));
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the array carries a mistake, or the target lacks one of its types.
    #[track_caller]
    pub fn source(&self, target: Target) -> Result<String> {
        let call = Call::to("source");
        call.run(|| lazy::source(self.untyped.value()?, target))
    }
}
