//! Whole programs in `f64`, written as a NumPy user would. None is worded to suit the planner.
#![allow(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]

mod algebra;
mod ensembles;
mod fluids;
mod grids;
mod unseen;

use std::any::Any;
use std::cell::RefCell;

use ndexpr::prelude::*;
use ndexpr::{Arrays, Recorded, Result, State};

type A = Array<f64>;

/// The programs that the speed targets were set for come first.
pub const PROGRAMS: [(&str, &[Program]); 3] = [
    (
        "standard",
        &[
            grids::JACOBI,
            grids::HEAT,
            fluids::CAVITY,
            fluids::LATTICE_BOLTZMANN,
            grids::MULTIGRID,
            ensembles::N_BODY,
            ensembles::RK4,
            algebra::CG,
            algebra::CHOLESKY,
        ],
    ),
    (
        "further",
        &[
            algebra::BICGSTAB,
            grids::FDTD,
            fluids::SHALLOW_WATER,
            grids::GRAY_SCOTT,
            ensembles::ADAM,
            algebra::SINKHORN,
            algebra::FLOYD_WARSHALL,
            algebra::LU,
            ensembles::MONTE_CARLO,
        ],
    ),
    ("unseen", &unseen::ALL),
];

pub struct Program {
    pub name: &'static str,
    /// The shapes of the inputs, for a side of `n`.
    pub shapes: fn(n: usize) -> Vec<Vec<usize>>,
    pub run: fn(Vec<A>, Turns) -> Result<Vec<A>>,
    /// The side and the number of turns: small, large on a CPU, and large on a GPU.
    pub sizes: [(usize, usize); 3],
}

#[derive(Clone, Copy)]
pub struct Turns {
    pub count: usize,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    WithEval,
    /// Only the standard programs have this form.
    Recorded,
}

impl Turns {
    /// Where a user who placed `eval` by hand would put it.
    fn end(self, state: impl Arrays) -> Result<()> {
        if self.form == Form::WithEval { eval(state) } else { Ok(()) }
    }

    /// The state after all the turns. A recording is kept for later runs, as a peer keeps what it has
    /// compiled, so `turn` must capture the same values on each run.
    fn repeat<S: State, F: Fn(S) -> Result<S> + 'static>(self, state: S, turn: F) -> Result<S> {
        thread_local!(static KEPT: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) });
        if self.form != Form::Recorded {
            return (0..self.count).try_fold(state, |state, _| turn(state));
        }
        KEPT.with_borrow_mut(|kept| {
            if !kept.iter().any(|own| own.is::<Recorded<F>>()) {
                kept.push(Box::new(Recorded::new(turn)));
            }
            let step = kept.iter().find_map(|own| own.downcast_ref::<Recorded<F>>());
            Ok(step.expect("it is kept").repeat(state, self.count)?)
        })
    }
}

impl Program {
    /// Stored arrays of numbers from 0 to 1, which the peers can make too.
    pub fn inputs(&self, dev: &Device, n: usize) -> Result<Vec<A>> {
        let noise = |(shape, seed): (Vec<usize>, i64)| {
            let index = Array::<i64>::arange(dev, shape.iter().product()) + seed * 7919;
            let mixed = (&index * 48_271 % 65_537) * (&index % 65_521 + 1) % 65_537;
            (mixed.cast::<f64>() / 65_537.0).reshape(shape).eval()
        };
        (self.shapes)(n).into_iter().zip(1..).map(noise).collect()
    }

    /// Runs the program, and stores its results.
    pub fn results(&self, inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
        let results = (self.run)(inputs, turns)?;
        eval(&results).map(|()| results)
    }
}

/// One number that stands for all the results.
pub fn checksum(results: &[A]) -> Result<f64> {
    results.iter().map(|result| (result * result).mean().item()).sum()
}

fn unpack<const N: usize>(inputs: Vec<A>) -> [A; N] {
    inputs.try_into().expect("there is an input for each shape")
}

fn squares<const COUNT: usize>(n: usize) -> Vec<Vec<usize>> {
    vec![vec![n; 2]; COUNT]
}

fn cubes<const COUNT: usize>(n: usize) -> Vec<Vec<usize>> {
    vec![vec![n; 3]; COUNT]
}

fn vectors<const COUNT: usize>(n: usize) -> Vec<Vec<usize>> {
    vec![vec![n]; COUNT]
}

/// The sum of the four neighbours of each interior point.
fn neighbours(u: &A) -> A {
    u.slice(s![..-2, 1..-1])
        + u.slice(s![2.., 1..-1])
        + u.slice(s![1..-1, ..-2])
        + u.slice(s![1..-1, 2..])
}
