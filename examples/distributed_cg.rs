//! Solves the Poisson problem of `conjugate_gradient`, with its rows split over MPI's ranks.
//!
//! ```sh
//! cargo build --release --features mpi --example distributed_cg
//! mpirun -n 4 target/release/examples/distributed_cg --side 2000
//! ```

#[path = "conjugate_gradient/poisson.rs"]
mod poisson;
mod support;

use std::ops::Range;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use ndexpr::mpi::{Ends, Max, Neighbours, Ranks, Sum};
use ndexpr::prelude::*;
use poisson::{Options, System};
use support::Result;

fn main() -> ExitCode {
    let options = Options::parse();
    let universe = start_mpi();
    let ranks = Ranks::new(&universe.world()).expect("the world is no inter-communicator");
    match run(&ranks, &options) {
        // Every rank has the error, and one says it.
        Err(_) if ranks.rank() > 0 => ExitCode::FAILURE,
        outcome => support::exit_code(outcome.map(drop)),
    }
}

fn start_mpi() -> mpi::environment::Universe {
    // The library's own threads never call MPI.
    mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once").0
}

/// Returns this rank's rows of the solution.
fn run(ranks: &Ranks, options @ &Options { side, .. }: &Options) -> Result<Array<f64>> {
    let (dev, count) = (ranks.device()?, ranks.count());
    if (side as usize) < count {
        return Err(format!("{side} rows are too few for {count} ranks").into());
    }
    let [load, exact] = poisson::problem(&dev, side, own_rows(ranks, side));
    let start = Instant::now();
    let (solution, taken) = poisson::solve(ranks, ranks.agree(load.eval())?, options)?;
    let error = ranks.read(&ranks.all_reduce(&(&solution - exact).abs().max(), Max)?)?;
    if ranks.rank() == 0 {
        let took = start.elapsed();
        println!("{taken} steps on {side}² unknowns in {took:.2?}; rank 0 of {count} is on {dev}");
        println!("the largest error is {error:.2e}");
    }
    Ok(solution)
}

fn own_rows(ranks: &Ranks, side: u32) -> Range<usize> {
    let start = |rank| rank * side as usize / ranks.count();
    start(ranks.rank())..start(ranks.rank() + 1)
}

impl System for Ranks {
    fn times(&self, u: &Array<f64>) -> ndexpr::Result<Array<f64>> {
        let (top, bottom) = (u.slice(s![..1, ..]), u.slice(s![-1.., ..]));
        let Neighbours { previous, next } = self.exchange(&top, &bottom, Ends::Open)?;
        let edge = || Array::zeros(u.device(), top.shape());
        let [above, below] = [previous, next].map(|own| own.unwrap_or_else(edge));
        Ok(poisson::laplacian(u, &Array::concatenate(0, &[&above, u, &below])))
    }

    fn total(&self, sum: Array<f64>) -> ndexpr::Result<Array<f64>> {
        self.all_reduce(&sum, Sum)
    }

    fn read(&self, number: &Array<f64>) -> ndexpr::Result<f64> {
        self.agree(number.item())
    }

    fn show(&self, progress: &str) {
        if self.rank() == 0 {
            eprint!("{progress}");
        }
    }
}

#[test]
fn each_rank_has_its_rows_of_the_plain_solution() -> Result<()> {
    let (universe, options) = (start_mpi(), Options { side: 100, tolerance: 1e-12, steps: 1000 });
    let ranks = Ranks::new(&universe.world())?;
    let own = run(&ranks, &options)?;
    let [load, _] = poisson::problem(own.device(), 100, 0..100);
    let (plain, _) = poisson::solve(&poisson::Whole(poisson::on_square), load.eval()?, &options)?;
    let difference = (plain.slice_axis(0, own_rows(&ranks, 100)) - own).abs().max().item()?;
    // The solution is near 0.2, and only the order of the sums differs.
    assert!(difference < 1e-13, "{difference:e}");
    Ok(())
}
