//! Arrays whose element type is known only at run time, for interpreters. They need the feature `dynamic`.
//!
//! A [`DynArray`] is an [`Array`] of any element type, and converts to and from one at no cost. Its own
//! [functions](Function) follow NumPy where that differs from Rust, and mix types as NumPy does. Any other operation is
//! that of the typed array, which [`with_element!`](crate::with_element) selects.
//!
//! ```
//! use ndexpr::dynamic::{DType, DynArray, DynNumber, Function};
//! use ndexpr::{prelude::*, with_element};
//!
//! let x = DynArray::try_from(Array::from_slice(&Device::cpu(), [2], &[7_i8, -7])?)?;
//! let halves = Function::FloorDivide.apply(&[x.into(), DynNumber::Int(2).into()])?;
//! assert_eq!(halves.typed::<i8>()?.to_vec()?, [3, -4]);
//! let total = with_element!(Numeric, halves.dtype(), T => DynArray::try_from(halves.typed::<T>()?.sum()))?;
//! assert_eq!(total.dtype(), DType::I64);
//! # Ok::<(), ndexpr::Error>(())
//! ```

mod dispatch;
mod functions;
mod operands;
mod rules;
mod shared;

use std::fmt;
use std::sync::Arc;

use ndarray::SliceInfoElem;

pub use crate::array::numpy_name;
use crate::array::{Array, Element, Untyped, eval_by_device};
use crate::device::Device;
use crate::error::{Call, Error, Result, error};
pub use crate::ir::DType;
use crate::ir::Shape;
use crate::lazy::{self, Region, Value};
use crate::tree::View;
#[doc(hidden)]
pub use dispatch::wrong_type;
pub use functions::Function;
pub use operands::{DynNumber, DynOperand, result_type};
pub use shared::{Loan, SharedMemory};

/// An array of any element type. It carries no mistake, so each method that could make one returns it.
#[derive(Clone)]
pub struct DynArray(pub(crate) Arc<Value>);

impl<T: Element> TryFrom<Array<T>> for DynArray {
    type Error = Error;

    fn try_from(array: Array<T>) -> Result<Self> {
        Self::of(array.untyped)
    }
}

impl DynArray {
    fn of(untyped: Untyped) -> Result<Self> {
        let device = untyped.device;
        untyped.into_value(device).map(Self)
    }

    fn untyped(&self) -> Untyped {
        Arc::clone(&self.0).into()
    }

    /// The array whose row-major elements are these bytes. Any byte of a `bool` must be 0 or 1.
    #[track_caller]
    pub fn from_bytes(
        device: &Device,
        dtype: DType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<Self> {
        Call::to("from_bytes").run(|| {
            let shape = Shape::new(shape)?.countable()?;
            expect_bytes(dtype, &shape, bytes.len())?;
            if dtype == DType::Bool && bytes.iter().fold(0, |all, own| all | own) > 1 {
                return Err(error!(InvalidArgument, "a bool is neither 0 nor 1"));
            }
            lazy::upload(*device, dtype, shape, bytes).map(Self)
        })
    }

    /// Evaluates the array, and copies its row-major elements into `out`, which has their size.
    #[track_caller]
    pub fn copy_to_bytes(&self, out: &mut [u8]) -> Result<()> {
        Call::to("copy_to_bytes").run(|| {
            expect_bytes(self.dtype(), &self.0.shape, out.len())?;
            // SAFETY: `out` has the size of the elements.
            unsafe { lazy::download(&self.0, 0..self.0.shape.count(), out.as_mut_ptr()) }
        })
    }

    /// An array in which every element is `number`.
    #[track_caller]
    pub fn full(device: &Device, dtype: DType, shape: &[usize], number: DynNumber) -> Result<Self> {
        let call = Call::to("full");
        call.run(|| lazy::full(call, *device, shape, number.to_literal(dtype)?).map(Self))
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The device that it lives on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The same array, if its elements are of type `T`.
    pub fn typed<T: Element>(&self) -> Result<Array<T>> {
        if self.dtype() == T::DTYPE {
            return Ok(Array::new(self.untyped()));
        }
        let [own, wanted] = [self.dtype(), T::DTYPE].map(numpy_name);
        Err(error!(Type, "the array is of {own}, and not of {wanted}"))
    }

    /// As [`Array::cast`].
    #[track_caller]
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        let (call, own) = (Call::to("cast"), self.dtype());
        if own.is_complex() && !dtype.is_complex() && dtype != DType::Bool {
            return Err(
                error!(Type, "{} can't hold a complex number", numpy_name(dtype)).during(call)
            );
        }
        Self::of(self.untyped().cast(call, own, dtype))
    }

    /// As [`Array::slice`].
    #[track_caller]
    pub fn slice(self, parts: &[SliceInfoElem]) -> Result<Self> {
        self.viewed(Call::to("slice"), &|shape| View::slice(shape, parts))
    }

    /// As [`Array::permuted_axes`].
    #[track_caller]
    pub fn permuted_axes(self, order: &[usize]) -> Result<Self> {
        let order = Vec::from_iter(order.iter().map(|&axis| axis as i128));
        self.viewed(Call::to("permuted_axes"), &|shape| View::permuted(shape, &order))
    }

    /// As [`Array::reshape`].
    #[track_caller]
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        self.viewed(Call::to("reshape"), &|own| View::reshape(own, shape))
    }

    /// As [`Array::broadcast`].
    #[track_caller]
    pub fn broadcast(self, shape: &[usize]) -> Result<Self> {
        self.viewed(Call::to("broadcast"), &|own| View::broadcast(own, shape))
    }

    fn viewed(self, call: Call, make: &dyn Fn(&Shape) -> Result<View>) -> Result<Self> {
        Self::of(Untyped::from(self.0).viewed(call, make))
    }

    /// As [`Array::assign_slice`]. The `source` has this array's type.
    #[track_caller]
    pub fn assign_slice(&mut self, parts: &[SliceInfoElem], source: Self) -> Result<()> {
        let call = Call::to("assign_slice");
        call.run(|| {
            let region = self.region_for(parts, &source)?;
            lazy::write(call, &mut self.0, region, source.0)
        })
    }

    fn region_for(&self, parts: &[SliceInfoElem], source: &Self) -> Result<Region> {
        if source.dtype() != self.dtype() {
            let [from, to] = [source.dtype(), self.dtype()].map(numpy_name);
            return Err(error!(Type, "an array of {from} can't be written into one of {to}"));
        }
        let view = View::slice(&self.0.shape, parts)?;
        source.untyped().value_on(*self.device())?.shape.expect_broadcast_to(&view.shape)?;
        Ok(Region { view, shift: None })
    }

    /// As [`eval`](crate::eval).
    #[track_caller]
    pub fn eval_all(arrays: &[Self]) -> Result<()> {
        let all = Vec::from_iter(arrays.iter().map(Self::untyped));
        Call::to("eval").run(|| eval_by_device(&Vec::from_iter(&all)))
    }

    /// Whether its pending work has an index or a matrix that may turn out to be bad.
    pub fn may_fail(&self) -> bool {
        self.0.may_fail()
    }

    /// Finds out now whether it [will fail](Self::may_fail). That computes only what it must, and waits.
    pub fn check_elements(&self) -> Result<()> {
        lazy::check_indices(&self.0)
    }

    /// As [`Array::explain`].
    pub fn explain(&self) -> Result<String> {
        lazy::explain(&self.0)
    }
}

impl fmt::Debug for DynArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DynArray<{}>{} on {}", self.dtype(), self.0.shape, self.device())
    }
}

fn expect_bytes(dtype: DType, shape: &Shape, bytes: usize) -> Result<()> {
    match shape.count() as u128 * dtype.size() as u128 {
        wanted if wanted == bytes as u128 => Ok(()),
        wanted => {
            Err(error!(Shape, "shape {shape} of {dtype} takes {wanted} bytes, and not {bytes}"))
        }
    }
}
