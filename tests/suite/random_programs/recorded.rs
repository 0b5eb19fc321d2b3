//! One random turn, recorded. It is replayed in each way, beside the plain loop and the host's.

use std::thread;

use ndexpr::Recorded;
use ndexpr::prelude::*;

use super::Program;
use crate::model::{Paired, Word};

impl<T: Word> Program<'_, T> {
    pub fn run_recorded(mut self) {
        let (start, body, turns) = self.start_loop();
        let (dev, seed, steps) = (self.dev, self.seed, self.steps);
        // What a turn logs is added to the state, so that it counts too.
        let turn = |mut state: Vec<Paired<T>>| {
            let mut program = Program::new(dev, seed, steps, false);
            program.turn(&mut state, body, 0);
            for logged in std::mem::take(&mut program.variables) {
                let spread = program.spread(&logged, state[0].shape());
                state[0] = state[0].clone().mixed_with(spread);
            }
            state
        };
        let expected = (0..turns).fold(start.clone(), |state, _| turn(state));
        expected.iter().for_each(|own| own.assert_agrees(seed));

        let step = Recorded::new(|arrays: Vec<Array<T>>| {
            let pair = |(array, own): (_, &Paired<T>)| Paired { array, host: own.host.clone() };
            let state = turn(arrays.into_iter().zip(&start).map(pair).collect());
            Ok(Vec::from_iter(state.into_iter().map(|own| own.array)))
        });
        let counted =
            Recorded::new(|(state, count): (_, Array<i64>)| Ok((step.call(state)?, count + 1)));
        let held = || Vec::from_iter(start.iter().map(|own| own.array.clone()));
        let owned =
            || Vec::from_iter(start.iter().map(|own| Paired::upload(dev, own.host.clone()).array));
        let ways: [&(dyn Fn() -> Vec<Array<T>> + Sync); 4] = [
            &|| step.repeat(owned(), turns).unwrap(),
            &|| step.repeat(step.repeat(held(), turns / 3).unwrap(), turns - turns / 3).unwrap(),
            &|| (0..turns).fold(held(), |state, _| step.call(state).unwrap()),
            &|| {
                let is_over = |(_, count): &(_, Array<i64>)| count.equal(turns as i64);
                let state = (owned(), Array::scalar(dev, 0));
                let ((state, _), done) = counted.repeat_until(state, 100, is_over).unwrap();
                assert_eq!(done, turns);
                state
            },
        ];
        let check = |way: usize| {
            for (array, own) in ways[way]().into_iter().zip(&expected) {
                Paired { array, host: own.host.clone() }
                    .assert_agrees(format!("{seed}, way {way}"));
            }
        };
        // Some OpenCL drivers that run on the host's cores take only one thread.
        if dev.to_string().starts_with("opencl") && !dev.model().contains("NVIDIA") {
            (0..ways.len()).for_each(check);
        } else {
            thread::scope(|scope| {
                (0..ways.len()).for_each(|way| _ = scope.spawn(move || check(way)))
            });
        }
        start.iter().for_each(|own| own.assert_agrees(seed));
    }
}
