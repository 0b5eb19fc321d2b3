//! Solves Poisson's equation on a square by conjugate gradients. See `--help`.

mod support;

use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, value_parser};
use ndexpr::prelude::*;
use support::Result;

/// Looking at the residual is all that makes the host wait for the device.
const STEPS_PER_LOOK: u32 = 50;

/// Solves -∇²u = f on the unit square, with u = 0 at its edges, in f64.
///
/// f is chosen so that u is known, and the answer is compared with that.
#[derive(Parser)]
struct Options {
    /// Unknowns along each side
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..))]
    side: u32,
    /// The residual to reach, relative to f
    #[arg(long, default_value_t = 1e-8)]
    tolerance: f64,
    /// The most steps to take
    #[arg(long, default_value_t = 100_000)]
    steps: u32,
}

fn main() -> ExitCode {
    support::exit_code(run(Options::parse()).map(drop))
}

/// Returns the largest error of the solution.
fn run(Options { side, tolerance, steps }: Options) -> Result<f64> {
    if !tolerance.is_finite() || tolerance <= 0.0 {
        return Err("the tolerance must be finite and positive".into());
    }
    let (dev, spacing) = (Device::auto()?, 1.0 / (f64::from(side) + 1.0));
    let t = (Array::<f64>::arange(&dev, side as usize) + 1.0) * spacing;
    // u is the product of a bump along each axis, and f follows from the bump's curvature.
    let (bump, curvature) = (&t * (1.0 - &t) * t.exp(), &t * (&t + 3.0) * t.exp());
    let load = (curvature.outer(&bump) + bump.outer(&curvature)) * (spacing * spacing);

    let start = Instant::now();
    let (solution, taken) = solve(laplacian, load.eval()?, tolerance, steps)?;
    let error = (solution - bump.outer(&bump)).abs().max().item()?;
    let (took, peak) = (start.elapsed(), dev.memory().peak >> 20);
    println!("{taken} steps on {side}² unknowns on {dev} in {took:.2?}, with at most {peak} MiB");
    println!("the largest error is {error:.2e}, where the grid's spacing is {spacing:.2e}");
    Ok(error)
}

/// The five-point stencil of -∇², times the square of the spacing.
fn laplacian(u: &Array<f64>) -> Array<f64> {
    let (framed, side) = (u.pad([(1, 1), (1, 1)], 0.0), u.shape()[0]);
    let from = |row: usize, column: usize| framed.slice(s![row..row + side, column..column + side]);
    u * 4.0 - (from(0, 1) + from(2, 1) + from(1, 0) + from(1, 2))
}

/// For a symmetric, positive definite `operator`. Returns the solution and the steps taken.
fn solve(
    operator: impl Fn(&Array<f64>) -> Array<f64>,
    load: Array<f64>,
    tolerance: f64,
    steps: u32,
) -> Result<(Array<f64>, u32)> {
    let inner = |a: &Array<f64>, b: &Array<f64>| (a * b).sum();
    // The residual may vanish between two looks, and 0 / 0 would then spoil the solution.
    let ratio = |a: &Array<f64>, b: Array<f64>| b.equal(0.0).select(0.0, a / &b);

    let mut x = Array::zeros(load.device(), load.shape());
    let (mut residual, mut direction) = (load.clone(), load);
    let mut squares = inner(&residual, &residual);
    let first = squares.item()?;
    for taken in 1..=steps {
        let image = operator(&direction);
        let length = ratio(&squares, inner(&direction, &image));
        x += &length * &direction;
        residual -= length * image;
        let old = std::mem::replace(&mut squares, inner(&residual, &residual));
        direction = &residual + ratio(&squares, old) * direction;

        if taken % STEPS_PER_LOOK == 0 || taken == steps {
            let left = (squares.item()? / first).sqrt();
            eprint!("\rstep {taken}: residual {left:.1e} ");
            if left <= tolerance {
                eprintln!();
                return Ok((x, taken));
            }
        }
    }
    eprintln!();
    Err(format!("{steps} steps were too few; allow more, or raise the tolerance").into())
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
