//! BLAS's routines at ISAAC's sizes, beside the device's own BLAS.
//! `NDEXPR_DEVICE` chooses the device.

mod case;
mod complex;
mod peers;
mod products;
mod reductions;
#[path = "../support/mod.rs"]
mod support;
mod updates;

use std::time::Duration;

use clap::Parser;
use ndexpr::Device;
use peers::Blas;
use support::{Contender, race_with_rests};

const MEGABYTES_OF_TRAFFIC: [usize; 4] = [1, 10, 100, 1000];
/// Its threads wait for more work for 2 to the power of this many cycles: far longer than from one call
/// to the next, and less than `OPENBLAS_SPIN`.
const OPENBLAS_THREAD_TIMEOUT: &str = "24";
const OPENBLAS_SPIN: Duration = Duration::from_millis(20);

const ROUTINES: [&str; 13] = [
    "axpy", "scal", "copy", "triad", "dot", "asum", "nrm2", "gemv", "unseen", "epilogue",
    "cvectors", "cgemm", "zgemm",
];
const PRODUCTS: [&str; 6] = ["sgemm", "dgemm", "f16", "bf16", "split", "tf32"];
const PARTS: [&str; 4] = ["irregular", "wide", "squares", "errors"];

/// Times each routine beside cuBLAS, CLBlast or OpenBLAS, which must be on the library path.
#[derive(Parser)]
struct Options {
    /// The routines to run; all, if none is named. A product of matrices may name one of its parts,
    /// as in dgemm:squares
    #[arg(value_parser = routine)]
    routines: Vec<String>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn routine(name: &str) -> Result<String, String> {
    let is_known = match name.split_once(':') {
        Some((product, part)) => PRODUCTS.contains(&product) && PARTS.contains(&part),
        None => ROUTINES.contains(&name) || PRODUCTS.contains(&name),
    };
    let refusal =
        || format!("name one of {ROUTINES:?}, or of {PRODUCTS:?} with any part in {PARTS:?}");
    is_known.then(|| name.into()).ok_or_else(refusal)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("OPENBLAS_THREAD_TIMEOUT", OPENBLAS_THREAD_TIMEOUT) };
    let (Options { routines, .. }, dev) = (Options::parse(), Device::auto()?);
    let blas = peers::of(&dev)?;
    println!("{dev:?} against {}; its triad is copy + axpy", blas.name());
    println!("The rate is ours: in GFLOP/s for products of matrices, and otherwise in GB/s");
    println!(
        "| routine  |                   size |   ours µs |      rate |   peer µs | ratio | allocations |"
    );
    let is_chosen = |name: &str| {
        let covers = |routine: &String| routine == name || name.starts_with(&format!("{routine}:"));
        routines.is_empty() || routines.iter().any(covers)
    };
    updates::run(&dev, &*blas, is_chosen)?;
    reductions::run(&dev, &*blas, is_chosen)?;
    products::run(&dev, &*blas, is_chosen)?;
    Ok(complex::run(&dev, &*blas, is_chosen)?)
}

/// Prints a row, and returns the peer's time over ours.
fn compare(
    dev: &Device,
    blas: &dyn Blas,
    labels: [&str; 2],
    bytes: usize,
    ours: &mut dyn FnMut(),
    peer: &mut dyn FnMut(),
) -> f64 {
    let (times, allocations) = time_both(dev, blas, ours, peer);
    print_row(labels, bytes, times, allocations)
}

/// Our seconds and the peer's, and how often we allocated.
fn time_both(
    dev: &Device,
    blas: &dyn Blas,
    ours: &mut dyn FnMut(),
    peer: &mut dyn FnMut(),
) -> ([f64; 2], u64) {
    let rest = if *dev == Device::cpu() { OPENBLAS_SPIN } else { Duration::ZERO };
    let ours = Contender { call: ours, finish: &|| dev.synchronize().unwrap() };
    let peer = Contender { call: peer, finish: &|| blas.finish() };
    let (times, stats) = dev.measure(|| race_with_rests(rest, [ours, peer]));
    (times, stats.allocations)
}

/// `work` is in bytes or operations. Returns the peer's time over ours.
fn print_row(
    [name, size]: [&str; 2],
    work: usize,
    [ours, peer]: [f64; 2],
    allocations: u64,
) -> f64 {
    let (rate, ratio) = (work as f64 / 1e9 / ours, peer / ours);
    let [ours, peer] = [ours * 1e6, peer * 1e6];
    println!(
        "| {name:8} | {size:>22} | {ours:9.1} | {rate:9.1} | {peer:9.1} | {ratio:5.2} | {allocations:11} |"
    );
    ratio
}
