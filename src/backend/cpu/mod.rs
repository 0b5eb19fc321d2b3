//! The host's own cores. No compiler runs: a kernel's operations are precompiled SIMD loops, run
//! one after another over blocks that stay in the L1 cache.

mod cgroup;
mod coordinates;
mod matmul;
mod memory;
mod moves;
mod parallel;
mod program;
mod reduce;
mod run;
mod tile;
mod walk;
mod worker;

pub use matmul::MatmulProgram;
pub use memory::{Cpu, ask_for_huge_pages};
pub use parallel::share;
pub use program::CpuProgram;
pub use reduce::ReduceProgram;
