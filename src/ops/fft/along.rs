//! A Fourier transform along one axis, as pending calls of its passes.

use std::sync::Arc;

use num_complex::Complex;

use super::roots::Roots;
use super::{MAX_LENGTH, empty, next_fast_len, resized};
use crate::array::{Array, ComplexPart, Element, Untyped};
use crate::device::{Device, Engine};
use crate::error::{Call, Result, error};
use crate::exec::{Cache, FftCall};
use crate::ir::Shape;
use crate::ir::fft::{FftPass, FftSizes, Form, Transform};
use crate::lazy;
use crate::schedule::fft::{FftSchedule, passes};

/// On the CPU there is one pass, which has no schedule.
type Passes = Vec<(FftPass, Option<FftSchedule>)>;

/// An axis of a shape. For a real transform, that is the shape of the real array.
#[derive(Clone)]
pub struct Along {
    pub call: Call,
    shape: Shape,
    pub axis: usize,
    pub length: usize,
}

impl Along {
    pub fn new(call: Call, shape: &Shape, axis: usize) -> Result<Self> {
        match shape[axis] {
            0 => Err(error!(Shape, "axis {axis} of shape {shape} has no elements to transform")),
            length @ ..=MAX_LENGTH => Ok(Self { call, shape: shape.clone(), axis, length }),
            _ => {
                Err(error!(Unsupported, "axis {axis} of shape {shape} is longer than {MAX_LENGTH}"))
            }
        }
    }

    /// The same axis, with another length.
    pub fn resized(&self, length: usize) -> Result<Self> {
        Self::new(self.call, &Shape::new(&self.shape_with(length))?.countable()?, self.axis)
    }

    fn shape_with(&self, length: usize) -> Vec<usize> {
        [&self.shape[..self.axis], &[length], &self.shape[self.axis + 1..]].concat()
    }

    pub fn is_empty(&self) -> bool {
        self.shape.count() == 0
    }

    /// A vector, in a shape that broadcasts along this axis.
    pub fn spread<T: Element>(&self, vector: Array<T>) -> Array<T> {
        vector.reshape([&[vector.len()][..], &vec![1; self.shape.len() - self.axis - 1]].concat())
    }

    pub fn complex<R: ComplexPart>(
        &self,
        z: &Array<Complex<R>>,
        is_inverse: bool,
    ) -> Result<Array<Complex<R>>> {
        self.keeping(z, is_inverse, self.length)
    }

    /// The first `kept` results of a complex transform.
    fn keeping<R: ComplexPart>(
        &self,
        z: &Array<Complex<R>>,
        is_inverse: bool,
        kept: usize,
    ) -> Result<Array<Complex<R>>> {
        if self.length == 1 || self.is_empty() {
            return Ok(z.slice_axis(self.axis, ..kept));
        }
        match &*self.passes::<R>(*z.device(), Form::Complex) {
            Some(passes) => self.run::<R, _>(passes, &z.untyped, is_inverse, kept),
            None => self.by_convolution(z, is_inverse, kept),
        }
    }

    pub fn of_real<R: ComplexPart>(&self, x: &Array<R>) -> Result<Array<Complex<R>>> {
        let kept = self.length / 2 + 1;
        if self.is_empty() {
            return empty(self.call, x, &self.shape_with(kept));
        }
        match &*self.passes::<R>(*x.device(), Form::FromReal) {
            Some(passes) => self.run::<R, _>(passes, &x.untyped, false, kept),
            None => self.keeping(&x.cast(), false, kept),
        }
    }

    /// `z` has `length / 2 + 1` coefficients.
    pub fn to_real<R: ComplexPart>(&self, z: &Array<Complex<R>>) -> Result<Array<R>> {
        if self.is_empty() {
            return empty(self.call, z, &self.shape);
        }
        if let Some(passes) = &*self.passes::<R>(*z.device(), Form::ToReal) {
            return self.run::<R, _>(passes, &z.untyped, true, self.length);
        }
        // Each of the other coefficients is the conjugate of its mirror image.
        let ahead = Array::<i64>::arange(z.device(), self.length);
        let behind = ahead.equal(0).select(0, self.length as i64 - &ahead);
        let whole = z.take(self.axis, ahead.minimum(&behind).known_below(self.length / 2 + 1));
        let [is_given, is_real] =
            [ahead.less(&behind), ahead.equal(&behind)].map(|own| self.spread(own));
        let im = is_real.select(R::zero(), is_given.select(whole.im(), -whole.im()));
        Ok(self.complex(&Array::complex(whole.re(), im), true)?.re())
    }

    /// `None` if the device has no kernel for such a transform. Only rows have real ones.
    fn passes<R: ComplexPart>(&self, device: Device, form: Form) -> Arc<Option<Passes>> {
        let inner = self.shape[self.axis + 1..].iter().product();
        let transform = Transform { dtype: R::COMPLEX, form, length: self.length, inner };
        device.state::<Cache<Transform, Option<Passes>>>().get_or_make(&transform, || match device
            .engine()
        {
            _ if self.length == 1 || form != Form::Complex && inner > 1 => None,
            Engine::Cpu(_) => Some(vec![(transform.in_one_pass(), None)]),
            Engine::Gpu(..) => Some(
                passes(transform, device.limits())?
                    .into_iter()
                    .map(|(pass, own)| (pass, Some(own)))
                    .collect(),
            ),
        })
    }

    fn run<R: ComplexPart, T: Element>(
        &self,
        passes: &Passes,
        input: &Untyped,
        is_inverse: bool,
        kept: usize,
    ) -> Result<Array<T>> {
        let (device, mut values) = (input.device, Arc::clone(input.value()?));
        let sizes = FftSizes { outer: self.shape[..self.axis].iter().product(), kept, is_inverse };
        for (pass, schedule) in passes {
            let twiddles = schedule
                .as_ref()
                .map(|own| Roots::Twiddles(pass, own).on::<R>(self.call, device))
                .transpose()?;
            let twiddles = twiddles.as_ref().map(|own| own.untyped.value()).transpose()?;
            let shape = self.shape_with(if pass.is_last() { kept } else { self.length });
            let callee =
                Arc::new(FftCall { device, pass: *pass, sizes, schedule: schedule.clone() });
            let inputs = Vec::from_iter([&values].into_iter().chain(twiddles));
            values = lazy::call_giving(self.call, callee, &inputs, [(T::DTYPE, shape)])?.remove(0);
        }
        Ok(Array::new(values.into()))
    }

    /// Bluestein's method. Since `2jk = j² + k² - (k - j)²`, a transform of any length is a convolution with a
    /// *chirp*, `exp(πi · j² / n)`. That is made by two transforms of a longer length, which has small factors.
    fn by_convolution<R: ComplexPart>(
        &self,
        z: &Array<Complex<R>>,
        is_inverse: bool,
        kept: usize,
    ) -> Result<Array<Complex<R>>> {
        let (length, fast) = (self.length, next_fast_len(2 * self.length - 1));
        // A power of two takes about a sixth less time for each element.
        let power = Some(fast.next_power_of_two()).filter(|own| own - fast <= fast / 8);
        let longer = self.resized(power.unwrap_or(fast))?;
        let both = [Roots::Chirp { length }, Roots::Response { length, padded: longer.length }];
        let [chirp, response] = both.map(|own| own.on::<R>(self.call, *z.device()));
        let [chirp, response] =
            [chirp?, response?].map(|own| self.spread(if is_inverse { own.conj() } else { own }));
        let spectrum =
            longer.complex(&resized(&(z * &chirp), self.axis, longer.length), false)? * response;
        let results = longer.keeping(&spectrum, true, kept)? * chirp.slice_axis(0, ..kept);
        Ok(if is_inverse {
            results.unscale(R::from(length).expect("it is a float"))
        } else {
            results
        })
    }
}
