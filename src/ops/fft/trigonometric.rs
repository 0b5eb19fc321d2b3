//! Cosine and sine transforms, each of which is one Fourier transform with element-wise work and views around it.

use super::along::Along;
use super::each_axis;
use super::roots::Roots;
use crate::array::{Array, ComplexPart};
use crate::error::{Result, error};
use crate::ops::Axes;

/// Which cosine or sine transform, numbered as in SciPy. They differ in how the ends of the input are mirrored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Its own inverse. For cosines, it needs at least two elements.
    I,
    /// The usual one.
    #[default]
    II,
    /// The inverse of the second kind.
    III,
    /// Its own inverse.
    IV,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wave {
    Cosine,
    Sine,
}

/// The discrete cosine transform along each of `axes`. The second kind is `2 Σ x[j] · cos(πk (2j + 1) / 2n)`.
///
/// ```
/// # use ndexpr::{fft::{self, Kind}, prelude::*};
/// let x = Array::<f32>::ones(&Device::cpu(), [4]);
/// assert_eq!(fft::dct(&x, 0, Kind::II).to_vec()?, [8.0, 0.0, 0.0, 0.0]);
/// # Ok::<(), ndexpr::Error>(())
/// ```
#[must_use]
#[track_caller]
pub fn dct<R: ComplexPart>(x: &Array<R>, axes: impl Axes, kind: Kind) -> Array<R> {
    each_axis("dct", x, &axes, |along, x| Wave::Cosine.forward(&along, x, kind))
}

/// The inverse of [`dct`] of this kind.
#[must_use]
#[track_caller]
pub fn idct<R: ComplexPart>(x: &Array<R>, axes: impl Axes, kind: Kind) -> Array<R> {
    each_axis("idct", x, &axes, |along, x| Wave::Cosine.inverse(&along, x, kind))
}

/// The discrete sine transform along each of `axes`. The second kind is `2 Σ x[j] · sin(π (k + 1)(2j + 1) / 2n)`.
#[must_use]
#[track_caller]
pub fn dst<R: ComplexPart>(x: &Array<R>, axes: impl Axes, kind: Kind) -> Array<R> {
    each_axis("dst", x, &axes, |along, x| Wave::Sine.forward(&along, x, kind))
}

/// The inverse of [`dst`] of this kind.
#[must_use]
#[track_caller]
pub fn idst<R: ComplexPart>(x: &Array<R>, axes: impl Axes, kind: Kind) -> Array<R> {
    each_axis("idst", x, &axes, |along, x| Wave::Sine.inverse(&along, x, kind))
}

impl Wave {
    fn inverse<R: ComplexPart>(self, along: &Along, x: &Array<R>, kind: Kind) -> Result<Array<R>> {
        let (opposite, period) = match kind {
            Kind::I => (kind, self.period(along.length)),
            Kind::II => (Kind::III, 2 * along.length),
            Kind::III => (Kind::II, 2 * along.length),
            Kind::IV => (kind, 2 * along.length),
        };
        Ok(self.forward(along, x, opposite)? / R::from(period).expect("it is a float"))
    }

    fn forward<R: ComplexPart>(self, along: &Along, x: &Array<R>, kind: Kind) -> Result<Array<R>> {
        match kind {
            Kind::I if self.period(along.length) == 0 => Err(error!(
                Shape,
                "axis {} has one element, and the first kind needs two", along.axis
            )),
            _ if along.is_empty() => Ok(x.clone()),
            Kind::I => self.of_mirrored(along, x),
            _ => self.of_reordered(along, x, kind),
        }
    }

    /// The length of the mirrored input of the first kind.
    fn period(self, length: usize) -> usize {
        if self == Self::Cosine { 2 * (length - 1) } else { 2 * (length + 1) }
    }

    /// The first kind is the Fourier transform of the input and its mirror image.
    fn of_mirrored<R: ComplexPart>(self, along: &Along, x: &Array<R>) -> Result<Array<R>> {
        let (longer, length) = (along.resized(self.period(along.length))?, along.length);
        let ahead = Array::<i64>::arange(x.device(), longer.length);
        let (behind, last) = (longer.length as i64 - &ahead, length as i64 - 1);
        let folded = ahead.minimum(&behind);
        if self == Self::Cosine {
            return Ok(longer.of_real(&x.take(along.axis, folded.known_below(length)))?.re());
        }
        // The sines have a zero before the first element and after the last, and the image is negated.
        let taken = x.take(along.axis, (&folded - 1).clamp(0, last).known_below(length));
        let is_zero = along.spread(folded.equal(0) | ahead.equal(&behind));
        let odd =
            is_zero.select(R::zero(), along.spread(ahead.less(&behind)).select(-&taken, &taken));
        Ok(longer.of_real(&odd)?.slice_axis(along.axis, 1..=length).im())
    }

    /// The other kinds sum waves at the angles `π (2j + 1)(2k + shift) / 4n`. Take the even `j` in order and then the
    /// odd ones backwards (Makhoul, 1980). At place `m` in that order, `4m + 1` can stand for `2j + 1`, but for a sign.
    /// The angle is then that of a Fourier transform, plus one that depends on `m` and one that depends on `k`.
    fn of_reordered<R: ComplexPart>(
        self,
        along: &Along,
        x: &Array<R>,
        kind: Kind,
    ) -> Result<Array<R>> {
        let (&Along { call, axis, length, .. }, device) = (along, *x.device());
        let shift = if kind == Kind::IV { 1 } else { 2 * usize::from(self == Self::Sine) };
        let powers = |order, first, step| {
            Roots::Powers { order, first, step, count: length }
                .on::<R>(call, device)
                .map(|own| along.spread(own))
        };
        let (by_m, by_k) = (powers(2 * length, 0, shift)?, powers(8 * length, shift, 2)?);
        let (indices, evens) = (Array::<i64>::arange(&device, length), length.div_ceil(2) as i64);
        let changes_sign = (self == Self::Sine) != (kind == Kind::IV);
        let signed = |own: Array<R>| match changes_sign {
            true => along.spread(indices.less(evens)).select(&own, -&own),
            false => own,
        };
        let sum_waves = |terms: Array<R>, before: &Array<_>, after: &Array<_>| {
            let sums = along.complex(&before.scale(terms), false)? * after;
            Ok::<_, crate::Error>(if self == Self::Cosine {
                sums.re() * 2.0
            } else {
                sums.im() * -2.0
            })
        };
        if kind != Kind::III {
            let sources =
                indices.less(evens).select(&indices * 2, (2 * length as i64 - 1) - &indices * 2);
            return sum_waves(signed(x.take(axis, sources.known_below(length))), &by_m, &by_k);
        }
        // The third kind sums over `k`. Its term at the end that is mirrored counts half.
        let end = if self == Self::Cosine { 0 } else { length as i64 - 1 };
        let terms = along.spread(indices.equal(end)).select(x * 0.5, x);
        let places =
            (&indices & 1).equal(0).select(&indices >> 1, (length as i64 - 1) - (&indices >> 1));
        Ok(signed(sum_waves(terms, &by_k, &by_m)?).take(axis, places.known_below(length)))
    }
}
