//! GPT-2 small, with made-up weights, decoding one token at a time.

use ndexpr::prelude::*;
use ndexpr::{Result, nn};

const LAYERS: usize = 12;
const HEADS: usize = 12;
const WIDTH: usize = 768;
const VOCABULARY: usize = 50_257;
pub const TOKENS: usize = 128;

type A = Array<f32>;

/// The position, the tokens so far, and each layer's cache of keys and of values.
pub type State = (Array<i64>, Array<i64>, Vec<[A; 2]>);

/// A matrix or a row of gains, and a bias.
struct Affine(A, A);

struct Layer {
    norms: [Affine; 2],
    attend: Affine,
    project: Affine,
    widen: Affine,
    narrow: Affine,
}

pub struct Model {
    embeddings: A,
    positions: A,
    layers: Vec<Layer>,
    norm: Affine,
}

impl Model {
    /// `peer.py` makes the same numbers, in the same order.
    pub fn new(dev: &Device) -> Result<Self> {
        let seed = std::cell::Cell::new(0);
        let noise = |shape: &[usize]| {
            seed.set(seed.get() + 7919);
            let index = Array::<i64>::arange(dev, shape.iter().product()) + seed.get();
            let mixed = (&index * 48_271 % 65_537) * (&index % 65_521 + 1) % 65_537;
            ((mixed.cast::<f32>() / 65_536.0 - 0.5) / 8.0).reshape(shape).eval()
        };
        let linear = |from, to| Result::<_>::Ok(Affine(noise(&[from, to])?, noise(&[to])?));
        let norm = || Result::<_>::Ok(Affine((noise(&[WIDTH])? + 1.0).eval()?, noise(&[WIDTH])?));
        let layer = |_| {
            Ok(Layer {
                norms: [norm()?, norm()?],
                attend: linear(WIDTH, 3 * WIDTH)?,
                project: linear(WIDTH, WIDTH)?,
                widen: linear(WIDTH, 4 * WIDTH)?,
                narrow: linear(4 * WIDTH, WIDTH)?,
            })
        };
        Ok(Self {
            embeddings: noise(&[VOCABULARY, WIDTH])?,
            positions: noise(&[TOKENS, WIDTH])?,
            layers: (0..LAYERS).map(layer).collect::<Result<_>>()?,
            norm: norm()?,
        })
    }

    pub fn start(&self) -> State {
        let dev = self.positions.device();
        let cache = |_| [(); 2].map(|()| A::zeros(dev, [HEADS, TOKENS, WIDTH / HEADS]));
        (Array::scalar(dev, 0), Array::zeros(dev, [TOKENS + 1]), (0..LAYERS).map(cache).collect())
    }

    /// Appends the likeliest next token.
    pub fn step(&self, (position, mut tokens, mut caches): State) -> Result<State> {
        let token = tokens.index_axis_at(0, &position);
        let mut x = self.embeddings.take(0, token) + self.positions.take(0, &position);
        let is_seen = Array::arange(x.device(), TOKENS).less_equal(&position);
        for (layer, [keys, values]) in self.layers.iter().zip(&mut caches) {
            let all =
                layer.attend.of(&layer.norms[0].normalised(&x)).reshape([3, HEADS, WIDTH / HEADS]);
            let [query, key, value] = [0, 1, 2].map(|part| all.index_axis(0, part));
            keys.index_axis_at_mut(1, &position).assign(key)?;
            values.index_axis_at_mut(1, &position).assign(value)?;
            let scores = (&*keys * query.insert_axis(1)).sum_axis(-1) * 0.125;
            let weights = nn::softmax(&is_seen.select(scores, f32::NEG_INFINITY), -1);
            x += layer.project.of(&(weights.insert_axis(-1) * &*values).sum_axis(1).flatten());
            x += layer.narrow.of(&gelu(&layer.widen.of(&layer.norms[1].normalised(&x))));
        }
        let next = position + 1;
        let logits = self.embeddings.dot(self.norm.normalised(&x));
        tokens.index_axis_at_mut(0, &next).assign(logits.argmax())?;
        Ok((next, tokens, caches))
    }
}

impl Affine {
    fn of(&self, x: &A) -> A {
        x.dot(&self.0) + &self.1
    }

    fn normalised(&self, x: &A) -> A {
        (x - x.mean()) * (x.var(0) + 1e-5).rsqrt() * &self.0 + &self.1
    }
}

fn gelu(x: &A) -> A {
    x * 0.5 * (((x + x * x * x * 0.044715) * 0.7978845608).tanh() + 1.0)
}
