//! The rows whose operands are whole vectors.

use std::f32::consts::FRAC_1_SQRT_2;

use ndexpr::prelude::*;
use rayon::prelude::*;

use crate::data::{CHUNK, FIRST, LEN, SECOND, upload};
use crate::model::{self, Market};
use crate::support::{assert_close, random_vector};
use crate::table::Table;

const MARKET: Market = Market { rate: 0.02, volatility: 0.3 };

pub fn triad(table: &mut Table) -> ndexpr::Result<()> {
    let ((host_a, a), (host_b, b)) =
        (upload(&table.dev, &[LEN], &FIRST)?, upload(&table.dev, &[LEN], &SECOND)?);
    let by_hand = |out: &mut [f32]| {
        let chunks =
            (out.par_chunks_mut(CHUNK), host_a.par_chunks(CHUNK), host_b.par_chunks(CHUNK));
        chunks.into_par_iter().for_each(|(out, a, b)| {
            for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
                *out = a + b * 2.0;
            }
        });
    };
    table.checked_row("triad", 3 * LEN, 0.0, || &a + &b * 2.0, by_hand)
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

pub fn black_scholes(table: &mut Table) -> ndexpr::Result<()> {
    let (dev, len) = (&table.dev, 1 << 26);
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
    table.row("black_scholes", 5 * len, &mut || drop(ours()), &mut || {
        by_hand(&mut calls, &mut puts)
    });
    Ok(())
}
