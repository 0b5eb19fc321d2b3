//! Plain programs, with no `eval`, and what they may cost in launches, compiles, plans, waits and bytes.
#![allow(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]

mod indices;
mod loops;
mod products;
mod stores;
mod threads;
mod writes;

use ndexpr::prelude::*;
use ndexpr::{Result, Stats};

use crate::support::{alone, on_every_device};

/// What `work` asks of the device, and the most bytes that it holds beyond those held already.
fn cost<R>(dev: &Device, work: impl FnOnce() -> Result<R>) -> (R, Stats, usize) {
    let before = dev.memory().in_use;
    dev.reset_peak();
    let (outcome, stats) = dev.measure(work);
    (outcome.unwrap(), stats, dev.memory().peak.saturating_sub(before))
}

fn alone_on_every_device(test: impl Fn(&Device) -> Result<()>) {
    alone(|| on_every_device(&test));
}

fn smoothed(u: &Array<f32>) -> Array<f32> {
    (u.roll(0, 1) + u.roll(0, -1) + u.roll(1, 1) + u.roll(1, -1)) * 0.25
}
