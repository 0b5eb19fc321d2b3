//! Random arrays. An element depends on the seed and its row-major position alone.

use std::borrow::Borrow;
use std::f64::consts::TAU;

use crate::array::{Array, Integer, IntoArgument, Real};
use crate::device::Device;
use crate::error::{Call, error};
use crate::ir::{DType, Op, Shape};
use crate::tree::View;

impl<T: Real> Array<T> {
    /// Uniform in [0, 1), with the same bits on every device. Arrays that are to be independent
    /// need different seeds.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let draws = Array::<f32>::uniform(&Device::cpu(), [100], 7).to_vec()?;
    /// assert!(draws.iter().all(|draw| (0.0..1.0).contains(draw)));
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn uniform(device: &Device, shape: impl AsRef<[usize]>, seed: u64) -> Self {
        Self::uniform_of(Call::to("uniform"), shape.as_ref(), &Array::scalar(device, seed))
    }

    /// As [`uniform`](Self::uniform), with the seed that an array of rank 0 holds, as a `u64`. A
    /// [`Recorded`](crate::Recorded) function draws new numbers on each turn if its state has the seed.
    #[must_use]
    #[track_caller]
    pub fn uniform_from<I: Integer>(
        shape: impl AsRef<[usize]>,
        seed: impl Borrow<Array<I>>,
    ) -> Self {
        Self::uniform_of(Call::to("uniform_from"), shape.as_ref(), &seed.borrow().cast())
    }

    fn uniform_of(call: Call, shape: &[usize], seed: &Array<u64>) -> Self {
        let (positions, stream) =
            (Array::positions(call, seed.device(), shape), Stream::new(call, seed));
        match T::DTYPE {
            DType::F64 => stream.wide_fraction(positions).cast(),
            DType::F32 => stream.fraction(positions, f32::MANTISSA_DIGITS).cast(),
            DType::F16 => stream.fraction(positions, half::f16::MANTISSA_DIGITS).cast(),
            _ => stream.fraction(positions, half::bf16::MANTISSA_DIGITS).cast(),
        }
    }

    /// Normal with mean 0 and variance 1. Devices agree as closely as their `ln` and `cos` do.
    #[must_use]
    #[track_caller]
    pub fn normal(device: &Device, shape: impl AsRef<[usize]>, seed: u64) -> Self {
        Self::normal_of(Call::to("normal"), shape.as_ref(), &Array::scalar(device, seed))
    }

    /// As [`normal`](Self::normal), with a seed as for [`uniform_from`](Self::uniform_from).
    #[must_use]
    #[track_caller]
    pub fn normal_from<I: Integer>(
        shape: impl AsRef<[usize]>,
        seed: impl Borrow<Array<I>>,
    ) -> Self {
        Self::normal_of(Call::to("normal_from"), shape.as_ref(), &seed.borrow().cast())
    }

    fn normal_of(call: Call, shape: &[usize], seed: &Array<u64>) -> Self {
        let positions = Array::positions(call, seed.device(), shape);
        let (stream, [even, odd]) = (Stream::new(call, seed), members(positions));
        if T::DTYPE == DType::F64 {
            return box_muller(1.0 - stream.wide_fraction(even), stream.wide_fraction(odd)).cast();
        }
        // All 32 bits count near zero, which is where the tails come from.
        let positive = (stream.word(even).cast::<f32>() + 1.0) * 0.5_f64.powi(32);
        box_muller(positive, stream.fraction(odd, f32::MANTISSA_DIGITS)).cast()
    }
}

/// A normal variate, from one uniform in (0, 1] and another in [0, 1).
fn box_muller<T: Real>(positive: Array<T>, revolutions: Array<T>) -> Array<T> {
    (positive.ln() * -2.0).sqrt() * (revolutions * TAU).cos()
}

/// `2 * pair` and `2 * pair + 1`, with no number, which would be a kernel argument. A GPU's compiler
/// then sees which words come from one counter, and runs the generator once for all four. `x | !x` is -1.
fn members(pair: Array<i64>) -> [Array<i64>; 2] {
    let even = &pair + &pair;
    let odd = &even | -(&pair | !&pair);
    [even, odd]
}

/// The words of Philox4x32-10, for a key and counters from 0 up.
struct Stream {
    /// An array, so that all the words share one kernel argument.
    seed: Array<u64>,
}

impl Stream {
    fn new(call: Call, seed: &Array<u64>) -> Self {
        let one_number = |shape: &Shape| match shape.len() {
            0 => Ok(View::whole(shape)),
            _ => Err(error!(Shape, "a seed has rank 0, and not shape {shape}")),
        };
        Self { seed: seed.clone().viewed(call, one_number) }
    }

    fn word(&self, index: Array<i64>) -> Array<u32> {
        Array::apply(Op::Philox, [index.into_argument(), (&self.seed).into_argument()])
    }

    /// The top `bits` of a word, after the binary point.
    fn fraction(&self, index: Array<i64>, bits: u32) -> Array<f32> {
        (self.word(index) >> (32 - bits)).cast::<f32>() * 0.5_f64.powi(bits as i32)
    }

    /// Like `fraction`, but with the 53 bits of an `f64`, taken from a pair of words.
    fn wide_fraction(&self, pair: Array<i64>) -> Array<f64> {
        let [first, second] = members(pair);
        let high = self.word(second).cast::<u64>() << 32;
        let bits = (high | self.word(first).cast::<u64>()) >> u64::from(64 - f64::MANTISSA_DIGITS);
        bits.cast::<f64>() * 0.5_f64.powi(f64::MANTISSA_DIGITS as i32)
    }
}
