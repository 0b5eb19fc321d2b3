//! Sliding windows, and the edges that keep them within an array.

use crate::array::{Array, Composite, Element};
use crate::error::{Result, error};
use crate::tree::View;

/// What [`pad_with`](Array::pad_with) puts around `a b c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    /// `c b | a b c | b a`
    Reflect,
    /// `b a | a b c | c b`
    Symmetric,
    /// `b c | a b c | a b`
    Wrap,
    /// `a a | a b c | c c`, which NumPy calls `edge`.
    Nearest,
}

impl<T: Element> Array<T> {
    /// Every window of these `lengths` over the last axes, which the window's own axes follow in the result.
    /// It is a view, so a reduction over those axes copies nothing. A length must be from 1 to that of its axis.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let x = Array::<f32>::from_slice(&Device::cpu(), [4], &[1.0, 3.0, 2.0, 6.0])?;
    /// assert_eq!(x.windows([3]).shape(), [2, 3]);
    /// assert_eq!(x.windows([2]).mean_axis(-1).to_vec()?, [2.0, 2.5, 4.0]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn windows(&self, lengths: impl AsRef<[usize]>) -> Self {
        self.view("windows", |shape| View::windows(shape, lengths.as_ref()))
    }

    /// As [`pad`](Self::pad), but continues the array with its own elements, however far. An empty axis can't be padded.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let x = Array::<i32>::arange(&Device::cpu(), 3);
    /// assert_eq!(x.pad_with([(2, 1)], Edge::Reflect).to_vec()?, [2, 1, 0, 1, 2, 1]);
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn pad_with(&self, widths: impl AsRef<[(usize, usize)]>, edge: Edge) -> Self {
        Composite::new("pad_with", &[&self.untyped]).array(|call, shape| {
            let (widths, mut padded) = (widths.as_ref(), self.clone());
            let lengths = View::pad(shape, widths)?.shape;
            for (axis, &(before, _)) in widths.iter().enumerate() {
                let (own, length) = (shape[axis], lengths[axis]);
                padded = match edge {
                    _ if own == length => padded,
                    _ if own == 0 => {
                        return Err(error!(
                            Shape,
                            "axis {axis} of shape {shape} has nothing to pad with"
                        ));
                    }
                    Edge::Wrap => padded.cycled(axis, before, length)?,
                    _ => {
                        let indices = self.indices_for(edge, own, before, length)?;
                        padded.take_as(call, axis as i128, &indices.known_below(own))
                    }
                };
            }
            Ok(padded)
        })
    }

    /// The indices that pad an axis of so many elements of its `own` to this `length`, with some `before` them.
    fn indices_for(
        &self,
        edge: Edge,
        own: usize,
        before: usize,
        length: usize,
    ) -> Result<Array<i64>> {
        let (device, last) = (self.device(), own as i64 - 1);
        if edge == Edge::Nearest || own == 1 {
            return Ok((Array::arange(device, length) - before as i64).clamp(0, last));
        }
        // The indices rise and then fall again, over and over.
        let repeats_ends = edge == Edge::Symmetric;
        let period = own.saturating_mul(2) - if repeats_ends { 0 } else { 2 };
        let phase = Array::<i64>::arange(device, period).cycled(0, before, length)?;
        Ok(phase.minimum(period as i64 - i64::from(repeats_ends) - &phase))
    }

    /// Copies of the array along `axis` up to this `length`, with so many elements `before` the start of one.
    fn cycled(&self, axis: usize, before: usize, length: usize) -> Result<Self> {
        let (shape, mut counts) = (self.try_shape()?, vec![1; self.ndim()]);
        let first = (shape[axis] - before % shape[axis]) % shape[axis];
        let end = first.saturating_add(length);
        counts[axis] = end.div_ceil(shape[axis]);
        Ok(self.tile(counts).slice_axis(axis, first..end))
    }
}
