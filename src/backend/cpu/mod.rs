//! The host's own cores. No compiler runs: a kernel's operations are precompiled SIMD loops, run
//! one after another over blocks that stay in the L1 cache.

mod casts;
mod cgroup;
mod complex;
mod coordinates;
pub mod halves;
mod isa;
mod loops;
pub mod math;
mod matmul;
mod memory;
mod moves;
mod parallel;
mod philox;
mod program;
mod reduce;
mod run;
mod streaming;
mod tile;
mod walk;
mod worker;

pub use isa::Isa;
pub use matmul::MatmulProgram;
pub use memory::{Cpu, ask_for_huge_pages};
pub use parallel::share;
pub use program::CpuProgram;
pub use reduce::ReduceProgram;
