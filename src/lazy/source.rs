//! Generates the source that evaluating a value would compile. The device need not be present.

use std::sync::Arc;

use super::build::untraced;
use super::call::run_calls_beneath;
use super::graph::Graph;
use super::inspect::preview;
use super::operation::{Detail, Operation, Terms};
use super::value::Value;
use crate::codegen::{self, Export, Target};
use crate::error::Result;
use crate::ir::{Limits, Op};
use crate::plan::{self, BufferRef, Launch};
use crate::schedule::{Choice, Predictor, Problem, Schedule};
use crate::tree::NodeKind;

/// One file with every kernel, for a typical GPU.
pub fn source(value: &Arc<Value>, target: Target) -> Result<String> {
    run_calls_beneath(value)?;
    let limits = match target {
        Target::Cuda => &Limits::CUDA,
        Target::OpenCl => &Limits::PORTABLE,
        Target::Ispc | Target::Sycl => return export(value, target),
    };
    let predictor = Predictor::new(limits);
    source_within(value, target, limits, |problem| predictor.choose(problem))
}

/// One file with every kernel, and a host function that stores the result in its caller's array.
fn export(value: &Arc<Value>, target: Target) -> Result<String> {
    // The function takes any arrays, changes none of them, and has one result.
    let mut graph = Graph::default();
    graph.distrusts_indices = true;
    graph.gather(&[value])?;
    let job = &graph.job;
    let is_gpu = target != Target::Ispc;
    let limits = Limits { has_prologues: is_gpu, reduces_matmuls: is_gpu, ..Limits::PORTABLE };
    let plan = plan::plan(&job.request, &limits);
    let result = plan.results.last().and_then(|result| result.buffer);
    if value.bytes > 0 && !matches!(result, Some(BufferRef::Written(_))) {
        // No kernel writes the result, which only shares an input's storage. Add a copy.
        drop(graph);
        let copy = Operation {
            kind: NodeKind::Apply(Op::Cast),
            detail: Detail::None,
            operands: Terms::of(&[value]),
        };
        return export(&untraced(value.device, value.dtype, value.shape.clone(), copy), target);
    }
    Export::new(&job.request, &plan, &job.numbers, (value.dtype, &value.shape)).source(target)
}

/// The kernels for a GPU with these limits. `choose` picks the schedule of each matmul.
pub fn source_within(
    value: &Arc<Value>,
    target: Target,
    limits: &Limits,
    choose: impl Fn(&Problem) -> Choice,
) -> Result<String> {
    let plan = plan::plan(&preview(value)?.job.request, limits);
    let mut programs = Vec::new();
    for Launch { kernel, sizes, .. } in &plan.launches {
        let schedules = Schedule::choose(kernel, sizes, limits, &choose);
        programs.extend(schedules.into_iter().map(|(schedule, _)| (&**kernel, schedule)));
    }
    codegen::source(
        target,
        &Vec::from_iter(programs.iter().map(|(kernel, schedule)| (*kernel, schedule))),
    )
}
