#![doc = include_str!("../README.md")]
#![expect(private_bounds, reason = "a private supertrait seals a trait, and hides its own items")]

// For the code that our macros write in our own tests.
#[cfg(test)]
extern crate self as ndexpr;

mod array;
mod backend;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod codegen;
mod device;
#[cfg(feature = "dynamic")]
pub mod dynamic;
mod error;
mod exec;
mod interop;
mod ir;
mod lazy;
mod ops;
mod plan;
mod recorded;
mod schedule;
#[cfg(test)]
mod tests;
mod tree;
#[doc(hidden)]
pub mod user_kernel;

pub use array::{
    Arithmetic, Array, Arrays, ComplexPart, Element, Inexact, Integer, Logical, Number, Numeric,
    Operand, Ordered, Plain, Real, eval,
};
pub use codegen::Target;
pub use device::{Device, Memory, Stats};
pub use error::{Error, ErrorKind, Refused, Result};
#[cfg(feature = "mpi")]
pub use interop::mpi;
#[cfg(feature = "npy")]
pub use interop::npy;
pub use ir::Precision;
/// Derives [`Plain`](trait@Plain) for a `#[repr(C)]` struct whose named fields are all plain.
pub use ndexpr_macros::Plain;
/// Makes a function a helper, which [kernels](macro@kernel) and other helpers can call.
///
/// It may use all that a kernel may but `thread_id()`. If it takes no slice, the host can call it
/// too, and a bad index then panics.
pub use ndexpr_macros::function;
/// Makes a function a kernel, which runs on every device and exports to every [`Target`].
///
/// A parameter is an input `&[T]`, an output `&mut [T]` or a value `T`, where `T` is
/// [plain](trait@Plain). The function becomes a type of its name, with two functions:
///
/// - `launch(threads, ..)` runs it once for each `thread_id()`, with an [`Array`] for each slice.
/// - `source(target)` gives one self-contained file.
///
/// It may be generic. With `#[kernel(group_size = N)]`, its threads work in groups, which share the
/// parameters that are marked `#[local]`. `docs/guide/kernels.md` lists what the body may use.
///
/// ```
/// # use ndexpr::prelude::*;
/// #[ndexpr::kernel]
/// fn histogram(counts: &mut [u32], bytes: &[u8]) {
///     atomic_add(&mut counts[bytes[thread_id()] as usize], 1);
/// }
///
/// let dev = Device::cpu();
/// let (mut counts, text) = (Array::zeros(&dev, [256]), Array::from_slice(&dev, [6], b"banana")?);
/// histogram::launch(text.len(), &mut counts, &text)?;
/// assert_eq!(counts.argmax().item()?, b'a'.into());
/// # Ok::<(), ndexpr::Error>(())
/// ```
pub use ndexpr_macros::kernel;
#[cfg(feature = "fft")]
pub use ops::fft;
#[cfg(feature = "linalg")]
pub use ops::linalg;
pub use ops::{
    Axes, Edge, IntoAxis, IntoIndex, Keep, Mode, Side, ViewMut, blas, einsum, nn, sparse,
};
pub use recorded::{Recorded, State, Watched};
#[cfg(feature = "sprs")]
pub use sprs;
pub use {half, ndarray, num_complex};

/// The names that most programs need.
pub mod prelude {
    pub use ndarray::{Axis, NewAxis, s};

    pub use crate::{Array, Device, Edge, Element, Keep, Mode, Precision, Real, Side, eval};
}

#[cfg(doctest)]
#[doc = include_str!("../docs/guide/complex.md")]
#[doc = include_str!("../docs/guide/evaluation.md")]
#[doc = include_str!("../docs/guide/export.md")]
#[doc = include_str!("../docs/guide/fft.md")]
#[doc = include_str!("../docs/guide/kernels.md")]
#[doc = include_str!("../docs/guide/linalg.md")]
#[doc = include_str!("../docs/guide/mpi.md")]
#[doc = include_str!("../docs/guide/nn.md")]
#[doc = include_str!("../docs/guide/numpy.md")]
#[doc = include_str!("../docs/guide/ordering.md")]
#[doc = include_str!("../docs/guide/products.md")]
#[doc = include_str!("../docs/guide/recorded.md")]
#[doc = include_str!("../docs/guide/reductions.md")]
#[doc = include_str!("../docs/guide/sharing.md")]
#[doc = include_str!("../docs/guide/sparse.md")]
#[doc = include_str!("../docs/guide/stencils.md")]
#[doc = include_str!("../docs/guide/tour.md")]
#[doc = include_str!("../docs/guide/views.md")]
#[doc = include_str!("../docs/reference/devices.md")]
#[doc = include_str!("../docs/reference/numerics.md")]
struct Manual;
