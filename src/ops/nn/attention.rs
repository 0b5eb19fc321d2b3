//! Scaled dot-product attention: checks its operands, and brings them into the form that its kernel takes.

use std::sync::Arc;

use crate::array::{Array, Composite, Element, Real, Untyped};
use crate::backend::cpu::AttentionProgram;
use crate::device::Engine;
use crate::error::{Call, Result, error};
use crate::exec::AttentionCall;
use crate::ir::Shape;
use crate::ir::attention::{AttentionKernel, AttentionSizes, ROW_ALIGNMENT};
use crate::lazy;
use crate::ops::Keep;
use crate::ops::matmul::zeros;
use crate::schedule::AttentionSchedule;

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

/// `softmax(q · kᵀ / sqrt(width)) · v`. A query that sees no key gives zeros. No table of scores is stored.
///
/// `q` is `[.., queries, width]`, `k` is `[.., keys, width]` and `v` is `[.., keys, value width]`. The
/// leading axes broadcast, except that the last of them may have a multiple of the keys' heads in
/// `q`: consecutive heads then share one head of `k` and `v`. Halves are summed in `f32`.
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
    Composite::checking("attention", &operands).array(|call, _| {
        let attention = Attention::new([q, k, v], mask)?;
        match T::DTYPE.is_half() {
            true => attention.results::<f32>(call),
            false => attention.results::<T>(call),
        }
    })
}

/// Checked operands.
struct Attention<'a, T: Real> {
    operands: [&'a Array<T>; 3],
    mask: Mask<'a, T>,
    /// The leading axes of the result, of which the last has the heads.
    batch: Shape,
    sizes: AttentionSizes,
}

impl<'a, T: Real> Attention<'a, T> {
    fn new(operands @ [q, k, v]: [&'a Array<T>; 3], mask: Mask<'a, T>) -> Result<Self> {
        let [of_q, of_k, of_v] = [q.try_shape()?, k.try_shape()?, v.try_shape()?];
        let refusal = |cause| error!(Shape, "shapes {of_q}, {of_k} and {of_v} {cause}");
        let (
            &[ref q_batch @ .., queries, width],
            &[ref k_batch @ .., keys, key_width],
            &[ref v_batch @ .., values, value_width],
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
        let mut shared = joint(k_batch, v_batch)?.to_vec();
        let [own_heads, key_heads] = [q_batch, &shared].map(|own| own.last().copied().unwrap_or(1));
        let sharing = match own_heads > key_heads && own_heads.is_multiple_of(key_heads) {
            true => own_heads / key_heads,
            false => 1,
        };
        if let Some(heads) = shared.last_mut() {
            *heads *= sharing;
        }
        let batch = joint(q_batch, &shared)?;
        let of_scores = [&batch[..], &[queries, keys]].concat();
        match mask {
            Mask::None | Mask::Causal => {}
            Mask::Where(is_seen) => is_seen.broadcast(of_scores).check()?,
            Mask::Bias(bias) => bias.broadcast(of_scores).check()?,
        }
        let sizes = AttentionSizes {
            batches: batch.iter().rev().skip(1).product(),
            heads: batch.last().map_or(1, |all| all / sharing),
            sharing,
            queries,
            keys,
            width,
            value_width,
            split_count: 1,
            is_causal: matches!(mask, Mask::Causal),
            scale: (width.max(1) as f64).sqrt().recip(),
        };
        Ok(Self { operands, mask, batch, sizes })
    }

    /// `W` is the type of the sums.
    fn results<W: Real>(&self, call: Call) -> Result<Array<T>> {
        let (device, mut sizes) = (*self.operands[0].device(), self.sizes);
        let shape = Shape::new(&[&self.batch[..], &[sizes.queries, sizes.value_width]].concat())?;
        let shape = shape.countable()?;
        if shape.count() == 0 || sizes.keys == 0 {
            return Ok(Array::new(
                zeros(call, T::DTYPE, &[self.operands[0].untyped.value()?], &shape)?.into(),
            ));
        }
        let is_on_cpu = matches!(device.engine(), Engine::Cpu(_));
        let grain = if is_on_cpu { 1 } else { ROW_ALIGNMENT / T::DTYPE.size() };
        let [q, k, v] = self.operands.map(|own| {
            let width = own.shape()[own.ndim() - 1];
            let padding = [0, 0, 0, 0, width.max(1).next_multiple_of(grain) - width];
            let arranged = self.arranged(own);
            if padding[4] == 0 {
                arranged
            } else {
                arranged.pad(padding.map(|after| (0, after)), T::zero())
            }
        });
        (sizes.width, sizes.value_width) = (q.try_shape()?[4], v.try_shape()?[4]);
        sizes.split_count = match is_on_cpu {
            true => AttentionProgram::split_count(&sizes),
            false => AttentionSchedule::choose(T::DTYPE, &sizes, device.limits())
                .map_or(1, |schedule| schedule.split_count(&sizes, device.limits())),
        };
        let mut inputs = vec![q.untyped, k.untyped, v.untyped];
        inputs.extend(self.masking().into_iter().flatten());

        let mut outputs = launch(call, sizes, &inputs)?.into_iter();
        let mut output = || outputs.next().expect("the kernel has this output");
        let results = match sizes.split_count {
            1 => Array::new(output()),
            _ => self.merged::<W>([(); 3].map(|()| Array::new(output()))).cast(),
        };
        let rows = results.reshape([shape.count() / self.sizes.value_width, sizes.value_width]);
        Ok(rows.slice_axis(1, ..self.sizes.value_width).reshape(&shape[..]))
    }

    /// An operand or a mask, with the kernel's five axes. It is broadcast only within the first of those.
    fn arranged<M: Element>(&self, array: &Array<M>) -> Array<M> {
        let AttentionSizes { batches, heads, sharing, .. } = self.sizes;
        let mut shape =
            [&vec![1; self.batch.len().max(1) + 2 - array.ndim()], array.shape()].concat();
        let (leading, &mut [own_heads, rows, columns]) =
            shape.split_last_chunk_mut().expect("it has three axes");
        let varies = leading.iter().any(|&own| own > 1);
        if varies {
            leading.copy_from_slice(&self.batch[..leading.len()]);
        }
        let sharing = if own_heads > heads { sharing } else { 1 };
        let arranged =
            [if varies { batches } else { 1 }, own_heads / sharing, sharing, rows, columns];
        array.broadcast(shape).reshape(arranged)
    }

    /// The mask, and for each of its rows the first key that it shows, and one past the last.
    fn masking(&self) -> Option<[Untyped; 3]> {
        let (mask, is_seen) = match self.mask {
            Mask::None | Mask::Causal => return None,
            Mask::Where(is_seen) => (self.arranged(is_seen).untyped, self.arranged(is_seen)),
            Mask::Bias(bias) => {
                (self.arranged(bias).untyped, self.arranged(bias).not_equal(T::neg_infinity()))
            }
        };
        let keys = Array::<u32>::arange(is_seen.device(), self.sizes.keys);
        let starts = is_seen.select(&keys, self.sizes.keys as u32).min_axis(Keep(-1));
        let ends = is_seen.select(keys + 1, 0).max_axis(Keep(-1));
        Some([mask, starts.untyped, ends.untyped])
    }

    /// The results from each split's sums, greatest score and total. The splits lie along the second axis.
    fn merged<W: Real>(&self, [sums, maxima, totals]: [Array<W>; 3]) -> Array<W> {
        let scale = if matches!(self.mask, Mask::Bias(_)) { 1.0 } else { self.sizes.scale };
        let weights = ((&maxima - maxima.max_axis(Keep(1)).maximum(W::min_value())) * scale).exp();
        // The total is 0 for a row that sees no key, and far from 0 for any other.
        let total = (&weights * totals).sum_axis(Keep(1)).maximum(W::min_positive_value());
        (sums * (weights / total)).sum_axis(1)
    }
}

/// The pending outputs of the kernel, each of shape `[rows, splits, value width or 1]`.
fn launch(call: Call, sizes: AttentionSizes, inputs: &[Untyped]) -> Result<Vec<Untyped>> {
    let inputs: Vec<_> = inputs.iter().map(Untyped::value).collect::<Result<_>>()?;
    let (device, mask) = (inputs[0].device, inputs.get(3).map(|own| own.dtype));
    let kernel = AttentionKernel { dtype: inputs[0].dtype, mask, is_split: sizes.split_count > 1 };
    let widths =
        if kernel.is_split { &[sizes.value_width, 1, 1][..] } else { &[sizes.value_width] };
    let rows = sizes.matrix_count() * sizes.row_count();
    let outputs = Vec::from_iter(
        widths.iter().map(|&width| (kernel.result_type(), [rows, sizes.split_count, width])),
    );
    let shapes = inputs.iter().map(|own| std::array::from_fn(|axis| own.shape[axis])).collect();
    let callee = Arc::new(AttentionCall { device, kernel, sizes, shapes });
    let outputs = lazy::call_giving(call, callee, &inputs, outputs)?;
    Ok(outputs.into_iter().map(Untyped::from).collect())
}
