//! What the CPU promises of its instruction sets, its threads and its executable memory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use ndexpr::Result;
use ndexpr::half::f16;
use ndexpr::num_complex::Complex32;
use ndexpr::prelude::*;

use crate::support::{Children, passed};

/// Work on an array, along an axis.
type Form<T> = fn(Array<T>, i32) -> Array<T>;

/// Work of each kind that the CPU has loops or routines for, at sizes that divide nothing.
fn all_kinds<T: Real>() -> Result<Vec<Array<f64>>> {
    let random = |shape: &[usize], seed| Array::<T>::normal(&Device::cpu(), shape, seed).eval();
    let (x, y, points) = (random(&[301, 523], 1)?, random(&[301, 523], 2)?, random(&[5003, 3], 3)?);
    let (deep, batch) = (random(&[9001, 13], 4)?, random(&[203, 9, 9], 5)?);
    let centred = &x - x.mean_axis(Keep(1));
    let all = [
        x.mul_add(&y, 0.5).maximum(&y) / (y.abs().sqrt() + 1.0),
        x.greater(&y).select((&x * 0.3).exp(), y.floor()),
        x.roll(0, 1).roll(1, -2) + y.pad([(1, 0), (0, 2)], 1.0).slice(s![..301, 2..]),
        x.slice(s![..;2, ..;3]) * y.slice(s![..;-2, ..;-3]),
        (&x - &y).powi(2).sum(),
        (x.roll(0, 1) * y.roll(1, -1)).sum_axis(0),
        x.flatten().dot(y.flatten()),
        (&x * &y).mean(),
        (&x * 3.0).var(1),
        &centred / centred.powi(2).mean_axis(Keep(1)).sqrt(),
        x.slice(s![..300, ..522]).reshape([150, 2, 261, 2]).mean_axis([1, 3]),
        (points.slice(s![..70, ..]).insert_axis(1) - &points).powi(2).sum_axis(2).min_axis(1),
        points.sum_axis(0),
        (points.slice(s![.., ..2]) * 2.0).sum_axis(0),
        x.cumsum(1),
        x.dot(y.t()),
        x.t().dot(&y) + 1.0,
        x.slice(s![..3, ..301]).dot(&y),
        x.dot(y.slice(s![..5, ..]).t()),
        deep.t().dot(&deep),
        batch.dot(&batch) * 2.0,
    ];
    Ok(all.map(|own| own.cast::<f64>()).into())
}

/// Reductions of one pass and of several, along both axes of a matrix.
fn reductions<T: Real>(x: &Array<T>, is_fused: bool) -> Result<Vec<Array<f64>>> {
    let mut all = Vec::new();
    for axis in [0, 1] {
        let forms: [Form<T>; 7] = [
            |y, axis| y.abs().sum_axis(axis),
            |y, axis| (&y * &y).mean_axis(axis),
            |y, axis| y.std_axis(axis, 0),
            |y, axis| (&y - y.max_axis(Keep(axis))).sum_axis(axis),
            |y, axis| (&y - y.mean_axis(Keep(axis))).powi(2).sum_axis(axis),
            |y, axis| (&y / y.abs().sum_axis(Keep(axis))).max_axis(axis),
            |y, axis| (&y / y.abs().mean_axis(Keep(axis))).powi(2),
        ];
        for form in forms {
            let y = if is_fused { x * 2.0 + 1.0 } else { (x * 2.0 + 1.0).eval()? };
            all.push(form(y, axis).cast());
        }
    }
    Ok(all)
}

/// They have few rows or few columns, and lengths on both sides of a tile's.
fn matrices<T: Real>() -> impl Iterator<Item = Array<T>> {
    let shapes =
        [[8, 3000], [2, 5001], [1, 17_001], [3, 40_000], [4099, 4], [3001, 16], [2500, 33]];
    shapes.into_iter().map(|shape| Array::normal(&Device::cpu(), shape, 7).eval().unwrap())
}

#[test]
fn a_later_pass_reads_all_that_an_earlier_one_has_held() -> Result<()> {
    for x in matrices::<f64>() {
        for (fused, apart) in reductions(&x, true)?.into_iter().zip(reductions(&x, false)?) {
            assert!(
                ((fused - &apart).abs() / (apart.abs() + 1.0)).max().item()? < 1e-12,
                "{:?}",
                x.shape()
            );
        }
    }
    Ok(())
}

#[test]
fn reductions_of_rolls_pads_and_joins_are_those_of_their_copies() -> Result<()> {
    let shapes: [&[usize]; 7] = [
        &[70, 90],
        &[3, 20_000],
        &[20_000, 3],
        &[9, 5000],
        &[1300, 1100],
        &[21, 22, 23],
        &[1, 70_001],
    ];
    for shape in shapes {
        let x = (Array::<f64>::uniform(&Device::cpu(), shape, 7) * 64.0).floor().eval()?;
        let widths = Vec::from_iter((0..shape.len()).map(|axis| (axis, 2)));
        let column = x.slice_axis(-1, ..1).roll(0, 1);
        let views = [
            x.roll(0, 1).roll(-1, -2) - &x,
            x.pad(&widths[..], 5.0),
            Array::concatenate(1, &[&x, &(&x * column)]),
        ];
        for (view, axis) in views.iter().flat_map(|view| [(view, 0), (view, -1)]) {
            let forms: [Form<f64>; 10] = [
                |y, _| y.sum(),
                |y, _| y.argmax().cast(),
                |y, _| &y * &y - (&y * &y - y.max()).min() + y.sum(),
                |y, axis| y.sum_axis(axis) + y.min_axis(axis),
                |y, axis| y.argmax_axis(axis).cast(),
                |y, axis| y.cumsum(axis) * &y,
                |y, axis| (&y * &y - (&y * &y).max_axis(Keep(axis))).sum_axis(axis),
                |y, axis| &y - y.sum_axis(Keep(axis)),
                |y, _| y.flatten().dot(y.flatten()),
                |y, axis| y.sum_axis(axis).roll(0, 1),
            ];
            // Sums of these whole numbers are exact in any order.
            let copy = Array::from_vec(x.device(), view.shape(), (view + 0.0).to_vec()?)?;
            for (number, form) in forms.into_iter().enumerate() {
                let [fused, apart] = [view, &copy].map(|own| form(own.clone(), axis).to_vec());
                assert!(fused? == apart?, "form {number} along {axis} of {:?}", view.shape());
            }
        }
    }
    Ok(())
}

fn print_digest() -> Result<()> {
    let mut all = [all_kinds::<f32>()?, all_kinds::<f64>()?, all_kinds::<f16>()?].concat();
    for (narrow, wide) in matrices::<f32>().zip(matrices::<f64>()) {
        all.extend([reductions(&narrow, true)?, reductions(&wide, true)?].concat());
    }
    let part = |seed| Array::<f32>::normal(&Device::cpu(), [131, 300], seed);
    let [z, w] =
        [1, 3].map(|seed| Array::<Complex32>::complex(part(seed), part(seed + 1)).eval().unwrap());
    for own in [&z * w.conj() + &z, z.flatten().conj().dot(w.flatten()), z.dot(w.t())] {
        all.extend([own.re().cast(), own.im().cast()]);
    }
    let mut hasher = DefaultHasher::new();
    for array in all {
        // A NaN's bits are free.
        array
            .to_vec()?
            .into_iter()
            .for_each(|own| (!own.is_nan()).then(|| own.to_bits()).hash(&mut hasher));
    }
    println!("digest {:x} on {:?}", hasher.finish(), Device::cpu());
    Ok(())
}

/// The digest that a child has printed, and its device.
fn digest_in(output: &str) -> (&str, &str) {
    let (_, rest) = output.split_once("digest ").unwrap();
    rest.lines().next().unwrap().split_once(" on ").unwrap()
}

#[test]
fn every_instruction_set_and_number_of_threads_gives_the_same_bits() {
    let Some(children) = Children::running(|| print_digest().unwrap()) else { return };
    let settings = [("", "1"), ("", "16"), ("avx2", "3"), ("baseline", "2")];
    let outputs = settings.map(|(simd, threads)| {
        let mut command = children.command();
        passed(command.env("NDEXPR_SIMD", simd).env("RAYON_NUM_THREADS", threads).spawn())
    });
    for (output, setting) in outputs.iter().zip(settings) {
        assert_eq!(digest_in(output).0, digest_in(&outputs[0]).0, "{setting:?}");
    }
    assert!(digest_in(&outputs[3]).1.contains("baseline"));
}

/// The permissions of each of this process's mappings that has no name.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn anonymous_mappings() -> Vec<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let fields = maps.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    fields.filter(|own| own.len() == 5).map(|own| own[1].into()).collect()
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn code_is_never_writable_and_a_system_may_forbid_it() {
    let body = || {
        let is_forbidden = std::env::var_os("FORBID").is_some();
        // SAFETY: this only takes a right from the process, which is the test's own.
        let forbid =
            || unsafe { libc::prctl(libc::PR_SET_MDWE, libc::PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0) };
        if is_forbidden && forbid() != 0 {
            println!("the kernel can't forbid it");
        }
        print_digest().unwrap();
        let mappings = anonymous_mappings();
        assert!(mappings.iter().all(|own| !own.starts_with("rwx")));
        println!("has code: {}", mappings.iter().any(|own| own.starts_with("r-x")));
    };
    let Some(children) = Children::running(body) else { return };
    let allowed = passed(children.command().spawn());
    let forbidden = passed(children.command().env("FORBID", "1").spawn());
    assert_eq!(digest_in(&allowed), digest_in(&forbidden));
    assert_eq!(allowed.contains("has code: true"), allowed.contains("AVX"));
    match forbidden.contains("can't forbid") {
        true => crate::environment::skip("it needs Linux 6.3 to forbid executable memory"),
        false => assert!(forbidden.contains("has code: false")),
    }
}

#[test]
fn a_loop_of_launches_leaves_rayon_its_threads() -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let (x, is_done) =
        (Array::<f32>::arange(&Device::cpu(), 1 << 18).eval()?, AtomicBool::new(false));
    let (started, has_started) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        // One of the pool's threads runs the loop, and the other helps it.
        scope.spawn(|| {
            pool.install(|| {
                while !is_done.load(Ordering::Relaxed) {
                    assert_eq!((&x + 1.0).max().item().unwrap(), (1 << 18) as f32);
                    let _ = started.send(());
                }
            });
        });
        has_started.recv().unwrap();
        pool.install(|| is_done.store(true, Ordering::Relaxed));
    });
    Ok(())
}

#[test]
fn short_axes_and_thin_products_are_right() -> Result<()> {
    let dev = Device::cpu();
    let whole = |shape: &[usize]| {
        (Array::<i64>::arange(&dev, shape.iter().product()) * 7919 % 11 - 5).reshape(shape).eval()
    };
    let shapes: [[&[usize]; 2]; 9] = [
        [&[1, 77], &[77, 1100]],
        [&[5, 1, 33], &[5, 33, 70]],
        [&[5, 70, 33], &[5, 33, 1]],
        [&[1500, 4, 4], &[1500, 4, 4]],
        [&[1500, 3, 3], &[1500, 3, 3]],
        [&[131, 8, 8], &[131, 8, 8]],
        [&[3, 67, 7, 9], &[67, 9, 18]],
        [&[5, 700], &[700, 1100]],
        [&[300, 700], &[700, 17]],
    ];
    for [left, right] in shapes {
        let (a, b) = (whole(left)?, whole(right)?);
        // Integers have loops of their own, and these sums are exact in any float.
        let expected = (a.insert_axis(-1) * b.insert_axis(-3)).eval()?.sum_axis(-2).to_vec()?;
        let turned =
            |own: &Array<f32>| own.swap_axes(-1, -2).eval().map(|own| own.swap_axes(-1, -2));
        let (a, b) = (a.cast::<f32>().eval()?, b.cast::<f32>().eval()?);
        for (a, b) in
            [(&a, &b), (&turned(&a)?, &b), (&a, &turned(&b)?), (&turned(&a)?, &turned(&b)?)]
        {
            let (bare, fused) = (a.dot(b).eval()?.cast::<i64>(), a.dot(b).cast::<i64>());
            assert!(
                bare.to_vec()? == expected && fused.to_vec()? == expected,
                "{left:?} · {right:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn one_kernel_serves_any_number_of_choices() -> Result<()> {
    let (dev, mut compiles) = (Device::cpu(), 0);
    let x = Array::<f64>::arange(&dev, 3000).eval()?;
    for bits in 0..256 {
        let masks = (0..8).map(|bit| Array::from_slice(&dev, [1], &[bits >> bit & 1 == 1]));
        let masks = masks.collect::<Result<Vec<_>>>()?;
        let sum = (masks.iter().zip(0..))
            .fold(x.clone(), |sum, (mask, bit)| mask.select(&sum + f64::from(1 << bit), &sum));
        let (actual, stats) = dev.measure(|| sum.to_vec());
        assert!(actual?.into_iter().eq((0..3000).map(|own| f64::from(own + bits))), "{bits}");
        compiles += stats.compiles;
    }
    assert_eq!(compiles, 1);
    Ok(())
}
