//! Many bodies, systems, samples or paths at once.

use ndexpr::Result;

use super::{A, Program, Turns, unpack, vectors};

pub const N_BODY: Program = Program {
    name: "n_body",
    shapes: |n| vec![vec![n, 3], vec![n, 3], vec![n]],
    run: n_body,
    sizes: [(256, 100), (2048, 10), (8192, 10)],
};

fn n_body(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [position, velocity, mass] = unpack(inputs);
    let state = turns.repeat([position, velocity], move |[mut position, mut velocity]| {
        let apart = position.insert_axis(0) - position.insert_axis(1);
        let squared = (&apart * &apart).sum_axis(-1) + 0.01;
        let pull = &mass / (&squared * squared.sqrt());
        velocity += (apart * pull.insert_axis(-1)).sum_axis(1) * 1e-5;
        position += &velocity * 1e-3;
        turns.end((&position, &velocity)).map(|()| [position, velocity])
    })?;
    Ok(state.into())
}

pub const RK4: Program = Program {
    name: "rk4",
    shapes: vectors::<3>,
    run: rk4,
    sizes: [(1024, 200), (1 << 20, 50), (1 << 24, 50)],
};

/// An ensemble of Lorenz systems.
fn rk4(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let dt = 0.01;
    let lorenz = |[x, y, z]: &[A; 3]| [(y - x) * 10.0, x * (28.0 - z) - y, x * y - z * (8.0 / 3.0)];
    let moved =
        |from: &[A; 3], slope: &[A; 3], by: f64| [0, 1, 2].map(|i| &from[i] + &slope[i] * by);
    let state = turns.repeat(unpack(inputs), move |mut state| {
        let k1 = lorenz(&state);
        let k2 = lorenz(&moved(&state, &k1, dt / 2.0));
        let k3 = lorenz(&moved(&state, &k2, dt / 2.0));
        let k4 = lorenz(&moved(&state, &k3, dt));
        let slope = [0, 1, 2].map(|i| &k1[i] + &k2[i] * 2.0 + &k3[i] * 2.0 + &k4[i]);
        state = moved(&state, &slope, dt / 6.0);
        turns.end(&state).map(|()| state)
    })?;
    Ok(state.into())
}

pub const ADAM: Program = Program {
    name: "adam",
    shapes: |n| vec![vec![n, 1024], vec![n]],
    run: adam,
    sizes: [(256, 100), (8192, 20), (65_536, 50)],
};

/// Logistic regression.
fn adam(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [samples, targets] = unpack(inputs);
    let mut weights = A::zeros(samples.device(), [samples.shape()[1]]);
    let (mut m, mut v) = (weights.clone(), weights.clone());
    for turn in 1..=turns.count as i32 {
        let errors = samples.dot(&weights).sigmoid() - &targets;
        let gradient = errors.dot(&samples) / targets.len() as f64;
        m = m * 0.9 + &gradient * 0.1;
        v = v * 0.999 + &gradient * &gradient * 0.001;
        let (mean, spread) = (&m / (1.0 - 0.9_f64.powi(turn)), &v / (1.0 - 0.999_f64.powi(turn)));
        weights -= mean * 1e-4 / (spread.sqrt() + 1e-8);
        turns.end((&weights, &m, &v))?;
    }
    Ok(vec![weights])
}

pub const MONTE_CARLO: Program = Program {
    name: "monte_carlo",
    shapes: vectors::<1>,
    run: monte_carlo,
    sizes: [(16_384, 100), (1 << 19, 50), (1 << 24, 50)],
};

/// The payoffs of an Asian option with a barrier. Each library draws its own random numbers.
fn monte_carlo(inputs: Vec<A>, turns: Turns) -> Result<Vec<A>> {
    let [noise] = unpack(inputs);
    let mut price = noise + 1.0;
    let (mut total, mut highest) = (price.zeros_like(), price.clone());
    for turn in 0..turns.count {
        let shock = A::normal(price.device(), price.shape(), turn as u64);
        price *= (shock * 0.01 + 1e-4).exp();
        total += &price;
        highest = highest.maximum(&price);
        turns.end((&price, &total, &highest))?;
    }
    let payoff = (total / turns.count as f64 - 1.0).maximum(0.0);
    Ok(vec![highest.less(2.2).select(payoff, 0.0)])
}
