//! The operations on arrays, with one file or folder for each family. Each checks its arguments
//! and builds pending work.

pub mod blas;
mod create;
mod elementwise;
mod index;
mod matmul;
mod random;
mod reduce;
mod views;
mod write;

pub use index::{IntoAxis, IntoIndex};
pub use reduce::{Axes, Keep};
pub use write::ViewMut;
