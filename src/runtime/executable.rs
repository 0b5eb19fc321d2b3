//! A kernel on one device: compiled when a launch first needs it, and launched.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::compile::{Origin, load_or_compile};
use super::device::{Device, Engine};
use crate::backend::cpu::CpuProgram;
use crate::backend::{Argument, Bindings, Program};
use crate::codegen;
use crate::error::{Result, error};
use crate::ir::{DType, Kernel};
use crate::plan::Launch;
use crate::schedule::{Schedule, Tiles};

/// What a kernel compiles to, once it has been. On the CPU, it serves every schedule.
#[derive(Default)]
pub struct Executable {
    compiled: OnceLock<Compiled>,
    /// Held while compiling, so that threads which race for a kernel compile it once.
    compiling: Mutex<()>,
}

enum Compiled {
    Cpu(Box<CpuProgram>),
    Gpu(Box<dyn Program>),
}

/// All that a device works out for a launch before it knows the bindings.
pub struct Dispatch {
    executable: Arc<Executable>,
    manner: Manner,
}

enum Manner {
    Cpu(Option<Tiles>),
    Gpu { schedule: Schedule, threads: usize, sizes: Vec<Argument> },
}

impl Dispatch {
    pub fn new(device: Device, Launch { kernel, geometry, .. }: &Launch) -> Self {
        let schedule = matches!(device.0.engine, Engine::Gpu(..))
            .then(|| Schedule::choose(kernel, geometry, device.limits()));
        let key = (kernel.clone(), schedule);
        let executable = device.0.kernels.get_or_make(&key, Executable::default);
        let manner = match key.1 {
            None => Manner::Cpu(Tiles::for_cpu(kernel, geometry)),
            Some(schedule) => Manner::Gpu {
                threads: schedule.thread_count(geometry),
                sizes: codegen::sizes(kernel, &schedule, geometry)
                    .into_iter()
                    .map(Argument::from)
                    .collect(),
                schedule,
            },
        };
        Self { executable, manner }
    }

    /// Compiles `kernel`, which is its launch's, unless that has been done.
    #[inline]
    pub fn prepare(&self, device: Device, kernel: &Kernel) -> Result<()> {
        if self.executable.compiled.get().is_some() { Ok(()) } else { self.compile(device, kernel) }
    }

    #[cold]
    fn compile(&self, device: Device, kernel: &Kernel) -> Result<()> {
        let _compiling = self.executable.compiling.lock();
        if self.executable.compiled.get().is_some() {
            return Ok(());
        }
        let (compiled, origin) = match (device.0.engine, &self.manner) {
            (Engine::Gpu(gpu, target), Manner::Gpu { schedule, .. }) => {
                if kernel.uses(DType::F64) && !device.limits().has_f64 {
                    return Err(error!(Unsupported, "{device:?} has no f64 arithmetic"));
                }
                let source = codegen::source(target, &[(kernel, schedule)])?;
                let (program, origin) =
                    load_or_compile(gpu, target, &source, &codegen::kernel_name(0))?;
                (Compiled::Gpu(program), origin)
            }
            _ => {
                tracing::debug!(target: "ndexpr::compile", model = device.model(), "compiled a kernel");
                (Compiled::Cpu(Box::new(CpuProgram::new(kernel))), Origin::Compiler)
            }
        };
        device.count(|stats| stats.compiles += u64::from(origin == Origin::Compiler));
        self.executable.compiled.get_or_init(|| compiled);
        Ok(())
    }

    /// # Safety
    /// It was made for `launch`, and the bindings fill the kernel's slots with live blocks of its
    /// device that cover the geometry. No one else uses an output, and no position loads what
    /// another one stores.
    pub unsafe fn launch(&self, launch: &Launch, bindings: &Bindings) -> Result<()> {
        match (self.executable.compiled.get(), &self.manner) {
            (Some(Compiled::Cpu(program)), Manner::Cpu(tiles)) => {
                // SAFETY: the caller's promise is the one that the program needs.
                unsafe { program.run(&launch.geometry, tiles.as_ref(), bindings) };
                Ok(())
            }
            (Some(Compiled::Gpu(program)), Manner::Gpu { schedule, threads, sizes }) => {
                let mut arguments = SmallVec::<[Argument; 16]>::new();
                bindings.outputs.iter().for_each(|&block| arguments.push(block.into()));
                bindings.inputs.iter().for_each(|&block| arguments.push(block.into()));
                bindings.numbers.iter().for_each(|&number| arguments.push(number.into()));
                arguments.extend(bindings.fault.map(Argument::from));
                arguments.extend_from_slice(sizes);
                // SAFETY: there is one argument for each parameter, of its type, and the template
                // keeps within the geometry.
                unsafe { program.launch(*threads, schedule.group_size, &arguments) }
            }
            _ => unreachable!("a dispatch is prepared before it is launched"),
        }
    }
}
