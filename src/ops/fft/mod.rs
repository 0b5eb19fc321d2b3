//! Fourier, cosine and sine transforms of any length, along any axes. Their scaling is NumPy's and SciPy's.
//!
//! Element-wise work and views before a transform, and element-wise work after it, run within its kernels.
//!
//! ```
//! # use ndexpr::{fft, prelude::*};
//! let x = Array::from_slice(&Device::cpu(), [4], &[4.0_f32, 2.0, 2.0, 0.0])?;
//! let is_low = fft::rfftfreq::<f32>(x.device(), 4, 1.0).less(0.3);
//! let smooth = fft::irfft(&fft::rfft(&x, 0).scale(is_low.cast::<f32>()), 0, 4);
//! assert_eq!(smooth.to_vec()?, [3.0, 3.0, 1.0, 1.0]);
//! # Ok::<(), ndexpr::Error>(())
//! ```

mod along;
mod frequencies;
mod roots;
mod trigonometric;

use num_complex::Complex;

use super::matmul::zeros;
use crate::array::{Array, ComplexPart, Composite, Element};
use crate::error::{Call, Result, error};
use crate::ir::Shape;
use crate::ops::Axes;
use along::Along;
pub use frequencies::{fftfreq, fftshift, ifftshift, next_fast_len, rfftfreq};
pub use trigonometric::{Kind, dct, dst, idct, idst};

/// The longest transform. The integers from which its twiddles are found are exact in an `f64`.
const MAX_LENGTH: usize = 1 << 40;

/// The discrete Fourier transform along each of `axes`: `Σ z[j] · exp(-2πi · jk / n)`.
///
/// ```
/// # use ndexpr::{fft, num_complex::Complex, prelude::*};
/// let z = Array::<Complex<f32>>::ones(&Device::cpu(), [2, 3]);
/// assert_eq!(fft::fft(&z, [0, 1]).re().to_vec()?, [6.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn fft<R: ComplexPart>(z: &Array<Complex<R>>, axes: impl Axes) -> Array<Complex<R>> {
    each_axis("fft", z, &axes, |along, z| along.complex(z, false))
}

/// The inverse of [`fft`]: `Σ z[k] · exp(2πi · jk / n) / n`.
#[must_use]
#[track_caller]
pub fn ifft<R: ComplexPart>(z: &Array<Complex<R>>, axes: impl Axes) -> Array<Complex<R>> {
    each_axis("ifft", z, &axes, |along, z| along.complex(z, true))
}

/// As [`fft`], of real numbers. The last of `axes` keeps only its first `n / 2 + 1` coefficients, since the others
/// follow from those.
#[must_use]
#[track_caller]
pub fn rfft<R: ComplexPart>(x: &Array<R>, axes: impl Axes) -> Array<Complex<R>> {
    Composite::checking("rfft", &[&x.untyped]).array(|call, shape| {
        let (last, others) = last_and_others(&axes, shape)?;
        let halved = Along::new(call, shape, last)?.of_real(x)?;
        others
            .into_iter()
            .try_fold(halved, |z, axis| Along::new(call, z.try_shape()?, axis)?.complex(&z, false))
    })
}

/// The inverse of [`rfft`]. The last of `axes` gets `last_length` elements, from its first `last_length / 2 + 1`
/// coefficients. Any that it lacks are zero. An imaginary part that no real numbers could give is ignored.
#[must_use]
#[track_caller]
pub fn irfft<R: ComplexPart>(
    z: &Array<Complex<R>>,
    axes: impl Axes,
    last_length: usize,
) -> Array<R> {
    Composite::checking("irfft", &[&z.untyped]).array(|call, shape| {
        let (last, others) = last_and_others(&axes, shape)?;
        Along::new(call, shape, last)?;
        let mut lengths = shape.to_vec();
        lengths[last] = last_length;
        let along = Along::new(call, &Shape::new(&lengths)?.countable()?, last)?;
        let z = resized(z, last, last_length / 2 + 1);
        let z = others
            .into_iter()
            .try_fold(z, |z, axis| Along::new(call, z.try_shape()?, axis)?.complex(&z, true));
        along.to_real(&z?)
    })
}

/// Applies a transform that keeps the shape along each axis.
#[track_caller]
fn each_axis<T: Element>(
    operation: &'static str,
    array: &Array<T>,
    axes: &impl Axes,
    transform: impl Fn(Along, &Array<T>) -> Result<Array<T>>,
) -> Array<T> {
    Composite::checking(operation, &[&array.untyped]).array(|call, shape| {
        listed(axes, shape)?
            .into_iter()
            .try_fold(array.clone(), |own, axis| transform(Along::new(call, shape, axis)?, &own))
    })
}

/// The axes, from the last of the shape to the first.
fn listed(axes: &impl Axes, shape: &Shape) -> Result<Vec<usize>> {
    let axes = axes.resolve(shape)?;
    Ok((0..shape.len()).rev().filter(|&axis| axes.contains(axis)).collect())
}

/// The axis that was named last, and the rest.
fn last_and_others(axes: &impl Axes, shape: &Shape) -> Result<(usize, Vec<usize>)> {
    let mut others = listed(axes, shape)?;
    let last = axes
        .last_named()
        .ok_or_else(|| error!(InvalidArgument, "a real transform needs an axis"))?;
    let last = shape.axis(last)?;
    others.retain(|&axis| axis != last);
    Ok((last, others))
}

/// The array, cut short or padded with zeros along one axis.
fn resized<T: Element>(array: &Array<T>, axis: usize, length: usize) -> Array<T> {
    let Some(more) = length.checked_sub(array.shape()[axis]).filter(|&more| more > 0) else {
        return array.slice_axis(axis, ..length);
    };
    let widths =
        Vec::from_iter((0..array.ndim()).map(|own| (0, if own == axis { more } else { 0 })));
    array.pad(widths, T::default())
}

/// An array with no elements, which has any bad index that `source` does.
fn empty<T: Element, S: Element>(
    call: Call,
    source: &Array<S>,
    shape: &[usize],
) -> Result<Array<T>> {
    Ok(Array::new(zeros(call, T::DTYPE, &[source.untyped.value()?], shape)?.into()))
}
