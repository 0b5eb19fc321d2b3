//! Loops that ask for a reduction while other work on its operand is pending, over arrays that are
//! large enough to share its pass.

use fastrand::Rng;
use ndexpr::Result;
use ndexpr::prelude::*;

use crate::support::{on_every_device, seeds};

type A = Array<i64>;

/// All that the loop asks for, and then its state. With `is_eager`, each step is stored at once.
fn run(dev: &Device, seed: u64, is_eager: bool) -> Result<Vec<Vec<i64>>> {
    let mut random = Rng::with_seed(seed);
    let settle = |array: A| if is_eager { array.eval() } else { Ok(array) };
    let n = random.usize(170..200);
    let shapes = [vec![n, n], vec![n * n], vec![n, 1, n], vec![n * n / 3, 3], vec![33, n / 4, 33]];
    let shape = &shapes[random.usize(..shapes.len())];
    let fresh =
        |by: i64| (A::arange(dev, shape.iter().product()) * by % 1009).reshape(shape).eval();
    let (mut state, mut seen) = (vec![fresh(7)?, fresh(11)?, fresh(13)?], Vec::new());
    for _ in 0..4 {
        let [a, b] = [(); 2].map(|()| state[random.usize(..3)].clone());
        let is_square = shape[0] == shape[shape.len() - 1];
        let shared = settle(match random.u8(..5) {
            0 => a.roll(0, 1) - b,
            1 if is_square => a + b.t(),
            2 => &a - b.max_axis(Keep(-1)),
            _ => a * 3 + b,
        })?;
        for _ in 0..random.usize(1..3) {
            let target = random.usize(..3);
            state[target] = settle(match random.u8(..4) {
                0 => &shared / 2,
                1 => &state[target] - shared.min(),
                _ => &state[target] ^ &shared,
            })?;
        }
        let reduced = match random.u8(..4) {
            0 => shared.sum_axis(0),
            1 => shared.argmax_axis(-1),
            2 => (&shared * &state[0]).sum(),
            _ => shared.abs().max(),
        };
        let kept = random.bool().then_some(shared);
        if random.bool() {
            eval((&state[random.usize(..3)], &reduced))?;
        }
        seen.push(reduced.to_vec()?);
        seen.extend(kept.filter(|_| random.bool()).map(|own| own.to_vec()).transpose()?);
    }
    state.iter().map(A::to_vec).chain(seen.into_iter().map(Ok)).collect()
}

#[test]
fn work_beside_a_reduction_agrees_with_eager_steps() {
    on_every_device(|dev| {
        for seed in seeds(dev, 3).take(400) {
            assert!(run(dev, seed, false)? == run(dev, seed, true)?, "seed {seed}");
        }
        Ok(())
    });
}
