//! gemm at ISAAC's shapes and at some that no profile has seen, and a fused epilogue.

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use ndexpr::prelude::*;

use crate::peers::{Blas, Gemm};
use crate::support::{Contender, geometric_mean, race, random_vector};
use crate::{print_row, time_both};

/// A shape with a side no longer than this is irregular.
const SHORT_SIDE: usize = 256;
const CHECKED_RESULTS: usize = 100;

/// BLAS's column-major m, n and k, and whether A and B are transposed.
#[derive(Clone, Copy)]
struct Shape([usize; 3], [bool; 2]);

const NN: [bool; 2] = [false, false];
const TN: [bool; 2] = [true, false];
const NT: [bool; 2] = [false, true];

const SQUARES: [Shape; 4] =
    [Shape([512; 3], NT), Shape([2048; 3], NT), Shape([4096; 3], NN), Shape([4097; 3], NN)];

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
    if is_chosen("sgemm") {
        whole_set::<f32>(dev, blas, "sgemm")?;
    }
    if is_chosen("dgemm") {
        whole_set::<f64>(dev, blas, "dgemm")?;
    }
    if is_chosen("unseen") {
        let ratios = unseen().into_iter().map(|shape| gemm::<f32>(dev, blas, "unseen", shape));
        summarise("unseen shapes", ratios.collect::<Result<_, _>>()?);
    }
    if is_chosen("epilogue") {
        epilogue(dev, blas)?;
    }
    Ok(())
}

fn whole_set<T: Real + Pod>(dev: &Device, blas: &dyn Blas, name: &str) -> ndexpr::Result<()> {
    let (mut all, mut irregular) = (Vec::new(), Vec::new());
    for shape in isaac() {
        all.push(gemm::<T>(dev, blas, name, shape)?);
        irregular.extend(all.last().filter(|_| shape.0.iter().any(|&side| side <= SHORT_SIDE)));
    }
    for shape in SQUARES {
        gemm::<T>(dev, blas, name, shape)?;
    }
    summarise(&format!("{name}, ISAAC's shapes"), all);
    summarise(&format!("{name}, irregular shapes"), irregular);
    Ok(())
}

fn summarise(what: &str, ratios: Vec<f64>) {
    let (count, least) = (ratios.len(), ratios.iter().copied().fold(f64::INFINITY, f64::min));
    println!("{what} ({count}): geometric mean {:.2}, least {least:.2}", geometric_mean(ratios));
}

/// One product's operands, on our device and the peer's.
struct Case<'a, T> {
    blas: &'a dyn Blas,
    shape: Shape,
    /// A column-major matrix is its transpose in row-major order, so these are B and then A.
    ours: [Array<T>; 2],
    peer: Gemm,
}

impl<'a, T: Real + Pod> Case<'a, T> {
    /// Checks both sides' results too.
    fn new(
        dev: &Device,
        blas: &'a dyn Blas,
        shape @ Shape([m, n, k], transposes): Shape,
    ) -> ndexpr::Result<Self> {
        let random = |seed, len| {
            Vec::from_iter(
                random_vector(seed, len, -1.0, 1.0)
                    .into_iter()
                    .map(|x| T::from(f64::from(x) / 3.0).unwrap()),
            )
        };
        let (host_a, host_b) = (random(1, m * k), random(2, k * n));
        let ours = [
            Array::from_slice(dev, if transposes[1] { [k, n] } else { [n, k] }, &host_b)?,
            Array::from_slice(dev, if transposes[0] { [m, k] } else { [k, m] }, &host_a)?,
        ];
        let [a, b, c] =
            [&host_a, &host_b, &vec![T::zero(); m * n]].map(|data| blas.upload(cast_slice(data)));
        let peer = Gemm { is_double: size_of::<T>() == 8, sizes: [m, n, k], transposes, a, b, c };
        let case = Self { blas, shape, ours, peer };

        blas.gemm(peer);
        let (results, peers) =
            (case.product().to_vec()?, pod_collect_to_vec::<_, T>(&blas.download(c)));
        let tolerance = T::epsilon() * T::from(k).unwrap();
        assert!(
            results.iter().zip(peers).all(|(&own, peer)| (own - peer).abs() <= tolerance),
            "a result is wrong"
        );
        for place in (0..m * n).step_by(m * n / CHECKED_RESULTS + 1) {
            let (row, column) = (place % m, place / m);
            let term = |at: usize| {
                let left = host_a[if transposes[0] { row * k + at } else { at * m + row }];
                let right = host_b[if transposes[1] { at * n + column } else { column * k + at }];
                left.to_f64().unwrap() * right.to_f64().unwrap()
            };
            // One long chain would be less accurate than what it checks.
            let terms = Vec::from_iter((0..k).map(term));
            let exact: f64 = terms.chunks(256).map(|run| run.iter().sum::<f64>()).sum();
            assert!(
                (results[place] - T::from(exact).unwrap()).abs() <= tolerance,
                "a result is wrong"
            );
        }
        Ok(case)
    }

    fn product(&self) -> Array<T> {
        let ([b, a], Shape(_, transposes)) = (&self.ours, self.shape);
        match transposes {
            [false, false] => b.dot(a),
            [true, false] => b.dot(a.t()),
            [false, true] => b.t().dot(a),
            [true, true] => b.t().dot(a.t()),
        }
    }

    /// Prints a row, and returns the ratio.
    fn report(&self, name: &str, times: [f64; 2], allocations: u64) -> f64 {
        let Shape([m, n, k], transposes) = self.shape;
        let [left, right] = transposes.map(|is_transposed| if is_transposed { 'T' } else { 'N' });
        print_row(
            [name, &format!("{m} × {n} × {k} {left}{right}")],
            2 * m * n * k,
            times,
            allocations,
        )
    }
}

impl<T> Drop for Case<'_, T> {
    fn drop(&mut self) {
        [self.peer.a, self.peer.b, self.peer.c]
            .into_iter()
            .for_each(|vector| self.blas.free(vector));
    }
}

fn gemm<T: Real + Pod>(
    dev: &Device,
    blas: &dyn Blas,
    name: &str,
    shape: Shape,
) -> ndexpr::Result<f64> {
    let case = Case::<T>::new(dev, blas, shape)?;
    let (times, allocations) =
        time_both(dev, blas, &mut || drop(case.product().eval().unwrap()), &mut || {
            blas.gemm(case.peer)
        });
    Ok(case.report(name, times, allocations))
}

/// The peer's time is its gemm's, plus that of our own kernel for the rest, in place.
fn epilogue(dev: &Device, blas: &dyn Blas) -> ndexpr::Result<()> {
    let case = Case::<f32>::new(dev, blas, Shape([4096, 4096, 32], NT))?;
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
    case.report("epilogue", [fused, alone + second], allocations);
    Ok(())
}
