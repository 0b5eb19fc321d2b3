//! Matrices of small whole numbers, whose products are exact in any order.

use ndexpr::ndarray::{ArrayD, Dimension, IxDyn};
use ndexpr::prelude::*;

/// From -4 to 4.
pub fn whole_numbers(shape: &[usize], seed: u64) -> ArrayD<i32> {
    let mut random = fastrand::Rng::with_seed(seed);
    ArrayD::from_shape_simple_fn(shape, || random.i32(-4..=4))
}

pub fn upload<T: Element>(dev: &Device, host: &ArrayD<i32>) -> Array<T> {
    Array::from_ndarray(dev, host).unwrap().cast().eval().unwrap()
}

/// A stored array, and its elements.
pub fn both<T: Element>(dev: &Device, shape: &[usize], seed: u64) -> (Array<T>, ArrayD<i32>) {
    let host = whole_numbers(shape, seed);
    (upload(dev, &host), host)
}

/// NumPy's `@`, for matrices and batches of them.
pub fn product(left: &ArrayD<i32>, right: &ArrayD<i32>) -> ArrayD<i32> {
    let (Some((own, &[rows, depth])), Some((other, &[_, columns]))) =
        (left.shape().split_last_chunk(), right.shape().split_last_chunk())
    else {
        panic!("an operand is a matrix")
    };
    let batch = (ArrayD::<u8>::zeros(own) + &ArrayD::<u8>::zeros(other)).shape().to_vec();
    let count: usize = batch.iter().product();
    let [left, right] =
        [(left, [rows, depth]), (right, [depth, columns])].map(|(operand, sides)| {
            let spread = operand.broadcast([&batch[..], &sides].concat()).unwrap();
            spread.to_shape([count, sides[0], sides[1]]).unwrap().into_owned()
        });
    let products = left
        .outer_iter()
        .zip(right.outer_iter())
        .flat_map(|(left, right)| left.dot(&right).as_standard_layout().into_owned());
    ArrayD::from_shape_vec(IxDyn(&[&batch[..], &[rows, columns]].concat()), products.collect())
        .unwrap()
}

/// That it is `expected`, rounded or wrapped to its type.
#[track_caller]
pub fn assert_is<T: Element>(array: &Array<T>, expected: &ArrayD<i32>) {
    let (actual, expected) = (array.to_ndarray().unwrap(), upload::<T>(&Device::cpu(), expected));
    assert_eq!(actual.shape(), expected.shape());
    let pairs = actual.indexed_iter().zip(expected.to_vec().unwrap());
    if let Some(((index, got), wanted)) =
        pairs.into_iter().find(|((_, got), wanted)| *got != wanted)
    {
        panic!("{got} at {:?} of {:?} should be {wanted}", index.slice(), actual.shape());
    }
}

/// An operand as a whole array or as a block inside a larger one, and transposed or not.
fn laid_out<T: Real>(
    dev: &Device,
    host: &ArrayD<i32>,
    is_transposed: bool,
    is_offset: bool,
) -> Array<T> {
    let iteration = |array: Array<T>| if is_transposed { array.t() } else { array };
    let stored = iteration(upload(dev, host));
    let [rows, columns] = [stored.shape()[0], stored.shape()[1]];
    iteration(match is_offset {
        true => stored
            .pad([(2, 1), (3, 1)], T::nan())
            .eval()
            .unwrap()
            .slice(s![2..2 + rows, 3..3 + columns]),
        false => stored.eval().unwrap(),
    })
}

pub fn in_every_layout<T: Real>(
    dev: &Device,
    [rows, columns, depth]: [usize; 3],
    precision: Precision,
) {
    let (a, b) = (whole_numbers(&[rows, depth], 1), whole_numbers(&[depth, columns], 2));
    let expected = product(&a, &b);
    for layout in 0..8 {
        let [turns_left, turns_right, is_offset] = [1, 2, 4].map(|bit| layout & bit != 0);
        println!("{rows} × {columns} × {depth}, layout {layout}");
        let (a, b) = (
            laid_out::<T>(dev, &a, turns_left, is_offset),
            laid_out(dev, &b, turns_right, is_offset),
        );
        assert_is(&a.dot_with(b, precision), &expected);
    }
}
