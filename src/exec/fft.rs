//! Compiles and launches a pass of a Fourier transform, with its prologue and epilogue.

use std::sync::Arc;

use super::fused::{CpuFused, GpuCall, compile_for_groups};
use super::{Cache, Callee, Fused, Opaque};
use crate::backend::cpu::fft::{CpuFft, Plans};
use crate::backend::{Bindings, LaunchGraph};
use crate::codegen::fft::{self as codegen, FftKernel};
use crate::device::{Device, Engine, Executable};
use crate::error::{Result, error};
use crate::ir::DType;
use crate::ir::fft::{FftPass, FftSizes, Form, Transform};
use crate::plan::CallForm;
use crate::schedule::fft::FftSchedule;
use crate::schedule::index_type_for;

/// The CPU keeps the plans for this many transforms, each of which takes about as much memory as one sequence.
const KEPT_PLANS: usize = 64;

pub struct FftCall {
    pub device: Device,
    pub pass: FftPass,
    pub sizes: FftSizes,
    /// A GPU's. Its call then has the twiddles as a second input.
    pub schedule: Option<FftSchedule>,
}

enum CompiledCall {
    Cpu(Box<CpuFft>),
    Gpu(GpuCall),
}

struct CpuPlans(Cache<Transform, Plans>);

impl Default for CpuPlans {
    fn default() -> Self {
        Self(Cache::new(KEPT_PLANS))
    }
}

impl Callee for FftCall {
    fn name(&self) -> &str {
        codegen::NAME
    }

    fn owner(&self) -> &str {
        "the library's"
    }

    fn form(&self) -> CallForm {
        // The CPU takes columns in runs that are too short for its other kernels.
        let fuses = self.schedule.is_some() || self.pass.transform.inner == 1;
        CallForm { fused_inputs: fuses.into(), has_epilogue: fuses, ..CallForm::default() }
    }

    fn is_slow_to_compile(&self, fused: &Fused<'_>) -> bool {
        self.schedule.as_ref().is_some_and(|own| self.kernel_for(own, fused).1.compiled().is_none())
    }

    fn compile(self: Arc<Self>, fused: &Fused<'_>) -> Result<Arc<dyn Opaque>> {
        let Self { device, pass: FftPass { transform, .. }, sizes, .. } = *self;
        if let Some(schedule) = &self.schedule {
            return Ok(Arc::new(CompiledCall::Gpu(self.compile_for_gpu(schedule, fused)?)));
        }
        let key = Transform { inner: 1, ..transform };
        let plans = device.state::<CpuPlans>().0.get_or_make(&key, || Plans::new(key));
        let prologue = fused.prologues[0].as_ref().map(|own| CpuFused::prologue(device, own));
        let epilogue = fused.epilogue.as_ref();
        let epilogue = epilogue.map(|(own, given)| (CpuFused::epilogue(device, own), *given));
        let program = CpuFft { transform, sizes, plans, prologue, epilogue };
        Ok(Arc::new(CompiledCall::Cpu(Box::new(program))))
    }
}

impl FftCall {
    fn kernel_for(
        &self,
        schedule: &FftSchedule,
        fused: &Fused<'_>,
    ) -> (FftKernel, Arc<Executable>) {
        let Transform { dtype, form, length, inner } = self.pass.transform;
        let (prologue, epilogue) = (fused.prologues[0].as_ref(), fused.epilogue.as_ref());
        let spans =
            prologue.into_iter().chain(epilogue.map(|own| &own.0)).map(|own| own.launch.sizes.span);
        let kernel = FftKernel {
            dtype,
            form,
            has_earlier_passes: self.pass.done > 1,
            is_cut_short: form == Form::Complex && self.pass.is_last() && self.sizes.kept < length,
            schedule: schedule.clone(),
            index_type: index_type_for(
                spans.fold((self.sizes.outer * length * inner) as u64, u64::max),
            ),
            prologue: prologue.map(|own| own.launch.kernel.clone()),
            epilogue: epilogue.map(|(own, given)| (own.launch.kernel.clone(), *given)),
        };
        let executable = self
            .device
            .state::<Cache<FftKernel, Executable>>()
            .get_or_make(&kernel, Executable::default);
        (kernel, executable)
    }

    fn compile_for_gpu(&self, schedule: &FftSchedule, fused: &Fused<'_>) -> Result<GpuCall> {
        let Self { device, pass, sizes, .. } = self;
        let Engine::Gpu(_, target) = device.engine() else { unreachable!("it is a GPU") };
        let (ref kernel @ FftKernel { dtype, index_type, .. }, executable) =
            self.kernel_for(schedule, fused);
        let numbers = codegen::numbers(pass, sizes, index_type);
        let source = || {
            if dtype == DType::C64 || kernel.fused().any(|own| own.uses(DType::F64)) {
                device.expect_f64()?;
            }
            Ok((kernel.source(target, &numbers)?, codegen::NAME.into()))
        };
        let group_size = schedule.group_size();
        if let Some(max_group_size) = compile_for_groups(*device, &executable, group_size, source)?
        {
            let smaller = schedule.within(max_group_size, device.limits()).ok_or_else(|| {
                error!(Unsupported, "{device:?} has no groups large enough for this transform")
            })?;
            return self.compile_for_gpu(&smaller, fused);
        }

        let (prologue, epilogue) = (fused.prologues[0].as_ref(), fused.epilogue.as_ref());
        let mut arguments = vec![None; epilogue.map_or(1, |own| own.0.launch.stores.len())];
        arguments.extend(prologue.map_or(vec![None], |own| own.arguments(index_type)));
        // The twiddles.
        arguments.push(None);
        if let Some((own, _)) = epilogue {
            // It takes one block fewer than it loads, since the results stand for one.
            arguments.extend(own.arguments(index_type).into_iter().skip(1));
        }
        arguments.extend(numbers.map(|(_, own)| Some(own.into())));
        let groups = (sizes.outer * pass.strides()[0]).div_ceil(schedule.sequences);
        Ok(GpuCall { executable, threads: groups * group_size, group_size, arguments })
    }
}

impl Opaque for CompiledCall {
    fn name(&self) -> &str {
        codegen::NAME
    }

    unsafe fn launch(
        &self,
        bindings: &Bindings,
        graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        match self {
            // SAFETY: the caller vouches for the bindings.
            Self::Cpu(own) => unsafe { own.run(bindings) },
            // SAFETY: as above.
            Self::Gpu(own) => unsafe { own.launch(bindings, graph) }?,
        }
        Ok(())
    }
}
