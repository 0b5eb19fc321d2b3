//! A kernel on one device: compiled when a launch first needs it, and launched.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::compile::{Origin, load_or_compile};
use super::device::{Device, Engine};
use crate::backend::cpu::{CpuProgram, StagedProgram};
use crate::backend::{Argument, Bindings, Program};
use crate::codegen;
use crate::error::{Result, error};
use crate::ir::{DType, Kernel, Scalar};
use crate::plan::Launch;
use crate::schedule::{Grid, Patches, Schedule, Tiles};

/// What a kernel compiles to, once it has been. On the CPU, it serves every schedule.
#[derive(Default)]
pub struct Executable {
    compiled: OnceLock<Compiled>,
    /// Held while compiling, so that threads which race for a kernel compile it once.
    compiling: Mutex<()>,
}

enum Compiled {
    Blocks(Box<CpuProgram>),
    Patches(Box<StagedProgram>),
    Gpu(Box<dyn Program>),
}

/// All that a device works out for a launch before it knows the bindings.
pub struct Dispatch {
    executable: Arc<Executable>,
    manner: Manner,
    /// What a GPU kernel takes after its bindings.
    sizes: Vec<Argument>,
}

/// How a device goes about a launch.
pub enum Manner {
    Blocks(Option<Tiles>),
    Patches(Box<Patches>),
    Gpu(Schedule, Grid),
}

impl Manner {
    pub fn choose(device: Device, Launch { kernel, geometry, .. }: &Launch) -> Self {
        match device.0.engine {
            Engine::Cpu(_) if kernel.is_staged() => {
                Self::Patches(Box::new(Patches::choose(kernel, geometry)))
            }
            Engine::Cpu(_) => Self::Blocks(Tiles::for_cpu(kernel, geometry)),
            Engine::Gpu(..) => {
                let (schedule, grid) = Schedule::choose(kernel, geometry, device.limits());
                Self::Gpu(schedule, grid)
            }
        }
    }
}

impl Dispatch {
    pub fn new(device: Device, launch: &Launch) -> Self {
        let (Launch { kernel, geometry, .. }, manner) = (launch, Manner::choose(device, launch));
        let (schedule, sizes) = match &manner {
            Manner::Gpu(schedule, grid) => {
                (Some(schedule.clone()), codegen::sizes(kernel, schedule, grid, geometry))
            }
            _ => (None, Vec::new()),
        };
        let executable =
            device.0.kernels.get_or_make(&(kernel.clone(), schedule), Executable::default);
        Self { executable, manner, sizes: sizes.into_iter().map(Argument::from).collect() }
    }

    /// The memory that it needs beside its inputs and outputs, if any.
    #[inline]
    pub fn partial_bytes(&self) -> Option<usize> {
        match &self.manner {
            Manner::Gpu(_, grid) => Some(grid.partial_bytes).filter(|&bytes| bytes > 0),
            _ => None,
        }
    }

    #[inline]
    pub fn launch_count(&self) -> u64 {
        if let Manner::Gpu(_, grid) = &self.manner { grid.threads.len() as u64 } else { 1 }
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
            (Engine::Gpu(gpu, target), Manner::Gpu(schedule, _)) => {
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
                let compiled = match kernel.is_staged() {
                    true => Compiled::Patches(Box::new(StagedProgram::new(kernel))),
                    false => Compiled::Blocks(Box::new(CpuProgram::new(kernel))),
                };
                (compiled, Origin::Compiler)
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
            (Some(Compiled::Blocks(program)), Manner::Blocks(tiles)) => {
                // SAFETY: the caller's promise is the one that the program needs.
                unsafe { program.run(&launch.geometry, tiles.as_ref(), bindings) };
                Ok(())
            }
            (Some(Compiled::Patches(program)), Manner::Patches(patches)) => {
                // SAFETY: as above.
                unsafe { program.run(&launch.geometry, patches, bindings) };
                Ok(())
            }
            (Some(Compiled::Gpu(program)), Manner::Gpu(schedule, grid)) => {
                let mut arguments = SmallVec::<[Argument; 16]>::new();
                bindings.outputs.iter().for_each(|&block| arguments.push(block.into()));
                bindings.inputs.iter().for_each(|&block| arguments.push(block.into()));
                bindings.numbers.iter().for_each(|&number| arguments.push(number.into()));
                arguments.extend(bindings.fault.map(Argument::from));
                arguments.extend(bindings.partials.map(Argument::from));
                arguments.extend_from_slice(&self.sizes);
                let fixed = arguments.len();
                grid.threads.iter().zip(0..).try_for_each(|(&threads, bits)| {
                    arguments.truncate(fixed);
                    arguments.extend(
                        bindings.partials.map(|_| Scalar { dtype: DType::U32, bits }.into()),
                    );
                    // SAFETY: there is one argument for each parameter, of its type, and the
                    // template keeps within the geometry.
                    unsafe { program.launch(threads, schedule.group_size, &arguments) }
                })
            }
            _ => unreachable!("a dispatch is prepared before it is launched"),
        }
    }
}
