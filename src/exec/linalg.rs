//! Compiles and launches a routine of the solvers.

use std::sync::Arc;

use smallvec::SmallVec;

use super::fused::compile_for_groups;
use super::{Cache, Callee, Fused, Opaque};
use crate::backend::{Argument, Bindings, GpuLaunch, LaunchGraph, cpu};
use crate::codegen::linalg::{kernel_of, source};
use crate::device::{Device, Engine, Executable};
use crate::error::{Error, Result, error};
use crate::ir::linalg::{LinalgProblem, MatrixSizes, Pivoting, Routine};
use crate::ir::{DType, Scalar};
use crate::plan::CallForm;
use crate::schedule::linalg::{LinalgSchedule, templates};

pub struct LinalgCall {
    device: Device,
    problem: LinalgProblem,
    /// What each step launches on a GPU. The CPU has none.
    kernels: Vec<(LinalgSchedule, Arc<Executable>)>,
}

impl LinalgCall {
    pub fn new(device: Device, problem: LinalgProblem) -> Result<Self> {
        let is_gpu = matches!(device.engine(), Engine::Gpu(..));
        let kernel = |template| {
            let schedule =
                LinalgSchedule::choose(template, problem.dtype, problem.sizes, device.limits())
                    .ok_or_else(|| too_small(device))?;
            let executables = device.state::<Cache<LinalgSchedule, Executable>>();
            Ok((schedule, executables.get_or_make(&schedule, Executable::default)))
        };
        let all = if is_gpu { templates(problem.routine) } else { Vec::new() };
        Ok(Self { device, problem, kernels: all.into_iter().map(kernel).collect::<Result<_>>()? })
    }

    /// How many tiles each matrix is cut into.
    pub fn tiles(&self) -> usize {
        self.launched().next().map_or(1, |(.., tiles, _)| tiles)
    }

    /// The rows in each of Householder's tiles.
    pub fn tile_height(&self) -> usize {
        self.kernels.first().map_or(self.problem.sizes.rows, |(own, _)| own.slices * own.items)
    }

    /// Each launch on a GPU, with its tiles and the number that its template calls `step`.
    fn launched(&self) -> impl Iterator<Item = (&LinalgSchedule, &Executable, usize, usize)> {
        let only = |number: usize| number..number + 1;
        let steps = match self.problem.routine {
            Routine::Tridiagonalise => 0..self.problem.sizes.rows,
            Routine::Lu(Pivoting::Among(count)) => only(count),
            Routine::Eigh { has_vectors }
            | Routine::Jacobi { has_vectors }
            | Routine::Schur { has_vectors } => only(has_vectors.into()),
            Routine::Substitute(own) => {
                let flags = [
                    own.is_upper,
                    own.has_unit_diagonal,
                    own.is_transposed,
                    own.are_sides_transposed,
                ];
                only(flags.into_iter().rfold(0, |bits, flag| 2 * bits + usize::from(flag)))
            }
            _ => only(0),
        };
        let of_step = move |step| {
            self.kernels
                .iter()
                .map(move |(own, code)| (own, &**code, own.tiles(&self.problem, step), step))
        };
        steps.flat_map(of_step).filter(|&(.., tiles, _)| tiles > 0)
    }
}

fn too_small(device: Device) -> Error {
    error!(Unsupported, "{device:?} has no groups large enough for the solvers")
}

impl Callee for LinalgCall {
    fn name(&self) -> &str {
        self.problem.routine.name()
    }

    fn owner(&self) -> &str {
        "the library's"
    }

    fn form(&self) -> CallForm {
        CallForm::default()
    }

    fn is_slow_to_compile(&self, _: &Fused<'_>) -> bool {
        self.kernels.iter().any(|(_, own)| own.compiled().is_none())
    }

    fn compile(self: Arc<Self>, _: &Fused<'_>) -> Result<Arc<dyn Opaque>> {
        let Engine::Gpu(_, target) = self.device.engine() else { return Ok(self) };
        for (schedule, executable) in &self.kernels {
            let text = || {
                if schedule.dtype.part() == DType::F64 {
                    self.device.expect_f64()?;
                }
                Ok((source(target, schedule)?, kernel_of(schedule.template).0.into()))
            };
            // The shapes of the outputs depend on the tiles, so it is too late for smaller groups.
            if compile_for_groups(self.device, executable, schedule.group_size(), text)?.is_some() {
                return Err(too_small(self.device));
            }
        }
        Ok(self)
    }
}

impl Opaque for LinalgCall {
    fn name(&self) -> &str {
        self.problem.routine.name()
    }

    fn launches(&self) -> u64 {
        self.launched().count().max(1) as u64
    }

    /// The first step reads only the inputs, so after a failure it can simply start again.
    unsafe fn launch(
        &self,
        bindings: &Bindings,
        mut graph: Option<&mut (dyn LaunchGraph + 'static)>,
    ) -> Result<()> {
        if self.kernels.is_empty() {
            // SAFETY: the caller vouches for the bindings.
            return unsafe { cpu::linalg::run(&self.problem, bindings) };
        }
        let MatrixSizes { batch, rows, columns } = self.problem.sizes;
        let number = |dtype, size: usize| Argument::from(Scalar { dtype, bits: size as u64 });
        for (schedule, executable, tiles, step) in self.launched() {
            let blocks = bindings.outputs.iter().chain(&bindings.inputs).map(|&own| own.into());
            let sizes = [tiles, rows, columns, step].map(|own| number(DType::U32, own));
            let arguments: SmallVec<[_; 12]> =
                blocks.chain([number(DType::U64, batch * tiles)]).chain(sizes).collect();
            let group_size = schedule.group_size();
            let threads = (batch * tiles).div_ceil(schedule.teams) * group_size;
            let launch =
                GpuLaunch { starts_early: true, ..GpuLaunch::new(threads, group_size, &arguments) };
            // SAFETY: there is one argument for each parameter, and the template keeps within them.
            unsafe { executable.program().launch(&launch, graph.as_deref_mut()) }?;
        }
        Ok(())
    }
}
