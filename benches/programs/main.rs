//! Whole programs with no `eval`, beside the same programs with `eval` placed by hand, and on a CUDA
//! device beside JAX and PyTorch. `NDEXPR_DEVICE` chooses the device.

mod loops;
mod peers;
#[path = "../support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use clap::Parser;
use loops::{PROGRAMS, Program, Turns, checksum};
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
    /// Run the small sizes instead of the large ones
    #[arg(long)]
    small: bool,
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
    peak: usize,
    checksum: f64,
}

fn main() -> ndexpr::Result<()> {
    let Options { names, small, no_peers, .. } = Options::parse();
    let dev = Device::auto()?;
    let size = |program: &Program| {
        program.sizes[if small { 0 } else { 1 + usize::from(dev != Device::cpu()) }]
    };
    let is_named = |name: &str| names.is_empty() || names.iter().any(|own| own == name);
    let sets = PROGRAMS.map(|(set, all)| {
        (set, Vec::from_iter(all.iter().filter(|own| is_named(set) || is_named(own.name))))
    });
    let has_peers = !no_peers && dev.to_string().starts_with("cuda");
    let chosen = sets.iter().flat_map(|(_, programs)| programs);
    let mut peers = has_peers.then(|| Peers::start(chosen.map(|&own| (own, size(own)))));

    println!("{dev:?}");
    println!(
        "| set | program | side | turns | ms | with eval, ms | MiB | with eval, MiB | launches | with eval, launches | JAX ms | PyTorch ms | speed-up |"
    );
    for (set, programs) in sets {
        let mut speed_ups = Vec::new();
        for program in programs {
            let (n, turns) = size(program);
            let [plain, by_hand] = costs(&dev, program, n, turns)?;
            assert!(
                (plain.checksum / by_hand.checksum - 1.0).abs() < 1e-6,
                "{} differs",
                program.name
            );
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

/// Without `eval`, and with it. Their runs alternate, so that drift hits both alike.
fn costs(dev: &Device, program: &Program, n: usize, count: usize) -> ndexpr::Result<[Cost; 2]> {
    let run = |has_eval| cost(dev, program, n, Turns { count, has_eval });
    let (mut costs, mut times, start) =
        ([run(false)?, run(true)?], [vec![], vec![]], Instant::now());
    while times[0].len() < MIN_RUNS || start.elapsed() < 2 * TIME {
        times[0].push(run(false)?.seconds);
        times[1].push(run(true)?.seconds);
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
    Ok(Cost { seconds, launches: stats.launches, peak, checksum: checksum(&results?)? })
}
