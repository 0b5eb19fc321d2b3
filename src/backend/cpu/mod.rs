//! The CPU back end. A kernel runs as a few *steps*, one after another, over *blocks* of positions that
//! stay in the L1 cache. A step is a precompiled SIMD loop, or a *routine* of machine code for several
//! cheap operations.
//!
//! For `exp(a * b + c)`, a routine computes a few hundred elements of `a * b + c` into a *register* (a
//! scratch buffer that holds one block). A loop takes their exponentials, and the next block follows.

mod attention;
mod cgroup;
mod coordinates;
#[cfg(feature = "fft")]
pub mod fft;
mod footprint;
mod fused;
mod given;
mod jit;
pub mod library;
#[cfg(feature = "linalg")]
pub mod linalg;
mod lines;
mod matmul;
mod memory;
mod moves;
mod parallel;
mod program;
mod reduce;
mod routine;
mod run;
mod scratch;
mod stages;
mod staging;
mod steps;
mod sweep;
mod tile;
mod translate;
mod walk;
mod wavefront;
mod worker;

pub use attention::AttentionProgram;
pub use fused::CpuFused;
pub use matmul::MatmulProgram;
pub use memory::{Cpu, ask_for_huge_pages};
pub use parallel::share;
pub use program::CpuProgram;
pub use reduce::ReduceProgram;
pub use wavefront::run_together;
