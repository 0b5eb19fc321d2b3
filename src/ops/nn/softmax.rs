//! Sums of exponentials. Each subtracts the greatest element first, so that nothing overflows.

use crate::array::{Array, Composite, Real};
use crate::ops::{Axes, Keep};
use crate::tree::ReducedAxes;

/// `exp(x)`, divided by its sum over `axes`. Halves are rounded once, at the end.
///
/// ```
/// # use ndexpr::{nn, prelude::*};
/// let x = Array::from_slice(&Device::cpu(), [3], &[1e30_f32, f32::NEG_INFINITY, 1e30])?;
/// assert_eq!(nn::softmax(&x, 0).to_vec()?, [0.5, 0.0, 0.5]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn softmax<T: Real>(x: &Array<T>, axes: impl Axes) -> Array<T> {
    Composite::new("softmax", &[&x.untyped]).array(|_, shape| Ok(x.softmax(axes.resolve(shape)?)))
}

/// The logarithm of [`softmax`], which stays finite where that underflows to 0.
#[must_use]
#[track_caller]
pub fn log_softmax<T: Real>(x: &Array<T>, axes: impl Axes) -> Array<T> {
    Composite::new("log_softmax", &[&x.untyped])
        .array(|_, shape| Ok(x.log_softmax(axes.resolve(shape)?)))
}

/// The logarithm of the sum of `exp(x)` over `axes`. It is -inf for no elements.
///
/// ```
/// # use ndexpr::{nn, prelude::*};
/// let x = Array::from_slice(&Device::cpu(), [2, 2], &[-1000.0, -2000.0, 0.0, 0.0])?;
/// assert_eq!(nn::logsumexp(&x, 1).to_vec()?, [-1000.0, 2_f64.ln()]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn logsumexp<T: Real>(x: &Array<T>, axes: impl Axes) -> Array<T> {
    Composite::new("logsumexp", &[&x.untyped])
        .array(|_, shape| Ok(x.logsumexp(axes.resolve(shape)?)))
}

impl<T: Real> Array<T> {
    fn softmax(&self, axes: ReducedAxes) -> Self {
        if T::DTYPE.is_half() {
            return self.cast::<f32>().softmax(axes).cast();
        }
        let powers = self.below_greatest(axes).exp();
        &powers / powers.sum_axis(Keep(axes))
    }

    fn log_softmax(&self, axes: ReducedAxes) -> Self {
        if T::DTYPE.is_half() {
            return self.cast::<f32>().log_softmax(axes).cast();
        }
        let exponents = self.below_greatest(axes);
        &exponents - exponents.exp().sum_axis(Keep(axes)).ln()
    }

    fn logsumexp(&self, axes: ReducedAxes) -> Self {
        if T::DTYPE.is_half() {
            return self.cast::<f32>().logsumexp(axes).cast();
        } else if self.is_empty() {
            return self.sum_axis(axes).ln();
        }
        // Subtracting an infinity from itself would give NaN.
        let greatest = self.max_axis(Keep(axes)).clamp(T::min_value(), T::max_value());
        let sum = (self - &greatest).exp().sum_axis(axes);
        sum.ln() + greatest.reshape(sum.shape())
    }

    fn below_greatest(&self, axes: ReducedAxes) -> Self {
        if self.is_empty() { self.clone() } else { self - self.max_axis(Keep(axes)) }
    }
}
