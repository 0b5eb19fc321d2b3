//! The Black–Scholes formula for European options.

use std::f64::consts::FRAC_1_SQRT_2;

use ndexpr::prelude::*;

/// Yearly and continuously compounded.
#[derive(Clone, Copy)]
pub struct Market {
    pub rate: f64,
    pub volatility: f64,
}

/// The prices of the calls and the puts. Evaluated together, they are one kernel.
pub fn prices<T: Real>(
    spot: &Array<T>,
    strike: &Array<T>,
    years: &Array<T>,
    Market { rate, volatility }: Market,
) -> (Array<T>, Array<T>) {
    let spread = years.sqrt() * volatility;
    let d1 = ((spot / strike).ln() + years * (rate + volatility * volatility / 2.0)) / &spread;
    let d2 = &d1 - spread;
    let discounted = strike * (years * -rate).exp();
    let (n1, n2) = (normal_cdf(d1), normal_cdf(d2));
    let call = spot * &n1 - &discounted * &n2;
    let put = spot * (n1 - 1.0) - discounted * (n2 - 1.0);
    (call, put)
}

fn normal_cdf<T: Real>(x: Array<T>) -> Array<T> {
    (x * FRAC_1_SQRT_2).erf() * 0.5 + 0.5
}
