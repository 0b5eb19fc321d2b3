//! The network of GPT-2, with a cache of keys and values.

use ndexpr::nn::{self, Mask};
use ndexpr::prelude::*;

use crate::checkpoint::Config;
use crate::support::Result;

/// Each layer's keys and values, as `[heads, positions, width of a head]`.
pub type Cache = Vec<[Array<f32>; 2]>;

pub struct Model {
    pub config: Config,
    embeddings: Array<f32>,
    positions: Array<f32>,
    layers: Vec<Layer>,
    norm: Affine,
}

struct Layer {
    norms: [Affine; 2],
    attend: Affine,
    project: Affine,
    widen: Affine,
    narrow: Affine,
}

/// The weight is a matrix, or a layer norm's row of gains.
struct Affine {
    weight: Array<f32>,
    bias: Array<f32>,
}

impl Model {
    pub fn new(config: Config, load: impl Fn(&str) -> Result<Array<f32>>) -> Result<Self> {
        let affine = |name: &str| -> Result<_> {
            let [weight, bias] = ["weight", "bias"].map(|part| load(&format!("{name}.{part}")));
            Ok(Affine { weight: weight?, bias: bias? })
        };
        let layer = |index| {
            let affine = |name| affine(&format!("h.{index}.{name}"));
            Ok(Layer {
                norms: [affine("ln_1")?, affine("ln_2")?],
                attend: affine("attn.c_attn")?,
                project: affine("attn.c_proj")?,
                widen: affine("mlp.c_fc")?,
                narrow: affine("mlp.c_proj")?,
            })
        };
        let (embeddings, positions) = (load("wte.weight")?, load("wpe.weight")?);
        if !matches!(positions.shape(), &[_, width] if width.checked_rem(config.n_head) == Some(0))
        {
            let (shape, heads) = (positions.shape(), config.n_head);
            return Err(format!("positions of shape {shape:?} don't suit {heads} heads").into());
        }
        let layers = (0..config.n_layer).map(layer).collect::<Result<_>>()?;
        Ok(Self { config, embeddings, positions, layers, norm: affine("ln_f")? })
    }

    pub fn device(&self) -> &Device {
        self.positions.device()
    }

    /// The most tokens that a text can have.
    pub fn context(&self) -> usize {
        self.positions.shape()[0]
    }

    /// An empty cache, with room for so many tokens.
    pub fn cache(&self, length: usize) -> Cache {
        let heads = self.config.n_head;
        let zeros = |()| Array::zeros(self.device(), [heads, length, self.width() / heads]);
        self.layers.iter().map(|_| [(); 2].map(zeros)).collect()
    }

    /// The logits of the token after `tokens`, which follow the `start` tokens that are in the cache.
    pub fn logits(
        &self,
        tokens: &Array<i64>,
        start: &Array<i64>,
        cache: &mut Cache,
    ) -> ndexpr::Result<Array<f32>> {
        let (dev, count, heads) = (self.device(), tokens.len(), self.config.n_head);
        let positions = Array::arange(dev, count) + start;
        let mut x = self.embeddings.take(0, tokens) + self.positions.take(0, &positions);
        for (layer, [keys, values]) in self.layers.iter().zip(cache) {
            let all = layer.attend.of(&self.normalised(&x, &layer.norms[0]));
            let all = all.reshape([count, 3, heads, self.width() / heads]);
            let [q, k, v] = [0, 1, 2].map(|part| all.index_axis(1, part).swap_axes(0, 1));
            keys.slice_axis_at_mut(1, start, count).assign(k)?;
            values.slice_axis_at_mut(1, start, count).assign(v)?;
            // With a mask in place of a slice, every step has the same shapes and can be replayed.
            let is_seen = Array::arange(dev, keys.shape()[1]).less_equal(positions.insert_axis(1));
            let mixed = nn::attention(&q, keys, values, Mask::Where(&is_seen));
            x += layer.project.of(&mixed.swap_axes(0, 1).reshape([count, self.width()]));
            x += layer.narrow.of(&gelu(&layer.widen.of(&self.normalised(&x, &layer.norms[1]))));
        }
        let logits = self.embeddings.dot(self.normalised(&x.row(-1), &self.norm));
        logits.check().map(|()| logits)
    }

    fn width(&self) -> usize {
        self.positions.shape()[1]
    }

    fn normalised(&self, x: &Array<f32>, Affine { weight, bias }: &Affine) -> Array<f32> {
        let scale = (x.var_axis(Keep(-1), 0) + self.config.layer_norm_epsilon).rsqrt();
        (x - x.mean_axis(Keep(-1))) * scale * weight + bias
    }
}

impl Affine {
    fn of(&self, x: &Array<f32>) -> Array<f32> {
        x.dot(&self.weight) + &self.bias
    }
}

fn gelu(x: &Array<f32>) -> Array<f32> {
    x * 0.5 * (((x + x * x * x * 0.044715) * std::f32::consts::FRAC_2_PI.sqrt()).tanh() + 1.0)
}
