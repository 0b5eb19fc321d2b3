//! Runs kernels that reduce or scan.
//!
//! A *row* is the positions that one result is reduced from. A thread takes a *row block* (or one
//! *split* of its length, if rows are few and long) through each pass, a cache-sized *tile* at a
//! time. The element-wise work is cut into *phases*, each an ordinary `CpuProgram`: one for each
//! pass, and one for the per-row values before, between and after the passes.
//!
//! For `x / sqrt(sum(x * x))` along rows, the first pass squares `x` and sums it, a per-row phase
//! takes the square roots, and the second pass divides and stores.

mod matmul;
mod pairwise;
mod phases;
mod program;
mod run;
mod worker;

pub use program::ReduceProgram;
