//! Each work, as a user would write it. `tables_peers.py` has the same, with the same numbers.

use ndexpr::nn::{self, Mask};
use ndexpr::prelude::*;
use ndexpr::{Result, eval};

use crate::support::tables::noise;

const LAYERS: usize = 12;
const HEADS: usize = 12;
const WIDTH: usize = 768;

/// Builds the results from operands that are stored.
pub enum Work<T: Real> {
    Numbers(Box<dyn Fn() -> Array<T>>),
    Indices(Box<dyn Fn() -> Array<i64>>),
}

impl<T: Real> Work<T> {
    /// Evaluates the results. The cast that follows stays pending.
    pub fn run(&self) -> Result<Array<f64>> {
        match self {
            Self::Numbers(build) => Ok(build().eval()?.cast()),
            Self::Indices(build) => Ok(build().eval()?.cast()),
        }
    }
}

pub fn prepare<T: Real>(dev: &Device, work: &str, sizes: &[usize]) -> Result<Work<T>> {
    let stored = |shape: &[usize], seed| noise::<T>(dev, shape, seed).eval();
    let numbers = |build| Ok(Work::Numbers(build));
    match (work, sizes) {
        ("quantised", &[rows, depth, columns]) => {
            let (x, scales) = (stored(&[rows, depth], 1)?, stored(&[columns], 2)?);
            let weights = (noise::<f32>(dev, &[depth, columns], 3) * 250.0).cast::<i8>().eval()?;
            numbers(Box::new(move || x.dot(weights.cast::<T>() * &scales)))
        }
        ("batch", &[count, side]) => {
            let (left, right) =
                (stored(&[count, side, side], 1)?, stored(&[count, side, side], 2)?);
            numbers(Box::new(move || left.dot(&right)))
        }
        (_, &[points, centres, features]) => {
            let (x, y) = (stored(&[points, features], 1)?, stored(&[centres, features], 2)?);
            let weights = (stored(&[centres], 3)? + 0.5).eval()?;
            let own = x.clone();
            let squares = |x: &Array<T>| (x * x).sum_axis(1);
            // The squared distances, less a number that is the same all along a row.
            let ranks = move || squares(&y) - x.dot(y.t()) * 2.0;
            match work {
                "nearest" => Ok(Work::Indices(Box::new(move || ranks().argmin_axis(1)))),
                "ten_nearest" => Ok(Work::Indices(Box::new(move || ranks().bottom_k(1, 10).1))),
                _ => numbers(Box::new(move || {
                    ((ranks() + squares(&own).insert_axis(1)) * -0.5).exp().dot(&weights)
                })),
            }
        }
        ("conv2d", &[images, side, channels, filters, window, stride]) => {
            let x = stored(&[images, side, side, channels], 1)?;
            let weights = stored(&[window, window, channels, filters], 2)?;
            numbers(Box::new(move || nn::conv2d(&x, &weights, [stride; 2], [window / 2; 2])))
        }
        (_, &[batch, heads, key_heads, queries, keys, width]) => {
            let q = (stored(&[batch, heads, queries, width], 1)? * 16.0).eval()?;
            let shape = [batch, key_heads, keys, width];
            let (k, v) = (stored(&shape, 2)?, stored(&shape, 3)?);
            if work == "attention" {
                return numbers(Box::new(move || nn::attention(&q, &k, &v, Mask::Causal)));
            }
            let is_seen = Array::<bool>::ones(dev, [queries, keys]).tril(0).triu(-1023).eval()?;
            numbers(Box::new(move || nn::attention(&q, &k, &v, Mask::Where(&is_seen))))
        }
        (_, &[batch, tokens]) => {
            let mut seeds = 2..;
            let mut affine = |shape: &[usize]| {
                let [weights, bias] = [shape, &shape[shape.len() - 1..]]
                    .map(|own| noise::<T>(dev, own, seeds.next().unwrap()) / 8.0);
                let weights = if shape.len() == 1 { weights + 1.0 } else { weights };
                eval([&weights, &bias]).map(|()| [weights, bias]).unwrap()
            };
            let shapes: [&[usize]; 6] = [
                &[WIDTH],
                &[WIDTH, 3 * WIDTH],
                &[WIDTH, WIDTH],
                &[WIDTH],
                &[WIDTH, 4 * WIDTH],
                &[4 * WIDTH, WIDTH],
            ];
            let layers = [(); LAYERS].map(|()| shapes.map(&mut affine));
            let x = stored(&[batch, tokens, WIDTH], 1)?;
            numbers(Box::new(move || layers.iter().fold(x.clone(), layer)))
        }
        _ => unreachable!("no row has other sizes"),
    }
}

/// One of GPT-2's layers. Each pair has a matrix or a row of gains, and a bias.
fn layer<T: Real>(
    x: Array<T>,
    [first, attend, project, second, widen, narrow]: &[[Array<T>; 2]; 6],
) -> Array<T> {
    let linear = |x: Array<T>, [weights, bias]: &[Array<T>; 2]| x.dot(weights) + bias;
    let normalised = |x: &Array<T>, [gains, bias]: &[Array<T>; 2]| {
        let x = x.cast::<f32>();
        ((&x - x.mean_axis(Keep(-1))) * (x.var_axis(Keep(-1), 0) + 1e-5).rsqrt()).cast::<T>()
            * gains
            + bias
    };
    let gelu =
        |x: Array<f32>| &x * 0.5 * (((&x + &x * &x * &x * 0.044715) * 0.7978845608).tanh() + 1.0);
    let &[batch, tokens, _] = x.shape() else { unreachable!("it has three axes") };
    let mixed = {
        let all =
            linear(normalised(&x, first), attend).reshape([batch, tokens, 3, HEADS, WIDTH / HEADS]);
        let [q, k, v] = [0, 1, 2].map(|part| all.index_axis(2, part).swap_axes(1, 2));
        nn::attention(&q, &k, &v, Mask::Causal)
    };
    let x = &x + linear(mixed.swap_axes(1, 2).reshape(x.shape()), project);
    &x + linear(gelu(linear(normalised(&x, second), widen).cast()).cast(), narrow)
}
