//! Runs the first launches of a GPU's queue as one kernel.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Cache;
use super::job::ReadyPlan;
use super::queue::Held;
use crate::backend::{Argument, GpuLaunch, Handle};
use crate::codegen;
use crate::device::{Device, Engine, Executable, Headroom};
use crate::error::{Result, error};
use crate::ir::{DType, Scalar};
use crate::schedule::{Candidate, Wavefront, WavefrontSizes};

/// About how long a wavefront takes to compile.
const COMPILE_MICROSECONDS: f64 = 400_000.0;

/// All that the choice of a wavefront depends on. Blocks are numbered in the order of their first use.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Queued {
    launches: Vec<(PlanAddress, usize)>,
    /// The numbers of each launch's inputs, and then of its outputs.
    blocks: Vec<usize>,
    is_dead: Vec<bool>,
}

#[derive(Clone)]
struct PlanAddress(Arc<ReadyPlan>);

impl PartialEq for PlanAddress {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for PlanAddress {}

impl Hash for PlanAddress {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

/// The keys keep plans alive, so there are few.
struct Choices(Cache<Queued, Option<Chosen>>);

impl Default for Choices {
    fn default() -> Self {
        Self(Cache::new(256))
    }
}

struct Chosen {
    wavefront: Wavefront,
    sizes: WavefrontSizes,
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
    /// How often the thread had waited for the device, when the kernel was first wanted.
    first_waits: Option<u64>,
    /// The time that the kernel would have saved so far.
    lost_microseconds: f64,
    is_refused: bool,
}

/// Returns how many launches the wavefront has stood for. `None` if there is none that pays, or if anything
/// fails, and no block has then changed. No one reads the `dead` blocks after the last launch.
///
/// # Safety
/// The launches could be enqueued now, one after another.
pub unsafe fn launch(device: Device, launches: &[Held], dead: &[Handle]) -> Option<usize> {
    let mut blocks = Vec::new();
    let number = |block: &Handle| {
        blocks.iter().position(|own| own == block).unwrap_or_else(|| {
            blocks.push(*block);
            blocks.len() - 1
        })
    };
    let all =
        launches.iter().flat_map(|own| own.bindings.inputs.iter().chain(&own.bindings.outputs));
    let queued = Queued {
        launches: launches
            .iter()
            .map(|own| (PlanAddress(Arc::clone(&own.ready)), own.index))
            .collect(),
        blocks: all.map(number).collect(),
        is_dead: blocks.iter().map(|own| dead.contains(own)).collect(),
    };
    let choice = device.state::<Choices>().0.get_or_make(&queued, || queued.choose(device));
    let chosen = choice.as_ref().as_ref().filter(|own| own.is_compiled(device))?;
    let count = chosen.wavefront.launches.len();
    // SAFETY: the caller's promise, and the wavefront was chosen for such launches.
    let outcome = unsafe { chosen.enqueue(device, &launches[..count], &blocks) };
    outcome.inspect_err(|error| do_without(device, error)).ok().map(|()| count)
}

impl Queued {
    fn choose(&self, device: Device) -> Option<Chosen> {
        let mut blocks = &self.blocks[..];
        let mut take = |count| blocks.split_off(..count).expect("each slot has a block");
        let candidates = self.launches.iter().map_while(|(ready, index)| {
            let (launch, dispatch) = ready.0.launch(*index);
            let (inputs, outputs) = (take(launch.loads.len()), take(launch.stores.len()));
            let views = dispatch.views(launch)?;
            Some(Candidate { kernel: &launch.kernel, sizes: &launch.sizes, views, inputs, outputs })
        });
        let candidates = Vec::from_iter(candidates);
        // A launch that is no candidate may read any of its blocks.
        let is_dead = |block: usize| self.is_dead[block] && candidates.len() == self.launches.len();
        let fits = |wavefront: &Wavefront, sizes: &WavefrontSizes| {
            codegen::wavefront::parameters(wavefront, sizes).count()
                <= device.limits().max_arguments
        };
        let (wavefront, sizes) = Wavefront::choose(&candidates, &is_dead, &fits, device.limits())?;
        let arguments = codegen::wavefront::sizes(&wavefront, &sizes).into_iter();
        let arguments =
            arguments.map(|(_, bits)| Scalar { dtype: wavefront.index_type(), bits }.into());
        let kernels = device.state::<Cache<Wavefront, LazyKernel>>();
        let kernel = kernels.get_or_make(&wavefront, LazyKernel::default);
        Some(Chosen { arguments: arguments.collect(), wavefront, sizes, kernel })
    }
}

impl Chosen {
    /// A loop that runs once, and briefly, must not wait for the compiler. So the kernel is compiled only when it
    /// would have paid for that twice over, or when the loop comes again after the host has waited for a result.
    fn is_compiled(&self, device: Device) -> bool {
        let mut history = self.kernel.history.lock();
        if history.is_refused || self.kernel.executable.compiled().is_some() {
            return !history.is_refused;
        }
        let waits = device.count(|stats| stats.waits);
        // The launches behind the first get no chance to save time, but they are each the first in their turn.
        history.lost_microseconds +=
            self.sizes.saved_microseconds / self.wavefront.launches.len() as f64;
        if *history.first_waits.get_or_insert(waits) == waits
            && history.lost_microseconds < 2.0 * COMPILE_MICROSECONDS
        {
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
        device.count(|stats| stats.sharing_a_pass += if launches.len() > 1 { launches.len() as u64 } else { 0 });
        tracing::trace!(target: "ndexpr::launch", %device, kernels = launches.len(), "launched a wavefront");
        Ok(())
    }
}

fn do_without(device: Device, error: &crate::Error) {
    tracing::debug!(target: "ndexpr::launch", %device, %error, "doing without a wavefront");
}
