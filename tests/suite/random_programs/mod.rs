//! Whole random programs of views, writes, reductions, scans, products and clones, against `ndarray`.
//!
//! `NDEXPR_TEST_SEEDS=from..to` chooses the programs. A failure prints its seed and its tree.

mod floats;
mod reductions;
mod views;

use fastrand::Rng;
use ndexpr::ndarray::ArrayD;
use ndexpr::prelude::*;

use crate::model::{Paired, Word};
use crate::support::{Children, on_every_device, passed, seeds, stored};

const MAX_RANK: usize = 5;

/// What a program has besides views, arithmetic and writes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Steps {
    Views,
    Reductions,
    /// Also matrix products, floats, and a stray `eval` now and then.
    All,
}

struct Program<'a, T> {
    dev: &'a Device,
    random: Rng,
    lengths: &'static [usize],
    /// A view with more elements is passed over.
    max_count: usize,
    variables: Vec<Paired<T>>,
    steps: Steps,
    seed: u64,
}

impl<'a, T: Word> Program<'a, T> {
    fn new(dev: &'a Device, seed: u64, steps: Steps) -> Self {
        let mut random = Rng::with_seed(seed);
        // The long ones reach the tiled schedules, and span several of the CPU's blocks.
        let (lengths, max_count): (&[usize], _) = match random.u8(..12) {
            0 => (&[0, 1, 2, 3], 500),
            1 => (&[3, 40, 70, 133, 256, 530], 40_000),
            _ => (&[1, 2, 3, 4, 5, 8, 16], 2000),
        };
        Self { dev, random, lengths, max_count, variables: Vec::new(), steps, seed }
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
        let index = self.random.usize(..self.variables.len());
        if self.one_in(3) { self.variables.remove(index) } else { self.variables[index].clone() }
    }

    /// `None` if the chosen step doesn't suit `x`.
    fn step(&mut self, x: &Paired<T>) -> Option<Paired<T>> {
        match self.steps {
            Steps::Reductions if self.random.bool() => self.reduce(x),
            Steps::Views | Steps::Reductions => self.view(x),
            Steps::All => match self.random.u8(..20) {
                0..7 => self.view(x),
                7..11 => self.reduce(x),
                11..16 => self.multiply(x),
                16..19 => Some(self.through_floats(x)),
                _ => Some(Paired { array: x.array.eval().unwrap(), host: x.host.clone() }),
            },
        }
    }

    fn chain(&mut self, x: Paired<T>, steps: usize) -> Paired<T> {
        (0..steps).fold(x, |x, _| self.step(&x).unwrap_or(x))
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

fn run_programs(writes_in_four: u8, steps: Steps) {
    on_every_device(|dev| {
        for seed in seeds(dev, if steps == Steps::Views { 24 } else { 8 }) {
            println!("seed {seed}");
            match seed % 4 {
                0 => Program::<u8>::new(dev, seed, steps).run(writes_in_four),
                1 => Program::<i16>::new(dev, seed, steps).run(writes_in_four),
                2 => Program::<i32>::new(dev, seed, steps).run(writes_in_four),
                _ => Program::<u64>::new(dev, seed, steps).run(writes_in_four),
            }
        }
        Ok(())
    });
}

#[test]
fn chains_of_views_match_the_host() {
    run_programs(0, Steps::Views);
}

#[test]
fn writes_among_clones_and_pending_readers_match_the_host() {
    run_programs(3, Steps::Views);
}

#[test]
fn reductions_and_scans_among_views_and_writes_match_the_host() {
    run_programs(1, Steps::Reductions);
}

#[test]
fn whole_programs_match_the_host_and_their_unfused_selves() {
    run_programs(1, Steps::All);
}

#[test]
fn they_match_with_fusion_turned_off_too() {
    let unfused = || {
        on_every_device(|dev| {
            let x = stored(dev, &[1, 2, 3]);
            let (total, stats) = dev.measure(|| ((&x + 1) * &x).max().item());
            assert_eq!((total?, stats.launches), (12, 3));
            Ok(())
        });
        run_programs(1, Steps::All);
    };
    if let Some(children) = Children::running(unfused) {
        passed(children.command().env("NDEXPR_NO_FUSION", "1").spawn());
    }
}
