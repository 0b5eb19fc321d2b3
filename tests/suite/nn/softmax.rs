use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, nn};

use super::{assert_near, noise};
use crate::support::{assert_fails, on_every_device, stored};

fn along_each_axis<T: Real>(dev: &Device) {
    let (x, host) = noise::<T>(dev, &[70, 300], 1);
    for axis in [Axis(0), Axis(1)] {
        let sums = host.exp().sum_axis(axis).ln();
        let logarithms = &host - &sums.clone().insert_axis(axis);
        assert_near(&nn::logsumexp(&x, axis), &sums, 2e-6);
        assert_near(&nn::logsumexp(&x, Keep(axis)), &sums.insert_axis(axis), 2e-6);
        assert_near(&nn::log_softmax(&x, axis), &logarithms, 2e-6);
        assert_near(&nn::softmax(&x, axis), &logarithms.exp(), 1e-7);
    }
    assert_near(&nn::softmax(&x, [0, 1]), &(host.exp() / host.exp().sum()), 1e-7);
}

#[test]
fn each_agrees_with_its_definition() {
    on_every_device(|dev| {
        along_each_axis::<f32>(dev);
        along_each_axis::<bf16>(dev);
        Ok(())
    });
}

#[test]
fn each_is_one_launch_on_rows() {
    on_every_device(|dev| {
        let x = noise::<f32>(dev, &[200, 300], 1).0;
        for result in [nn::softmax(&x, 1), nn::log_softmax(&x, 1), nn::logsumexp(&x, 1)] {
            assert_eq!(dev.measure(|| result.eval().unwrap()).1.launches, 1);
        }
        Ok(())
    });
}

#[test]
fn infinities_and_empty_axes_give_what_scipy_does() {
    const INF: f32 = f32::INFINITY;
    on_every_device(|dev| {
        let rows = [[-INF, -INF], [INF, 1.0], [f32::NAN, 1.0], [3e38, -3e38], [-1e4, -INF]];
        let x = stored(dev, rows.as_flattened()).reshape([5, 2]);
        let text = |own: Array<f32>| format!("{:?}", own.to_vec().unwrap());
        assert_eq!(text(nn::logsumexp(&x, 1)), "[-inf, inf, NaN, 3e38, -10000.0]");
        assert_eq!(text(nn::softmax(&x, 1).column(0)), "[NaN, NaN, NaN, 1.0, 1.0]");
        assert_eq!(text(nn::log_softmax(&stored(dev, &[0.0, -1e4]), 0)), "[0.0, -10000.0]");

        let empty = Array::<f32>::zeros(dev, [2, 0]);
        assert_eq!(text(nn::logsumexp(&empty, 1)), "[-inf, -inf]");
        assert_eq!(nn::softmax(&empty, 1).eval()?.shape(), [2, 0]);
        assert_eq!(nn::log_softmax(&empty, 0).eval()?.shape(), [2, 0]);

        // The sum of the powers is past the range of `f16`.
        let long = Array::<f16>::zeros(dev, [1 << 17]);
        assert_eq!(nn::logsumexp(&long, 0).item()?, f16::from_f64(17.0 * 2_f64.ln()));
        Ok(())
    });
}

#[test]
fn a_bad_axis_names_the_call() {
    let (x, message) = (stored(&Device::cpu(), &[1.0_f32]), "softmax: shape [1] has no axis 1");
    assert_fails(nn::softmax(&x, 1).check(), ErrorKind::OutOfRange, message);
}
