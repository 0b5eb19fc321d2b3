//! Scaled dot-product attention, for a block of queries at a time.

use std::ops::Range;

use crate::array::{Array, Composite, Element, Real, eval};
use crate::error::{ErrorKind, Result, error};
use crate::ir::Shape;
use crate::ops::{Keep, einsum};

/// About how many scores a block of queries has.
const SCORES_IN_BLOCK: usize = 1 << 22;

/// Fewer queries than this would reuse each key too seldom for a matmul to be quick.
const MIN_QUERIES_IN_BLOCK: usize = 64;

/// Which keys each query of [`attention`] sees. An array broadcasts to `[.., queries, keys]`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Mask<'a, T: Real> {
    /// All of them.
    None,
    /// The last query sees every key, and each earlier one sees one key fewer.
    Causal,
    /// Those where the array is true.
    Where(&'a Array<bool>),
    /// All of them, with the array added to the scaled scores. A bias of -inf hides a key.
    Bias(&'a Array<T>),
}

/// `softmax(q · kᵀ / sqrt(width)) · v`. A query that sees no key gives zeros. If there are millions of
/// scores, the call stores its operands and runs a block of queries at a time, to save memory.
///
/// `q` is `[.., queries, width]`, `k` is `[.., keys, width]` and `v` is `[.., keys, value width]`. The
/// leading axes broadcast, except that the last of them may have a multiple of the keys' heads in
/// `q`: consecutive heads then share one head of `k` and `v`. Halves are rounded once, at the end.
///
/// ```
/// # use ndexpr::{nn, prelude::*};
/// let v = Array::from_slice(&Device::cpu(), [4, 1], &[1.0_f32, 2.0, 3.0, 6.0])?;
/// let (q, k) = (Array::zeros(v.device(), [2, 8]), Array::zeros(v.device(), [4, 8]));
/// assert_eq!(nn::attention(&q, &k, &v, nn::Mask::Causal).to_vec()?, [2.0, 3.0]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn attention<T: Real>(q: &Array<T>, k: &Array<T>, v: &Array<T>, mask: Mask<'_, T>) -> Array<T> {
    let mut operands = vec![&q.untyped, &k.untyped, &v.untyped];
    match mask {
        Mask::None | Mask::Causal => {}
        Mask::Where(is_seen) => operands.push(&is_seen.untyped),
        Mask::Bias(bias) => operands.push(&bias.untyped),
    }
    Composite::new("attention", &operands).array(|_, _| match T::DTYPE.is_half() {
        true => Attention::new([q, k, v], mask)?.results::<f32>(),
        false => Attention::new([q, k, v], mask)?.results::<T>(),
    })
}

/// Checked operands, in which the heads that share their keys have an axis of their own.
struct Attention<'a, T: Real> {
    /// `[.., sharing heads, queries, width]`
    q: Array<T>,
    k: &'a Array<T>,
    v: &'a Array<T>,
    mask: Mask<'a, T>,
    /// The leading axes of the result.
    batch: Shape,
    /// The same, with the last split into the keys' heads and the heads that share each.
    split_batch: Vec<usize>,
    queries: usize,
    keys: usize,
}

impl<'a, T: Real> Attention<'a, T> {
    fn new([q, k, v]: [&'a Array<T>; 3], mask: Mask<'a, T>) -> Result<Self> {
        let [of_q, of_k, of_v] = [q.try_shape()?, k.try_shape()?, v.try_shape()?];
        let refusal = |cause| error!(Shape, "shapes {of_q}, {of_k} and {of_v} {cause}");
        let (
            &[ref q_batch @ .., queries, width],
            &[ref k_batch @ .., keys, key_width],
            &[ref v_batch @ .., values, _],
        ) = (&of_q[..], &of_k[..], &of_v[..])
        else {
            return Err(refusal("do not all have two axes"));
        };
        if width != key_width {
            return Err(refusal("have queries and keys of different widths"));
        } else if keys != values {
            return Err(refusal("do not have one value for each key"));
        }
        let joint = |own: &[usize], other: &[usize]| {
            let joint = Shape::new(own)?.broadcast(&Shape::new(other)?);
            joint.ok_or_else(|| refusal("have leading axes that do not broadcast"))?.countable()
        };
        let shared = joint(k_batch, v_batch)?;
        let [heads, key_heads] = [q_batch, &shared].map(|own| own.last().copied().unwrap_or(1));
        let sharing = match heads > key_heads && heads.is_multiple_of(key_heads) {
            true => heads / key_heads,
            false => 1,
        };
        let [mut q_split, mut shared] = [q_batch, &shared].map(<[usize]>::to_vec);
        if let Some(heads) = q_split.last_mut() {
            *heads /= sharing;
        }
        let split_batch = [&joint(&q_split, &shared)?[..], &[sharing]].concat();
        if let Some(heads) = shared.last_mut() {
            *heads *= sharing;
        }
        let q = q.reshape([&q_split[..], &[sharing, queries, width]].concat());
        Ok(Self { q, k, v, mask, batch: joint(q_batch, &shared)?, split_batch, queries, keys })
    }

    /// `W` is the type to work in.
    fn results<W: Real>(&self) -> Result<Array<T>> {
        let scores = self.batch.count().saturating_mul(self.keys);
        let step =
            SCORES_IN_BLOCK.checked_div(scores).unwrap_or(self.queries).max(MIN_QUERIES_IN_BLOCK);
        let operands = [&self.q, self.k, self.v].map(Array::cast::<W>);
        let block = |first: usize| {
            let block = self.block(&operands, first..self.queries.min(first + step))?;
            // One plan for all the blocks would hold all their scores at once. A bad index stays
            // pending, so that its error names the `take` and not this call.
            if self.queries > step
                && let Err(error) = eval(&operands[..]).and_then(|()| eval(&block))
                && error.kind() != ErrorKind::OutOfRange
            {
                return Err(error);
            }
            Ok(block)
        };
        let blocks = (0..self.queries.max(1)).step_by(step).map(block);
        let results = Array::concatenate(-2, &blocks.collect::<Result<Vec<_>>>()?);
        let sides = [self.queries, self.v.shape()[self.v.ndim() - 1]];
        Ok(results.reshape([&self.batch[..], &sides].concat()))
    }

    fn block<W: Real>(&self, [q, k, v]: &[Array<W>; 3], queries: Range<usize>) -> Result<Array<T>> {
        let seen = match self.mask {
            Mask::Causal => self.keys.saturating_sub(self.queries - queries.end),
            _ => self.keys,
        };
        let (q, [k, v]) =
            (q.slice_axis(-2, queries.clone()), [k, v].map(|own| own.slice_axis(-2, ..seen)));
        let width = k.shape()[k.ndim() - 1].max(1) as f64;
        let scores = einsum("...hqd,...kd->...hqk", &[q, k]) * width.sqrt().recip();
        let scores = match self.mask {
            Mask::None => scores,
            Mask::Causal => {
                let is_seen = Array::<bool>::ones(v.device(), [queries.len(), seen]);
                is_seen.tril(seen as i64 - queries.len() as i64).select(scores, W::neg_infinity())
            }
            Mask::Where(is_seen) => self.part(is_seen, queries).select(scores, W::neg_infinity()),
            Mask::Bias(bias) => scores + self.part(bias, queries).cast::<W>(),
        };
        scores.check()?;
        let weights = if seen == 0 { scores } else { softmax_or_zeros(&scores) };
        Ok(einsum("...hqk,...kd->...hqd", &[weights, v]).cast())
    }

    /// What a mask has for the scores of these queries.
    fn part<M: Element>(&self, mask: &Array<M>, queries: Range<usize>) -> Array<M> {
        let with_sides = |batch: &[usize]| [batch, &[self.queries, self.keys]].concat();
        let whole = mask.broadcast(with_sides(&self.batch)).reshape(with_sides(&self.split_batch));
        whole.slice_axis(-2, queries)
    }
}

/// The softmax of each row, or zeros for a row that is all -inf.
fn softmax_or_zeros<T: Real>(scores: &Array<T>) -> Array<T> {
    let powers = (scores - scores.max_axis(Keep(-1)).maximum(T::min_value())).exp();
    // In any other row, the greatest power is 1.
    &powers / powers.sum_axis(Keep(-1)).maximum(T::one())
}
