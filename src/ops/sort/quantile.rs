//! Medians and quantiles. A short row is sorted. In a long one, each pass counts the next digit of the keys
//! that match the wanted element's so far, which tells that digit too (radix selection).

use super::rows::{Order, Wanted, longest_short_row, sizes_for};
use crate::array::{Array, Composite, LibraryLaunch, Real};
use crate::error::{Call, Result, error};
use crate::ir::DType;
use crate::ir::library::{Algorithm, DIGIT_BITS, LibrarySizes, RADIX};
use crate::ops::reduce::{Axes, Keep, Resolve, Whole};

impl<T: Real> Array<T> {
    /// The middle element, or the mean of the middle two. It is NaN if any element is, or if there are none.
    ///
    /// ```
    /// # use ndexpr::prelude::*;
    /// let x = Array::from_slice(&Device::cpu(), [4], &[7.0, 1.0, 4.0, 2.0])?;
    /// assert_eq!((x.median().item()?, x.quantile(0.25).item()?), (3.0, 1.75));
    /// # Ok::<(), ndexpr::Error>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn median(&self) -> Self {
        self.quantile_as("median", &Whole, 0.5)
    }

    /// As [`median`](Self::median), over `axes` alone.
    #[must_use]
    #[track_caller]
    pub fn median_axis(&self, axes: impl Axes) -> Self {
        self.quantile_as("median_axis", &axes, 0.5)
    }

    /// What lies the fraction `q` of the way from the least element to the greatest, in their order. Between two
    /// elements it is linear, as by NumPy's default. It is NaN as the [`median`](Self::median) is.
    #[must_use]
    #[track_caller]
    pub fn quantile(&self, q: f64) -> Self {
        self.quantile_as("quantile", &Whole, q)
    }

    /// As [`quantile`](Self::quantile), over `axes` alone.
    #[must_use]
    #[track_caller]
    pub fn quantile_axis(&self, axes: impl Axes, q: f64) -> Self {
        self.quantile_as("quantile_axis", &axes, q)
    }

    #[track_caller]
    fn quantile_as(&self, operation: &'static str, axes: &dyn Resolve, q: f64) -> Self {
        Composite::checking(operation, &[&self.untyped]).array(|call, shape| {
            if !(0.0..=1.0).contains(&q) {
                return Err(error!(InvalidArgument, "the quantile {q} is not from 0 to 1"));
            }
            let axes = axes.resolve(shape)?;
            let (length, kept) = (axes.length(shape), axes.remove_from(shape));
            if shape.count() == 0 {
                return Ok(Self::full(self.device(), &kept[..], f64::NAN));
            }
            let (reduced, others): (Vec<_>, Vec<_>) =
                (0..shape.len()).partition(|&axis| axes.contains(axis));
            let rows =
                self.permuted_axes([others, reduced].concat()).reshape([kept.count(), length]);
            let position = q * (length - 1) as f64;
            let [low, high, last] = rows.ranked(call, (position as usize).min(length - 1))?;
            let quantile: Self = match T::DTYPE {
                DType::F64 => between::<f64>(low.cast(), high.cast(), position.fract()).cast(),
                _ => between::<f32>(low.cast(), high.cast(), position.fract()).cast(),
            };
            // Adding 0 gives a zero the same sign, whichever way it was found.
            Ok(last.is_nan().select(last, quantile + 0.0).reshape(&kept[..]))
        })
    }

    /// Of each sorted row: the element at `rank`, the next if there is one, and the last.
    fn ranked(&self, call: Call, rank: usize) -> Result<[Self; 3]> {
        let (device, shape) = (self.device(), self.try_shape()?);
        let [rows, length] = shape.of_matrix()?;
        if length <= longest_short_row(device, T::DTYPE) {
            let sorted = self.sort_rows(call, Order::Ascending, Wanted::Numbers)?.values;
            return Ok([rank, rank + 1, length].map(|own| sorted.column(own.min(length - 1))));
        }
        let sizes = sizes_for(device, shape, Order::Ascending);
        let (mut prefixes, mut ranks) =
            (Array::<u64>::zeros(device, [rows, 1]), Array::full(device, [rows, 1], rank as u64));
        for shift in (0..T::DTYPE.bits()).step_by(DIGIT_BITS).rev() {
            let counts =
                self.count_digits(call, LibrarySizes { shift, ..sizes }, Some(&prefixes))?;
            let ends = counts.sum_axis(2).cumsum(1);
            let is_below = ends.less_equal(&ranks);
            prefixes = prefixes * RADIX as u64 + is_below.cast::<u64>().sum_axis(Keep(1));
            ranks -= is_below.select(ends, 0).max_axis(Keep(1));
        }
        let decoding = LibraryLaunch::new(call, Algorithm::FromKeys, LibrarySizes::default());
        let low: Self = decoding.input("keys", &prefixes).giving("elements", &[rows, 1])?;
        let is_above = self.greater(&low);
        let next = is_above.select(self, f64::INFINITY).min_axis(1);
        let is_repeated = is_above.count_axis(1).less((length - rank - 1).max(1) as i64);
        Ok([low.column(0), is_repeated.select(low.column(0), next), self.max_axis(1)])
    }
}

/// Goes from the nearer end, so that the result stays between the two.
fn between<T: Real>(low: Array<T>, high: Array<T>, fraction: f64) -> Array<T> {
    if fraction == 0.0 {
        return low;
    }
    let gap = &high - &low;
    let stepped =
        if fraction < 0.5 { &low + &gap * fraction } else { &high - &gap * (1.0 - fraction) };
    gap.is_finite().select(stepped, low * (1.0 - fraction) + high * fraction)
}
