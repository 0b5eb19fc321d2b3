//! Random programs over all types, shapes and special values, against the host model.
//!
//! `NDEXPR_TEST_SEEDS=from..to` chooses the programs. A failure prints its seed and its tree.

use fastrand::Rng;
use ndexpr::prelude::*;

use crate::accuracy::{excused, max_ulps, worst_distance};
use crate::model::{Dynamic, Host, Number, Op, Side, Type, assert_same, sample, special_values};
use crate::support::{on_every_device, seeds};

struct Variable {
    array: Dynamic,
    host: Host,
}

struct Program<'a> {
    dev: &'a Device,
    random: Rng,
    /// Every variable's shape broadcasts to this.
    domain: Vec<usize>,
    variables: Vec<Variable>,
    seed: u64,
}

impl<'a> Program<'a> {
    fn new(dev: &'a Device, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (rank, lengths): (usize, &[usize]) = match random.u8(..10) {
            0 => (random.usize(5..=16), &[1, 1, 2]),
            1 => (random.usize(..4), &[0, 1, 3]),
            2 | 3 => (random.usize(1..=2), &[3, 16, 48, 67]),
            _ => (random.usize(..5), &[1, 2, 3, 4, 5, 8]),
        };
        let domain = (0..rank).map(|_| lengths[random.usize(..lengths.len())]).collect();
        Self { dev, random, domain, variables: Vec::new(), seed }
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn numbers(&mut self, ty: Type, count: usize) -> Vec<Number> {
        let special = special_values(ty);
        (0..count)
            .map(
                |_| if self.one_in(5) { self.pick(&special) } else { sample(ty, &mut self.random) },
            )
            .collect()
    }

    fn leaf(&mut self, ty: Type) -> Variable {
        let mut shape = self.domain.clone();
        if self.one_in(2) {
            shape.drain(..self.random.usize(..=shape.len()) / 2);
            shape.iter_mut().filter(|_| self.random.bool()).for_each(|length| *length = 1);
        }
        let count = shape.iter().product();
        if self.one_in(8) {
            let number = self.numbers(ty, 1)[0];
            let array = Dynamic::full(self.dev, ty, &shape, number);
            return Variable { array, host: Host { ty, shape, numbers: vec![number; count] } };
        }
        if let Some(len) = self.domain.last().copied().filter(|_| self.one_in(8)) {
            let array = Dynamic::I64(Array::arange(self.dev, len)).apply(Op::Cast(ty), Vec::new());
            let numbers = (0..len).map(|position| ty.cast(Number::Int(position as i128))).collect();
            return Variable { array, host: Host::vector(ty, numbers) };
        }
        let host = Host { ty, shape, numbers: self.numbers(ty, count) };
        Variable { array: Dynamic::upload(self.dev, &host), host }
    }

    /// A new leaf, or a variable that is moved or cloned.
    fn operand(&mut self, ty: Type) -> Variable {
        let indices: Vec<_> =
            (0..self.variables.len()).filter(|&i| self.variables[i].host.ty == ty).collect();
        if indices.is_empty() || self.one_in(5) {
            return self.leaf(ty);
        }
        let (index, is_moved) = (self.pick(&indices), self.random.bool());
        if is_moved {
            return self.variables.remove(index);
        }
        let Variable { array, host } = &self.variables[index];
        Variable { array: array.clone(), host: host.clone() }
    }

    fn step(&mut self) {
        let known: Vec<_> = self.variables.iter().map(|variable| variable.host.ty).collect();
        let ty = if known.is_empty() || self.one_in(10) {
            self.pick(&Type::ALL)
        } else {
            self.pick(&known)
        };
        let is_function = ty.is_float() && self.one_in(8);
        let op = self.pick(&if is_function { Op::functions() } else { Op::exact_for(ty) });

        let first = self.operand(ty);
        let (mut sides, mut hosts) = (Vec::new(), vec![first.host]);
        for index in 1..op.arity() {
            let is_mask = op == Op::Named("select") && index == 1;
            let ty = if is_mask { Type::Bool } else { ty };
            let (side, host) = if self.one_in(4) {
                let numbers = self.numbers(ty, 1);
                (Side::Number(numbers[0]), Host { ty, shape: Vec::new(), numbers })
            } else {
                let Variable { array, host } = self.operand(ty);
                (Side::Owned(array), host)
            };
            sides.push(side);
            hosts.insert(if is_mask { 0 } else { hosts.len() }, host);
        }

        let mut host = Host::apply(op, &Vec::from_iter(&hosts));
        if is_function {
            host = self.unfused(op, &hosts, &host);
        }
        self.variables.push(Variable { array: first.array.apply(op, sides), host });
        if self.one_in(12) {
            self.check(&self.variables[self.variables.len() - 1..]);
        }
    }

    /// The device's own result for a function alone, which fusion must then reproduce exactly.
    fn unfused(&self, op: Op, operands: &[Host], rounded: &Host) -> Host {
        // Broadcast on the host, so that one kernel serves every shape.
        let always = Host { ty: Type::Bool, shape: Vec::new(), numbers: vec![Number::Int(1)] };
        let spread = |host: &Host| Host::apply(Op::Named("select"), &[&always, host, rounded]);
        let operands = Vec::from_iter(operands.iter().map(spread));
        let upload = |host: &Host| Dynamic::upload(self.dev, host);
        let others = operands[1..].iter().map(upload).map(Side::Owned).collect();
        let actual = upload(&operands[0]).apply(op, others).to_host();
        let allowed = excused(self.dev, op, actual.clone(), &Vec::from_iter(&operands), rounded);
        let (ulps, _) = worst_distance(&allowed, rounded);
        assert!(
            ulps <= max_ulps(self.dev, op, rounded.ty),
            "seed {}: {op:?} is {ulps} ULPs off",
            self.seed
        );
        actual
    }

    /// Evaluates them as one plan.
    fn check(&self, variables: &[Variable]) {
        let trees: Vec<_> = variables.iter().map(|variable| variable.array.tree()).collect();
        Dynamic::eval_all(variables.iter().map(|variable| &variable.array));
        for (Variable { array, host }, tree) in variables.iter().zip(trees) {
            assert_same(array, host, format_args!("seed {}\n{tree}", self.seed));
        }
    }

    fn run(mut self) {
        let is_long = self.one_in(12);
        for _ in 0..self.random.usize(if is_long { 100..200 } else { 2..25 }) {
            self.step();
        }
        self.check(&self.variables);
    }
}

fn run_programs(parity: u64) {
    on_every_device(|dev| {
        seeds(dev, 24)
            .filter(|seed| seed % 2 == parity)
            .for_each(|seed| Program::new(dev, seed).run());
        Ok(())
    });
}

#[test]
fn programs_with_even_seeds_match_the_host() {
    run_programs(0);
}

#[test]
fn programs_with_odd_seeds_match_the_host() {
    run_programs(1);
}
