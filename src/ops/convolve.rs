//! Filters, which are sums of products over sliding windows.

use std::borrow::Borrow;

use crate::array::{Array, Composite, IntoArgument, Numeric};
use crate::error::{Call, Result, error};
use crate::ir::Op;

/// Which results [`convolve`](Array::convolve) and [`correlate`](Array::correlate) give, along an axis of `n`
/// elements with `k` weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// All `n + k - 1` at which the two overlap.
    Full,
    /// The middle `n` of those.
    Same,
    /// Those at which the smaller lies wholly within the larger.
    Valid,
}

impl<T: Numeric> Array<T> {
    /// The convolution with `weights` over as many of the last axes as those have, as in `scipy.signal`. The array is
    /// zero beyond its edges. Each result is a direct sum, as in [`dot`](Self::dot). None of those axes may be empty.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let (x, weights) = (Array::from_slice(&Device::cpu(), [3], &[1, 2, 3])?, Array::from_slice(&Device::cpu(), [2], &[1, 10])?);
    /// assert_eq!(x.convolve(&weights, Mode::Full).to_vec()?, [1, 12, 23, 30]);
    /// assert_eq!(x.correlate(&weights, Mode::Valid).to_vec()?, [21, 32]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn convolve(&self, weights: impl Borrow<Self>, mode: Mode) -> Self {
        let weights = weights.borrow();
        Composite::new("convolve", &[&self.untyped, &weights.untyped])
            .array(|call, _| self.convolved(call, weights, mode))
    }

    /// As [`convolve`](Self::convolve), with the weights reversed, and conjugated if they are complex.
    #[must_use]
    #[track_caller]
    pub fn correlate(&self, weights: impl Borrow<Self>, mode: Mode) -> Self {
        let weights = weights.borrow();
        Composite::new("correlate", &[&self.untyped, &weights.untyped]).array(|call, _| {
            let mut weights = weights.flip_last(weights.ndim());
            if T::DTYPE.is_complex() {
                weights = Self::apply(Op::Conj, [weights.into_argument()]);
            }
            self.convolved(call, &weights, mode)
        })
    }

    fn flip_last(&self, count: usize) -> Self {
        self.flip(&Vec::from_iter(self.ndim() - count..self.ndim())[..])
    }

    fn convolved(&self, call: Call, weights: &Self, mode: Mode) -> Result<Self> {
        let (shape, others) = (self.try_shape()?, weights.try_shape()?);
        let refusal = |cause| error!(Shape, "shape {shape} and weights of shape {others} {cause}");
        let batch_rank = shape.len().checked_sub(others.len());
        let (batch, own) = shape.split_at(
            batch_rank.ok_or_else(|| refusal("do not fit, since the weights have more axes"))?,
        );
        let lengths = || own.iter().copied().zip(others.iter().copied());
        let is_smaller = lengths().any(|(n, k)| n < k);
        let is_within = is_smaller && lengths().all(|(n, k)| n <= k);
        if lengths().any(|(n, k)| n.min(k) == 0) {
            return Err(refusal("must not be empty along the weights' axes"));
        } else if mode == Mode::Valid && is_smaller && !is_within {
            return Err(refusal("have no valid results, since neither lies within the other"));
        } else if others.is_empty() {
            return Ok(self * weights);
        }
        // The two commute, and it takes the least work to slide the smaller along the larger.
        let (larger, smaller, window) = match is_within {
            true => {
                let apart = self.reshape([batch, &vec![1; own.len()], own].concat());
                (weights.broadcast([batch, others].concat()), apart, own)
            }
            false => (self.clone(), weights.clone(), &others[..]),
        };
        let (mut reached, mut widths) = (larger, vec![(0, 0); batch.len()]);
        for (axis, ((n, k), length)) in (batch.len()..).zip(lengths().zip(window)) {
            // These are among the full results, of which the one at `i` reads the `length` elements up to `i`.
            let (first, count) = match mode {
                Mode::Full => (0, n + k - 1),
                Mode::Same => ((k - 1) / 2, n),
                Mode::Valid => (n.min(k) - 1, n.abs_diff(k) + 1),
            };
            let (end, all) = (first + count, n + k - length);
            reached = reached.slice_axis(axis, first.saturating_sub(length - 1)..end.min(all));
            widths.push(((length - 1).saturating_sub(first), end.saturating_sub(all)));
        }
        let padded = reached.pad(widths, T::default());
        let axes = Vec::from_iter(-(window.len() as i128)..0);
        padded.windows(window).sum_of_products(call, &smaller.flip_last(window.len()), &axes)
    }
}
