//! Whole programs with no `eval`, beside the same programs with `eval` placed by hand, and on a CUDA
//! device beside JAX and PyTorch. `NDEXPR_DEVICE` chooses the device.

mod loops;
mod peers;
mod small;
#[path = "../support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use clap::Parser;
use loops::{Form, PROGRAMS, Program, Turns, checksum};
use ndexpr::prelude::*;
use peers::Peers;
use support::{geometric_mean, median};

/// Each form runs for about this long, and at least `MIN_RUNS` times.
const TIME: Duration = Duration::from_millis(400);
const MIN_RUNS: usize = 3;
const MIB: f64 = (1 << 20) as f64;

#[derive(Parser)]
struct Options {
    /// The programs or sets of programs to run; all, if none is named
    names: Vec<String>,
    /// Run the small sizes: as plain loops, through `Recorded`, and for the first time
    #[arg(long)]
    small: bool,
    /// Time one first run, in this process
    #[arg(long, hide = true)]
    first_run: Option<String>,
    /// Leave out JAX and PyTorch, which `python3` must otherwise be able to import
    #[arg(long)]
    no_peers: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// What one run of a program costs.
struct Cost {
    seconds: f64,
    launches: u64,
    compiles: u64,
    peak: usize,
    checksum: f64,
}

fn main() -> ndexpr::Result<()> {
    let Options { names, small, first_run, no_peers, .. } = Options::parse();
    let dev = Device::auto()?;
    if let Some(name) = first_run {
        return small::first_run(&dev, &name);
    }
    let size = |program: &Program| program.sizes[1 + usize::from(dev != Device::cpu())];
    let is_named = |name: &str| names.is_empty() || names.iter().any(|own| own == name);
    let sets = PROGRAMS.map(|(set, all)| {
        (set, Vec::from_iter(all.iter().filter(|own| is_named(set) || is_named(own.name))))
    });
    let has_peers = !no_peers && dev.to_string().starts_with("cuda");
    if small {
        return small::run(&dev, &sets[0].1, has_peers || !no_peers && dev == Device::cpu());
    }
    let chosen = sets.iter().flat_map(|(_, programs)| programs);
    let mut peers =
        has_peers.then(|| Peers::start(&dev, "timing.py", chosen.map(|&own| (own, size(own)))));

    println!("{dev:?}");
    println!(
        "| set | program | side | turns | ms | with eval, ms | MiB | with eval, MiB | launches | with eval, launches | JAX ms | PyTorch ms | speed-up |"
    );
    for (set, programs) in sets {
        let mut speed_ups = Vec::new();
        for program in programs {
            let (n, turns) = size(program);
            let [plain, by_hand] = costs(&dev, program, (n, turns), Form::WithEval)?;
            print!(
                "| {set} | {:17} | {n:8} | {turns:4} | {:8.2} | {:8.2} | {:7.1} | {:7.1} | {:5} | {:5} |",
                program.name,
                plain.seconds * 1e3,
                by_hand.seconds * 1e3,
                plain.peak as f64 / MIB,
                by_hand.peak as f64 / MIB,
                plain.launches,
                by_hand.launches,
            );
            // The peers need the memory.
            dev.set_memory_limit(0);
            dev.set_memory_limit(usize::MAX);
            match peers.as_mut().map(|peers| peers.seconds(program.name, plain.checksum)) {
                Some([jax, torch]) => {
                    let speed_up = jax.min(torch) / plain.seconds;
                    println!(" {:8.2} | {:8.2} | {speed_up:5.2} |", jax * 1e3, torch * 1e3);
                    speed_ups.push(speed_up);
                }
                None => println!(" | | |"),
            }
        }
        if speed_ups.len() > 1 {
            println!("geometric mean of the {set} programs: {:.3}", geometric_mean(speed_ups));
        }
    }
    Ok(())
}

/// As a plain loop, and in the `other` form. Their runs alternate, so that drift hits both alike.
fn costs(
    dev: &Device,
    program: &Program,
    (n, count): (usize, usize),
    other: Form,
) -> ndexpr::Result<[Cost; 2]> {
    let run = |form| cost(dev, program, n, Turns { count, form });
    let (mut costs, mut times, start) =
        ([run(Form::Plain)?, run(other)?], [vec![], vec![]], Instant::now());
    assert!((costs[0].checksum / costs[1].checksum - 1.0).abs() < 1e-6, "{} differs", program.name);
    while times[0].len() < MIN_RUNS || start.elapsed() < 2 * TIME {
        times[0].push(run(Form::Plain)?.seconds);
        times[1].push(run(other)?.seconds);
    }
    costs.iter_mut().zip(times).for_each(|(cost, times)| cost.seconds = median(times));
    Ok(costs)
}

fn cost(dev: &Device, program: &Program, n: usize, turns: Turns) -> ndexpr::Result<Cost> {
    let inputs = program.inputs(dev, n)?;
    dev.synchronize()?;
    dev.reset_peak();
    let start = Instant::now();
    let (results, stats) = dev.measure(|| program.results(inputs, turns));
    dev.synchronize()?;
    let (seconds, peak) = (start.elapsed().as_secs_f64(), dev.memory().peak);
    Ok(Cost {
        seconds,
        launches: stats.launches,
        compiles: stats.compiles,
        peak,
        checksum: checksum(&results?)?,
    })
}
