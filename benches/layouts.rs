//! Work on the CPU whose axes are short or whose matrices are thin, beside a `rayon` loop by hand or NumPy.
//! `python3` must be able to import NumPy.

mod support;

use std::process::Command;

use ndexpr::half::f16;
use ndexpr::prelude::*;
use rayon::prelude::*;
use support::{Contender, assert_close, race, random_vector};

/// Times `a @ b` as `support` does. Its arguments are the shapes of both, whether `b` is transposed, and a type.
const NUMPY: &str = "
import ast, sys, timeit, numpy
left, right, turns, dtype = ast.literal_eval(sys.argv[1])
a, b = (numpy.random.rand(*shape).astype(dtype) for shape in (left, right))
b = numpy.ascontiguousarray(b.mT).mT if turns else b
timer = timeit.Timer(lambda: a @ b)
calls = max(1, timer.autorange()[0] // 8)
print(sorted(timer.repeat(9, calls))[4] / calls)
";
const CHUNK: usize = 1 << 12;

fn main() -> ndexpr::Result<()> {
    println!("{:?}, {} rayon threads", Device::cpu(), rayon::current_num_threads());
    println!("| work                               |   ours µs |   peer µs | speed-up | peer |");
    [3, 2, 4].into_iter().try_for_each(pairs)?;
    [(4096, 2), (4098, 2), (4095, 3)]
        .into_iter()
        .try_for_each(|(side, window)| pooling(side, window))?;
    tiny_products::<4>()?;
    tiny_products::<3>()?;
    for (left, right) in [(&[1, 768][..], &[768, 4096][..]), (&[12, 1, 64], &[12, 64, 512])] {
        product::<f32>(left, right, false)?;
        product::<f32>(left, right, true)?;
    }
    product::<f64>(&[1, 767], &[767, 4099], false)?;
    [false, true]
        .into_iter()
        .try_for_each(|turns| product::<f32>(&[4, 768], &[768, 4096], turns))?;
    product::<f16>(&[4, 768], &[768, 1024], false)?;
    [8, 16, 33]
        .into_iter()
        .try_for_each(|side| product::<f32>(&[4096, side, side], &[4096, side, side], false))
}

fn print_row(work: &str, [ours, peer]: [f64; 2], name: &str) {
    println!(
        "| {work:34} | {:9.1} | {:9.1} | {:8.2} | {name} |",
        ours * 1e6,
        peer * 1e6,
        peer / ours
    );
}

fn beside_a_loop(
    work: &str,
    ours: impl Fn() -> Array<f32>,
    by_hand: impl Fn(&mut [f32]),
) -> ndexpr::Result<()> {
    let actual = ours().to_vec()?;
    let mut out = vec![0.0; actual.len()];
    by_hand(&mut out);
    assert_close(&actual, out.iter().copied(), 1e-3);
    let ours = Contender { call: &mut || drop(ours().eval().unwrap()), finish: &|| () };
    print_row(
        work,
        race([ours, Contender { call: &mut || by_hand(&mut out), finish: &|| () }]),
        "by hand",
    );
    Ok(())
}

fn random(seed: u64, shape: &[usize]) -> ndexpr::Result<(Vec<f32>, Array<f32>)> {
    let host = random_vector(seed, shape.iter().product(), -1.0, 1.0);
    Array::from_slice(&Device::cpu(), shape, &host).map(|array| (host, array))
}

/// The distance between each pair of points.
fn pairs(dimensions: usize) -> ndexpr::Result<()> {
    const COUNT: usize = 4096;
    fn by_hand<const D: usize>(out: &mut [f32], points: &[f32]) {
        let points = points.as_chunks::<D>().0;
        out.par_chunks_mut(COUNT).zip(points).for_each(|(row, p)| {
            for (out, q) in row.iter_mut().zip(points) {
                *out = p.iter().zip(q).map(|(p, q)| (p - q) * (p - q)).sum::<f32>().sqrt();
            }
        });
    }
    let (host, x) = random(1, &[COUNT, dimensions])?;
    let by_hand = [by_hand::<2>, by_hand::<3>, by_hand::<4>][dimensions - 2];
    let ours = || (x.insert_axis(1) - &x).powi(2).sum_axis(2).sqrt();
    beside_a_loop(&format!("pairs of [{COUNT}, {dimensions}]"), ours, |out| by_hand(out, &host))
}

fn pooling(side: usize, window: usize) -> ndexpr::Result<()> {
    fn by_hand<const W: usize>(out: &mut [f32], image: &[f32], side: usize) {
        out.par_chunks_mut(side / W).zip(image.par_chunks(W * side)).for_each(|(out, band)| {
            let rows: [_; W] =
                std::array::from_fn(|row| &band[row * side..].as_chunks::<W>().0[..out.len()]);
            for (column, out) in out.iter_mut().enumerate() {
                *out = rows.iter().map(|row| row[column].iter().sum::<f32>()).sum::<f32>()
                    / (W * W) as f32;
            }
        });
    }
    let (host, x) = random(1, &[side, side])?;
    let by_hand = [by_hand::<2>, by_hand::<3>][window - 2];
    let ours = || x.reshape([side / window, window, side / window, window]).mean_axis([1, 3]);
    beside_a_loop(&format!("{window} × {window} pooling of {side}²"), ours, |out| {
        by_hand(out, &host, side)
    })
}

fn tiny_products<const N: usize>() -> ndexpr::Result<()> {
    let ((host_a, a), (host_b, b)) = (random(1, &[1 << 20, N, N])?, random(2, &[1 << 20, N, N])?);
    let by_hand = |out: &mut [f32]| {
        let [a, b] = [&host_a, &host_b].map(|own| own.as_chunks::<N>().0.as_chunks::<N>().0);
        let out = out.as_chunks_mut::<N>().0.as_chunks_mut::<N>().0;
        (out, a, b).into_par_iter().with_min_len(CHUNK).for_each(|(out, a, b)| {
            *out = a.map(|row| std::array::from_fn(|j| (0..N).map(|k| row[k] * b[k][j]).sum()));
        });
    };
    beside_a_loop(&format!("[2^20, {N}, {N}] products"), || a.dot(&b), by_hand)
}

/// With `turns`, the right operand is a transposed view.
fn product<T: Real>(left: &[usize], right: &[usize], turns: bool) -> ndexpr::Result<()> {
    let (dev, last) = (Device::cpu(), right.len() as i32 - 1);
    let (a, b) =
        (Array::<T>::uniform(&dev, left, 1).eval()?, Array::<T>::uniform(&dev, right, 2).eval()?);
    let b = if turns { b.swap_axes(last - 1, last).eval()?.swap_axes(last - 1, last) } else { b };
    let exact = (a.cast::<f64>().insert_axis(-1) * b.cast::<f64>().insert_axis(-3)).sum_axis(-2);
    assert!(
        (a.dot(&b).cast::<f64>() / exact - 1.0).abs().max().item()? < 1e-3,
        "a result is wrong"
    );
    let [ours] =
        race([Contender { call: &mut || drop(a.dot(&b).eval().unwrap()), finish: &|| () }]);

    let (bits, mark) = (8 * size_of::<T>(), if turns { "ᵀ" } else { "" });
    let arguments = format!("{left:?}, {right:?}, {}, 'float{bits}'", u8::from(turns));
    let output = Command::new("python3")
        .args(["-c", NUMPY, &arguments])
        .output()
        .expect("NumPy needs python3");
    let peer = String::from_utf8_lossy(&output.stdout).trim().parse().expect("NumPy has failed");
    print_row(&format!("{left:?} · {right:?}{mark}, f{bits}"), [ours, peer], "NumPy");
    Ok(())
}
