//! Random loops: one random turn, repeated for long enough that the trace finds it and cuts it.
#![allow(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]

use fastrand::Rng;
use ndexpr::ndarray::SliceInfoElem;

use super::Program;
use crate::model::{Paired, Reduction, Word};

impl<T: Word> Program<'_, T> {
    pub fn run_loop(mut self) {
        // The largest are enough for a short axis to be unrolled.
        let shapes: [&[usize]; 7] =
            [&[9], &[6, 7], &[6, 7], &[8, 8], &[4, 5, 4], &[3, 20], &[65, 64]];
        let shape = *self.random.choice(&shapes).unwrap();
        let mut state = Vec::from_iter((0..self.random.usize(1..5)).map(|_| self.leaf(shape)));
        let (statements, body) = (self.random.usize(1..7), self.random.u64(..));
        let most_turns = if shape[0] > 20 { 6 } else { 24 };
        for turn in 0..self.random.usize(1..most_turns) {
            self.random = Rng::with_seed(body);
            (0..statements).for_each(|_| self.statement(&mut state, turn));
        }
        self.variables.append(&mut state);
        self.finish();
    }

    fn statement(&mut self, state: &mut [Paired<T>], turn: usize) {
        let [target, read] = [(); 2].map(|()| self.random.usize(..state.len()));
        let (other, shape) = (state[read].clone(), state[target].shape().to_vec());
        let axis = self.random.usize(..shape.len());
        let plane = |index: usize| along(&shape, axis, (index % shape[axis]).into());
        let (parts, source) = match self.random.u8(..12) {
            0 => return state.swap(target, read),
            1 => return self.variables.push(other.reduce(Reduction::Sum, &[axis], false)),
            2 if self.one_in(3) => return self.variables.push(other),
            2 => return self.variables.push(other.slice(&plane(turn))),
            3 if turn.is_multiple_of(3) => return self.check(&other.slice(&plane(turn))),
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
            _ => {
                let change = self.reshuffled(other, axis);
                state[target] = state[target].clone().mixed_with(change);
                return;
            }
        };
        self.assign(&mut state[target], &parts, source);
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
