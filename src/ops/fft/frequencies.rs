//! Where each frequency lies in a transform, and which lengths are quick.

use std::iter;

use super::listed;
use crate::array::{Array, Composite, Element, Real, Untyped};
use crate::device::Device;
use crate::error::{Call, error};
use crate::ops::Axes;

/// The frequency of each coefficient of [`fft`](super::fft), for `n` samples that are `spacing` apart.
///
/// ```
/// # use ndexpr::{fft, prelude::*};
/// assert_eq!(fft::fftfreq::<f64>(&Device::cpu(), 4, 0.5).to_vec()?, [0.0, 0.5, -1.0, -0.5]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn fftfreq<T: Real>(device: &Device, n: usize, spacing: f64) -> Array<T> {
    frequencies("fftfreq", device, [n, n, n.div_ceil(2)], spacing)
}

/// The same for [`rfft`](super::rfft), which has no negative frequencies.
#[must_use]
#[track_caller]
pub fn rfftfreq<T: Real>(device: &Device, n: usize, spacing: f64) -> Array<T> {
    frequencies("rfftfreq", device, [n, n / 2 + 1, n / 2 + 1], spacing)
}

/// So many frequencies, of which the first `rising` count up from 0.
#[track_caller]
fn frequencies<T: Real>(
    operation: &'static str,
    device: &Device,
    [n, count, rising]: [usize; 3],
    spacing: f64,
) -> Array<T> {
    let call = Call::to(operation);
    Array::new(Untyped::carrying(call, *device, || {
        if n == 0 || spacing == 0.0 {
            return Err(error!(
                InvalidArgument,
                "{n} samples that are {spacing} apart have no frequencies"
            ));
        }
        let indices = Array::<i64>::arange(device, count);
        let cycles = indices.less(rising as i64).select(&indices, &indices - n as i64);
        // A half could not hold the number of cycles.
        let frequencies = match T::DTYPE.is_half() {
            true => (cycles.cast::<f32>() / (n as f64 * spacing) as f32).cast(),
            false => cycles.cast::<T>() / T::from(n as f64 * spacing).expect("it is a float"),
        };
        frequencies.untyped.value().cloned().map_err(|error| error.blamed_on(call))
    }))
}

/// Rolls each of `axes`, so that the frequency 0 comes to its middle.
///
/// ```
/// # use ndexpr::{fft, prelude::*};
/// let frequencies = fft::fftfreq::<f32>(&Device::cpu(), 5, 0.2);
/// assert_eq!(fft::fftshift(&frequencies, 0).to_vec()?, [-2.0, -1.0, 0.0, 1.0, 2.0]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn fftshift<T: Element>(array: &Array<T>, axes: impl Axes) -> Array<T> {
    rolled("fftshift", array, &axes, 1)
}

/// The inverse of [`fftshift`].
#[must_use]
#[track_caller]
pub fn ifftshift<T: Element>(array: &Array<T>, axes: impl Axes) -> Array<T> {
    rolled("ifftshift", array, &axes, -1)
}

#[track_caller]
fn rolled<T: Element>(
    operation: &'static str,
    array: &Array<T>,
    axes: &impl Axes,
    sign: i64,
) -> Array<T> {
    Composite::new(operation, &[&array.untyped]).array(|_, shape| {
        let roll = |own: Array<T>, axis: usize| own.roll(axis, sign * (shape[axis] / 2) as i64);
        Ok(listed(axes, shape)?.into_iter().fold(array.clone(), roll))
    })
}

/// The least length from `n` on that has no prime factor but 2, 3 and 5. Such lengths are the quickest to transform.
/// If a `usize` can't hold one, it is `n` itself.
///
/// ```
/// assert_eq!(ndexpr::fft::next_fast_len(4099), 4320);
/// ```
#[must_use]
pub fn next_fast_len(n: usize) -> usize {
    // Each stops at the first multiple that is long enough.
    let multiples = |first: usize, factor: usize| {
        iter::successors(Some(first), move |&own| own.checked_mul(factor).filter(|_| own < n))
    };
    let all = multiples(1, 5).flat_map(|own| multiples(own, 3)).flat_map(|own| multiples(own, 2));
    all.filter(|&own| own >= n).min().unwrap_or(n)
}
