//! Kernels that fold or scan. Their element-wise work is cut into ordinary programs: one for each
//! pass along the rows, and one for the rows' own values before, between and after the passes.

mod pairwise;
mod program;
mod run;
mod worker;

pub use program::ReduceProgram;
