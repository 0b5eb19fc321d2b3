//! Three programs as a user would write them. An iteration calls `eval` only if it is told to.

use ndexpr::prelude::*;

/// Takes one iteration, with `eval` placed by hand or not, and gives the array that is being sought.
pub type Iteration = Box<dyn FnMut(bool) -> Array<f32>>;
type Start = fn(&Device, usize) -> Iteration;

/// Each starts from arrays that are `side` by `side`.
pub const PROGRAMS: [(&str, Start); 3] = [
    ("conjugate gradients", conjugate_gradients),
    ("heat diffusion", heat),
    ("gradient descent", descent),
];

fn random(dev: &Device, shape: &[usize], seed: u64) -> Array<f32> {
    Array::uniform(dev, shape, seed).eval().unwrap()
}

fn laplacian(u: &Array<f32>) -> Array<f32> {
    let (framed, side) = (u.pad([(1, 1), (1, 1)], 0.0), u.shape()[0]);
    let from = |row: usize, column: usize| framed.slice(s![row..row + side, column..column + side]);
    u * 4.0 - (from(0, 1) + from(2, 1) + from(1, 0) + from(1, 2))
}

fn conjugate_gradients(dev: &Device, side: usize) -> Iteration {
    let mut r = random(dev, &[side; 2], 1);
    let (mut x, mut p, mut rr) = (Array::zeros(dev, [side; 2]), r.clone(), (&r * &r).sum());
    Box::new(move |by_hand| {
        {
            let ap = laplacian(&p);
            let alpha = &rr / (&p * &ap).sum();
            x += &alpha * &p;
            r -= alpha * ap;
            let next = (&r * &r).sum();
            p = &r + &next / &rr * &p;
            rr = next;
        }
        if by_hand {
            eval((&x, &r, &p, &rr)).unwrap();
        }
        x.clone()
    })
}

fn heat(dev: &Device, side: usize) -> Iteration {
    let mut plate = random(dev, &[side; 2], 1);
    Box::new(move |by_hand| {
        plate = &plate - laplacian(&plate) * 0.2;
        if by_hand { plate.eval().unwrap() } else { plate.clone() }
    })
}

/// Logistic regression.
fn descent(dev: &Device, side: usize) -> Iteration {
    let samples = (random(dev, &[side; 2], 1) - 0.5).eval().unwrap();
    let targets = random(dev, &[side], 2).round().eval().unwrap();
    let mut weights = Array::zeros(dev, [side]);
    Box::new(move |by_hand| {
        let errors = ((-samples.dot(&weights)).exp() + 1.0).recip() - &targets;
        weights -= errors.dot(&samples) / side as f64;
        if by_hand { weights.eval().unwrap() } else { weights.clone() }
    })
}
