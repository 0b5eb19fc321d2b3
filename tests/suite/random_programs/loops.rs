//! Random loops: one random turn, repeated for long enough that the trace finds it and cuts it.
#![allow(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]

use std::mem;

use fastrand::Rng;
use ndexpr::ndarray::SliceInfoElem;

use super::Program;
use crate::model::{Paired, Reduction, Word};

#[ndexpr::kernel]
fn mix(mixed: &mut [u64], old: &mut [u64], input: &[u64]) {
    let i = thread_id();
    old[i] = mixed[i];
    mixed[i] = mixed[i] * 3 + input[i];
}

impl<T: Word> Program<'_, T> {
    pub fn run_loop(mut self) {
        let (mut state, body, turns) = self.start_loop();
        (0..turns).for_each(|turn| self.turn(&mut state, body, turn));
        self.variables.append(&mut state);
        self.finish();
    }

    /// A state, the seed of the loop's body, and a number of turns.
    pub fn start_loop(&mut self) -> (Vec<Paired<T>>, u64, usize) {
        // The largest are enough for a short axis to be unrolled.
        let shapes: [&[usize]; 7] =
            [&[9], &[6, 7], &[6, 7], &[8, 8], &[4, 5, 4], &[3, 20], &[65, 64]];
        let shape = *self.random.choice(&shapes).unwrap();
        let state = Vec::from_iter((0..self.random.usize(1..5)).map(|_| self.leaf(shape)));
        let most_turns = if shape[0] > 20 { 6 } else { 24 };
        (state, self.random.u64(..), self.random.usize(1..most_turns))
    }

    pub fn turn(&mut self, state: &mut [Paired<T>], body: u64, turn: usize) {
        self.random = Rng::with_seed(body);
        (0..self.random.usize(1..7)).for_each(|_| self.statement(state, turn));
    }

    fn statement(&mut self, state: &mut [Paired<T>], turn: usize) {
        let [target, read] = [(); 2].map(|()| self.random.usize(..state.len()));
        let (other, shape) = (state[read].clone(), state[target].shape().to_vec());
        let axis = self.random.usize(..shape.len());
        let plane = |index: usize| along(&shape, axis, (index % shape[axis]).into());
        let (parts, source) = match self.random.u8(..16) {
            0 => return state.swap(target, read),
            1 => return self.variables.push(other.reduce(Reduction::Sum, &[axis], false)),
            2 if self.one_in(3) => return self.variables.push(other),
            2 => return self.variables.push(other.slice(&plane(turn))),
            3 if turn % 3 == 1 => return self.check(&other.slice(&plane(turn))),
            3 => return,
            4 => return self.set_faces(&mut state[target]),
            5 => (plane(turn), other.slice(&plane(turn + self.random.usize(..3)))),
            6 => {
                let [inner, before, after] = [1..-1, 0..-2, 2..shape[axis] as isize]
                    .map(|range| along(&shape, axis, range.into()));
                (inner, other.slice(&before).mixed_with(other.slice(&after)))
            }
            7 | 8 => {
                let (parts, views) = (self.parts(&shape), self.random.usize(..3));
                let (region, origin) = (state[target].slice(&parts), self.chain(other, views));
                let source = self.spread(&origin, region.shape());
                (parts, if self.random.bool() { region.mixed_with(source) } else { source })
            }
            9 | 10 => return self.move_range(&mut state[target], other, axis),
            11 | 12 => return self.launch(state, [target, read], other, axis),
            _ => {
                let change = self.reshuffled(other, axis);
                state[target] = state[target].clone().mixed_with(change);
                return;
            }
        };
        self.assign(&mut state[target], &parts, source);
    }

    /// Mixes an input into one array of the state, and may fill another with what the first held.
    fn launch(
        &mut self,
        state: &mut [Paired<T>],
        [target, filled]: [usize; 2],
        other: Paired<T>,
        axis: usize,
    ) {
        let (shape, host) = (other.shape().to_vec(), state[target].host.clone());
        let input = self.reshuffled(other, axis).broadcast(&shape);
        state[target].host = state[target].clone().mixed_with(input.clone()).host;
        // The kernel's arrays have no other holder, so it may work in place.
        let mut take = |index: usize| {
            let zeros = state[index].array.zeros_like();
            mem::replace(&mut state[index].array, zeros).cast::<u64>()
        };
        let (mut mixed, mut old) = (take(target), take(filled));
        let input = input.array.cast();
        self.with_room(|| mix::launch(host.len(), &mut mixed, &mut old, &input)).unwrap();
        if filled != target {
            state[filled] = Paired { array: old.cast(), host };
        }
        state[target].array = mixed.cast();
    }

    /// Sets a row or range of `x` from one of `other`, at positions that `other`'s elements give.
    fn move_range(&mut self, x: &mut Paired<T>, other: Paired<T>, axis: usize) {
        let shape = x.shape().to_vec();
        let len = self.random.bool().then(|| self.random.usize(1..=shape[axis]));
        let [(to, parts), (from, source_parts)] = [(); 2].map(|()| {
            let (at, starts) =
                (self.random.usize(..other.host.len()), shape[axis] + 1 - len.unwrap_or(1));
            let start = other.host.iter().nth(at).unwrap().as_() as usize % starts;
            let held =
                other.array.flatten().index_axis(0, at).cast::<u8>().cast::<i64>() % starts as i64;
            let held = match self.random.u8(..4) {
                0 => held - shape[axis] as i64,
                // Nothing is known of a float's range, so this must be checked.
                1 => held.cast::<f32>().cast(),
                _ => held,
            };
            let part = len.map_or(start.into(), |len| (start..start + len).into());
            (held, along(&shape, axis, part))
        });
        let mut source = other.slice(&source_parts);
        source.array = match len {
            Some(len) => other.array.slice_axis_at(axis, from, len),
            None => other.array.index_axis_at(axis, from),
        };
        let views = self.random.usize(..4) / 2;
        let origin = self.chain(source.clone(), views);
        let (source, is_mixed) = (self.spread(&origin, source.shape()), self.random.bool());
        let new =
            if is_mixed { x.slice(&parts).mixed_with(source.clone()) } else { source.clone() }.host;
        x.host.slice_mut(&parts[..]).assign(&new);
        drop((other, origin));
        self.with_room(|| {
            let mut part = match len {
                Some(len) => x.array.slice_axis_at_mut(axis, to, len),
                None => x.array.index_axis_at_mut(axis, to),
            };
            part.update(
                |old| if is_mixed { old * T::from(3) + source.array } else { source.array },
            )
            .unwrap();
        });
    }

    /// Sets some faces from their neighbours or from the far side, as boundary conditions do.
    fn set_faces(&mut self, x: &mut Paired<T>) {
        for _ in 0..self.random.usize(1..7) {
            let (shape, axis) = (x.shape().to_vec(), self.random.usize(..x.shape().len()));
            let [to, from] = [[0, -1], [1, -2]].map(|ends| ends[self.random.usize(..2)]);
            let source = x.slice(&along(&shape, axis, SliceInfoElem::Index(from)));
            let source = if self.one_in(3) { source.clone().mixed_with(source) } else { source };
            self.assign(x, &along(&shape, axis, SliceInfoElem::Index(to)), source);
        }
    }

    /// Something that broadcasts to the shape of `x`.
    fn reshuffled(&mut self, x: Paired<T>, axis: usize) -> Paired<T> {
        let shape = x.shape().to_vec();
        match self.random.u8(..6) {
            0 => x.roll(axis, self.random.isize(-2..3)),
            1 => x.reduce(Reduction::Max, &[axis], true),
            2 => {
                let cut = self.random.usize(..shape[axis]);
                let parts =
                    [(cut..).into(), (..cut).into()].map(|own| x.slice(&along(&shape, axis, own)));
                Paired::concatenate(axis, &parts)
            }
            3 => {
                let raised = x.reshape(&[&[1], &shape[..]].concat());
                let rolled = |by| raised.roll(1 + axis, by).mixed_with(raised.clone());
                let stack = Paired::concatenate(
                    0,
                    &Vec::from_iter((0..self.random.isize(2..6)).map(rolled)),
                );
                let sums = stack.reduce(Reduction::Sum, &[0], false);
                let mixed = stack.mixed_with(sums);
                if self.one_in(3) {
                    self.variables.push(mixed.clone());
                }
                mixed.reduce(Reduction::Max, &[0], false)
            }
            4 => {
                let views = self.random.usize(..4);
                let origin = self.chain(x, views);
                self.spread(&origin, &shape)
            }
            _ => x,
        }
    }
}

/// Selects `part` along one axis, and all of the others.
fn along(shape: &[usize], axis: usize, part: SliceInfoElem) -> Vec<SliceInfoElem> {
    (0..shape.len()).map(|own| if own == axis { part } else { (..).into() }).collect()
}
