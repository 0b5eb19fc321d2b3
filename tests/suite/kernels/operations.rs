//! Each operation gives in a kernel what it gives on arrays, which other tests hold to a model.

use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;

use crate::support::{on_every_device, stored};

/// A kernel that computes each expression for each pair, and the same on arrays.
macro_rules! operations {
    ($name:ident: $T:ident, |$a:ident, $b:ident| $($value:expr),+ $(,)?) => {
        pub mod $name {
            use super::*;

            #[ndexpr::kernel]
            pub fn kernel(out: &mut [$T], left: &[$T], right: &[$T]) {
                let ($a, $b) = (left[thread_id() / right.len()], right[thread_id() % right.len()]);
                let mut at = thread_id();
                $(
                    out[at] = $value;
                    at += left.len() * right.len();
                )+
                let _ = at;
            }

            pub fn on_arrays(left: &Array<$T>, $b: &Array<$T>) -> Vec<(&'static str, Array<$T>)> {
                let shape = [left.len(), $b.len()];
                let ($a, $b) = (&left.insert_axis(1).broadcast(shape), &$b.broadcast(shape));
                vec![$((stringify!($value), $value)),+]
            }

            #[test]
            fn agree_with_arrays() {
                on_every_device(|dev| {
                    let samples = samples::<$T>(dev)?;
                    let (names, expected): (Vec<_>, Vec<_>) = on_arrays(&samples, &samples).into_iter().unzip();
                    let pairs = samples.len().pow(2);
                    let mut out = Array::zeros(dev, [names.len(), pairs]);
                    kernel::launch(pairs, &mut out, &samples, &samples)?;
                    eval(&expected)?;
                    for ((name, expected), got) in names.iter().zip(expected).zip(out.to_vec()?.chunks(pairs)) {
                        assert_same(name, got, &expected.to_vec()?);
                    }
                    Ok(())
                });
            }
        }
    };
}

macro_rules! floats {
    ($($name:ident: $T:ident),+) => {$(
        operations!($name: $T, |a, b|
            a + b, a - b, a * b, a / b, a % b, -a, a * b + a, a.mul_add(b, a), a.abs(), a.signum(), a.maximum(b),
            a.minimum(b), a.clamp(-b, b), a.powi(5), a.powi(-3), a.powf(b), a.sqrt(), a.cbrt(), a.recip(), a.exp(),
            a.exp2(), a.exp_m1(), a.ln(), a.log2(), a.log10(), a.ln_1p(), a.sin(), a.cos(), a.tan(), a.asin(),
            a.acos(), a.atan(), a.atan2(b), a.hypot(b), a.sinh(), a.cosh(), a.tanh(), a.asinh(), a.acosh(),
            a.atanh(), a.erf(), a.floor(), a.ceil(), a.round(), a.trunc(), a.is_nan().cast::<$T>(),
            a.is_finite().cast::<$T>(), a.cast::<bool>().cast::<$T>(), a.cast::<u8>().cast::<$T>(),
            a.cast::<i32>().cast::<$T>(), a.cast::<u64>().cast::<$T>(), a.cast::<i64>().cast::<$T>(),
            a.cast::<bf16>().cast::<$T>(), a.cast::<f32>().cast::<$T>(), a.copysign(b), a.round_ties_even(),
            a.rem_euclid(b), a.div_euclid(b), a.is_infinite().cast::<$T>(), a.rsqrt(), a.sigmoid(), a.erfc(),
            a.ln_gamma(),
        );
    )+};
}
floats!(on_f16: f16, on_f32: f32, on_f64: f64);
operations!(on_bf16: bf16, |a, b| a * b + a, a / b, a.maximum(b), a.sqrt(), a.cast::<i16>().cast::<bf16>());

macro_rules! integers {
    ($($name:ident: $T:ident),+) => {$(
        operations!($name: $T, |a, b|
            a + b, a - b, a * b, a / b, a % b, -a, a.mul_add(b, a), a.abs(), a.signum(), a.maximum(b), a.minimum(b),
            a.powi(5), a & b, a | b, a ^ b, !a, a << b, a >> b, (-a).cast::<f32>().cast::<$T>(),
            a.cast::<i8>().cast::<$T>(), a.cast::<u32>().cast::<$T>(), a.cast::<bool>().cast::<$T>(),
            a.rem_euclid(b), a.div_euclid(b),
        );
    )+};
}
integers!(on_i8: i8, on_i16: i16, on_i32: i32, on_i64: i64, on_u8: u8, on_u32: u32, on_u64: u64);

/// Ordinary numbers, ties, and the edges of every type.
pub fn samples<T: Element>(dev: &Device) -> ndexpr::Result<Array<T>> {
    let sizes =
        [0.0, 1e-42, 0.1, 0.5, 1.0, 2.5, 3.0, 33.0, 255.5, 65_519.0, 4e9, 1e30, f64::INFINITY];
    let signed = Vec::from_iter(sizes.into_iter().flat_map(|size| [size, -size]).chain([f64::NAN]));
    stored(&Device::cpu(), &signed).cast().to_device(dev)
}

#[track_caller]
pub fn assert_near<T: Element>(name: &str, got: &[T], expected: &[T], tolerance: f64) {
    if tolerance == 0.0 {
        return assert_same(name, got, expected);
    }
    let [got, expected] =
        [got, expected].map(|all| stored(&Device::cpu(), all).cast::<f64>().to_vec().unwrap());
    assert_eq!(got.len(), expected.len());
    for (index, (got, expected)) in got.into_iter().zip(expected).enumerate() {
        let is_near =
            expected.is_finite() && (got - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(
            is_near || got == expected || got.is_nan() && expected.is_nan(),
            "{name} at {index}: {got}, not {expected}"
        );
    }
}

/// Whether this expression calls a function that devices needn't round alike.
pub fn is_elementary(expression: &str) -> bool {
    ["powf", "cbrt", "exp", "ln", "log", "sin(", "sinh", "cos", "tan", "hypot", "erf", "sigmoid"]
        .iter()
        .any(|function| expression.contains(function))
}

/// To the bit, but for a NaN's.
#[track_caller]
pub fn assert_same<T: Element>(name: &str, got: &[T], expected: &[T]) {
    assert_eq!(got.len(), expected.len());
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert_eq!(format!("{got:?}"), format!("{expected:?}"), "{name} at {index}");
    }
}

#[ndexpr::kernel]
fn powers(out: &mut [i32], bases: &[i32], exponents: &[i32]) {
    out[thread_id()] = bases[thread_id()].powi(exponents[thread_id()]);
}

#[test]
fn a_negative_power_of_an_integer_truncates() {
    on_every_device(|dev| {
        let bases = stored(dev, &[2, 0, 1, -1, -1, -1, 0, 3]);
        let exponents = stored(dev, &[-1, -2, -3, -3, -4, i32::MIN, 0, 21]);
        let mut out = Array::zeros(dev, [8]);
        powers::launch(8, &mut out, &bases, &exponents)?;
        assert_eq!(out.to_vec()?, [0, 0, 1, -1, 1, 1, 1, 3_i32.wrapping_pow(21)]);
        Ok(())
    });
}

#[ndexpr::kernel]
fn compare_wide(out: &mut [bool], x: &[i32]) {
    out[thread_id()] = (x[thread_id()] as i64) < 5;
}

#[test]
fn a_widened_integer_keeps_its_order() {
    on_every_device(|dev| {
        let mut out = Array::zeros(dev, [5]);
        compare_wide::launch(5, &mut out, &stored(dev, &[i32::MIN, -1, 4, 5, i32::MAX]))?;
        assert_eq!(out.to_vec()?, [true, true, true, false, false]);
        Ok(())
    });
}
