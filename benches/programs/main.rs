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
const WARM_TURNS: usize = 20;
const TIMED_TURNS: usize = 120;

/// What the turns after the first few cost.
struct Cost {
    seconds: f64,
    launches: u64,
    compiles: u64,
    /// The most in use at the end of a turn.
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
            let per_turn = |total: f64| total / TIMED_TURNS as f64;
            println!(
                "| {name:19} | {side:4} | {:9.1} {:9.1} | {:5.2} | {:7.2} {:7.2} | {:4} {:3} | {:5} {:5} |",
                per_turn(lazy * 1e6),
                per_turn(eager * 1e6),
                lazy / eager,
                per_turn(first.launches as f64),
                per_turn(second.launches as f64),
                first.compiles,
                second.compiles,
                first.bytes >> 20,
                second.bytes >> 20,
            );
        }
    }
    Ok(())
}

fn cost(dev: &Device, mut turn: loops::Turn, by_hand: bool) -> Cost {
    (0..WARM_TURNS).for_each(|_| drop(turn(by_hand)));
    dev.synchronize().unwrap();
    let start = Instant::now();
    let in_use_after = |_| {
        turn(by_hand);
        dev.memory().in_use
    };
    let (bytes, stats) = dev.measure(|| (0..TIMED_TURNS).map(in_use_after).fold(0, usize::max));
    dev.synchronize().unwrap();
    Cost {
        seconds: start.elapsed().as_secs_f64(),
        launches: stats.launches,
        compiles: stats.compiles,
        bytes,
    }
}
