//! Two kernels that are no array expression: one bounces particles, which are nested structs, and
//! one counts a histogram of their heights.

mod support;

use std::process::ExitCode;

use clap::{Parser, value_parser};
use ndexpr::Plain;
use ndexpr::prelude::*;
use support::Result;

const GRAVITY: Vector = Vector { x: 0.0, y: -9.81 };
const TIME_STEP: f32 = 0.005;
const BINS: usize = 12;

/// Throws particles into a box of side 1, and shows at which heights they are later.
#[derive(Parser)]
struct Options {
    /// Particles
    #[arg(long, default_value_t = 1_000_000, value_parser = value_parser!(u32).range(1..))]
    count: u32,
    /// Time steps
    #[arg(long, default_value_t = 300)]
    steps: u32,
}

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Vector {
    x: f32,
    y: f32,
}

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Particle {
    position: Vector,
    velocity: Vector,
    bounces: u32,
}

#[ndexpr::function]
fn advanced(start: Vector, rate: Vector, time: f32) -> Vector {
    Vector { x: start.x + rate.x * time, y: start.y + rate.y * time }
}

#[ndexpr::kernel]
fn throw(particles: &mut [Particle], speeds: &[f32]) {
    let i = thread_id();
    let velocity = Vector { x: speeds[2 * i], y: speeds[2 * i + 1] };
    particles[i] = Particle { position: Vector { x: 0.5, y: 0.5 }, velocity, bounces: 0 };
}

/// A particle that would leave the box turns round instead.
#[ndexpr::kernel]
fn step(particles: &mut [Particle], time: f32) {
    let mut particle = particles[thread_id()];
    let velocity = advanced(particle.velocity, GRAVITY, time);
    let next =
        advanced(advanced(particle.position, particle.velocity, time / 2.0), velocity, time / 2.0);
    if next.x < 0.0 || next.x > 1.0 {
        particle.velocity.x *= -1.0;
        particle.bounces += 1;
    } else if next.y < 0.0 || next.y > 1.0 {
        particle.velocity.y *= -1.0;
        particle.bounces += 1;
    } else {
        particle = Particle { position: next, velocity, ..particle };
    }
    particles[thread_id()] = particle;
}

/// Of values from 0 to 1.
#[ndexpr::kernel]
fn histogram(counts: &mut [u32], values: &[f32]) {
    let bin = (values[thread_id()] * counts.len() as f32) as usize;
    atomic_add(&mut counts[bin.min(counts.len() - 1)], 1);
}

fn main() -> ExitCode {
    support::exit_code(run(Options::parse()))
}

fn run(Options { count, steps }: Options) -> Result<()> {
    let dev = Device::auto()?;
    let (before, after) =
        (simulate(&dev, count as usize, 0)?, simulate(&dev, count as usize, steps)?);
    let bounces = after.field(|particle| &particle.bounces)?.cast::<f32>().mean().item()?;
    println!("{count} particles on {dev} bounced {bounces:.2} times each in {steps} steps");
    println!("their mean energy went from {:.4} to {:.4} J/kg", energy(&before)?, energy(&after)?);
    for (bin, number) in heights(&after)?.to_vec()?.into_iter().enumerate().rev() {
        let bar = "#".repeat((u64::from(number) * 250 / u64::from(count)).min(70) as usize);
        println!("from {:.2} m {number:9} {bar}", bin as f32 / BINS as f32);
    }
    Ok(())
}

fn simulate(dev: &Device, count: usize, steps: u32) -> ndexpr::Result<Array<Particle>> {
    let mut particles = Array::zeros(dev, [count]);
    throw::launch(count, &mut particles, &(Array::normal(dev, [count, 2], 1) * 1.5))?;
    for _ in 0..steps {
        step::launch(count, &mut particles, TIME_STEP)?;
    }
    Ok(particles)
}

/// The mean, for each unit of mass.
fn energy(particles: &Array<Particle>) -> ndexpr::Result<f32> {
    let speed =
        particles.field(|own| &own.velocity.x)?.hypot(particles.field(|own| &own.velocity.y)?);
    (speed.powi(2) * 0.5 - particles.field(|own| &own.position.y)? * GRAVITY.y).mean().item()
}

fn heights(particles: &Array<Particle>) -> ndexpr::Result<Array<u32>> {
    let mut counts = Array::zeros(particles.device(), [BINS]);
    histogram::launch(particles.len(), &mut counts, &particles.field(|own| &own.position.y)?)?;
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn particles_keep_their_energy_and_each_is_counted_at_its_height() -> Result<()> {
        let dev = Device::auto()?;
        let (before, after) = (simulate(&dev, 20_000, 0)?, simulate(&dev, 20_000, 200)?);
        assert!((energy(&after)? / energy(&before)? - 1.0).abs() < 1e-4);
        let (mut expected, mut bounces) = ([0; BINS], 0);
        for particle in after.to_vec()? {
            assert!(
                [particle.position.x, particle.position.y].iter().all(|at| (0.0..1.0).contains(at))
            );
            expected[(particle.position.y * BINS as f32) as usize] += 1;
            bounces += particle.bounces;
        }
        assert!(bounces > 20_000);
        assert_eq!(heights(&after)?.to_vec()?, expected);
        Ok(())
    }
}
