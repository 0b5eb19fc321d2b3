//! A kernel on one device: compiled when a launch first needs it.

use std::sync::OnceLock;

use parking_lot::Mutex;

use super::{Origin, load_or_compile};
use crate::backend::cpu::{CpuProgram, MatmulProgram, ReduceProgram};
use crate::backend::{Gpu, Program};
use crate::codegen::Target;
use crate::device::Device;
use crate::error::Result;

/// Holds a kernel's program once it is compiled. On the CPU, one program serves every schedule.
#[derive(Default)]
pub struct Executable {
    compiled: OnceLock<Compiled>,
    /// Held while compiling, so that threads which race for a kernel compile it once.
    compiling: Mutex<()>,
}

pub enum Compiled {
    Elementwise(Box<CpuProgram>),
    Reduce(Box<ReduceProgram>),
    Matmul(Box<MatmulProgram>),
    Gpu(Box<dyn Program>),
}

impl Executable {
    #[inline]
    pub(crate) fn compiled(&self) -> Option<&Compiled> {
        self.compiled.get()
    }

    /// Compiles the kernel, unless that is done. `source` returns the text and the kernel's name.
    pub(crate) fn compile_for_gpu(
        &self,
        device: Device,
        gpu: &'static dyn Gpu,
        target: Target,
        source: impl FnOnce() -> Result<(String, String)>,
    ) -> Result<()> {
        self.compile_once(device, || {
            let (text, name) = source()?;
            let (program, origin) = load_or_compile(gpu, target, &text, &name)?;
            Ok((Compiled::Gpu(program), origin))
        })
    }

    pub(crate) fn compile_once(
        &self,
        device: Device,
        compile: impl FnOnce() -> Result<(Compiled, Origin)>,
    ) -> Result<()> {
        let _compiling = self.compiled.get().is_none().then(|| self.compiling.lock());
        if self.compiled.get().is_none() {
            let (compiled, origin) = compile()?;
            device.count(|stats| stats.compiles += u64::from(origin == Origin::Compiler));
            self.compiled.get_or_init(|| compiled);
        }
        Ok(())
    }

    /// The GPU program. Panics unless the kernel has been compiled for a GPU.
    pub(crate) fn program(&self) -> &dyn Program {
        match self.compiled.get() {
            Some(Compiled::Gpu(program)) => &**program,
            _ => unreachable!("a kernel is compiled before it is launched"),
        }
    }
}
