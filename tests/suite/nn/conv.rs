use ndexpr::ndarray::{ArrayD, indices};
use ndexpr::prelude::*;
use ndexpr::{ErrorKind, nn};

use crate::model::matrices::{assert_is, both};
use crate::support::{assert_fails, on_every_device, seeds};

fn by_definition(
    x: &ArrayD<i32>,
    weights: &ArrayD<i32>,
    stride: [usize; 2],
    padding: [usize; 2],
) -> ArrayD<i32> {
    let (shape, window) = (x.shape(), weights.shape());
    let side = |own: usize| (shape[own + 1] + 2 * padding[own] - window[own]) / stride[own] + 1;
    ArrayD::from_shape_fn(vec![shape[0], side(0), side(1), window[3]], |at| {
        let term = |(down, across, channel)| {
            let row = usize::checked_sub(at[1] * stride[0] + down, padding[0])?;
            let column = usize::checked_sub(at[2] * stride[1] + across, padding[1])?;
            Some(x.get([at[0], row, column, channel])? * weights[[down, across, channel, at[3]]])
        };
        indices((window[0], window[1], window[2])).into_iter().filter_map(term).sum()
    })
}

#[test]
fn random_layers_agree_with_the_definition() {
    on_every_device(|dev| {
        for seed in seeds(dev, 6).take(400) {
            let mut random = fastrand::Rng::with_seed(seed).fork();
            let [stride, padding, window] =
                [1..4, 0..3, 1..5].map(|own| [random.usize(own.clone()), random.usize(own)]);
            let [n, channels, filters] =
                [(); 3].map(|()| random.choice([0, 1, 1, 2, 2, 3, 3, 4, 9, 17]).unwrap());
            let [height, width] =
                [0, 1].map(|own| random.usize(window[own].saturating_sub(2 * padding[own])..10));
            let (x, host) = both::<f32>(dev, &[n, height, width, channels], 1);
            let (weights, factors) = both(dev, &[window[0], window[1], channels, filters], 2);
            println!("seed {seed}: {:?} and {:?}", x.shape(), weights.shape());
            let expected = by_definition(&host, &factors, stride, padding);
            assert_is(&nn::conv2d(&x, &weights, stride, padding), &expected);
        }
        Ok(())
    });
}

#[test]
fn mistakes_are_named() {
    let ones = |shape: &[usize]| Array::<f32>::ones(&Device::cpu(), shape);
    let x = ones(&[1, 4, 4, 2]);
    let cases: [(&[usize], _); 3] = [
        (&[3, 3, 2], "do not both have four axes"),
        (&[3, 3, 3, 1], "differ in their channels"),
        (&[3, 5, 2, 1], "have a window that is empty, or larger than a padded image"),
    ];
    for (shape, cause) in cases {
        let text = format!("conv2d: shape [1, 4, 4, 2] and weights of shape {shape:?} {cause}");
        assert_fails(nn::conv2d(&x, &ones(shape), [1; 2], [0; 2]).check(), ErrorKind::Shape, &text);
    }
    let (w, text) = (ones(&[1, 1, 2, 1]), "conv2d: the stride [1, 0] has a 0");
    assert_fails(nn::conv2d(&x, &w, [1, 0], [0; 2]).check(), ErrorKind::InvalidArgument, text);
    assert_eq!(nn::conv2d(&x, &w, [usize::MAX; 2], [0; 2]).to_vec().unwrap(), [2.0]);
    let error = nn::conv2d(&x, &w, [1; 2], [usize::MAX; 2]).check().unwrap_err();
    assert!(error.to_string().starts_with("conv2d: "), "{error}");
}
