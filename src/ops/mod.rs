//! The operations on arrays, with one file or folder for each family. Each checks its arguments
//! and builds pending work.

pub mod blas;
mod compress;
mod convolve;
mod create;
mod einsum;
mod elementwise;
#[cfg(feature = "fft")]
pub mod fft;
mod histogram;
mod index;
#[cfg(feature = "linalg")]
pub mod linalg;
mod linear_scan;
mod matmul;
pub mod nn;
mod random;
mod reduce;
mod scatter;
mod search;
mod sort;
pub mod sparse;
mod tensor;
mod views;
mod write;

pub use convolve::Mode;
pub use einsum::einsum;
pub use index::{IntoAxis, IntoIndex};
pub use reduce::{Axes, Keep};
pub use search::Side;
pub use views::Edge;
pub use write::ViewMut;
