//! Solves Poisson's equation on a square by conjugate gradients. See `--help`.

mod poisson;
#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use ndexpr::prelude::*;
use poisson::{Options, Whole};
use support::Result;

fn main() -> ExitCode {
    support::exit_code(run(Options::parse()).map(drop))
}

/// Returns the largest error of the solution.
fn run(options @ Options { side, .. }: Options) -> Result<f64> {
    let (dev, spacing) = (Device::auto()?, 1.0 / (f64::from(side) + 1.0));
    let [load, exact] = poisson::problem(&dev, side, 0..side as usize);
    let start = Instant::now();
    let (solution, taken) = poisson::solve(&Whole, load.eval()?, &options)?;
    let error = (solution - exact).abs().max().item()?;
    let (took, peak) = (start.elapsed(), dev.memory().peak >> 20);
    println!("{taken} steps on {side}² unknowns on {dev} in {took:.2?}, with at most {peak} MiB");
    println!("the largest error is {error:.2e}, where the grid's spacing is {spacing:.2e}");
    Ok(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(side: u32, steps: u32) -> Result<f64> {
        run(Options { side, tolerance: 1e-10, steps })
    }

    #[test]
    fn halving_the_spacing_quarters_the_error() -> Result<()> {
        assert!((error(31, 1000)? / error(63, 1000)? - 4.0).abs() < 0.05);
        Ok(())
    }

    #[test]
    fn an_exact_answer_stays_and_too_few_steps_are_an_error() -> Result<()> {
        assert!(error(1, 1000)? < 0.1);
        assert!(error(63, 20).unwrap_err().to_string().starts_with("20 steps were too few"));
        Ok(())
    }
}
