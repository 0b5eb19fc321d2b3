//! Random chains of views and folds, and random writes among clones and pending readers, against `ndarray`.
//!
//! `NDEXPR_TEST_SEEDS=from..to` chooses the programs. A failure prints its seed and its tree.

use fastrand::Rng;
use ndexpr::ndarray::{ArrayD, SliceInfoElem};
use ndexpr::prelude::*;

use crate::model::{Fold, Paired, Word};
use crate::support::{on_every_device, seeds};

const MAX_RANK: usize = 5;

struct Program<'a, T> {
    dev: &'a Device,
    random: Rng,
    lengths: &'static [usize],
    /// A view with more elements is passed over.
    max_count: usize,
    variables: Vec<Paired<T>>,
    /// Whether folds and scans are among the views.
    folds: bool,
    seed: u64,
}

impl<'a, T: Word> Program<'a, T> {
    fn new(dev: &'a Device, seed: u64, folds: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        // The long ones reach the tiled schedules, and span several of the CPU's blocks.
        let (lengths, max_count): (&[usize], _) = match random.u8(..12) {
            0 => (&[0, 1, 2, 3], 500),
            1 => (&[3, 40, 70, 133, 256, 530], 40_000),
            _ => (&[1, 2, 3, 4, 5, 8, 16], 2000),
        };
        Self { dev, random, lengths, max_count, variables: Vec::new(), folds, seed }
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    fn leaf(&mut self, shape: &[usize]) -> Paired<T> {
        if self.one_in(10) {
            let number = T::from(self.random.u8(..));
            return Paired {
                array: Array::full(self.dev, shape, number),
                host: ArrayD::from_elem(shape, number),
            };
        }
        Paired::upload(self.dev, ArrayD::from_shape_simple_fn(shape, || self.random.u8(..).into()))
    }

    /// A new leaf, or a variable that is moved or cloned.
    fn operand(&mut self) -> Paired<T> {
        if self.variables.is_empty() || self.one_in(8) {
            let rank = [0, 1, 2, 2, 2, 3][self.random.usize(..6)];
            let mut shape =
                Vec::from_iter((0..rank).map(|_| *self.random.choice(self.lengths).unwrap()));
            while shape.iter().product::<usize>() > self.max_count {
                shape[self.random.usize(..rank)] = self.lengths[0];
            }
            return self.leaf(&shape);
        }
        let place = self.random.usize(..self.variables.len());
        if self.one_in(3) { self.variables.remove(place) } else { self.variables[place].clone() }
    }

    /// Picks `count` of `length` elements, in any direction and with any step that allows.
    fn range(&mut self, length: usize, count: usize) -> SliceInfoElem {
        let widest = length.saturating_sub(1).checked_div(count.saturating_sub(1)).unwrap_or(3);
        let step = if self.one_in(3) { self.random.usize(1..=widest) } else { 1 };
        let span = (count * step).saturating_sub(step - 1);
        let start = self.random.usize(..=length - span);
        let step = if self.one_in(4) { -(step as isize) } else { step as isize };
        SliceInfoElem::Slice { start: start as isize, end: Some((start + span) as isize), step }
    }

    fn parts(&mut self, shape: &[usize]) -> Vec<SliceInfoElem> {
        let mut parts = Vec::from_iter(shape.iter().map(|&length| match self.random.u8(..6) {
            0 if length > 0 => self.random.isize(-(length as isize)..length as isize).into(),
            1 | 2 => (..).into(),
            _ => {
                let count = length - self.random.usize(..=length) * 2 / 3;
                self.range(length, count)
            }
        }));
        if shape.len() < MAX_RANK && self.one_in(8) {
            parts.insert(self.random.usize(..=parts.len()), NewAxis.into());
        }
        parts
    }

    fn shuffled(&mut self, x: &Paired<T>) -> Paired<T> {
        let mut order = Vec::from_iter(0..x.shape().len());
        self.random.shuffle(&mut order);
        x.permuted(&order)
    }

    /// Some view of `x` that has this shape.
    fn fitted(&mut self, x: &Paired<T>, shape: &[usize]) -> Paired<T> {
        let x = if self.one_in(3) { self.shuffled(x) } else { x.clone() };
        let count: usize = shape.iter().product();
        let extra = x.shape().len().checked_sub(shape.len()).filter(|_| !x.host.is_empty());
        match extra {
            Some(extra)
                if x.shape()[extra..].iter().zip(shape).all(|(own, wanted)| own >= wanted) =>
            {
                let parts = x.shape().iter().enumerate().map(|(axis, &own)| {
                    match axis.checked_sub(extra) {
                        Some(axis) => self.range(own, shape[axis]),
                        None => self.random.usize(..own).into(),
                    }
                });
                x.slice(&Vec::from_iter(parts))
            }
            _ if x.host.is_empty() || self.one_in(3) => self.leaf(shape),
            _ => {
                let enough = x.reshape(&[x.host.len()]).tile(&[count.div_ceil(x.host.len())]);
                enough.slice(&[self.range(enough.host.len(), count)]).reshape(shape)
            }
        }
    }

    /// A value made from `x` that broadcasts to this shape.
    fn spread(&mut self, x: &Paired<T>, shape: &[usize]) -> Paired<T> {
        let mut shape = shape.to_vec();
        if self.one_in(3) {
            shape.drain(..self.random.usize(..=shape.len()));
            shape.iter_mut().filter(|_| self.random.bool()).for_each(|length| *length = 1);
        }
        self.fitted(x, &shape)
    }

    fn factored(&mut self, mut count: usize) -> Vec<usize> {
        let mut shape = Vec::new();
        for _ in 0..self.random.usize(..3) {
            let divisors =
                Vec::from_iter((1..=count.clamp(3, 600)).filter(|&n| count.is_multiple_of(n)));
            shape.push(self.random.choice(divisors).unwrap());
            count /= shape[shape.len() - 1];
        }
        shape.insert(self.random.usize(..=shape.len()), count);
        shape
    }

    /// `None` if the chosen view doesn't suit `x`.
    fn view(&mut self, x: &Paired<T>) -> Option<Paired<T>> {
        let (shape, rank, count) = (x.shape(), x.shape().len(), x.host.len());
        let (axis, offset) = (self.random.usize(..rank.max(1)), self.random.isize(-4..=4));
        let room = self.max_count / count.max(1);
        Some(match self.random.u8(..18) {
            0..=2 => x.slice(&self.parts(shape)),
            3 | 4 => self.shuffled(x),
            5 => x.reshape(&self.factored(count)),
            6 if room >= 2 => x.broadcast(&[&[2], shape].concat()),
            7 if rank == 2 => x.diag(offset),
            7 if rank == 1 && room >= count => x.on_diagonal(offset),
            8 if rank >= 2 => x.triangle(offset, self.random.bool()),
            8 if rank == 1 && room >= count => x.outer(&x.roll(0, 1)),
            9 if room >= 2 => {
                x.tile(&Vec::from_iter(shape.iter().map(|_| self.random.usize(1..=2))))
            }
            10 if rank > 0 => x.roll(axis, offset * 3),
            11 => {
                let widths = shape.iter().map(|_| (self.random.usize(..3), self.random.usize(..2)));
                x.pad(&Vec::from_iter(widths), T::from(77))
            }
            12 if rank > 0 && room >= 3 => {
                let mut parts = vec![x.clone()];
                for _ in 0..self.random.usize(1..4) {
                    let (other, mut shape) = (self.operand(), shape.to_vec());
                    shape[axis] = self.random.usize(..=shape[axis] + 1);
                    parts.push(self.fitted(&other, &shape));
                }
                self.random.shuffle(&mut parts);
                Paired::concatenate(axis, &parts)
            }
            13 if rank > 0 && shape[axis] > 0 => {
                let (other, shape) = (self.operand(), [&[][..], &[shape[axis]], &[2, 2]]);
                let shape = shape[self.random.usize(..3)];
                x.take(axis, &self.fitted(&other, shape))
            }
            14.. => {
                let other = if self.random.bool() { x.clone() } else { self.operand() };
                x.clone().mixed_with(self.spread(&other, shape))
            }
            _ => return None,
        })
        .filter(|view| view.shape().len() <= MAX_RANK && view.host.len() <= self.max_count)
    }

    /// A fold or scan of `x`, which may be broadcast back over it; or `None` if it has no answer.
    fn fold(&mut self, x: &Paired<T>) -> Option<Paired<T>> {
        let (shape, rank) = (x.shape(), x.shape().len());
        let folds = [Fold::Sum, Fold::Sum, Fold::Product, Fold::Min, Fold::Max, Fold::ArgMax];
        let fold = folds[self.random.usize(..if x.host.is_empty() { 3 } else { folds.len() })];
        let axes = match self.random.bool() {
            true => vec![rank.checked_sub(1)?],
            false => Vec::from_iter((0..rank).filter(|_| self.random.bool())),
        };
        Some(match self.random.u8(..8) {
            0 if rank > 0 => x.running(self.random.usize(..rank), self.one_in(4)),
            1 if rank > 0 => {
                let (other, axis) = (self.operand(), rank - self.random.usize(1..=rank.min(2)));
                x.dot(&self.fitted(&other, &shape[axis..=axis]), axis)
            }
            2..=4 => {
                let folded = x.fold(fold, &axes, true);
                if self.one_in(3) {
                    self.variables.push(folded.clone());
                }
                x.clone().mixed_with(folded)
            }
            _ => x.fold(fold, &axes, self.random.bool()),
        })
        .filter(|folded| folded.host.len() <= self.max_count)
    }

    fn chain(&mut self, mut x: Paired<T>, views: usize) -> Paired<T> {
        for _ in 0..views {
            x = if self.folds && self.random.bool() { self.fold(&x) } else { self.view(&x) }
                .unwrap_or(x);
        }
        x
    }

    fn read(&mut self) {
        let (x, views) = (self.operand(), self.random.usize(..6));
        let view = self.chain(x, views);
        if self.one_in(6) {
            view.assert_agrees(self.seed);
        }
        self.variables.push(view);
    }

    fn write(&mut self) {
        let mut x = self.operand();
        let parts =
            if self.one_in(6) { vec![(..).into(); x.shape().len()] } else { self.parts(x.shape()) };
        let old = x.slice(&parts);
        let (origin, views) =
            (if self.one_in(4) { self.operand() } else { x.clone() }, self.random.usize(..4) / 2);
        let origin = self.chain(origin, views);
        let source = self.spread(&origin, old.shape());
        drop(origin);
        if self.one_in(4) {
            self.variables.push(source.clone());
        }
        let new = if self.random.bool() {
            drop(old);
            x.array.assign_slice(&parts, source.array).unwrap();
            source.host
        } else {
            let Paired { host, .. } = old.mixed_with(source.clone());
            x.array.slice_mut(&parts).update(|old| old * T::from(3) + source.array).unwrap();
            host
        };
        x.host.slice_mut(&parts[..]).assign(&new);
        self.variables.push(x);
    }

    fn run(mut self, writes_in_four: u8) {
        let is_long = self.one_in(20);
        for _ in 0..self.random.usize(if is_long { 30..60 } else { 1..12 }) {
            if self.random.u8(..4) < writes_in_four { self.write() } else { self.read() }
        }
        self.random.shuffle(&mut self.variables);
        if self.random.bool() {
            eval(Vec::from_iter(self.variables.iter().map(|variable| &variable.array))).unwrap();
        }
        while let Some(variable) = self.variables.pop() {
            variable.assert_agrees(self.seed);
        }
    }
}

fn run_programs(writes_in_four: u8, folds: bool) {
    on_every_device(|dev| {
        for seed in seeds(dev, if folds { 8 } else { 24 }) {
            match seed % 4 {
                0 => Program::<u8>::new(dev, seed, folds).run(writes_in_four),
                1 => Program::<i16>::new(dev, seed, folds).run(writes_in_four),
                2 => Program::<i32>::new(dev, seed, folds).run(writes_in_four),
                _ => Program::<u64>::new(dev, seed, folds).run(writes_in_four),
            }
        }
        Ok(())
    });
}

#[test]
fn chains_of_views_match_the_host() {
    run_programs(0, false);
}

#[test]
fn writes_among_clones_and_pending_readers_match_the_host() {
    run_programs(3, false);
}

#[test]
fn folds_and_scans_among_views_and_writes_match_the_host() {
    run_programs(1, true);
}
