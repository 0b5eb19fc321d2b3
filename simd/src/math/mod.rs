//! Elementary functions with no branch, table or call, so that loops over them vectorise.
//!
//! Each reduces its argument, evaluates a polynomial, and picks special results with selects. All
//! use fused multiply-add, in software where a processor lacks it, and so give the same bits on
//! every processor.

mod arithmetic;
mod coefficients;
pub mod complex;
mod double;
mod exponential;
mod float;
mod hyperbolic;
pub mod integer;
mod integer_power;
mod logarithm;
mod power;
mod special;
mod trigonometric;

pub use arithmetic::*;
pub use coefficients::Coefficients;
pub use exponential::*;
pub use float::Float;
pub use hyperbolic::*;
pub use integer::Integer;
pub use integer_power::{Base, powi};
pub use logarithm::*;
pub use power::*;
pub use special::*;
pub use trigonometric::*;
