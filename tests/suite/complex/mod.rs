//! Complex arrays, beside `num_complex` on the host.

mod functions;
mod products;
mod reductions;

use std::fmt::Debug;

use ndexpr::ndarray::{Array2, s};
use ndexpr::num_complex::{Complex, Complex32, Complex64};
use ndexpr::prelude::*;
use ndexpr::{ComplexPart, ErrorKind};

use crate::support::{assert_fails, fuses_in_hardware, keeps_subnormals, on_every_device, stored};

fn z<R: ComplexPart>(re: f64, im: f64) -> Complex<R> {
    Complex::new(R::from(re).unwrap(), R::from(im).unwrap())
}

const SPECIAL_COUNT: usize = 9 * 9;

/// Every pair of some special parts, and then moderate numbers.
fn samples<R: ComplexPart>(seed: u64) -> Vec<Complex<R>> {
    let (mut random, [tiny, huge]) =
        (fastrand::Rng::with_seed(seed), [R::min_positive_value(), R::max_value()]);
    let special = [
        R::zero(),
        R::neg_zero(),
        R::one(),
        -R::one(),
        tiny,
        huge,
        R::infinity(),
        R::neg_infinity(),
        R::nan(),
    ];
    let mut all =
        Vec::from_iter(special.iter().flat_map(|&re| special.map(|im| Complex::new(re, im))));
    all.extend((0..2000).map(|_| z(random.f64() * 8.0 - 4.0, random.f64() * 8.0 - 4.0)));
    // So that special ones meet each other too.
    random.shuffle(&mut all[..SPECIAL_COUNT]);
    all
}

/// Parts that are small whole numbers, whose sums and products are exact in any order.
fn whole<R: ComplexPart>(shape: [usize; 2], seed: u64) -> Array2<Complex<R>> {
    let mut random = fastrand::Rng::with_seed(seed).fork();
    Array2::from_shape_simple_fn(shape, || z(random.i32(-4..=4).into(), random.i32(-4..=4).into()))
}

/// The text of a float tells all its bits but a NaN's.
#[track_caller]
fn assert_same<T: Debug>(name: &str, got: Vec<T>, expected: impl IntoIterator<Item = T>) {
    let expected = Vec::from_iter(expected);
    assert_eq!(got.len(), expected.len());
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert_eq!(format!("{got:?}"), format!("{expected:?}"), "{name} at {index}");
    }
}

fn arithmetic<R: ComplexPart>(dev: &Device) -> ndexpr::Result<()> {
    type Host<R> = fn(Complex<R>, Complex<R>) -> Complex<R>;
    let (left, right) = (samples::<R>(1), samples::<R>(2));
    let (a, b) = (stored(dev, &left), stored(dev, &right));
    let cases: [(&str, _, Host<R>); 11] = [
        ("add", &a + &b, |a, b| a + b),
        ("sub", &a - &b, |a, b| a - b),
        ("mul", &a * &b, |a, b| a * b),
        ("neg", -&a, |a, _| -a),
        ("conj", a.conj(), |a, _| a.conj()),
        ("powi 0", a.powi(0), |a, _| a.powi(0)),
        ("powi 2", a.powi(2), |a, _| a.powi(2)),
        ("numbers", &a * 0.1 + z::<R>(1.0, -0.3), |a, _| a * R::from(0.1).unwrap() + z(1.0, -0.3)),
        ("parts", Array::complex(a.im(), b.norm_sqr()), |a, b| Complex::new(a.im, b.norm_sqr())),
        ("select", a.re().less(b.re()).select(&a, &b), |a, b| if a.re < b.re { a } else { b }),
        ("mul_add", a.mul_add(&b, &b), |a, b| {
            let re = a.re.mul_add(b.re, (-a.im).mul_add(b.im, b.re));
            Complex::new(re, a.re.mul_add(b.im, a.im.mul_add(b.re, b.im)))
        }),
    ];
    let twins = Array::complex(a.re(), b.im());
    let (equal, unequal) = (a.equal(&twins), a.not_equal(&twins));
    let results = Vec::from_iter(cases.iter().map(|case| &case.1));
    let (outcome, stats) = dev.measure(|| eval((results, &equal, &unequal)));
    assert_eq!((outcome?, stats.launches), ((), 1));
    let pairs = || left.iter().zip(&right);
    for (name, result, host) in
        cases.into_iter().filter(|case| case.0 != "mul_add" || fuses_in_hardware(dev))
    {
        assert_same(name, result.to_vec()?, pairs().map(|(&a, &b)| host(a, b)));
    }
    assert_same("equal", equal.to_vec()?, pairs().map(|(a, b)| *a == Complex::new(a.re, b.im)));
    assert_same(
        "not_equal",
        unequal.to_vec()?,
        pairs().map(|(a, b)| *a != Complex::new(a.re, b.im)),
    );
    quotients_and_powers(dev, &left, &right)
}

/// Every device gives the same bits, and for moderate numbers those of `num_complex`'s division.
fn quotients_and_powers<R: ComplexPart>(
    dev: &Device,
    left: &[Complex<R>],
    right: &[Complex<R>],
) -> ndexpr::Result<()> {
    let [own, of_cpu] = [dev, &Device::cpu()].map(|dev| {
        let (a, b) = (stored(dev, left), stored(dev, right));
        Array::stack(0, &[&a / &b, b.recip(), a.powi(3), a.powi(12), a.powi(-7)]).to_vec().unwrap()
    });
    let pairs = || left.iter().zip(right).skip(SPECIAL_COUNT);
    let moderate = |row: usize| own[row * left.len()..][SPECIAL_COUNT..left.len()].to_vec();
    assert_same("div", moderate(0), pairs().map(|(a, b)| a / b));
    assert_same("recip", moderate(1), pairs().map(|(_, b)| b.inv()));
    if keeps_subnormals(dev) {
        assert_same("div, recip and powi", own, of_cpu);
    }
    Ok(())
}

#[test]
fn arithmetic_is_one_kernel_with_the_bits_of_num_complex() {
    on_every_device(|dev| arithmetic::<f32>(dev).and(arithmetic::<f64>(dev)));
}

fn views<R: ComplexPart>(dev: &Device) -> ndexpr::Result<()> {
    let (host, other) = (whole::<R>([70, 131], 1), whole::<R>([131, 70], 2));
    let (mut m, fill) = (Array::from_ndarray(dev, &host)?, z(7.0, -9.0));
    assert_eq!(
        (&m + Array::from_ndarray(dev, &other)?.t()).to_ndarray()?,
        (&host + &other.t()).into_dyn()
    );
    assert_eq!(m.slice(s![..;-3, 1..;2]).to_ndarray()?, host.slice(s![..;-3, 1..;2]).into_dyn());

    let (corner, zero) = (m.slice(s![..2, ..2]), z(0.0, 0.0));
    let [a, b, c, d] = [[0, 0], [0, 1], [1, 0], [1, 1]].map(|index| host[index]);
    let picked = corner.take(0, stored(dev, &[-1]));
    let parts = [corner.pad([(0, 0), (1, 0)], fill), corner.triu(0), corner.roll(1, 1), picked];
    let joined = Array::concatenate(0, &parts.map(|part| part.flatten()));
    assert_eq!(joined.to_vec()?, [fill, a, b, fill, c, d, a, b, zero, d, b, a, d, c, c, d]);
    drop((corner, joined));

    let (written, stats) = dev.measure(|| m.column_mut(3).update(|old| old.conj() * fill));
    assert_eq!((written?, stats.bytes_copied), ((), 0));
    let mut expected = host;
    expected.column_mut(3).mapv_inplace(|old| old.conj() * fill);
    assert_eq!(m.to_ndarray()?, expected.into_dyn());
    Ok(())
}

#[test]
fn views_and_writes_move_both_parts() {
    on_every_device(|dev| views::<f32>(dev).and(views::<f64>(dev)));
}

#[test]
fn casts_and_constructors() {
    on_every_device(|dev| {
        let wide =
            stored(dev, &[Complex64::new(0.1, 1e300), Complex64::new(-0.0, 0.0), Complex64::I]);
        let parts: [Array<Complex32>; 6] = [
            wide.cast(),
            stored(dev, &[-3_i8]).cast(),
            wide.cast::<bool>().cast(),
            Array::arange(dev, 2),
            Array::eye(dev, 2).flatten(),
            Array::full(dev, [1], Complex32::I) + Array::zeros(dev, []),
        ];
        let mut expected = vec![z(0.1, f64::INFINITY), z(-0.0, 0.0), z(0.0, 1.0)];
        expected.extend([-3.0, 1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0].map(|re| z(re, 0.0)));
        expected.push(z(0.0, 1.0));
        assert_same("joined", Array::concatenate(0, &parts).to_vec()?, expected);
        let widened = stored(dev, &[Complex32::new(0.1, -0.3)]).cast::<Complex64>();
        assert_eq!(widened.item()?, z(0.1_f32.into(), (-0.3_f32).into()));
        Ok(())
    });
}

#[test]
fn numbers_stand_on_either_side_and_it_prints_as_num_complex_does() -> ndexpr::Result<()> {
    let mut x = stored(&Device::cpu(), &[Complex32::new(1.0, 2.0)]);
    x *= Complex32::I;
    x -= 1.0;
    let y = (2.0 * &x + Complex32::I * &x) / 2.0;
    assert_eq!(
        (y.to_string(), format!("{y:?}")),
        ("[-3.5-0.5i]".into(), "Array<Complex<f32>>([1] on cpu, stored)".into())
    );
    Ok(())
}

#[test]
fn mistakes_name_their_cause() {
    let (x, wrong) = (Array::<Complex64>::ones(&Device::cpu(), [2]), ErrorKind::InvalidArgument);
    assert_fails(
        x.cast::<f64>().check(),
        wrong,
        "cast: f64 can't hold a complex number; take `re` or `norm`",
    );
    let message = "complex: two numbers have no device; use `scalar`";
    assert_fails(Array::<Complex32>::complex(1.0, 2.0).check(), wrong, message);
    let (longer, message) =
        (Array::ones(x.device(), [3]), "complex: shapes [2] and [3] do not broadcast");
    assert_fails(Array::complex(x.re(), longer).check(), ErrorKind::Shape, message);
}

#[test]
fn a_loop_needs_no_eval_and_stops_compiling() {
    on_every_device(|dev| {
        let c = Vec::from_iter((0..100).map(|step| z::<f32>(-0.005 * f64::from(step), 0.3)));
        let (mut host, mut orbit, shift) = (c.clone(), stored(dev, &c), stored(dev, &c));
        let mut iterations = |count| {
            for _ in 0..count {
                orbit = &orbit * &orbit + &shift;
                host.iter_mut().zip(&c).for_each(|(point, c)| *point = *point * *point + c);
            }
        };
        iterations(300);
        let ((), stats) = dev.measure(|| iterations(3000));
        assert!(stats.compiles == 0 && (10..200).contains(&stats.launches), "{stats:?}");
        assert_eq!(orbit.to_vec()?, host);
        Ok(())
    });
}

#[derive(Clone, Copy, ndexpr::Plain)]
#[repr(C)]
struct Mode {
    weight: f32,
    amplitude: Complex32,
}

#[ndexpr::kernel]
fn weigh(out: &mut [Complex32], modes: &[Mode], shift: Complex32) {
    let mode = modes[thread_id()];
    out[thread_id()] =
        Complex32 { re: mode.amplitude.re * mode.weight, im: mode.amplitude.im + shift.im };
}

#[test]
fn kernels_and_structs_hold_them_as_pairs() {
    on_every_device(|dev| {
        let modes =
            [1.0, 2.0].map(|weight| Mode { weight, amplitude: Complex32::new(3.0, weight + 3.0) });
        let (modes, mut out) = (Array::from_slice(dev, [2], &modes)?, Array::zeros(dev, [2]));
        weigh::launch(2, &mut out, &modes, Complex32::I)?;
        assert_eq!(
            (&out - modes.field(|mode| &mode.amplitude)?).to_vec()?,
            [z(0.0, 1.0), z(3.0, 1.0)]
        );
        assert_eq!(out.field(|own| &own.im)?.to_vec()?, [5.0, 6.0]);
        Ok(())
    });
}
