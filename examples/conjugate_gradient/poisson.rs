//! Poisson's equation on a square, or on some of its rows, and the method of conjugate gradients.

use std::ops::Range;

use clap::{Parser, value_parser};
use ndexpr::prelude::*;

use crate::support::Result;

/// Looking at the residual is all that makes the host wait for the device.
const STEPS_PER_LOOK: u32 = 50;

/// Solves -∇²u = f on the unit square, with u = 0 at its edges, in f64.
///
/// f is chosen so that u is known, and the answer is compared with that.
#[derive(Parser)]
pub struct Options {
    /// Unknowns along each side
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..))]
    pub side: u32,
    /// The residual to reach, relative to f
    #[arg(long, default_value_t = 1e-8)]
    pub tolerance: f64,
    /// The most steps to take
    #[arg(long, default_value_t = 100_000)]
    pub steps: u32,
}

/// The equations that one process works on.
pub trait System {
    /// The product of their matrix and `u`.
    fn times(&self, u: &Array<f64>) -> ndexpr::Result<Array<f64>>;

    /// The sum over all the rows, given that over these.
    fn total(&self, sum: Array<f64>) -> ndexpr::Result<Array<f64>>;

    fn read(&self, number: &Array<f64>) -> ndexpr::Result<f64>;

    fn show(&self, progress: &str);
}

/// All of them, with the function that multiplies by their matrix.
#[allow(dead_code, reason = "`distributed_cg` needs it only for its test")]
pub struct Whole<F>(pub F);

impl<F: Fn(&Array<f64>) -> Array<f64>> System for Whole<F> {
    fn times(&self, u: &Array<f64>) -> ndexpr::Result<Array<f64>> {
        Ok(self.0(u))
    }

    fn total(&self, sum: Array<f64>) -> ndexpr::Result<Array<f64>> {
        Ok(sum)
    }

    fn read(&self, number: &Array<f64>) -> ndexpr::Result<f64> {
        number.item()
    }

    fn show(&self, progress: &str) {
        eprint!("{progress}");
    }
}

/// These rows of f, times the square of the spacing, and of u.
pub fn problem(dev: &Device, side: u32, rows: Range<usize>) -> [Array<f64>; 2] {
    let spacing = 1.0 / (f64::from(side) + 1.0);
    let t = (Array::<f64>::arange(dev, side as usize) + 1.0) * spacing;
    // u is the product of a bump along each axis, and f follows from the bump's curvature.
    let (bump, curvature) = (&t * (1.0 - &t) * t.exp(), &t * (&t + 3.0) * t.exp());
    let load = (curvature.outer(&bump) + bump.outer(&curvature)) * (spacing * spacing);
    [load, bump.outer(&bump)].map(|whole| whole.slice_axis(0, rows.clone()))
}

/// The five-point stencil of -∇², times the square of the spacing. `tall` is `u`, with the rows above and below it.
pub fn laplacian(u: &Array<f64>, tall: &Array<f64>) -> Array<f64> {
    let wide = u.pad([(0, 0), (1, 1)], 0.0);
    let [above, below] = [s![..-2, ..], s![2.., ..]].map(|part| tall.slice(part));
    u * 4.0 - (above + below + wide.slice(s![.., ..-2]) + wide.slice(s![.., 2..]))
}

/// The same on the whole square.
#[allow(dead_code, reason = "`distributed_cg` needs it only for its test")]
pub fn on_square(u: &Array<f64>) -> Array<f64> {
    laplacian(u, &u.pad([(1, 1), (0, 0)], 0.0))
}

/// The solution so far, its residual, the direction of the next step, and the residual's sum of squares.
pub type State = [Array<f64>; 4];

impl Options {
    /// The first state, and the sum of squares that the residual must come down to.
    pub fn start(&self, system: &impl System, load: Array<f64>) -> Result<(State, f64)> {
        if !self.tolerance.is_finite() || self.tolerance <= 0.0 {
            return Err("the tolerance must be finite and positive".into());
        }
        let squares = system.total((&load * &load).sum())?;
        let goal = system.read(&squares)? * self.tolerance * self.tolerance;
        Ok(([load.zeros_like(), load.clone(), load, squares], goal))
    }

    pub fn too_few_steps<T>(&self) -> Result<T> {
        Err(format!("{} steps were too few; allow more, or raise the tolerance", self.steps).into())
    }
}

pub fn step(
    system: &impl System,
    [mut x, mut residual, direction, old]: State,
) -> ndexpr::Result<State> {
    let inner = |a: &Array<f64>, b: &Array<f64>| system.total((a * b).sum());
    // The residual may vanish between two looks, and 0 / 0 would then spoil the solution.
    let ratio = |a: &Array<f64>, b: Array<f64>| b.equal(0.0).select(0.0, a / &b);

    let image = system.times(&direction)?;
    let length = ratio(&old, inner(&direction, &image)?);
    x += &length * &direction;
    residual -= length * image;
    let squares = inner(&residual, &residual)?;
    let direction = &residual + ratio(&squares, old) * direction;
    Ok([x, residual, direction, squares])
}

/// Returns the solution and the steps taken.
pub fn solve(
    system: &impl System,
    load: Array<f64>,
    options: &Options,
) -> Result<(Array<f64>, u32)> {
    let (mut state, goal) = options.start(system, load)?;
    for taken in 1..=options.steps {
        state = step(system, state)?;
        if taken % STEPS_PER_LOOK == 0 || taken == options.steps {
            let [x, .., squares] = &state;
            let left = system.read(squares)?;
            let residual = (left / goal).sqrt() * options.tolerance;
            system.show(&format!("\rstep {taken}: residual {residual:.1e} "));
            if left <= goal {
                system.show("\n");
                return Ok((x.clone(), taken));
            } else if !left.is_finite() {
                return Err(
                    "the residual is not finite; the matrix must be positive definite".into()
                );
            }
        }
    }
    system.show("\n");
    options.too_few_steps()
}
