//! Whole loops with no `eval`, beside the same loops with `eval` placed by hand. `NDEXPR_DEVICE`
//! chooses the device.

mod loops;
#[path = "../support/mod.rs"]
mod support;

use std::time::Instant;

use ndexpr::prelude::*;
use support::median;

/// Each with how many runs to take the median of.
const SIDES: [(usize, usize); 2] = [(256, 21), (4096, 3)];
const WARM_ITERATIONS: usize = 20;
const TIMED_ITERATIONS: usize = 120;

/// What the iterations after the first few cost.
struct Cost {
    seconds: f64,
    launches: u64,
    compiles: u64,
    /// The most in use at the end of an iteration.
    bytes: usize,
}

fn main() -> ndexpr::Result<()> {
    let dev = Device::auto()?;
    println!("{dev:?}; each cell has no eval, then eval by hand");
    println!(
        "| program             | side |           µs a turn | ratio | launches a turn | compiles |         MiB |"
    );
    for (name, start) in loops::PROGRAMS {
        for (side, runs) in SIDES {
            let run = |_| [false, true].map(|by_hand| cost(&dev, start(&dev, side), by_hand));
            let runs = Vec::from_iter((0..runs).map(run));
            let [lazy, eager] =
                [0, 1].map(|way| median(runs.iter().map(|run| run[way].seconds).collect()));
            let [first, second] = &runs[0];
            let per_iteration = |total: f64| total / TIMED_ITERATIONS as f64;
            println!(
                "| {name:19} | {side:4} | {:9.1} {:9.1} | {:5.2} | {:7.2} {:7.2} | {:4} {:3} | {:5} {:5} |",
                per_iteration(lazy * 1e6),
                per_iteration(eager * 1e6),
                lazy / eager,
                per_iteration(first.launches as f64),
                per_iteration(second.launches as f64),
                first.compiles,
                second.compiles,
                first.bytes >> 20,
                second.bytes >> 20,
            );
        }
    }
    Ok(())
}

fn cost(dev: &Device, mut iteration: loops::Iteration, by_hand: bool) -> Cost {
    (0..WARM_ITERATIONS).for_each(|_| drop(iteration(by_hand)));
    dev.synchronize().unwrap();
    let start = Instant::now();
    let in_use_after = |_| {
        iteration(by_hand);
        dev.memory().in_use
    };
    let (bytes, stats) =
        dev.measure(|| (0..TIMED_ITERATIONS).map(in_use_after).fold(0, usize::max));
    dev.synchronize().unwrap();
    Cost {
        seconds: start.elapsed().as_secs_f64(),
        launches: stats.launches,
        compiles: stats.compiles,
        bytes,
    }
}
