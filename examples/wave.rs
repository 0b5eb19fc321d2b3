//! Sends a wave through two slits. See `--help`.
#![allow(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]

#[path = "support/picture.rs"]
mod picture;
mod support;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, value_parser};
use ndexpr::prelude::*;
use support::Result;

/// The cells that the wave crosses in a step. Above 0.707 the scheme is unstable.
const SPEED: f32 = 0.625;
/// The pond is 2 wide. These are measured from its centre.
const WAVELENGTH: f32 = 0.05;
const PACKET_CENTRE: f32 = -0.75;
const PACKET_WIDTH: f32 = 0.12;
const WALL: f32 = -0.45;
const SLIT: f32 = 0.1;
/// How far the wave has travelled when it is drawn.
const DISTANCE: f32 = 1.2;

/// Sends a packet of waves through two slits in a wall, and draws the fringes behind it.
#[derive(Parser)]
struct Options {
    /// Cells along each side
    #[arg(long, default_value_t = 4096, value_parser = value_parser!(u32).range(3..))]
    side: u32,
    /// The picture to write
    #[arg(long, default_value = "wave.png")]
    out: PathBuf,
    /// Evaluate after each step, so that the steps can't share passes over memory
    #[arg(long)]
    eval_each_step: bool,
}

fn main() -> ExitCode {
    support::exit_code(run(Options::parse()))
}

fn run(Options { side, out, eval_each_step }: Options) -> Result<()> {
    let dev = Device::auto()?;
    let x = Array::<f32>::linspace(&dev, -1.0, 1.0, side as usize);
    let step_length = SPEED * 2.0 / (side - 1) as f32;
    let steps = (DISTANCE / step_length) as usize;
    let is_water = water(&x).eval()?;
    let packet = |moved: f32| is_water.select(packet(&(&x - moved)), 0.0).eval();
    let (mut earlier, mut height) = (packet(-step_length)?, packet(0.0)?);

    let start = Instant::now();
    let (outcome, stats) = dev.measure(|| {
        for _ in 0..steps {
            advance(&mut earlier, &height, &is_water)?;
            std::mem::swap(&mut earlier, &mut height);
            if eval_each_step {
                height.eval()?;
            }
        }
        height.eval().and_then(|_| dev.synchronize())
    });
    outcome?;
    let (took, shared) = (start.elapsed(), stats.sharing_a_pass);
    println!(
        "{steps} steps of {side}² cells on {dev} in {took:.2?}; {shared} of them shared a pass"
    );

    let levels = is_water.select(height.abs().sqrt(), 1.0);
    picture::write(&out, [side; 2], &picture::heat_colours(&levels).to_vec()?)
}

/// Everywhere but the wall and the banks.
fn water(x: &Array<f32>) -> Array<bool> {
    let y = x.insert_axis(1);
    let is_wall = (x - WALL).abs().less(0.01) & (y.abs() - SLIT).abs().greater(WAVELENGTH / 2.0);
    !is_wall & x.abs().less(1.0) & y.abs().less(1.0)
}

fn packet(x: &Array<f32>) -> Array<f32> {
    let offset = x - PACKET_CENTRE;
    (&offset * (std::f32::consts::TAU / WAVELENGTH)).cos()
        * (-(offset / PACKET_WIDTH).powi(2)).exp()
}

/// Overwrites the `earlier` heights with the next ones.
fn advance(
    earlier: &mut Array<f32>,
    height: &Array<f32>,
    is_water: &Array<bool>,
) -> ndexpr::Result<()> {
    let inner = s![1..-1, 1..-1];
    let around = height.slice(s![..-2, 1..-1])
        + height.slice(s![2.., 1..-1])
        + height.slice(s![1..-1, ..-2])
        + height.slice(s![1..-1, 2..]);
    let pushed = height.slice(inner) * (2.0 - 4.0 * SPEED * SPEED) + around * (SPEED * SPEED);
    earlier.slice_mut(inner).update(|old| is_water.slice(inner).select(pushed - old, 0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fringes_are_symmetric_and_the_same_with_eval() -> Result<()> {
        const SIDE: usize = 401;
        let folder = tempfile::tempdir()?;
        let draw = |eval_each_step| -> Result<Vec<u8>> {
            let out = folder.path().join("wave.png");
            run(Options { side: SIDE as u32, out: out.clone(), eval_each_step })?;
            picture::read(&out)
        };
        let pixels = draw(false)?;
        assert!(pixels == draw(true)?);
        // The brightest red on a row, behind the wall.
        let brightest =
            |row: usize| (SIDE / 2..SIDE - 1).map(|own| pixels[3 * (row * SIDE + own)]).max();
        // The waves from the two slits add up along the middle, and cancel an eighth of a radian from it.
        assert!(brightest(200) > Some(200) && brightest(178) < brightest(200));
        assert!(
            brightest(178)
                .zip(brightest(222))
                .is_some_and(|(above, below)| above.abs_diff(below) <= 2)
        );
        Ok(())
    }
}
