//! Whole expressions in `f32`. On the CPU, each runs beside a `rayon` loop that was fused by hand
//! and writes to vectors that exist already. `NDEXPR_DEVICE` chooses the device.

#[path = "../examples/black_scholes/model.rs"]
mod model;
mod support;

use std::f32::consts::FRAC_1_SQRT_2;

use model::Market;
use ndexpr::prelude::*;
use rayon::prelude::*;
use support::{Contender, assert_close, race, random_vector};

/// Elements in each task of a loop by hand.
const CHUNK: usize = 1 << 16;
const MARKET: Market = Market { rate: 0.02, volatility: 0.3 };

fn main() -> ndexpr::Result<()> {
    let dev = Device::auto()?;
    println!("{dev:?}, {} rayon threads", rayon::current_num_threads());
    println!("| work          |   ours µs | ours GB/s | by hand µs | ratio |");
    triad(&dev, 1 << 28)?;
    black_scholes(&dev, 1 << 26)
}

fn report(
    dev: &Device,
    name: &str,
    bytes: usize,
    ours: &mut dyn FnMut(),
    by_hand: &mut dyn FnMut(),
) {
    let ours = Contender { call: ours, finish: &|| dev.synchronize().unwrap() };
    let (our_time, comparison) = if *dev == Device::cpu() {
        let [our_time, hand_time] = race([ours, Contender { call: by_hand, finish: &|| () }]);
        (our_time, format!("{:10.0} | {:5.2}", hand_time * 1e6, hand_time / our_time))
    } else {
        (race([ours])[0], format!("{:10} | {:5}", "", ""))
    };
    println!(
        "| {name:13} | {:9.0} | {:9.1} | {comparison} |",
        our_time * 1e6,
        bytes as f64 / 1e9 / our_time
    );
}

fn triad(dev: &Device, len: usize) -> ndexpr::Result<()> {
    let (host_a, host_b) = (random_vector(1, len, -1.0, 1.0), random_vector(2, len, -1.0, 1.0));
    let by_hand = |out: &mut [f32]| {
        let chunks =
            (out.par_chunks_mut(CHUNK), host_a.par_chunks(CHUNK), host_b.par_chunks(CHUNK));
        chunks.into_par_iter().for_each(|(out, a, b)| {
            for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
                *out = a + b * 2.0;
            }
        });
    };
    let (a, b) = (Array::from_slice(dev, [len], &host_a)?, Array::from_slice(dev, [len], &host_b)?);
    let ours = || (&a + &b * 2.0).eval().unwrap();

    let mut out = vec![0.0; len];
    by_hand(&mut out);
    assert_close(&ours().to_vec()?, out.iter().copied(), 0.0);
    report(dev, "triad", 3 * 4 * len, &mut || drop(ours()), &mut || by_hand(&mut out));
    Ok(())
}

fn prices_by_hand(spot: f32, strike: f32, years: f32) -> (f32, f32) {
    let (rate, volatility) = (MARKET.rate as f32, MARKET.volatility as f32);
    let normal_cdf = |x: f32| libm::erff(x * FRAC_1_SQRT_2) * 0.5 + 0.5;
    let spread = years.sqrt() * volatility;
    let d1 = ((spot / strike).ln() + years * (rate + volatility * volatility / 2.0)) / spread;
    let discounted = strike * (years * -rate).exp();
    let (n1, n2) = (normal_cdf(d1), normal_cdf(d1 - spread));
    (spot * n1 - discounted * n2, spot * (n1 - 1.0) - discounted * (n2 - 1.0))
}

fn black_scholes(dev: &Device, len: usize) -> ndexpr::Result<()> {
    let inputs = [(1, 5.0, 30.0), (2, 1.0, 100.0), (3, 0.25, 10.0)];
    let host = inputs.map(|(seed, low, high)| random_vector(seed, len, low, high));
    let by_hand = |calls: &mut [f32], puts: &mut [f32]| {
        let rows = (calls, puts, &host[0], &host[1], &host[2]).into_par_iter().with_min_len(CHUNK);
        rows.for_each(|(call, put, &spot, &strike, &years)| {
            (*call, *put) = prices_by_hand(spot, strike, years)
        });
    };
    let [spot, strike, years] =
        host.each_ref().map(|data| Array::from_slice(dev, [len], data).unwrap());
    let ours = || {
        let prices = model::prices(&spot, &strike, &years, MARKET);
        eval(&prices).unwrap();
        prices
    };

    let (mut calls, mut puts) = (vec![0.0; len], vec![0.0; len]);
    by_hand(&mut calls, &mut puts);
    let (call, put) = ours();
    assert_close(&call.to_vec()?, calls.iter().copied(), 1e-4);
    assert_close(&put.to_vec()?, puts.iter().copied(), 1e-4);
    report(dev, "black_scholes", 5 * 4 * len, &mut || drop(ours()), &mut || {
        by_hand(&mut calls, &mut puts)
    });
    Ok(())
}
