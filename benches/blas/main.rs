//! BLAS's vector routines and gemv in `f32` at ISAAC's sizes, beside the device's own BLAS.
//! `NDEXPR_DEVICE` chooses the device.

mod folds;
mod peers;
#[path = "../support/mod.rs"]
mod support;
mod updates;

use std::time::Duration;

use clap::Parser;
use ndexpr::Device;
use peers::Blas;
use support::{Contender, race_with_rests};

const MEGABYTES_OF_TRAFFIC: [usize; 4] = [1, 10, 100, 1000];
/// Longer than its threads wait for more work.
const OPENBLAS_SPIN: Duration = Duration::from_millis(200);

/// Times each routine beside cuBLAS, CLBlast or OpenBLAS, which must be on the library path.
#[derive(Parser)]
struct Options {
    /// The routines to run; all, if none is named
    #[arg(value_parser = ["axpy", "scal", "copy", "triad", "dot", "asum", "nrm2", "gemv"])]
    routines: Vec<String>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (Options { routines, .. }, dev) = (Options::parse(), Device::auto()?);
    let blas = peers::of(&dev)?;
    println!("{dev:?} against {}; its triad is copy + axpy", blas.name());
    println!(
        "| routine |         size |   ours µs | ours GB/s |   peer µs | ratio | allocations |"
    );
    let is_chosen =
        |name: &str| routines.is_empty() || routines.iter().any(|routine| routine == name);
    updates::run(&dev, &*blas, is_chosen)?;
    Ok(folds::run(&dev, &*blas, is_chosen)?)
}

/// Prints a row, and returns the peer's time over ours.
fn compare(
    dev: &Device,
    blas: &dyn Blas,
    [name, size]: [&str; 2],
    bytes: usize,
    ours: &mut dyn FnMut(),
    peer: &mut dyn FnMut(),
) -> f64 {
    let rest = if *dev == Device::cpu() { OPENBLAS_SPIN } else { Duration::ZERO };
    let ours = Contender { call: ours, finish: &|| dev.synchronize().unwrap() };
    let peer = Contender { call: peer, finish: &|| blas.finish() };
    let ([our_time, peer_time], stats) = dev.measure(|| race_with_rests(rest, [ours, peer]));
    println!(
        "| {name:7} | {size:>12} | {:9.1} | {:9.1} | {:9.1} | {:5.2} | {:11} |",
        our_time * 1e6,
        bytes as f64 / 1e9 / our_time,
        peer_time * 1e6,
        peer_time / our_time,
        stats.allocations,
    );
    peer_time / our_time
}
