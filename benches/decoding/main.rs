//! Greedy decoding with GPT-2 small in `f32`: as a plain loop, through `Recorded`, and on a CUDA
//! device in JAX. `NDEXPR_DEVICE` chooses the device.

mod model;
#[path = "../support/mod.rs"]
mod support;

use std::env;
use std::process::Command;
use std::time::Instant;

use model::{Model, TOKENS};
use ndexpr::Recorded;
use ndexpr::prelude::*;
use support::median;

const RUNS: usize = 5;
/// Later tokens may differ, once rounding has tipped one choice.
const COMPARED_TOKENS: usize = 16;

fn main() -> ndexpr::Result<()> {
    let cache = tempfile::tempdir().unwrap();
    // SAFETY: there is no other thread yet. NVIDIA's compilers have a cache of their own.
    unsafe {
        env::set_var("NDEXPR_CACHE_DIR", cache.path());
        env::set_var("CUDA_CACHE_DISABLE", "1");
    }
    let dev = Device::auto()?;
    let model = Model::new(&dev)?;
    let step = Recorded::new(|state| model.step(state));
    println!("{dev:?}\n| form | ms a token | launches a token | first run, ms |");
    let tokens = time("recorded", &dev, || step.repeat(model.start(), TOKENS)?.1.to_vec())?;
    let plain = || (0..TOKENS).try_fold(model.start(), |state, _| model.step(state))?.1.to_vec();
    assert_eq!(time("plain", &dev, plain)?[..COMPARED_TOKENS], tokens[..COMPARED_TOKENS]);

    if dev.to_string().starts_with("cuda") && !env::args().any(|own| own == "--no-peers") {
        let expected = format!("{:?}", &tokens[..COMPARED_TOKENS]);
        let script = ["-c", include_str!("peer.py"), &TOKENS.to_string(), &expected];
        assert!(Command::new("python3").args(script).status().is_ok_and(|status| status.success()));
    }
    Ok(())
}

/// Prints a row, and returns the tokens. Only the first form's first run has to compile every kernel.
fn time(
    form: &str,
    dev: &Device,
    run: impl Fn() -> ndexpr::Result<Vec<i64>>,
) -> ndexpr::Result<Vec<i64>> {
    let timed = || {
        let start = Instant::now();
        dev.synchronize()
            .and_then(|()| run())
            .map(|tokens| (tokens, start.elapsed().as_secs_f64() * 1e3))
    };
    let (tokens, first) = timed()?;
    let (times, stats) =
        dev.measure(|| (0..RUNS).map(|_| Ok(timed()?.1)).collect::<ndexpr::Result<_>>());
    let (each, launches) =
        (median(times?) / TOKENS as f64, stats.launches as usize / RUNS / TOKENS);
    println!("| {form:8} | {each:6.3} | {launches:4} | {first:6.0} |");
    Ok(tokens)
}
