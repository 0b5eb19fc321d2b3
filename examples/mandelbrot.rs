//! Draws the Mandelbrot set. A kernel loops until each point escapes, and an expression colours it.

#[path = "support/picture.rs"]
mod picture;
mod support;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, value_parser};
use ndexpr::prelude::*;
use support::Result;

/// Far more than the 4 that would do, so that the fraction of a step is smooth.
const ESCAPED: f32 = 256.0;

/// Draws the Mandelbrot set.
#[derive(Parser)]
struct Options {
    /// Pixels across
    #[arg(long, default_value_t = 1800, value_parser = value_parser!(u32).range(3..=30_000))]
    width: u32,
    /// Steps after which a point counts as inside
    #[arg(long, default_value_t = 500)]
    limit: u32,
    /// The picture to write
    #[arg(long, default_value = "mandelbrot.png")]
    out: PathBuf,
}

/// How many steps each point takes to escape, with a fraction; or NaN, if it doesn't.
#[ndexpr::kernel]
fn escape(times: &mut [f32], reals: &[f32], imaginaries: &[f32], limit: u32) {
    let pixel = thread_id();
    let (re, im) = (reals[pixel % reals.len()], imaginaries[pixel / reals.len()]);
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0);
    while steps < limit && x * x + y * y < ESCAPED {
        let next_x = x * x - y * y + re;
        y = 2.0 * x * y + im;
        x = next_x;
        steps += 1;
    }
    times[pixel] =
        if steps < limit { steps as f32 + 4.0 - (x * x + y * y).log2().log2() } else { f32::NAN };
}

fn main() -> ExitCode {
    support::exit_code(run(Options::parse()))
}

fn run(Options { width, limit, out }: Options) -> Result<()> {
    let (dev, height) = (Device::auto()?, width * 3 / 4);
    let reals = Array::linspace(&dev, -2.2, 1.0, width as usize);
    let imaginaries = Array::linspace(&dev, 1.2, -1.2, height as usize);
    let mut times = Array::zeros(&dev, [imaginaries.len(), reals.len()]);
    let start = Instant::now();
    escape::launch(times.len(), &mut times, &reals, &imaginaries, limit)?;
    let pixels = colours(&times).to_vec()?;
    println!("{width} × {height} pixels on {dev} in {:.2?}, compiling included", start.elapsed());
    picture::write(&out, [width, height], &pixels)
}

/// Waves of colour, along a new last axis. A cast makes NaN black.
fn colours(times: &Array<f32>) -> Array<u8> {
    let phases = Array::linspace(times.device(), 3.0, 4.2, 3);
    ((times.insert_axis(-1).sqrt() * 0.9 + phases).cos() * 127.0 + 128.0).cast()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_black_pixels_have_the_area_of_the_set() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let out = folder.path().join("set.png");
        run(Options { width: 400, limit: 2000, out: out.clone() })?;
        let black = picture::read(&out)?.chunks(3).filter(|pixel| *pixel == [0; 3]).count();
        let area = black as f64 * (3.2 / 399.0) * (2.4 / 299.0);
        assert!((area - 1.5066).abs() < 0.01, "{area}");
        Ok(())
    }
}
