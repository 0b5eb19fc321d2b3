//! Times the schedules that may suit a matrix product, and checks the result of each.

#[cfg(test)]
mod random_schedules;
mod standard;
mod test_problem;
mod timing;

use std::time::{Duration, Instant};

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use crate::Numeric;
use crate::device::Device;
use crate::error::{ErrorKind, Result, error};
use crate::ir::DType;
use crate::lazy::Candidate;
use crate::schedule::{Choice, Problem, Tuned};
pub use standard::standard_problems;
use test_problem::TestProblem;

/// A schedule is not tried if its predicted time is more than this many times the best prediction.
const MAX_SLOWDOWN: f64 = 2.0;
const MAX_CANDIDATES: usize = 64;
const KEPT_CONFIGS: usize = 10;

pub struct Report {
    pub tuned: Tuned,
    /// The measured microseconds of the schedule that the predictor would have chosen.
    pub predicted_time: f64,
    /// A message for each schedule that failed.
    pub failures: Vec<String>,
}

/// Finds the fastest schedule for `problem`. Returns `None` if `deadline` comes first.
pub fn tune(
    device: Device,
    problem: &Problem,
    deadline: Option<Instant>,
) -> Result<Option<Report>> {
    let tune = match problem.dtype {
        DType::I8 => tune_as::<i8>,
        DType::I16 => tune_as::<i16>,
        DType::I32 => tune_as::<i32>,
        DType::I64 => tune_as::<i64>,
        DType::U8 => tune_as::<u8>,
        DType::U16 => tune_as::<u16>,
        DType::U32 => tune_as::<u32>,
        DType::U64 => tune_as::<u64>,
        DType::F16 => tune_as::<f16>,
        DType::Bf16 => tune_as::<bf16>,
        DType::F32 => tune_as::<f32>,
        DType::F64 => tune_as::<f64>,
        DType::C32 => tune_as::<Complex32>,
        DType::C64 => tune_as::<Complex64>,
        DType::Bool => unreachable!("a product is of numbers"),
    };
    tune(device, problem, deadline)
}

fn tune_as<T: Numeric>(
    device: Device,
    problem: &Problem,
    deadline: Option<Instant>,
) -> Result<Option<Report>> {
    let test_problem = TestProblem::<T>::new(device, problem)?;
    let compile = |choice| Candidate::new(test_problem.matmul().untyped.value()?, choice);
    let batch = |candidate: &Candidate, calls| {
        let start = Instant::now();
        test_problem.run(candidate, calls)?;
        device.synchronize().map(|()| start.elapsed() / calls)
    };
    let check = |candidate: &Candidate| test_problem.check(candidate);
    race(&choices(device, problem), problem, deadline, &compile, &check, &batch)
}

/// The schedules to try, starting with the one that the device's predictor chooses.
fn choices(device: Device, problem: &Problem) -> Vec<Choice> {
    let (own, ranked) = (device.predictor().choose(problem), device.predictor().rank(problem));
    let likely = ranked.iter().take_while(|(_, time)| *time <= ranked[0].1 * MAX_SLOWDOWN);
    let others = likely.map(|&(choice, _)| choice).filter(|&choice| choice != own);
    [own].into_iter().chain(others).take(MAX_CANDIDATES).collect()
}

fn race(
    choices: &[Choice],
    problem: &Problem,
    deadline: Option<Instant>,
    compile: &(dyn Fn(Choice) -> Result<Candidate> + Sync),
    check: &dyn Fn(&Candidate) -> Result<()>,
    batch: &dyn Fn(&Candidate, u32) -> Result<Duration>,
) -> Result<Option<Report>> {
    let has_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
    let compiled =
        choices.par_iter().with_max_len(1).map(|&choice| has_time().then(|| compile(choice)));
    let (mut indices, mut sound, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    for (index, candidate) in compiled.collect::<Vec<_>>().into_iter().enumerate() {
        let Some(candidate) = candidate.filter(|_| has_time()) else { return Ok(None) };
        match candidate.and_then(|candidate| check(&candidate).map(|()| candidate)) {
            Ok(candidate) => {
                indices.push(index);
                sound.push(candidate);
            }
            // The candidate did not compile, or gave a wrong result.
            Err(cause) if cause.kind() == ErrorKind::Compile => {
                failures.push(format!("{}: {cause}", choices[index]));
            }
            Err(cause) => return Err(cause),
        }
    }
    let Some(times) = timing::median_times(&sound, &has_time, batch)? else { return Ok(None) };
    let mut timings = Vec::from_iter(choices.iter().map(|&choice| (choice, f64::INFINITY)));
    indices.into_iter().zip(times).for_each(|(index, time)| timings[index].1 = time);
    let tuned = Tuned { problem: *problem, timings: summary(&timings) };
    match tuned.fastest() {
        Some(_) => Ok(Some(Report { tuned, predicted_time: timings[0].1, failures })),
        None => Err(error!(Compile, "every tile configuration failed, such as {}", failures[0])),
    }
}

/// The timings worth saving, fastest first. Each tile configuration keeps one split-K factor: one
/// that failed, or else its fastest. Of the configurations that worked, only the fastest and the
/// first `KEPT_CONFIGS` are kept, since the others teach the predictor nothing.
fn summary(timings: &[(Choice, f64)]) -> Vec<(Choice, f64)> {
    let mut best: Vec<(Choice, f64)> = Vec::new();
    for &(choice, time) in timings {
        match best.iter_mut().find(|(known, _)| known.config == choice.config) {
            Some(known) if known.1.is_finite() && (time < known.1 || time.is_infinite()) => {
                *known = (choice, time)
            }
            Some(_) => {}
            None => best.push((choice, time)),
        }
    }
    let least = best.iter().map(|&(_, time)| time).fold(f64::INFINITY, f64::min);
    let others = best.split_off(KEPT_CONFIGS.min(best.len()));
    best.extend(others.into_iter().filter(|&(_, time)| time == least || time.is_infinite()));
    best.sort_by(|(_, one), (_, other)| one.total_cmp(other));
    best
}
