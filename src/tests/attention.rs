//! The kernels for attention that a device takes only under stricter limits than its own.

use half::{bf16, f16};

use super::environment::gpus;
use crate::device::flaky::{Failure, Flaky, Request};
use crate::ir::Limits;
use crate::nn::{Mask, attention};
use crate::{Array, Device, ErrorKind, Real};

/// The results for each kind of mask, with three heads of queries for each of keys.
fn results<T: Real>(dev: &Device, [queries, keys, width, value_width]: [usize; 4]) -> Vec<f32> {
    let noise =
        |shape: &[usize], seed| (Array::<f32>::uniform(dev, shape, seed) * 4.0 - 2.0).cast::<T>();
    let (q, k, v) = (
        noise(&[6, queries, width], 1),
        noise(&[2, keys, width], 2),
        noise(&[2, keys, value_width], 3),
    );
    let bias = noise(&[queries, keys], 4);
    let masks = [Mask::Causal, Mask::Where(&bias.greater(0.0).tril(9)), Mask::Bias(&bias)];
    masks.map(|mask| attention(&q, &k, &v, mask).cast::<f32>().to_vec().unwrap()).concat()
}

#[track_caller]
fn assert_near(actual: Vec<f32>, expected: Vec<f32>, tolerance: f32) {
    let worst = actual
        .iter()
        .zip(&expected)
        .find(|(own, other)| !(..=tolerance).contains(&(*own - *other).abs()));
    assert_eq!((actual.len(), worst), (expected.len(), None));
}

#[test]
fn small_groups_give_what_the_cpu_does() {
    for real in gpus() {
        let (dev, sizes) = (
            Flaky::over(real).open_within(Limits { max_group_size: 32, ..*real.limits() }),
            [11, 140, 18, 70],
        );
        assert_near(results::<f32>(&dev, sizes), results::<f32>(&Device::cpu(), sizes), 5e-6);
    }
}

#[test]
fn halves_do_without_tensor_maps_that_the_driver_refuses() {
    let refusal = Failure {
        request: Request::Warpgroups,
        kind: ErrorKind::Unsupported,
        after: 0,
        lasts: true,
    };
    for real in gpus().into_iter().filter(|own| own.limits().without_warpgroups().is_some()) {
        let (flaky, cpu) = (Flaky::over(real), Device::cpu());
        let dev = flaky.open();
        for sizes in [[100, 300, 128, 128], [1, 3000, 40, 90], [70, 50, 256, 200]] {
            let both = flaky
                .during(refusal, || [results::<f16>(&dev, sizes), results::<bf16>(&dev, sizes)]);
            let [narrow, coarse] = both.expect("it asks for tensor maps first");
            // The weights are rounded, and so are both results.
            assert_near(narrow, results::<f16>(&cpu, sizes), 2.0 * f16::EPSILON.to_f32());
            assert_near(coarse, results::<bf16>(&cpu, sizes), 2.0 * bf16::EPSILON.to_f32());
        }
    }
}
