//! A layer of filters, as a product of windows and weights.

use ndarray::Slice;

use crate::array::{Array, Composite, Numeric};
use crate::error::error;
use crate::ops::matmul::zeros;
use crate::tree::View;

/// Correlates images `x` of shape `[n, height, width, channels]` with `weights` of shape
/// `[window height, window width, channels, filters]`, and gives `[n, rows, columns, filters]`.
///
/// `stride` and `padding` are for the height and then the width. The padding is zeros, on both
/// sides. Each result is a sum as in [`dot`](Array::dot).
///
/// ```
/// # use ndexpr::{nn, prelude::*};
/// let x = Array::<f32>::arange(&Device::cpu(), 9).reshape([1, 3, 3, 1]);
/// let sums = nn::conv2d(&x, &Array::ones(x.device(), [3, 3, 1, 1]), [2, 2], [1, 1]);
/// assert_eq!(sums.to_vec()?, [8.0, 12.0, 20.0, 24.0]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn conv2d<T: Numeric>(
    x: &Array<T>,
    weights: &Array<T>,
    stride: [usize; 2],
    padding: [usize; 2],
) -> Array<T> {
    Composite::new("conv2d", &[&x.untyped, &weights.untyped]).array(|call, shape| {
        let others = weights.try_shape()?;
        let refusal = |cause| error!(Shape, "shape {shape} and weights of shape {others} {cause}");
        let (&[n, _, _, channels], &[height, width, own_channels, filters]) =
            (&shape[..], &others[..])
        else {
            return Err(refusal("do not both have four axes"));
        };
        if channels != own_channels {
            return Err(refusal("differ in their channels"));
        } else if stride.contains(&0) {
            return Err(error!(InvalidArgument, "the stride {stride:?} has a 0"));
        }
        let padded = View::pad(shape, &[0, padding[0], padding[1], 0].map(|own| (own, own)))?.shape;
        let sides = &padded[1..3];
        if !(1..=sides[0]).contains(&height) || !(1..=sides[1]).contains(&width) {
            return Err(refusal("have a window that is empty, or larger than a padded image"));
        }
        let [rows, columns] = [0, 1].map(|axis| (sides[axis] - others[axis]) / stride[axis] + 1);
        let (results, depth) = ([n, rows, columns, filters], height * width * channels);
        if channels == 0 {
            let operands = [x.untyped.value()?, weights.untyped.value()?];
            return Ok(Array::new(zeros(call, T::DTYPE, &operands, &results)?.into()));
        }
        // Each row of a window is one run of elements, which is quick to copy even with few channels.
        let lines = x.reshape([n, shape[1], shape[2] * channels]);
        let widths = [0, padding[0], padding[1] * channels].map(|own| (own, own));
        let every = |step: usize| Slice::from(..).step_by(step as isize);
        let windows = (lines.pad(widths, T::default()).windows([height, width * channels]))
            .slice_axis(1, every(stride[0].min(sides[0])))
            .slice_axis(2, every(stride[1].min(sides[1]) * channels));
        let windows = windows.reshape([n * rows * columns, depth]);
        Ok(windows.dot(weights.reshape([depth, filters])).reshape(results))
    })
}
