//! Compiles and launches the library's kernels, with their prologues.

use std::sync::Arc;

use smallvec::SmallVec;

use super::fused::{CpuFused, FusedLaunch, GpuCall, compile_for_groups};
use super::{Cache, Callee, Fused, Opaque};
use crate::backend::cpu::library::CpuCall;
use crate::backend::{Bindings, LaunchGraph};
use crate::codegen;
use crate::device::{Device, Engine, Executable};
use crate::error::{Result, error};
use crate::ir::library::{Algorithm, Combine, LibraryKernel, LibrarySizes};
use crate::ir::{DType, Kernel, Limits};
use crate::plan::CallForm;
use crate::schedule::LibrarySchedule;

/// A device's library kernels, by their schedules and prologues.
type Executables = Cache<(LibraryKernel, LibrarySchedule, Vec<Option<Arc<Kernel>>>), Executable>;

#[derive(Clone)]
pub struct LibraryCall {
    pub device: Device,
    pub kernel: LibraryKernel,
    pub sizes: LibrarySizes,
    /// The elements in each of the kernel's [slots](LibraryKernel::slots).
    pub counts: SmallVec<[usize; 5]>,
}

struct CompiledCall {
    call: Arc<LibraryCall>,
    program: Program,
}

enum Program {
    Cpu(Vec<Option<CpuFused>>),
    Gpu(GpuCall),
}

impl Callee for LibraryCall {
    fn name(&self) -> &str {
        self.kernel.algorithm.name()
    }

    fn owner(&self) -> &str {
        "the library's"
    }

    fn form(&self) -> CallForm {
        CallForm {
            fused_inputs: self.kernel.fused_inputs(),
            is_by_rows: self.kernel.algorithm.is_by_rows(),
            ..CallForm::default()
        }
    }

    fn compile(
        mut self: Arc<Self>,
        Fused { prologues, block, .. }: &Fused<'_>,
    ) -> Result<Arc<dyn Opaque>> {
        if let Some(block) = block {
            let Self { sizes, counts, .. } = Arc::make_mut(&mut self);
            counts.iter_mut().chain([&mut sizes.count]).for_each(|own| *own = block.share_of(*own));
        }
        let program = match self.device.engine() {
            Engine::Cpu(_) => {
                let compile = |own| CpuFused::prologue(self.device, own);
                Program::Cpu(prologues.iter().map(|own| own.as_ref().map(compile)).collect())
            }
            Engine::Gpu(..) => self.compile_within(self.device.limits(), prologues)?,
        };
        Ok(Arc::new(CompiledCall { call: self, program }))
    }
}

impl LibraryCall {
    fn compile_within(
        &self,
        limits: &Limits,
        prologues: &[Option<FusedLaunch<'_>>],
    ) -> Result<Program> {
        let Self { device, kernel, sizes, counts } = self;
        let Engine::Gpu(_, target) = device.engine() else { unreachable!("it is a GPU") };
        let spans = prologues.iter().flatten().map(|own| own.launch.sizes.span);
        let reach = counts.iter().map(|&count| count as u64).chain(spans).fold(0, u64::max);
        let schedule = LibrarySchedule::choose(kernel, sizes, reach, limits).ok_or_else(|| {
            error!(Unsupported, "{device:?} has no groups large enough for `{}`", self.name())
        })?;
        let fused = prologues.iter().map(|own| own.as_ref().map(|own| own.launch.kernel.clone()));
        let key = (kernel.clone(), schedule, fused.collect());
        let executable = device.state::<Executables>().get_or_make(&key, Executable::default);
        let source = || {
            let fused = Vec::from_iter(key.2.iter().map(Option::as_deref));
            self.expect_support(&fused)?;
            Ok((
                codegen::library::source(target, kernel, &schedule, &fused, limits)?,
                self.name().into(),
            ))
        };
        let group_size = schedule.group_size;
        if let Some(max_group_size) = compile_for_groups(*device, &executable, group_size, source)?
        {
            return self.compile_within(&Limits { max_group_size, ..*limits }, prologues);
        }

        let mut arguments = vec![None; kernel.outputs.len()];
        for prologue in prologues {
            arguments.extend(
                prologue.as_ref().map_or(vec![None], |own| own.arguments(schedule.index_type)),
            );
        }
        arguments
            .extend(codegen::library::sizes(sizes, &schedule).map(|(_, own)| Some(own.into())));
        let threads = schedule.threads(kernel.algorithm, sizes, limits);
        Ok(Program::Gpu(GpuCall { executable, threads, group_size, arguments }))
    }

    fn expect_support(&self, prologues: &[Option<&Kernel>]) -> Result<()> {
        let Self { device, kernel, .. } = self;
        let dtype = kernel.element_type();
        if dtype == DType::F64 || prologues.iter().flatten().any(|own| own.uses(DType::F64)) {
            device.expect_f64()?;
        }
        match kernel.algorithm {
            Algorithm::Scatter(Combine::GreatestKey) => device.expect_atomics_on(dtype),
            _ => Ok(()),
        }
    }
}

impl Opaque for CompiledCall {
    fn name(&self) -> &str {
        self.call.name()
    }

    unsafe fn launch(
        &self,
        bindings: &Bindings,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        let LibraryCall { kernel, sizes, counts, .. } = &*self.call;
        match self.program {
            Program::Cpu(ref prologues) => {
                // SAFETY: the caller vouches for the bindings.
                unsafe { CpuCall::new(kernel, sizes, counts, prologues, bindings) }.run();
                Ok(())
            }
            // SAFETY: as above.
            Program::Gpu(ref own) => unsafe { own.launch(bindings, graph) },
        }
    }
}
