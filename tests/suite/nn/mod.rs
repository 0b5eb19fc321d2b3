//! The functions of `nn`, beside plain loops on the host.

mod attention;
mod conv;
mod softmax;

use ndexpr::ndarray::ArrayD;
use ndexpr::prelude::*;

/// Random numbers from -2 to 2, and the same on the host.
fn noise<T: Real>(dev: &Device, shape: &[usize], seed: u64) -> (Array<T>, ArrayD<f64>) {
    let mut random = fastrand::Rng::with_seed(seed).fork();
    let host = ArrayD::from_shape_simple_fn(shape, || T::from(random.f64() * 4.0 - 2.0).unwrap());
    (Array::from_ndarray(dev, &host).unwrap(), host.mapv(|own| own.to_f64().unwrap()))
}

/// That each element is the expected one, rounded once, after an absolute error of `tolerance`.
#[track_caller]
fn assert_near<T: Real>(array: &Array<T>, expected: &ArrayD<f64>, tolerance: f64) {
    let (actual, rounding) = (array.to_ndarray().unwrap(), T::epsilon().to_f64().unwrap() / 2.0);
    assert_eq!(actual.shape(), expected.shape());
    for (got, wanted) in actual.iter().zip(expected) {
        let error = (got.to_f64().unwrap() - wanted).abs();
        assert!(error <= tolerance + wanted.abs() * rounding, "{got} should be {wanted}");
    }
}
