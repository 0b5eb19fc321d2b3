//! Solves Poisson's equation on a square, or a system from a Matrix Market file, by conjugate gradients. See `--help`.

mod poisson;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use ndexpr::Recorded;
use ndexpr::prelude::*;
use ndexpr::sparse::Csr;
use poisson::{Options, State, System, Whole};
use support::Result;

/// Solves -∇²u = f on the unit square, with u = 0 at its edges, in f64.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Record the step once and replay it, which is faster on a small grid
    #[arg(long)]
    recorded: bool,
    /// Solve with the symmetric, positive definite matrix of this Matrix Market file, for a solution of ones
    #[arg(long, conflicts_with = "side")]
    matrix: Option<PathBuf>,
}

fn main() -> ExitCode {
    support::exit_code(run(&Arguments::parse()).map(drop))
}

/// Returns the largest error of the solution.
fn run(arguments: &Arguments) -> Result<f64> {
    let dev = Device::auto()?;
    let Some(path) = &arguments.matrix else {
        let side = arguments.options.side;
        let [load, exact] = poisson::problem(&dev, side, 0..side as usize);
        println!("the grid's spacing is {:.2e}", 1.0 / (f64::from(side) + 1.0));
        return report(&Whole(poisson::on_square), load, exact, arguments);
    };
    let matrix = read_symmetric(&dev, path)?;
    let exact = Array::ones(&dev, [matrix.shape()[0]]);
    report(&Whole(|u: &Array<f64>| matrix.dot(u)), matrix.dot(&exact), exact, arguments)
}

fn read_symmetric(dev: &Device, path: &Path) -> Result<Csr<f64>> {
    let matrix = Csr::<f64>::read_matrix_market(dev, path)?;
    let [rows, columns] = matrix.shape();
    // Only a symmetric matrix agrees with its transpose on a random vector.
    let (x, size) = (Array::normal(dev, [columns], 1), matrix.values().norm_l2());
    if rows != columns
        || rows == 0
        || !(matrix.dot(&x) - matrix.t()?.dot(&x)).norm_l2().less_equal(size * 1e-12).item()?
    {
        return Err(format!(
            "{}: the matrix is empty, not symmetric or not finite",
            path.display()
        )
        .into());
    }
    Ok(matrix)
}

fn report(
    system: &impl System,
    load: Array<f64>,
    exact: Array<f64>,
    arguments: &Arguments,
) -> Result<f64> {
    let (dev, unknowns, start) = (*load.device(), load.len(), Instant::now());
    let (solution, taken) = match arguments.recorded {
        true => solve_recorded(system, load.eval()?, &arguments.options)?,
        false => poisson::solve(system, load.eval()?, &arguments.options)?,
    };
    let error = (solution - exact).abs().max().item()?;
    let (took, peak) = (start.elapsed(), dev.memory().peak >> 20);
    println!(
        "{taken} steps on {unknowns} unknowns on {dev} in {took:.2?}, with at most {peak} MiB"
    );
    println!("the largest error is {error:.2e}");
    Ok(error)
}

/// As `poisson::solve`, but it tests the residual after every step, and seldom waits to do so.
fn solve_recorded(
    system: &impl System,
    load: Array<f64>,
    options: &Options,
) -> Result<(Array<f64>, u32)> {
    let (state, goal) = options.start(system, load)?;
    let is_solved = |[.., squares]: &State| squares.less_equal(goal);
    let step = Recorded::new(|state| poisson::step(system, state));
    let (state, taken) = step.repeat_until(state, options.steps as usize, is_solved)?;
    let (has_converged, [x, ..]) = (is_solved(&state).item()?, state);
    if has_converged { Ok((x, taken as u32)) } else { options.too_few_steps() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(side: u32, steps: u32) -> Result<f64> {
        let run = |recorded| {
            run(&Arguments {
                options: Options { side, tolerance: 1e-10, steps },
                recorded,
                matrix: None,
            })
        };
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
    fn a_symmetric_matrix_from_a_file_is_solved_and_another_is_refused() -> Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        let error = |symmetry: &str| {
            let entries = "3 3 5\n1 1 4\n2 1 -1\n2 2 3\n3 2 1\n3 3 2";
            std::fs::write(
                &file,
                format!("%%MatrixMarket matrix coordinate real {symmetry}\n{entries}"),
            )?;
            let options = Options { side: 1, tolerance: 1e-12, steps: 10 };
            run(&Arguments { options, recorded: false, matrix: Some(file.path().into()) })
        };
        assert!(error("symmetric")? < 1e-12);
        assert!(error("general").unwrap_err().to_string().contains("not symmetric"));
        Ok(())
    }

    #[test]
    fn an_exact_answer_stays_and_too_few_steps_are_an_error() -> Result<()> {
        assert!(error(1, 1000)? < 0.1);
        assert!(error(63, 20).unwrap_err().to_string().starts_with("20 steps were too few"));
        Ok(())
    }
}
