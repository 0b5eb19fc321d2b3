//! Solves Poisson's equation on a square by conjugate gradients. See `--help`.

mod poisson;
#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use ndexpr::Recorded;
use ndexpr::prelude::*;
use poisson::{Options, State, Whole};
use support::Result;

/// Solves -∇²u = f on the unit square, with u = 0 at its edges, in f64.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Record the step once and replay it, which is faster on a small grid
    #[arg(long)]
    recorded: bool,
}

fn main() -> ExitCode {
    let Arguments { options, recorded } = Arguments::parse();
    support::exit_code(run(options, recorded).map(drop))
}

/// Returns the largest error of the solution.
fn run(options @ Options { side, .. }: Options, recorded: bool) -> Result<f64> {
    let (dev, spacing) = (Device::auto()?, 1.0 / (f64::from(side) + 1.0));
    let [load, exact] = poisson::problem(&dev, side, 0..side as usize);
    let start = Instant::now();
    let (solution, taken) = match recorded {
        true => solve_recorded(load.eval()?, &options)?,
        false => poisson::solve(&Whole, load.eval()?, &options)?,
    };
    let error = (solution - exact).abs().max().item()?;
    let (took, peak) = (start.elapsed(), dev.memory().peak >> 20);
    println!("{taken} steps on {side}² unknowns on {dev} in {took:.2?}, with at most {peak} MiB");
    println!("the largest error is {error:.2e}, where the grid's spacing is {spacing:.2e}");
    Ok(error)
}

/// As `poisson::solve`, but it tests the residual after every step, and seldom waits to do so.
fn solve_recorded(load: Array<f64>, options: &Options) -> Result<(Array<f64>, u32)> {
    let (state, goal) = options.start(&Whole, load)?;
    let is_solved = |[.., squares]: &State| squares.less_equal(goal);
    let step = Recorded::new(|state| poisson::step(&Whole, state));
    let (state, taken) = step.repeat_until(state, options.steps as usize, is_solved)?;
    let (has_converged, [x, ..]) = (is_solved(&state).item()?, state);
    if has_converged { Ok((x, taken as u32)) } else { options.too_few_steps() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(side: u32, steps: u32) -> Result<f64> {
        let run = |recorded| run(Options { side, tolerance: 1e-10, steps }, recorded);
        match (run(false), run(true)) {
            (Ok(plain), Ok(recorded)) => assert!((plain / recorded - 1.0).abs() < 1e-4),
            (plain, recorded) => assert_eq!(plain.is_ok(), recorded.is_ok()),
        }
        run(true)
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
