//! Views, which change where elements are read and copy nothing.

mod affine;
mod derived;
mod positioned;
mod rearrange;
mod windows;

pub use windows::Edge;
