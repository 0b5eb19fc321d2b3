//! One launch of a plan on one device: its schedule, its programs, and how they are enqueued.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::Cache;
use crate::backend::cpu::{CpuProgram, MatmulProgram, ReduceProgram};
use crate::backend::{Argument, Bindings, GpuLaunch, Handle, LaunchGraph, Program};
use crate::codegen;
use crate::device::{Compiled, Device, Engine, Executable, Origin};
use crate::error::{Error, Result, error};
use crate::ir::{DType, Definition, Kernel, Limits, Scalar};
use crate::plan::Launch;
use crate::schedule::{
    Grid, LaunchViews, Layout, MacroTiles, Partition, Predictor, ReduceTiles, Schedule, is_stencil,
};

/// A device's kernels. On the CPU, one program serves every schedule.
type Kernels = Cache<(Arc<Kernel>, Option<Schedule>), Executable>;

/// Everything about a launch that can be worked out before its buffers and numbers are known.
pub struct Dispatch {
    config: LaunchConfig,
    /// A program for each GPU schedule, with the size arguments that follow its bindings. The CPU
    /// has a single program.
    programs: SmallVec<[(Arc<Executable>, Vec<Argument>); 1]>,
    basis: Basis,
    /// The dispatch that runs instead, once the driver has refused this one.
    substitute: OnceLock<Box<Dispatch>>,
    /// The size of the arrays that the launch would bring to a wavefront as its first member, which is 0 if it can
    /// only follow others. `None` if it can't be part of one.
    wavefront_bytes: Option<usize>,
    views: OnceLock<Option<Box<LaunchViews>>>,
}

/// The information from which a launch's schedule is chosen.
#[derive(Clone, Copy)]
pub enum Basis {
    /// The device's limits, and its profile.
    Device,
    /// Stricter limits, for which no profile was made.
    Limits(Limits),
    /// A fixed schedule, which must fit the launch's matmul. There is no fallback.
    #[cfg(feature = "cli")]
    Choice(crate::schedule::Choice),
}

/// How a launch is divided up on a device: tiles on the CPU, or schedules and grids on a GPU.
pub enum LaunchConfig {
    Elementwise(Partition),
    Reduce(Box<ReduceTiles>),
    Matmul(MacroTiles),
    Gpu(Vec<(Schedule, Grid)>),
}

impl LaunchConfig {
    pub fn choose(device: Device, Launch { kernel, sizes, .. }: &Launch, basis: &Basis) -> Self {
        let limits = if let Basis::Limits(limits) = basis { limits } else { device.limits() };
        match device.engine() {
            Engine::Cpu(_) if kernel.has_reduction() => {
                Self::Reduce(Box::new(ReduceTiles::choose(kernel, sizes)))
            }
            Engine::Cpu(_) => match MacroTiles::choose(kernel, sizes, limits) {
                Some(macro_tiles) => Self::Matmul(macro_tiles),
                None => Self::Elementwise(Partition::choose(kernel, sizes)),
            },
            Engine::Gpu(..) => {
                Self::Gpu(Schedule::choose(kernel, sizes, limits, |problem| match *basis {
                    Basis::Device => device.predictor().choose(problem),
                    Basis::Limits(_) => Predictor::new(limits).choose(problem),
                    #[cfg(feature = "cli")]
                    Basis::Choice(choice) => choice,
                }))
            }
        }
    }

    /// A GPU compiles a kernel for each wavefront, and so starts one only for a stencil.
    fn wavefront_bytes(&self, Launch { kernel, sizes, .. }: &Launch) -> Option<usize> {
        // The addresses of a lookup are not known until the launches before it have run.
        let looks_up =
            kernel.values().any(|(_, own)| matches!(own.definition, Definition::Lookup { .. }));
        let bytes = sizes.count.saturating_mul(kernel.moved_types().map(DType::size).max()?);
        match self {
            _ if looks_up || kernel.has_reduction() || kernel.matmul().is_some() => None,
            Self::Elementwise(Partition::Tiles(_)) => None,
            Self::Gpu(_) if !is_stencil(kernel, sizes) => Some(0),
            _ => Some(bytes),
        }
    }
}

impl Dispatch {
    pub fn new(
        device: Device,
        launch @ Launch { kernel, sizes, .. }: &Launch,
        basis: Basis,
    ) -> Self {
        let config = LaunchConfig::choose(device, launch, &basis);
        let executable = |schedule| {
            device.state::<Kernels>().get_or_make(&(kernel.clone(), schedule), Executable::default)
        };
        let program = |(schedule, grid): &(Schedule, Grid)| {
            let size_values = codegen::sizes(kernel, schedule, grid, sizes);
            (
                executable(Some(schedule.clone())),
                size_values.into_iter().map(Argument::from).collect(),
            )
        };
        let programs = match &config {
            LaunchConfig::Gpu(schedules) => schedules.iter().map(program).collect(),
            _ => [(executable(None), Vec::new())].into(),
        };
        let wavefront_bytes = config.wavefront_bytes(launch).filter(|_| device.limits().fuses);
        let (substitute, views) = Default::default();
        Self { config, programs, basis, substitute, wavefront_bytes, views }
    }

    /// Whether the launch may be held back, to share a pass over memory with others.
    #[inline(always)]
    pub fn may_wait(&self) -> bool {
        self.wavefront_bytes.is_some()
    }

    /// Whether it is large enough to gain by that, so that it is held back even if no other is.
    #[inline(always)]
    pub fn may_lead_wavefront(&self, device: Device) -> bool {
        let (bytes, least) =
            (self.wavefront_bytes.unwrap_or(0), device.limits().min_wavefront_bytes);
        bytes >= least
            && (matches!(device.engine(), Engine::Gpu(..))
                || bytes / rayon::current_num_threads() >= least)
    }

    pub fn views(&self, Launch { kernel, sizes, .. }: &Launch) -> Option<&LaunchViews> {
        self.views.get_or_init(|| LaunchViews::of(kernel, sizes).map(Box::new)).as_deref()
    }

    /// The parts of an element-wise launch on the CPU, once it is prepared.
    pub fn on_cpu(&self) -> (&CpuProgram, &Partition) {
        match (self.programs[0].0.compiled(), &self.config) {
            (Some(Compiled::Elementwise(program)), LaunchConfig::Elementwise(own)) => {
                (program, own)
            }
            _ => unreachable!("no other launch waits"),
        }
    }

    /// Schedules `launch` again, within the limits that `tighten` derives from the current ones.
    /// Returns `None` if `tighten` does, or if the schedule is fixed.
    #[cold]
    pub fn within(
        &self,
        device: Device,
        launch: &Launch,
        tighten: impl FnOnce(Limits) -> Option<Limits>,
    ) -> Option<Self> {
        let limits = match self.basis {
            Basis::Device => *device.limits(),
            Basis::Limits(limits) => limits,
            #[cfg(feature = "cli")]
            Basis::Choice(_) => return None,
        };
        Some(Self::new(device, launch, Basis::Limits(tighten(limits)?)))
    }

    /// Permanently replaces this dispatch with one [`within`](Self::within) tighter limits, and
    /// returns the substitute, compiled. If there is none, returns the driver's `refusal`.
    #[cold]
    pub fn fall_back(
        &self,
        device: Device,
        launch: &Launch,
        refusal: Error,
        tighten: impl FnOnce(Limits) -> Option<Limits>,
    ) -> Result<&Self> {
        tracing::debug!(target: "ndexpr::plan", %device, %refusal, "scheduling a kernel again");
        let substitute = self.within(device, launch, tighten).ok_or(refusal)?;
        self.substitute.get_or_init(|| Box::new(substitute)).prepare(device, launch)
    }

    /// The scratch memory that the launch needs for partial results, if any.
    #[inline]
    pub fn partial_bytes(&self) -> Option<usize> {
        let bytes = match &self.config {
            LaunchConfig::Gpu(schedules) => schedules[0].1.partial_bytes,
            LaunchConfig::Matmul(macro_tiles) => macro_tiles.partial_bytes,
            _ => 0,
        };
        (bytes > 0).then_some(bytes)
    }

    #[inline]
    pub fn launch_count(&self) -> u64 {
        match &self.config {
            LaunchConfig::Gpu(schedules) => {
                schedules.iter().map(|(_, grid)| grid.threads.len() as u64).sum()
            }
            _ => 1,
        }
    }

    /// Compiles the programs if need be. Returns the dispatch to launch: this one or its
    /// substitute.
    #[inline]
    pub fn prepare(&self, device: Device, launch: &Launch) -> Result<&Self> {
        if let Some(substitute) = self.substitute.get() {
            return substitute.prepare(device, launch);
        }
        for (index, (executable, _)) in self.programs.iter().enumerate() {
            if executable.compiled().is_none() {
                device.with_idle_memory(|| self.compile(device, &launch.kernel, index))?;
            }
            // The kernel's register use limits the group size, and only the compiler knows it.
            if let LaunchConfig::Gpu(schedules) = &self.config
                && let max_group_size = executable.program().max_group_size()
                && max_group_size < schedules[index].0.group_size
            {
                let refusal =
                    error!(Unsupported, "the kernel runs in groups of at most {max_group_size}");
                return self.fall_back(device, launch, refusal, |own| {
                    Some(Limits { max_group_size, ..own })
                });
            }
        }
        Ok(self)
    }

    /// Each program that has yet to be compiled, with its index.
    pub(super) fn uncompiled(&self) -> impl Iterator<Item = (usize, &Arc<Executable>)> {
        let executables = self.programs.iter().map(|(executable, _)| executable).enumerate();
        executables.filter(|(_, executable)| executable.compiled().is_none())
    }

    #[cold]
    pub(super) fn compile(&self, device: Device, kernel: &Kernel, index: usize) -> Result<()> {
        let (executable, _) = &self.programs[index];
        if let (Engine::Gpu(gpu, target), LaunchConfig::Gpu(schedules)) =
            (device.engine(), &self.config)
        {
            return executable.compile_for_gpu(device, gpu, target, || {
                if kernel.uses(DType::F64) {
                    device.expect_f64()?;
                }
                Ok((
                    codegen::source(target, &[(kernel, &schedules[index].0)])?,
                    codegen::kernel_name(0),
                ))
            });
        }
        executable.compile_once(device, || {
            tracing::debug!(target: "ndexpr::compile", model = device.model(), "compiled a kernel");
            let compiled = match self.config {
                LaunchConfig::Matmul(_) => Compiled::Matmul(Box::new(MatmulProgram::new(kernel))),
                LaunchConfig::Reduce(_) => Compiled::Reduce(Box::new(ReduceProgram::new(kernel))),
                _ => Compiled::Elementwise(Box::new(CpuProgram::new(kernel))),
            };
            Ok((compiled, Origin::Compiler))
        })
    }

    /// Enqueues the driver's launches after the first `enqueued`, or gives them to `graph`, and
    /// counts them in `enqueued`.
    ///
    /// # Safety
    /// This dispatch was made for `launch`, and the bindings fill the kernel's slots with live
    /// blocks of the same device that cover the launch's sizes. No one else uses an output, and no
    /// position loads what another one stores.
    pub unsafe fn launch(
        &self,
        Launch { sizes, .. }: &Launch,
        bindings: &Bindings,
        enqueued: &mut usize,
        mut graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        let mut skipped = *enqueued;
        for (index, (executable, size_arguments)) in self.programs.iter().enumerate() {
            // SAFETY: the caller's promise is the one that each program needs.
            unsafe {
                match (executable.compiled(), &self.config) {
                    (Some(Compiled::Elementwise(program)), LaunchConfig::Elementwise(own)) => {
                        program.run(sizes, own, bindings)
                    }
                    (Some(Compiled::Reduce(program)), LaunchConfig::Reduce(tiles)) => {
                        program.run(sizes, tiles, bindings)
                    }
                    (Some(Compiled::Matmul(program)), LaunchConfig::Matmul(macro_tiles)) => {
                        program.run(sizes, macro_tiles, bindings)
                    }
                    (Some(Compiled::Gpu(program)), LaunchConfig::Gpu(schedules)) => {
                        enqueue(
                            &**program,
                            &schedules[index],
                            size_arguments,
                            bindings,
                            skipped,
                            enqueued,
                            graph.as_deref_mut(),
                        )?;
                        skipped = skipped.saturating_sub(schedules[index].1.threads.len());
                    }
                    _ => unreachable!("a dispatch is prepared before it is launched"),
                }
            }
        }
        Ok(())
    }
}

/// # Safety
/// As for [`Dispatch::launch`]. The program and the sizes were made for the schedule.
#[inline(always)]
unsafe fn enqueue(
    program: &dyn Program,
    (schedule, grid): &(Schedule, Grid),
    size_arguments: &[Argument],
    bindings: &Bindings,
    skipped: usize,
    enqueued: &mut usize,
    mut graph: Option<&mut (dyn LaunchGraph + 'static)>,
) -> Result<()> {
    let mut arguments = SmallVec::<[Argument; 32]>::new();
    bindings.outputs.iter().for_each(|&block| arguments.push(block.into()));
    bindings.inputs.iter().for_each(|&block| arguments.push(block.into()));
    bindings.numbers.iter().for_each(|&number| arguments.push(number.into()));
    arguments.extend(bindings.fault.map(Argument::from));
    if schedule.has_partials() {
        arguments.push(bindings.partials.unwrap_or(Handle::NULL).into());
    }
    arguments.extend_from_slice(size_arguments);
    let fixed = arguments.len();
    grid.threads.iter().zip(0..).skip(skipped).try_for_each(|(&threads, bits)| {
        arguments.truncate(fixed);
        arguments
            .extend(schedule.is_relaunched().then(|| Scalar { dtype: DType::U32, bits }.into()));
        let launch = GpuLaunch {
            starts_early: starts_early(program, schedule, threads),
            tensor: grid.tensor.as_ref().map(|own| (own, bindings)),
            ..GpuLaunch::new(threads, schedule.group_size, &arguments)
        };
        // SAFETY: there is one argument for each parameter, of its type, and the template keeps
        // within the launch's sizes.
        unsafe { program.launch(&launch, graph.as_deref_mut()) }.map(|()| *enqueued += 1)
    })
}

/// Whether a launch gains by starting while the one before it runs. Groups that find no room then crowd
/// onto the first multiprocessors to come free. That leaves others idle, unless there are groups enough
/// to fill them all, and it costs most where each group runs for long.
#[inline(always)]
fn starts_early(program: &dyn Program, schedule: &Schedule, threads: usize) -> bool {
    let groups = threads.div_ceil(schedule.group_size);
    match schedule.layout {
        Layout::Matmul(_) => false,
        Layout::Reduce(_) => (program.resident_groups(schedule.group_size))
            .is_none_or(|room| groups <= room / 2 || groups >= room),
        _ => true,
    }
}
