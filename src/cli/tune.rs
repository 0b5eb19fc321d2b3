//! `ndexpr tune`.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::tuner::Report;
use super::{Outcome, tuner};
use crate::device::{Device, ProfileFile};
use crate::schedule::Problem;

/// Time the schedules of matrix products on a GPU, and save them in its profile
///
/// Each product is saved as soon as it is done, and one that the profile has is skipped. So you can
/// stop at any time, and run the same command again to go on.
#[derive(Args)]
pub struct Options {
    /// [TYPE:][BATCHx]MxNxK[:NN|NT|TN|TT] for an M by K matrix times a K by N one, where T is a
    /// transposed view: f64:512x64x1000:TN. TYPE may be split or tf32. The defaults are f32 and NN. With none, a standard set
    #[arg(value_name = "PRODUCT")]
    products: Vec<Problem>,
    /// Such as cuda:0 or opencl:1 [default: NDEXPR_DEVICE, or the best one]
    #[arg(long)]
    device: Option<String>,
    /// Stop after about this long
    #[arg(long)]
    seconds: Option<u32>,
    /// Time even what the profile has, and save nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(options: &Options) -> Outcome {
    let deadline =
        options.seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    let device = options.device.as_deref().map_or_else(Device::auto, str::parse)?;
    if device == Device::cpu() {
        return Err("the CPU has no schedules to tune; `ndexpr devices` lists the others".into());
    }
    let file =
        ProfileFile::of(device).ok_or("there is no folder for profiles: set NDEXPR_PROFILE_DIR")?;
    let waiting = waiting(options, device, &file)?;
    let mut out = io::stdout();
    writeln!(out, "{} products to tune on {device:?}", waiting.len())?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {msg}")?;
    let bar = ProgressBar::new(waiting.len() as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let (mut shares, mut refused) = (Vec::new(), 0);
    for problem in &waiting {
        bar.set_message(problem.to_string());
        match tuner::tune(device, problem, deadline) {
            Ok(Some(report)) => {
                if !options.dry_run {
                    file.add(&report.tuned, device.limits().compute_units)?;
                }
                shares.push(bar.suspend(|| describe(&report))?);
            }
            Ok(None) => break,
            Err(cause) => {
                bar.suspend(|| eprintln!("ndexpr: {problem}: {cause}"));
                refused += 1;
            }
        }
        bar.inc(1);
    }
    drop(bar);

    if !shares.is_empty() {
        let mean = (shares.iter().map(|share| share.ln()).sum::<f64>() / shares.len() as f64).exp();
        writeln!(
            out,
            "The predicted schedules had {mean:.3} of the best speed, in geometric mean"
        )?;
    }
    match waiting.len() - shares.len() - refused {
        0 => {}
        left => writeln!(out, "The time is up, with {left} left. Run this again to go on")?,
    }
    if !options.dry_run && file.path.exists() {
        writeln!(out, "The profile is {}", file.path.display())?;
    }
    if refused > 0 { Err(format!("{refused} could not be tuned").into()) } else { Ok(()) }
}

/// The products that are asked for and not yet tuned, each once.
fn waiting(options: &Options, device: Device, file: &ProfileFile) -> Result<Vec<Problem>, String> {
    let saved = if options.dry_run { Ok(None) } else { file.read() };
    let saved = saved.map_err(|cause| {
        format!("{cause}. It is unchanged: mend or move it, or set NDEXPR_PROFILE_DIR")
    })?;
    let mut done = Vec::from_iter(
        saved.into_iter().flat_map(|(_, profile)| profile.products).map(|tuned| tuned.problem),
    );
    let mut wanted = match options.products[..] {
        [] => tuner::standard_problems(device.limits()),
        _ => options.products.clone(),
    };
    wanted.retain(|problem| {
        let is_new = !done.contains(problem);
        done.push(*problem);
        is_new
    });
    Ok(wanted)
}

/// Prints a line, and returns the predicted schedule's share of the best speed.
fn describe(Report { tuned, predicted_time, failures }: &Report) -> io::Result<f64> {
    let (problem, (choice, time)) = (tuned.problem, tuned.fastest().expect("some schedule worked"));
    failures.iter().for_each(|failure| eprintln!("ndexpr: {problem}: rejected {failure}"));
    let per_term = if problem.dtype.is_complex() { 8.0 } else { 2.0 };
    let rate = per_term * problem.count() as f64 * problem.depth as f64 / time / 1e3;
    let share = time / predicted_time;
    writeln!(
        io::stdout(),
        "{problem:28}{time:10.1} µs {rate:8.1} GFLOP/s  predicted {share:.2}  {choice}"
    )?;
    Ok(share)
}
