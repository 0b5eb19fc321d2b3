//! Reductions, scans and products of floats, over random views and axes, against `f64` on the host.
//!
//! `NDEXPR_TEST_SEEDS=from..to` chooses the cases. A failure prints its seed and its plan.

use fastrand::Rng;
use ndexpr::half::{bf16, f16};
use ndexpr::ndarray::{ArrayD, Slice};
use ndexpr::prelude::*;

use crate::model::{first_best, reduce_lanes, scan_lanes};
use crate::support::{has_f64, on_every_device, seeds};

const MAX_COUNT: usize = 60_000;
/// Roundings of the type that sums are kept in. A running sum of these lengths would need hundreds.
const ROUNDINGS: f64 = 8.0;

struct Case<'a> {
    dev: &'a Device,
    random: Rng,
    seed: u64,
}

/// The right value, and the size of the terms whose roundings it may carry.
type Reference = (f64, f64);

fn sum(terms: impl Iterator<Item = f64> + Clone) -> Reference {
    // Compensated, since it must be better than an `f64` on the device.
    let add = |(sum, lost): (f64, f64), term: f64| {
        let (next, part) = (sum + term, (sum + term) - sum);
        (next, lost + (sum - (next - part)) + (term - part))
    };
    let (sum, lost) = terms.clone().fold((0.0, 0.0), add);
    (sum + lost, terms.map(f64::abs).sum())
}

fn scaled((value, size): Reference, factor: f64) -> Reference {
    (value * factor, size * factor)
}

fn variance(lane: &[f64], ddof: usize) -> Reference {
    let mean = sum(lane.iter().copied()).0 / lane.len() as f64;
    let (drift, _) = sum(lane.iter().map(|x| x - mean));
    let (squares, _) = sum(lane.iter().map(|x| (x - mean).powi(2)));
    let variance =
        (squares - drift * drift / lane.len() as f64) / lane.len().saturating_sub(ddof) as f64;
    (variance, 4.0 * variance)
}

fn root((value, size): Reference) -> Reference {
    (value.sqrt(), size.sqrt())
}

impl Case<'_> {
    fn shape(&mut self) -> Vec<usize> {
        let lengths: &[usize] = if self.random.bool() {
            &[1, 2, 3, 4, 8]
        } else {
            &[2, 16, 37, 128, 300, 4100, 20_000]
        };
        let mut shape = Vec::from_iter(
            (0..self.random.usize(1..=4)).map(|_| *self.random.choice(lengths).unwrap()),
        );
        while shape.iter().product::<usize>() > MAX_COUNT {
            let axis = self.random.usize(..shape.len());
            shape[axis] = 2;
        }
        shape
    }

    /// Numbers near `centre`, seen through a random view that has this shape.
    fn operand<T: Real>(
        &mut self,
        shape: &[usize],
        centre: f64,
        spread: f64,
    ) -> (Array<T>, ArrayD<f64>) {
        let mut order = Vec::from_iter(0..shape.len());
        if self.random.bool() {
            self.random.shuffle(&mut order);
        }
        let mut lengths = vec![0; shape.len()];
        let mut slices = Vec::new();
        for (&axis, &length) in order.iter().zip(shape) {
            let (start, step) = *self
                .random
                .choice(&[(0, 1), (0, 1), (0, 1), (1, 1), (0, -1), (0, 2_isize)])
                .unwrap();
            lengths[axis] = start + length * step.unsigned_abs();
            slices.push(Slice::new(start as isize, None, step));
        }
        let draw = || T::from(centre + spread * (self.random.f64() - 0.5)).unwrap();
        let host = ArrayD::from_shape_simple_fn(lengths, draw);
        let mut array = Array::from_ndarray(self.dev, &host).unwrap().permuted_axes(&order);
        let mut host = host.mapv(|x| x.to_f64().unwrap()).permuted_axes(order);
        for (axis, slice) in slices.into_iter().enumerate() {
            array = array.slice_axis(axis, slice);
            host.slice_axis_inplace(Axis(axis), slice);
        }
        if self.random.u8(..4) == 0 { (-array, -host) } else { (array, host) }
    }

    fn check<T: Real, U: Element>(&self, array: &Array<U>, expected: &ArrayD<Reference>) {
        let plan = array.explain().unwrap();
        let actual = array.to_device(&Device::cpu()).unwrap().cast::<f64>().to_ndarray().unwrap();
        let epsilon = T::epsilon().to_f64().unwrap();
        let (working, least) =
            (epsilon.min(f32::EPSILON.into()), T::min_positive_value().to_f64().unwrap());
        assert_eq!(actual.shape(), expected.shape());
        actual.iter().zip(expected).enumerate().for_each(|(at, (&got, &(wanted, size)))| {
            let bound = if size == 0.0 {
                0.0
            } else {
                epsilon * (wanted.abs() + least) + ROUNDINGS * working * size
            };
            let rounded =
                if size == 0.0 { wanted } else { T::from(wanted).unwrap().to_f64().unwrap() };
            let is_right =
                (got - wanted).abs() <= bound || got == rounded || got.is_nan() && wanted.is_nan();
            assert!(
                is_right,
                "seed {}: {got} at {at} is not within {bound} of {wanted}\n{plan}",
                self.seed
            );
        });
    }

    fn reduce<T: Real>(&mut self) {
        let (shape, kind, ddof) = (self.shape(), self.random.u8(..11), self.random.usize(..2));
        let (centre, spread) = match kind {
            1 => (1.0, 0.01),
            7 | 8 if self.random.bool() => (1000.0, 8.0),
            _ => (self.random.f64(), 2.0),
        };
        let (x, host) = self.operand::<T>(&shape, centre, spread);
        let axes = Vec::from_iter((0..shape.len()).filter(|_| self.random.u8(..3) > 0));
        let expect =
            |reduction: &dyn Fn(&[f64]) -> Reference| reduce_lanes(&host, &axes, false, reduction);
        let (least, greatest) = (
            |lane: &[f64]| first_best(lane, |a, b| a < b),
            |lane: &[f64]| first_best(lane, |a, b| a > b),
        );
        let (array, expected) = match kind {
            0 => (x.sum_axis(&axes), expect(&|lane| sum(lane.iter().copied()))),
            1 => (
                x.product_axis(&axes),
                expect(&|lane| {
                    let product: f64 = lane.iter().product();
                    (product, product.abs() * (lane.len() as f64).sqrt())
                }),
            ),
            2 => (x.min_axis(&axes), expect(&|lane| (lane[least(lane)], 0.0))),
            3 => (x.max_axis(&axes), expect(&|lane| (lane[greatest(lane)], 0.0))),
            4 => {
                return self.check::<T, _>(
                    &x.argmin_axis(&axes),
                    &expect(&|lane| (least(lane) as f64, 0.0)),
                );
            }
            5 => {
                return self.check::<T, _>(
                    &x.argmax_axis(&axes),
                    &expect(&|lane| (greatest(lane) as f64, 0.0)),
                );
            }
            6 => (
                x.mean_axis(&axes),
                expect(&|lane| scaled(sum(lane.iter().copied()), 1.0 / lane.len() as f64)),
            ),
            7 => (x.var_axis(&axes, ddof), expect(&|lane| variance(lane, ddof))),
            8 => (x.std_axis(&axes, ddof), expect(&|lane| root(variance(lane, ddof)))),
            9 => (x.norm_l1_axis(&axes), expect(&|lane| sum(lane.iter().map(|x| x.abs())))),
            _ => (x.norm_l2_axis(&axes), expect(&|lane| root(sum(lane.iter().map(|x| x * x))))),
        };
        self.check::<T, _>(&array, &expected);
    }

    fn scan<T: Real>(&mut self) {
        let (shape, is_sum) = (self.shape(), self.random.bool());
        let (x, host) = self.operand::<T>(&shape, 1.0, if is_sum { 4.0 } else { 0.01 });
        let axis = self.random.usize(..shape.len());
        // A running result takes a longer chain of roundings than a total does.
        let slack = (shape[axis] as f64).sqrt();
        if is_sum {
            let expected =
                scan_lanes(&host.mapv(|x| (x, x.abs() * slack / 4.0 + x.abs())), axis, |a, b| {
                    (a.0 + b.0, a.1 + b.1)
                });
            self.check::<T, _>(&x.cumsum(axis), &expected);
        } else {
            let expected = scan_lanes(&host, axis, |a, b| a * b)
                .mapv(|product| (product, product.abs() * slack));
            self.check::<T, _>(&x.cumprod(axis), &expected);
        }
    }

    fn dot<T: Real>(&mut self) {
        let shape = self.shape();
        let (m, host_m) = self.operand::<T>(&shape, 0.0, 2.0);
        let is_on_the_left = shape.len() > 1 && self.random.bool();
        let axis = shape.len() - 1 - usize::from(is_on_the_left);
        let (v, host_v) = self.operand::<T>(&shape[axis..=axis], 0.5, 2.0);
        let expected = reduce_lanes(&host_m, &[axis], false, |lane| {
            sum(lane.iter().zip(&host_v).map(|(a, b)| a * b))
        });
        self.check::<T, _>(&if is_on_the_left { v.dot(m) } else { m.dot(v) }, &expected);
    }

    fn run<T: Real>(&mut self) {
        match self.random.u8(..8) {
            0 => self.scan::<T>(),
            1 => self.dot::<T>(),
            _ => self.reduce::<T>(),
        }
    }
}

#[test]
fn reductions_of_floats_are_as_accurate_as_pairwise_sums() {
    on_every_device(|dev| {
        for seed in seeds(dev, 24) {
            let mut case = Case { dev, random: Rng::with_seed(seed), seed };
            match seed % 6 {
                0 => case.run::<f16>(),
                1 => case.run::<bf16>(),
                4 | 5 if has_f64(dev) => case.run::<f64>(),
                _ => case.run::<f32>(),
            }
        }
        Ok(())
    });
}
