//! What the library's calls need to run launches within them, as their prologues and epilogues.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Cache;
pub use crate::backend::cpu::CpuFused;
use crate::backend::cpu::CpuProgram;
use crate::backend::{Argument, Bindings, GpuLaunch, LaunchGraph};
use crate::codegen;
use crate::device::{Device, Engine, Executable};
use crate::error::Result;
use crate::ir::{DType, InputId, Kernel, Scalar};
use crate::plan::{Launch, RowBlock};
use crate::schedule::Grid;

/// What the plan has made of a call.
pub struct Fused<'a> {
    /// For each input.
    pub prologues: Vec<Option<FusedLaunch<'a>>>,
    /// With the input that the call's output stands for.
    #[cfg_attr(not(feature = "fft"), expect(dead_code, reason = "only transforms have epilogues"))]
    pub epilogue: Option<(FusedLaunch<'a>, InputId)>,
    /// Only a call that works by rows gets one.
    pub block: Option<RowBlock>,
}

/// A launch that runs within a call, and its numbers.
pub struct FusedLaunch<'a> {
    pub launch: &'a Launch,
    pub numbers: Vec<Scalar>,
}

/// A compiled kernel, and all its arguments but the blocks.
pub struct GpuCall {
    pub executable: Arc<Executable>,
    pub threads: usize,
    pub group_size: usize,
    /// In order, with `None` for each block of the bindings.
    pub arguments: Vec<Option<Argument>>,
}

impl FusedLaunch<'_> {
    /// Its share of a [`GpuCall`]'s arguments, but for any outputs.
    pub fn arguments(&self, index_type: DType) -> Vec<Option<Argument>> {
        let Self { launch, numbers } = self;
        let grid = Grid::plain(launch.sizes.extents.clone(), launch.sizes.count);
        let sizes = codegen::sizes(
            &launch.kernel,
            &codegen::fused::schedule(1, index_type),
            &grid,
            &launch.sizes,
        );
        let blocks = launch.loads.iter().map(|_| None);
        blocks.chain(numbers.iter().chain(&sizes).map(|&number| Some(number.into()))).collect()
    }
}

impl CpuFused {
    pub(super) fn prologue(device: Device, fused: &FusedLaunch<'_>) -> Self {
        Self::new(device, fused, true)
    }

    #[cfg(feature = "fft")]
    pub(super) fn epilogue(device: Device, fused: &FusedLaunch<'_>) -> Self {
        Self::new(device, fused, false)
    }

    fn new(
        device: Device,
        FusedLaunch { launch, numbers }: &FusedLaunch<'_>,
        is_prologue: bool,
    ) -> Self {
        let programs = device.state::<Cache<(Arc<Kernel>, bool), CpuProgram>>();
        let build = if is_prologue { CpuProgram::of_prologue } else { CpuProgram::new };
        Self {
            program: programs
                .get_or_make(&(launch.kernel.clone(), is_prologue), || build(&launch.kernel)),
            sizes: launch.sizes.clone(),
            numbers: numbers.clone(),
        }
    }
}

/// Compiles a call's kernel. If it can't run in groups of this size, returns the largest that it can: its register use
/// sets that limit, and only the compiler knows it.
pub(super) fn compile_for_groups(
    device: Device,
    executable: &Executable,
    group_size: usize,
    source: impl Fn() -> Result<(String, String)>,
) -> Result<Option<usize>> {
    let Engine::Gpu(gpu, target) = device.engine() else { unreachable!("it is a GPU") };
    device.with_idle_memory(|| executable.compile_for_gpu(device, gpu, target, &source))?;
    Ok(Some(executable.program().max_group_size()).filter(|&most| most < group_size))
}

impl GpuCall {
    /// # Safety
    /// As for [`Opaque::launch`](super::Opaque::launch).
    pub unsafe fn launch(
        &self,
        bindings: &Bindings,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        let mut blocks = bindings.outputs.iter().chain(&bindings.inputs).copied();
        let mut block = || blocks.next().expect("each array has a block").into();
        let arguments: SmallVec<[_; 32]> =
            self.arguments.iter().map(|own| own.unwrap_or_else(&mut block)).collect();
        let launch = GpuLaunch::new(self.threads, self.group_size, &arguments);
        // SAFETY: there is one argument for each parameter, and the template keeps within them.
        unsafe {
            self.executable.program().launch(&GpuLaunch { starts_early: true, ..launch }, graph)
        }
    }
}
