//! A kernel on one device: compiled as launches need it, and launched.

use std::sync::OnceLock;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::compile::{Origin, load_or_compile};
use super::device::{Device, Engine};
use crate::backend::cpu::CpuProgram;
use crate::backend::{Argument, Bindings, Program};
use crate::codegen::{self, Parameter};
use crate::error::{Result, error};
use crate::ir::{DType, Geometry, Kernel, Scalar};
use crate::schedule::Schedule;

pub struct Executable {
    device: Device,
    preferred: Schedule,
    variants: Variants,
    /// Held while compiling, so that threads which race for a variant compile it once.
    compiling: Mutex<()>,
}

/// A list that only grows, and so is read without a lock.
#[derive(Default)]
struct Variants(OnceLock<Box<(Variant, Variants)>>);

pub enum Variant {
    /// It serves every size.
    Cpu(CpuProgram),
    Gpu {
        schedule: Schedule,
        parameters: Vec<Parameter>,
        program: Box<dyn Program>,
    },
}

impl Executable {
    pub fn new(device: Device, kernel: &Kernel) -> Self {
        Self {
            device,
            preferred: Schedule::for_kernel(kernel, device.limits()),
            variants: Variants::default(),
            compiling: Mutex::default(),
        }
    }

    /// `kernel` is the one that this was made for.
    pub fn variant_for(&self, kernel: &Kernel, geometry: &Geometry) -> Result<&Variant> {
        let mut rest = &self.variants;
        loop {
            match rest.0.get().map(Box::as_ref) {
                Some((variant @ Variant::Cpu(_), _)) => return Ok(variant),
                Some((variant @ Variant::Gpu { schedule, .. }, _))
                    if *schedule == self.preferred.fitted(geometry) =>
                {
                    return Ok(variant);
                }
                Some((_, next)) => rest = next,
                None => self.extend(rest, kernel, self.preferred.fitted(geometry))?,
            }
        }
    }

    #[cold]
    fn extend(&self, end: &Variants, kernel: &Kernel, schedule: Schedule) -> Result<()> {
        let _compiling = self.compiling.lock();
        if end.0.get().is_none() {
            let (variant, origin) = self.compile(kernel, schedule)?;
            self.device.count(|stats| stats.compiles += u64::from(origin == Origin::Compiler));
            end.0.get_or_init(|| Box::new((variant, Variants::default())));
        }
        Ok(())
    }

    fn compile(&self, kernel: &Kernel, schedule: Schedule) -> Result<(Variant, Origin)> {
        let device = self.device;
        let Engine::Gpu(gpu, target) = device.0.engine else {
            tracing::debug!(target: "ndexpr::compile", model = device.model(), "compiled a kernel");
            return Ok((Variant::Cpu(CpuProgram::new(kernel)), Origin::Compiler));
        };
        if kernel.uses(DType::F64) && !device.limits().has_f64 {
            return Err(error!(Unsupported, "{device:?} has no f64 arithmetic"));
        }
        let source = codegen::source(target, &[(kernel, schedule)])?;
        let (program, origin) = load_or_compile(gpu, target, &source, &codegen::kernel_name(0))?;
        Ok((
            Variant::Gpu { schedule, parameters: codegen::parameters(kernel, &schedule), program },
            origin,
        ))
    }
}

impl Variant {
    /// # Safety
    /// The variant was made for `geometry`, and the bindings fill its kernel's slots with live
    /// blocks of its device that cover it. No one else uses an output, and it is no input but one
    /// that is read densely and has its type.
    pub unsafe fn launch(&self, geometry: &Geometry, bindings: &Bindings) -> Result<()> {
        match self {
            // SAFETY: the caller's promise is the one that the program needs.
            Self::Cpu(program) => unsafe { program.run(geometry, bindings) },
            Self::Gpu { schedule, parameters, program } => {
                let dtype = schedule.index_type;
                let argument = |parameter: &Parameter| match *parameter {
                    Parameter::Input { slot, .. } => Argument::from(bindings.inputs[slot]),
                    Parameter::Output { slot, .. } => bindings.outputs[slot].into(),
                    Parameter::Number { slot, .. } => bindings.numbers[slot].into(),
                    Parameter::Size(size) => {
                        Scalar { dtype, bits: size.value(geometry, dtype) }.into()
                    }
                };
                let mut arguments = SmallVec::<[Argument; 16]>::new();
                parameters.iter().for_each(|parameter| arguments.push(argument(parameter)));
                // SAFETY: there is one argument for each parameter, of its type, and the template
                // keeps within the geometry.
                unsafe {
                    program.launch(schedule.thread_count(geometry), schedule.group_size, &arguments)
                }?;
            }
        }
        Ok(())
    }
}
