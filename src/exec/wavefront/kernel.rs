//! Compiles and launches a wavefront on a GPU.

use std::sync::Arc;
use std::thread::{self, ThreadId};

use parking_lot::Mutex;

use crate::backend::{Argument, GpuLaunch, Handle};
use crate::codegen;
use crate::device::{Device, Engine, Executable, Headroom};
use crate::error::{Error, Result, error};
use crate::exec::Cache;
use crate::exec::queue::Held;
use crate::ir::{DType, Scalar};
use crate::schedule::wavefront::{Wavefront, WavefrontSizes};

/// A loop that comes again is taken to come so many times more.
const LIKELY_REPEATS: f64 = 30.0;

pub struct Chosen {
    wavefront: Wavefront,
    pub sizes: WavefrontSizes,
    arguments: Vec<Argument>,
    kernel: Arc<LazyKernel>,
}

#[derive(Default)]
struct LazyKernel {
    executable: Executable,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// The thread that first wanted the kernel, and how often it had waited for the device by then.
    first_run: Option<(ThreadId, u64)>,
    /// The time that the kernel would have saved so far.
    lost_microseconds: f64,
    is_refused: bool,
}

impl Chosen {
    pub fn new(device: Device, (wavefront, sizes): (Wavefront, WavefrontSizes)) -> Self {
        let argument = |(_, bits)| Scalar { dtype: wavefront.index_type(), bits }.into();
        let arguments =
            codegen::wavefront::sizes(&wavefront, &sizes).into_iter().map(argument).collect();
        let kernel = device.state::<Cache<_, _>>().get_or_make(&wavefront, LazyKernel::default);
        Self { wavefront, sizes, arguments, kernel }
    }

    /// Runs the first of the `launches` that it stands for. Returns `false` if it is too early to compile, or if
    /// anything fails, and no block has then changed.
    ///
    /// # Safety
    /// The launches could be enqueued now, one after another. It was chosen for such launches, with these `blocks`.
    pub unsafe fn launch(&self, device: Device, launches: &[Held], blocks: &[Handle]) -> bool {
        // SAFETY: the caller's promise.
        let enqueue = || unsafe { self.enqueue(device, &launches[..self.len()], blocks) };
        self.is_compiled(device) && enqueue().inspect_err(|error| do_without(device, error)).is_ok()
    }

    pub fn len(&self) -> usize {
        self.wavefront.launches.len()
    }

    /// A loop that runs once, and briefly, must not wait for the compiler. So the kernel is compiled only when it
    /// would have saved twice that time. It needs far less once the loop has come again: after a wait for a result,
    /// or on another thread.
    fn is_compiled(&self, device: Device) -> bool {
        let mut history = self.kernel.history.lock();
        if history.is_refused || self.kernel.executable.compiled().is_some() {
            return !history.is_refused;
        }
        let run = (thread::current().id(), device.count(|stats| stats.waits));
        let weight =
            if *history.first_run.get_or_insert(run) == run { 0.5 } else { LIKELY_REPEATS };
        history.lost_microseconds += self.sizes.saved_microseconds;
        if weight * history.lost_microseconds < device.limits().compile_microseconds {
            return false;
        }
        history.is_refused =
            self.compile(device).inspect_err(|error| do_without(device, error)).is_err();
        !history.is_refused
    }

    fn compile(&self, device: Device) -> Result<()> {
        let Engine::Gpu(gpu, target) = device.engine() else { unreachable!("it is a GPU") };
        let executable = &self.kernel.executable;
        let source = || {
            let text = codegen::wavefront::source(target, &self.wavefront, &self.sizes)?;
            Ok((text, codegen::wavefront::NAME.into()))
        };
        device.with_idle_memory(|| executable.compile_for_gpu(device, gpu, target, source))?;
        match executable.program().max_group_size() {
            most if most < self.wavefront.group_size() => {
                Err(error!(Unsupported, "the kernel runs in groups of at most {most}"))
            }
            _ => Ok(()),
        }
    }

    unsafe fn enqueue(&self, device: Device, launches: &[Held], blocks: &[Handle]) -> Result<()> {
        let Self { wavefront, sizes, .. } = self;
        let halos = (sizes.halo_bytes > 0).then(|| {
            let buffer = device.allocate_at_once(sizes.halo_bytes, Headroom::Keep)?;
            match device.backlog().conflicting(&[], &[buffer.block]).is_empty() {
                true => Ok(buffer),
                false => Err(error!(OutOfMemory, "a held launch uses the block for the halos")),
            }
        });
        let halos = halos.transpose()?;
        let blocks = blocks[..wavefront.blocks.len()].iter().copied();
        let blocks = blocks.chain(halos.as_ref().map(|own| own.block)).map(Argument::from);
        let numbers = launches.iter().flat_map(|own| &own.bindings.numbers).map(|&own| own.into());
        let mut arguments =
            Vec::from_iter(blocks.chain(numbers).chain(self.arguments.iter().copied()));
        let group_size = wavefront.group_size();
        // A first launch saves the halos, if there are any to save.
        for bits in u64::from(halos.is_none())..2 {
            arguments.push(Scalar { dtype: DType::U32, bits }.into());
            let launch = GpuLaunch::new(sizes.group_count() * group_size, group_size, &arguments);
            // SAFETY: there is one argument for each parameter, and the template keeps within the blocks.
            unsafe { self.kernel.executable.program().launch(&launch, None) }?;
            arguments.pop();
            device.count(|stats| stats.launches += 1);
        }
        device.count(|stats| {
            stats.sharing_a_pass += if launches.len() > 1 { launches.len() as u64 } else { 0 }
        });
        tracing::trace!(target: "ndexpr::launch", %device, kernels = launches.len(), "launched a wavefront");
        Ok(())
    }
}

fn do_without(device: Device, error: &Error) {
    tracing::debug!(target: "ndexpr::launch", %device, %error, "doing without a wavefront");
}
