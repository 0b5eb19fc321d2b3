//! Generates the source that evaluating a value would compile. The device need not be present.

use std::sync::Arc;

use super::build::apply;
use super::evaluation::Evaluation;
use super::extras::Extras;
use super::graph::Graph;
use super::value::{Term, Value};
use crate::codegen::{self, Export, Target};
use crate::error::{Call, Result};
use crate::ir::{Limits, Op};
use crate::plan::{self, BufferRef, Launch};
use crate::schedule::{Choice, Predictor, Problem, Schedule};

/// One file with every kernel, for a typical GPU.
pub fn source(call: Call, value: &Arc<Value>, target: Target) -> Result<String> {
    let limits = match target {
        Target::Cuda => &Limits::CUDA,
        Target::OpenCl => &Limits::PORTABLE,
        Target::Ispc | Target::Sycl => return export(call, value, target),
    };
    let predictor = Predictor::new(limits);
    source_within(value, target, limits, |problem| predictor.choose(problem))
}

/// One file with every kernel, and a host function that stores the result in its caller's array.
fn export(call: Call, value: &Arc<Value>, target: Target) -> Result<String> {
    let graph = Graph::gather(&[value]);
    let mut evaluation = Evaluation::default();
    evaluation.splice(&graph, &Extras::None.liveness(&graph));
    let job = &evaluation.job;
    let plan = plan::plan(&job.request, &Limits::PORTABLE);
    if value.bytes > 0 && !matches!(plan.results.last(), Some(Some(BufferRef::Written(_)))) {
        // No kernel writes the result, which only shares an input's storage. Add a copy.
        let terms = &mut [Some(Term::Value(Arc::clone(value)))];
        return export(
            call,
            &apply(call, value.device, Op::Cast, value.dtype, value.shape.clone(), terms),
            target,
        );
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
    let plan = plan::plan(&Evaluation::preview(&Graph::gather(&[value])).job.request, limits);
    let mut programs = Vec::new();
    for Launch { kernel, sizes, .. } in &plan.launches {
        let schedules = Schedule::choose(kernel, sizes, limits, &choose);
        programs.extend(schedules.into_iter().map(|(schedule, _)| (kernel, schedule)));
    }
    codegen::source(
        target,
        &Vec::from_iter(programs.iter().map(|(kernel, schedule)| (*kernel, schedule))),
    )
}
