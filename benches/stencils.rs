//! Plain loops of stencil steps, whose steps share passes over memory, beside the same loops with `eval` after each
//! step. On the CPU, the five-point loop also runs beside a loop by hand.
//!
//! Arguments choose rows by name.
#![allow(clippy::reversed_empty_ranges, reason = "a negative bound counts from the end")]

mod support;

use std::time::Instant;

use ndexpr::prelude::*;
use ndexpr::{Recorded, Result};
use rayon::prelude::*;
use support::median;

const STEPS: usize = 60;
const RUNS: usize = 3;

type Fields<T> = [Array<T>; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stencil {
    TwoBuffers,
    InPlace,
    Rolls,
    Pad,
    /// With boundaries that copy their neighbours.
    Walls,
    NinePoint,
    Wave,
    Line,
    SevenPoint,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    WithEval,
    Recorded,
}

fn main() -> Result<()> {
    use Stencil::*;
    let dev = Device::auto()?;
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|own| !own.starts_with("--")));
    let side = if dev == Device::cpu() { 8192 } else { 16384 };
    println!("{dev:?}, {STEPS} steps");
    println!(
        "| stencil | type | shape | µs a step | recorded | with eval | speed-up | memory | slowest run, ms |"
    );
    for stencil in [TwoBuffers, InPlace, Rolls, Pad, Walls, NinePoint, Wave, Line, SevenPoint] {
        if !chosen.is_empty() && !chosen.contains(&format!("{stencil:?}")) {
            continue;
        }
        let shape = |side: usize| match stencil {
            Line => vec![side * side],
            SevenPoint => vec![((side * side) as f64).cbrt() as usize / 8 * 8 + side % 2; 3],
            _ => vec![side; 2],
        };
        row::<f32>(&dev, stencil, &shape(side))?;
        row::<f64>(&dev, stencil, &shape(side))?;
        row::<f32>(&dev, stencil, &shape(side - 3))?;
        row::<f32>(&dev, stencil, &shape(side / 4))?;
    }
    if dev == Device::cpu() {
        println!("five points by hand, f32, {side}²: {:.0} µs a step", by_hand(side) * 1e6);
    }
    Ok(())
}

fn row<T: Real>(dev: &Device, stencil: Stencil, shape: &[usize]) -> Result<()> {
    let recorded = Recorded::new(|fields| step::<T>(stencil, fields));
    // The seconds for a step, the peak memory, and the sum of the result.
    let run = |form: Form| -> Result<(f64, usize, T)> {
        let count = |field| {
            if field == 0 || matches!(stencil, Stencil::TwoBuffers | Stencil::Wave) {
                shape
            } else {
                &[]
            }
        };
        let mut fields = [0, 1].map(|field| Array::<T>::uniform(dev, count(field), 1));
        fields.iter().try_for_each(eval)?;
        dev.synchronize()?;
        dev.reset_peak();
        let start = Instant::now();
        if form == Form::Recorded {
            fields = recorded.repeat(fields, STEPS)?;
        }
        for _ in 0..if form == Form::Recorded { 0 } else { STEPS } {
            fields = step(stencil, fields)?;
            if form == Form::WithEval {
                eval(&fields[0])?;
            }
        }
        eval(&fields[0])?;
        dev.synchronize()?;
        Ok((
            start.elapsed().as_secs_f64() / STEPS as f64,
            dev.memory().peak,
            fields[0].sum().item()?,
        ))
    };
    let forms = [Form::Plain, Form::Recorded, Form::WithEval];
    let mut runs = [vec![], vec![], vec![]];
    // A GPU compiles its wavefronts during the first few runs.
    let warming = if *dev == Device::cpu() { 0 } else { 4 };
    for _ in 0..warming + RUNS {
        for (form, runs) in forms.into_iter().zip(&mut runs) {
            runs.push(run(form)?);
        }
    }
    assert!(runs.iter().flatten().all(|own| own.2 == runs[2][0].2), "a result differs");
    let [plain, recorded, apart] =
        runs.each_ref().map(|own| median(own[warming..].iter().map(|own| own.0 * 1e6).collect()));
    println!(
        "| {:10} | {} | {:16} | {plain:7.0} | {recorded:7.0} | {apart:7.0} | {:5.2} | {:4.2} | {:5.0} |",
        format!("{stencil:?}"),
        std::any::type_name::<T>(),
        format!("{shape:?}"),
        apart / plain,
        runs[0][warming].1 as f64 / runs[2][warming].1 as f64,
        runs[0].iter().map(|own| own.0).fold(0.0, f64::max) * STEPS as f64 * 1e3,
    );
    Ok(())
}

fn step<T: Real>(stencil: Stencil, [mut u, mut other]: Fields<T>) -> Result<Fields<T>> {
    let inner = s![1..-1, 1..-1];
    let sides = |u: &Array<T>| {
        u.slice(s![..-2, 1..-1])
            + u.slice(s![2.., 1..-1])
            + u.slice(s![1..-1, ..-2])
            + u.slice(s![1..-1, 2..])
    };
    let diffused = |old: Array<T>, sides: Array<T>| &old + (sides - &old * 4.0) * 0.2;
    match stencil {
        Stencil::TwoBuffers => {
            other.assign_slice(inner, diffused(u.slice(inner), sides(&u)))?;
            (u, other) = (other, u);
        }
        Stencil::InPlace => u.assign_slice(inner, diffused(u.slice(inner), sides(&u)))?,
        Stencil::Rolls => {
            u = diffused(u.clone(), u.roll(0, 1) + u.roll(0, -1) + u.roll(1, 1) + u.roll(1, -1))
        }
        Stencil::Pad => u = diffused(u.clone(), sides(&u.pad([(1, 1); 2], T::zero()))),
        Stencil::Walls => {
            u.assign_slice(inner, diffused(u.slice(inner), sides(&u)))?;
            u.assign_slice(s![0, ..], u.row(1))?;
            u.assign_slice(s![-1, ..], u.row(-2))?;
            u.assign_slice(s![.., 0], u.column(1))?;
            u.assign_slice(s![.., -1], u.column(-2))?;
        }
        Stencil::NinePoint => {
            let corners = u.slice(s![..-2, ..-2])
                + u.slice(s![..-2, 2..])
                + u.slice(s![2.., ..-2])
                + u.slice(s![2.., 2..]);
            u.assign_slice(inner, u.slice(inner) * 0.25 + sides(&u) * 0.125 + corners * 0.0625)?;
        }
        Stencil::Wave => {
            let push = u.slice(inner) * 2.0 + (sides(&u) - u.slice(inner) * 4.0) * 0.25;
            other.slice_mut(inner).update(|earlier| push - earlier)?;
            (u, other) = (other, u);
        }
        Stencil::Line => u.assign_slice(
            s![1..-1],
            u.slice(s![1..-1]) * 0.5 + (u.slice(s![..-2]) + u.slice(s![2..])) * 0.25,
        )?,
        Stencil::SevenPoint => {
            let sides = u.slice(s![..-2, 1..-1, 1..-1])
                + u.slice(s![2.., 1..-1, 1..-1])
                + u.slice(s![1..-1, ..-2, 1..-1])
                + u.slice(s![1..-1, 2.., 1..-1])
                + u.slice(s![1..-1, 1..-1, ..-2])
                + u.slice(s![1..-1, 1..-1, 2..]);
            u.slice_mut(s![1..-1, 1..-1, 1..-1]).update(|old| &old + (sides - &old * 6.0) * 0.1)?;
        }
    }
    Ok([u, other])
}

/// The seconds for a step of the five-point stencil between two buffers, one pass for each.
fn by_hand(side: usize) -> f64 {
    let [mut u, mut next] = [1, 2].map(|seed| support::random_vector(seed, side * side, 0.0, 1.0));
    let mut time = || {
        let start = Instant::now();
        next[side..side * (side - 1)].par_chunks_mut(side).enumerate().for_each(|(above, out)| {
            let [up, row, down] = [0, 1, 2].map(|own| &u[(above + own) * side..][..side]);
            let columns =
                out[1..].iter_mut().zip(row.windows(3)).zip(up[1..].iter().zip(&down[1..]));
            for ((out, near), (up, down)) in columns {
                *out = near[1] + (up + down + near[0] + near[2] - near[1] * 4.0) * 0.2;
            }
        });
        std::mem::swap(&mut u, &mut next);
        start.elapsed().as_secs_f64()
    };
    median((0..STEPS).map(|_| time()).collect())
}
