//! gemm at ISAAC's shapes and at some that no profile has seen, its errors, and a fused epilogue.

use bytemuck::Pod;
use ndexpr::Recorded;
use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;

use crate::case::{Case, NN, NT, Routine, Shape, TN};
use crate::peers::{Arithmetic, Blas};
use crate::support::{Contender, geometric_mean, race, random_vector};
use crate::{print_row, time_both};

/// A shape with a side no longer than this is irregular.
const SHORT_SIDE: usize = 256;
const RECORDED_CALLS: usize = 64;
const SAMPLED_ERRORS: usize = 2000;

const SGEMM: Routine = Routine("sgemm", Precision::Full, Arithmetic::F32);

const SQUARES: [Shape; 4] =
    [Shape([512; 3], NT), Shape([2048; 3], NT), Shape([4096; 3], NN), Shape([4097; 3], NN)];

/// Too slow for a CPU.
const LARGE_SQUARE: Shape = Shape([8192; 3], TN);

fn isaac() -> Vec<Shape> {
    let mut shapes = Vec::new();
    for transposes in [NN, TN] {
        for side in [1760, 2048, 2560] {
            shapes.extend([16, 32, 64, 128, 7000].map(|n| Shape([side, n, side], transposes)));
        }
    }
    shapes.extend([1760, 4096].map(|side| Shape([side, 7133, side], NT)));
    shapes.extend([32, 256].map(|side| Shape([side, side, 60_000], NT)));
    shapes.extend([896, 3456, 4096].map(|side| Shape([side, side, 32], NT)));
    shapes
}

/// The file has them row-major, as `ndexpr tune` takes them, where A and B change places.
fn unseen() -> Vec<Shape> {
    let parse = |line: &str| {
        let (sizes, flags) = line.split_once(':').unwrap();
        let sizes = Vec::from_iter(sizes.split('x').map(|size| size.parse().unwrap()));
        Shape([sizes[1], sizes[0], sizes[2]], [flags.ends_with('T'), flags.starts_with('T')])
    };
    include_str!("unseen.txt").lines().map(parse).collect()
}

pub fn run(dev: &Device, blas: &dyn Blas, is_chosen: impl Fn(&str) -> bool) -> ndexpr::Result<()> {
    let full = |name, arithmetic| Routine(name, Precision::Full, arithmetic);
    routine::<f32>(dev, blas, SGEMM, &is_chosen)?;
    routine::<f64>(dev, blas, full("dgemm", Arithmetic::F64), &is_chosen)?;
    if blas.uses_tensor_cores() {
        routine::<f16>(dev, blas, full("f16", Arithmetic::F16), &is_chosen)?;
        routine::<bf16>(dev, blas, full("bf16", Arithmetic::Bf16), &is_chosen)?;
        routine::<f32>(dev, blas, Routine("split", Precision::Split, Arithmetic::F32), &is_chosen)?;
        routine::<f32>(dev, blas, Routine("tf32", Precision::Tf32, Arithmetic::Tf32), &is_chosen)?;
    }
    if is_chosen("unseen") {
        let routine = Routine("unseen", Precision::Full, Arithmetic::F32);
        let ratios =
            unseen().into_iter().map(|shape| Ok(gemm::<f32>(dev, blas, routine, shape)?.0));
        summarise("unseen shapes", ratios.collect::<ndexpr::Result<Vec<_>>>()?);
    }
    if is_chosen("epilogue") {
        epilogue(dev, blas)?;
    }
    Ok(())
}

/// Those of its parts that are chosen, such as `dgemm:squares`.
fn routine<T: Real + Pod>(
    dev: &Device,
    blas: &dyn Blas,
    routine @ Routine(name, ..): Routine,
    is_chosen: impl Fn(&str) -> bool,
) -> ndexpr::Result<()> {
    let has = |part| is_chosen(&format!("{name}:{part}"));
    let time = |shapes: Vec<Shape>, part| -> ndexpr::Result<Vec<_>> {
        let chosen = shapes.into_iter().filter(|_| has(part));
        chosen.map(|shape| gemm::<T>(dev, blas, routine, shape)).collect()
    };
    let (irregular, wide) = isaac().into_iter().partition(is_irregular);
    let (irregular, wide) = (time(irregular, "irregular")?, time(wide, "wide")?);
    let large = (*dev != Device::cpu()).then_some(LARGE_SQUARE);
    time(SQUARES.into_iter().chain(large).collect(), "squares")?;
    if has("irregular") && has("wide") {
        summarise(
            &format!("{name}, ISAAC's shapes"),
            irregular.iter().chain(&wide).map(|ratios| ratios.0),
        );
    }
    summarise(&format!("{name}, irregular shapes"), irregular.iter().map(|ratios| ratios.0));
    summarise(
        &format!("{name}, irregular shapes replayed"),
        irregular.iter().filter_map(|ratios| ratios.1),
    );
    if has("errors") {
        errors::<T>(dev, blas, routine)?;
    }
    Ok(())
}

fn is_irregular(Shape(sizes, _): &Shape) -> bool {
    sizes.iter().any(|&side| side <= SHORT_SIDE)
}

fn summarise(what: &str, ratios: impl IntoIterator<Item = f64>) {
    let ratios = Vec::from_iter(ratios);
    if let (count, Some(least)) = (ratios.len(), ratios.iter().copied().reduce(f64::min)) {
        println!(
            "{what} ({count}): geometric mean {:.2}, least {least:.2}",
            geometric_mean(ratios)
        );
    }
}

/// Prints a row, and returns the ratio.
fn report<T: Real + Pod>(name: &str, case: &Case<'_, T>, times: [f64; 2], allocations: u64) -> f64 {
    let operations = 2 * case.peer.sizes.iter().product::<usize>();
    print_row([name, &case.label()], operations, times, allocations)
}

/// The ratio; and for an irregular shape, where the host's share counts, that of both sides replayed.
fn gemm<T: Real + Pod>(
    dev: &Device,
    blas: &dyn Blas,
    routine: Routine,
    shape: Shape,
) -> ndexpr::Result<(f64, Option<f64>)> {
    let case = Case::<T>::new(dev, blas, routine, shape, -1.0..1.0)?;
    case.check()?;
    let ours = &mut || drop(case.product().eval().unwrap());
    let (times, allocations) = time_both(dev, blas, ours, &mut || blas.gemm(case.peer));
    let ratio = report(routine.0, &case, times, allocations);
    let replay = is_irregular(&shape).then(|| blas.recorded(case.peer, RECORDED_CALLS)).flatten();
    let replayed = replay.map(|replay| {
        // A product of captured arrays would be computed only once.
        let step =
            Recorded::new(|(b, _): (Array<T>, Array<T>)| Ok((b.clone(), case.product_of(&b))));
        let mut state = Some((case.ours[0].clone(), case.product()));
        let call = &mut || state = step.repeat(state.take().unwrap(), RECORDED_CALLS).ok();
        let all = race([
            Contender { call, finish: &|| dev.synchronize().unwrap() },
            Contender { call: &mut || replay(), finish: &|| blas.finish() },
        ]);
        assert!(state.unwrap().1.to_vec().unwrap() == case.product().to_vec().unwrap());
        report("replayed", &case, all.map(|all| all / RECORDED_CALLS as f64), allocations)
    });
    Ok((ratio, replayed))
}

/// The norm of the errors over that of the results. Terms of one sign show a bias in the rounding.
fn errors<T: Real + Pod>(dev: &Device, blas: &dyn Blas, routine: Routine) -> ndexpr::Result<()> {
    for (signs, range) in [("mixed", -1.0..1.0), ("positive", 0.0..1.0)] {
        for depth in [128, 2048, 16_384] {
            let shape = Shape([2048, 2048, depth], NN);
            let case = Case::<T>::new(dev, blas, routine, shape, range.clone())?;
            let sample = Vec::from_iter(case.sample(SAMPLED_ERRORS));
            let size: f64 = sample.iter().map(|(_, [exact, _])| exact * exact).sum();
            let [ours, peer] = case.results()?.map(|results| {
                let error = |&(index, [high, low]): &(usize, [f64; 2])| {
                    (results[index].to_f64().unwrap() - high - low).powi(2)
                };
                (sample.iter().map(error).sum::<f64>() / size).sqrt()
            });
            let (name, label) = (routine.0, case.label());
            println!("{name}, error at {label}, {signs} terms: ours {ours:.2e}, peer {peer:.2e}");
        }
    }
    Ok(())
}

/// The peer's time is its gemm's, plus that of our own kernel for the rest, in place.
fn epilogue(dev: &Device, blas: &dyn Blas) -> ndexpr::Result<()> {
    let case = Case::<f32>::new(dev, blas, SGEMM, Shape([4096, 4096, 32], NT), -1.0..1.0)?;
    case.check()?;
    let bias = Array::from_vec(dev, [4096], random_vector(3, 4096, -1.0, 1.0))?;
    let finish = |sums: Array<f32>| {
        // The temporary must be gone before the evaluation, or its storage could not be reused.
        let finished = (sums + &bias).maximum(0.0);
        finished.eval().unwrap()
    };
    let mut sums = Some(case.product().eval()?);
    assert!(
        finish(case.product()).to_vec()? == finish(sums.clone().unwrap()).to_vec()?,
        "a result is wrong"
    );

    let ([fused, alone], allocations) =
        time_both(dev, blas, &mut || drop(finish(case.product())), &mut || blas.gemm(case.peer));
    let call = &mut || sums = sums.take().map(finish);
    let [second] = race([Contender { call, finish: &|| dev.synchronize().unwrap() }]);
    report("epilogue", &case, [fused, alone + second], allocations);
    Ok(())
}
