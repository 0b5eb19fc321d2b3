//! Solves two-dimensional turbulence by a spectral method. See `--help`.

#[path = "support/picture.rs"]
mod picture;
mod support;

use std::f32::consts::TAU;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, value_parser};
use ndexpr::fft::{fftfreq, irfft, rfft, rfftfreq};
use ndexpr::num_complex::Complex32;
use ndexpr::prelude::*;
use support::Result;

/// The first eddies have about this many wavelengths across the box, which is 2π wide.
const EDDIES: f32 = 5.0;
/// The cells that fluid at the mean speed crosses in a step. The fastest is about four times as fast.
const CELLS_PER_STEP: f32 = 0.2;
/// The share of the energy that the shortest waves may take with them as they are damped.
const MAX_DRIFT: f32 = 0.01;
const AXES: [usize; 2] = [0, 1];

/// Lets random eddies merge in a periodic box, checks that the energy is conserved, and draws the vorticity.
#[derive(Parser)]
struct Options {
    /// Cells along each side
    #[arg(long, default_value_t = 512, value_parser = value_parser!(u32).range(96..))]
    side: u32,
    /// The time to simulate. Fluid at the mean speed crosses the box in 6.3
    #[arg(long, default_value_t = 4.0)]
    time: f32,
    /// The picture to write
    #[arg(long, default_value = "turbulence.png")]
    out: PathBuf,
}

/// The Fourier coefficients of the vorticity.
type Spectrum = Array<Complex32>;

/// The wave numbers of a spectrum's coefficients, and what depends only on those.
struct Modes {
    side: usize,
    kx: Array<f32>,
    ky: Array<f32>,
    /// 1 / k², which turns the vorticity into the stream function.
    inverse_squares: Array<f32>,
    /// What each step multiplies by. It removes the waves that would alias in a product, and damps those near them.
    damping: Array<f32>,
}

fn main() -> ExitCode {
    support::exit_code(run(Options::parse()))
}

fn run(Options { side, time, out }: Options) -> Result<()> {
    let dev = Device::auto()?;
    let modes = Modes::new(&dev, side as usize)?;
    let step = CELLS_PER_STEP * TAU / side as f32;
    let (steps, mut vorticity) = ((time / step) as usize, modes.random_eddies()?);

    let (energy, start) = (modes.energy(&vorticity)?, Instant::now());
    for _ in 0..steps {
        vorticity = modes.advance(&vorticity, step).eval()?;
    }
    let drift = modes.energy(&vorticity)? / energy - 1.0;
    println!(
        "{steps} steps of {side}² cells on {dev} in {:.2?}; the energy changed by {drift:.1e} of itself",
        start.elapsed()
    );
    if !(..MAX_DRIFT).contains(&drift.abs()) {
        return Err("the energy is not conserved; try a longer side".into());
    }

    let field = modes.on_grid(&vorticity).eval()?;
    let levels = (&field / field.std(0) / 2.0).tanh() * 0.5 + 0.5;
    picture::write(&out, [side; 2], &picture::heat_colours(&levels).to_vec()?)
}

impl Modes {
    fn new(dev: &Device, side: usize) -> ndexpr::Result<Self> {
        let spacing = 1.0 / side as f64;
        let kx = rfftfreq::<f32>(dev, side, spacing).eval()?;
        let ky = fftfreq::<f32>(dev, side, spacing).insert_axis(1).eval()?;
        let squares = &kx * &kx + &ky * &ky;
        let inverse_squares = squares.greater(0.0).select(squares.recip(), 0.0).eval()?;
        let damping = ((squares / (side as f32 / 3.0).powi(2)).powi(18) * -36.0).exp().eval()?;
        Ok(Self { side, kx, ky, inverse_squares, damping })
    }

    /// They have a mean speed of 1.
    fn random_eddies(&self) -> ndexpr::Result<Spectrum> {
        let noise = Array::<f32>::normal(self.kx.device(), [self.side; 2], 1);
        let band = (-(self.kx.hypot(&self.ky) - EDDIES).powi(2)).exp();
        let eddies = rfft(&noise, AXES).scale(band).eval()?;
        eddies.unscale((2.0 * self.energy(&eddies)?).sqrt()).eval()
    }

    fn on_grid(&self, spectrum: &Spectrum) -> Array<f32> {
        irfft(spectrum, AXES, self.side)
    }

    /// The derivatives along x and along y.
    fn gradient(&self, spectrum: &Spectrum) -> [Array<f32>; 2] {
        [&self.kx, &self.ky].map(|k| self.on_grid(&(spectrum.scale(k) * Complex32::I)))
    }

    fn velocity(&self, vorticity: &Spectrum) -> [Array<f32>; 2] {
        let [along_x, along_y] = self.gradient(&vorticity.scale(&self.inverse_squares));
        [along_y, -along_x]
    }

    fn energy(&self, vorticity: &Spectrum) -> ndexpr::Result<f32> {
        let [u, v] = self.velocity(vorticity);
        ((&u * &u + &v * &v).mean() / 2.0).item()
    }

    /// How the vorticity changes as the flow carries it.
    fn rate(&self, vorticity: &Spectrum) -> Spectrum {
        let ([u, v], [along_x, along_y]) = (self.velocity(vorticity), self.gradient(vorticity));
        -rfft(&(u * along_x + v * along_y), AXES)
    }

    /// One step of the classical Runge–Kutta method.
    fn advance(&self, vorticity: &Spectrum, step: f32) -> Spectrum {
        let first = self.rate(vorticity);
        let second = self.rate(&(vorticity + first.scale(step / 2.0)));
        let third = self.rate(&(vorticity + second.scale(step / 2.0)));
        let fourth = self.rate(&(vorticity + third.scale(step)));
        let change = first + (second + third).scale(2.0) + fourth;
        (vorticity + change.scale(step / 6.0)).scale(&self.damping)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_eddies_move_and_keep_their_energy() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let draw = |time| -> Result<Vec<u8>> {
            let out = folder.path().join("turbulence.png");
            run(Options { side: 128, time, out: out.clone() })?;
            picture::read(&out)
        };
        let (before, after) = (draw(0.0)?, draw(0.5)?);
        let changed = before.iter().zip(&after).filter(|(own, other)| own.abs_diff(**other) > 8);
        assert!(changed.count() > before.len() / 4);
        Ok(())
    }
}
