//! Random products, between random views and work, against `ndarray`.

use fastrand::Rng;
use ndexpr::Numeric;
use ndexpr::ndarray::{ArrayD, Slice, concatenate};
use ndexpr::prelude::*;

use crate::model::matrices::{assert_is, both, product};
use crate::support::{on_every_device, seeds};

/// One value, on a device and on the host.
type Pair<T> = (Array<T>, ArrayD<i32>);

struct Maker<'a> {
    dev: &'a Device,
    random: Rng,
}

impl Maker<'_> {
    fn length(&mut self) -> usize {
        [1, 2, 4, 8, 12][self.random.usize(..5)] * self.random.usize(1..=3)
            + self.random.usize(..4) / 3
    }

    /// Some way to come by a value of this shape.
    fn operand<T: Numeric>(&mut self, shape: &[usize], depth: usize) -> Pair<T> {
        let (rank, mut inner) = (shape.len(), shape.to_vec());
        let axis = self.random.usize(..rank);
        match if depth == 0 { 0 } else { self.random.usize(..12) } {
            1 | 2 => {
                let other = self.random.usize(..rank);
                inner.swap(axis, other);
                let (array, mut host) = self.operand(&inner, depth - 1);
                host.swap_axes(axis, other);
                (array.swap_axes(axis, other), host)
            }
            3 => {
                let (start, step) =
                    (self.random.usize(..5), [1, 1, -1, 2_isize][self.random.usize(..4)]);
                let end = start + shape[axis] * step.unsigned_abs();
                inner[axis] = end + self.random.usize(..5);
                let ((array, host), range) =
                    (self.operand(&inner, depth - 1), Slice::from(start..end).step_by(step));
                (array.slice_axis(axis, range), host.slice_axis(Axis(axis), range).to_owned())
            }
            4 => {
                inner[axis] = 1;
                let (array, host) = self.operand(&inner, depth - 1);
                (array.broadcast(shape), host.broadcast(shape).unwrap().to_owned())
            }
            kind @ (5 | 10 | 11) => {
                let factor = (1..=3).rfind(|own| shape[axis].is_multiple_of(*own)).unwrap();
                match kind {
                    5 => inner.rotate_left(1),
                    10 => drop(inner.splice(axis..=axis, [factor, shape[axis] / factor])),
                    _ => drop(inner.splice(axis.., [shape[axis..].iter().product()])),
                }
                let (array, host) = self.operand(&inner, depth - 1);
                (array.reshape(shape), host.to_shape(shape).unwrap().into_owned())
            }
            6 => {
                let (array, host) = self.operand::<T>(shape, depth - 1);
                let (front, back) = host.view().split_at(Axis(axis), shape[axis] - 1);
                (array.roll(axis, 1), concatenate(Axis(axis), &[back, front]).unwrap())
            }
            7 => {
                let [(a, host_a), (b, host_b)] =
                    [(); 2].map(|()| self.operand::<T>(shape, depth - 1));
                (a - b, host_a - host_b)
            }
            8 if rank > 1 && depth > 1 => self.product(shape, 0),
            9 => {
                inner.insert(axis, 2);
                let (array, host) = self.operand::<T>(&inner, depth - 1);
                (array.sum_axis(axis).cast(), host.sum_axis(Axis(axis)))
            }
            _ => both(self.dev, shape, self.random.u64(..)),
        }
    }

    /// Of this shape, whose operands may lack some of the batch.
    fn product<T: Numeric>(&mut self, shape: &[usize], depth: usize) -> Pair<T> {
        let (mut shapes, rank, length) =
            ([shape.to_vec(), shape.to_vec()], shape.len(), self.length());
        (shapes[0][rank - 1], shapes[1][rank - 2]) = (length, length);
        for axis in 0..rank - 2 {
            if let Some(lacking) = shapes.get_mut(self.random.usize(..4)) {
                lacking[axis] = 1;
            }
        }
        let [(a, host_a), (b, host_b)] = shapes.map(|shape| self.operand::<T>(&shape, depth));
        (a.dot(b), product(&host_a, &host_b))
    }

    /// One more step on a value, which `held` may keep.
    fn follow<T: Numeric>(
        &mut self,
        (array, mut host): Pair<T>,
        held: &mut Vec<Pair<T>>,
    ) -> Pair<T> {
        if self.random.usize(..5) == 0 {
            held.push((array.clone(), host.clone()));
        }
        let shape = host.shape().to_vec();
        let [axis, other] = [(); 2].map(|()| self.random.usize(..shape.len()));
        match self.random.usize(..9) {
            0 => {
                host.swap_axes(axis, other);
                (array.swap_axes(axis, other), host)
            }
            1 => {
                let range = Slice::new(
                    self.random.isize(0..shape[axis] as isize),
                    None,
                    [1, -1, 2][other % 3],
                );
                (array.slice_axis(axis, range), host.slice_axis(Axis(axis), range).to_owned())
            }
            2 => (
                array.sum_axis(Keep(axis)).cast(),
                host.sum_axis(Axis(axis)).insert_axis(Axis(axis)),
            ),
            3 => {
                let split = [
                    &shape[..axis],
                    &[2 - shape[axis] % 2, shape[axis] / (2 - shape[axis] % 2)],
                    &shape[axis + 1..],
                ]
                .concat();
                (array.reshape(&split[..]), host.to_shape(split).unwrap().into_owned())
            }
            4 => (
                &array + array.slice_axis(axis, Slice::new(0, None, -1)),
                &host + &host.slice_axis(Axis(axis), Slice::new(0, None, -1)),
            ),
            5 => {
                let mut larger = shape.clone();
                larger[axis] += 3;
                let (mut target, mut host_target) = self.operand::<T>(&larger, 0);
                let mut parts = vec![(..).into(); shape.len()];
                parts[axis] = (3..).into();
                target.slice_mut(&parts[..]).update(|old| old - array).unwrap();
                host_target
                    .slice_axis_mut(Axis(axis), (3..).into())
                    .zip_mut_with(&host, |old, new| *old -= new);
                (target, host_target)
            }
            _ => {
                let (term, host_term) = self.operand::<T>(&shape[axis..], 2);
                (array - term, host - host_term)
            }
        }
    }

    fn check<T: Numeric>(&mut self) {
        let batch = Vec::from_iter((0..self.random.usize(..3)).map(|_| self.random.usize(1..=3)));
        let shape = [batch, vec![self.length(), self.length()]].concat();
        let depth = self.random.usize(2..=4);
        let (mut pair, mut held) = (self.product::<T>(&shape, depth), Vec::new());
        for _ in 0..self.random.usize(..4) {
            pair = self.follow(pair, &mut held);
        }
        held.push(pair);
        held.iter().rev().for_each(|(array, host)| assert_is(array, host));
    }
}

#[test]
fn random_products_agree_with_ndarray() {
    on_every_device(|dev| {
        for seed in seeds(dev, 16) {
            println!("seed {seed}");
            let mut maker = Maker { dev, random: Rng::with_seed(seed) };
            [Maker::check::<f32>, Maker::check::<i32>, Maker::check::<f64>][seed as usize % 3](
                &mut maker,
            );
        }
        Ok(())
    });
}
