//! Reductions, scans, powers, complex arithmetic and casts of numbers from the whole range of each
//! type, with zeros and infinities among them, against wider numbers on the host.
//!
//! `NDEXPR_TEST_SEEDS=from..to` chooses the cases. A failure prints its seed.

use fastrand::Rng;
use ndexpr::ComplexPart;
use ndexpr::half::{bf16, f16};
use ndexpr::ndarray::{Array2, ArrayD};
use ndexpr::num_complex::Complex;
use ndexpr::prelude::*;

use crate::model::{
    self, Dynamic, Host, Number, Op, Type, Wide, assert_same, reduce_lanes, scan_lanes,
};
use crate::support::{has_f64, keeps_subnormals, on_every_device, seeds, stored};

/// Roundings of the type that is computed in, for each unit of a result's size.
const ROUNDINGS: f64 = 8.0;
const COUNT: usize = 1000;

/// The right value, and the size of the terms whose roundings it may carry.
type Reference = (Wide, Wide);
type WideComplex = [Wide; 2];

struct Case<'a> {
    dev: &'a Device,
    random: Rng,
    seed: u64,
    keeps_subnormals: bool,
}

fn wide<T: Real>(x: T) -> Wide {
    Wide::of(x.to_f64().unwrap())
}

fn count(n: usize) -> Wide {
    Wide::of(n as f64)
}

fn parts<R: ComplexPart>(z: Complex<R>) -> WideComplex {
    [wide(z.re), wide(z.im)]
}

fn times([a, b]: WideComplex, [c, d]: WideComplex) -> WideComplex {
    [a * c - b * d, a * d + b * c]
}

fn over(z: WideComplex, [c, d]: WideComplex) -> WideComplex {
    times(z, [c, -d]).map(|part| part / (c * c + d * d))
}

fn power<T: Copy>(base: T, exponent: u32, one: T, times: fn(T, T) -> T) -> T {
    let Some(half) = (exponent > 0).then(|| power(base, exponent / 2, one, times)) else {
        return one;
    };
    if exponent % 2 == 1 { times(times(half, half), base) } else { times(half, half) }
}

fn variance(lane: &[Wide], ddof: usize) -> Wide {
    // From the first element, so that equal ones give exactly zero.
    let distances = lane.iter().map(|&x| x - lane[0]);
    let mean = Wide::sum(distances.clone()) / count(lane.len());
    Wide::sum(distances.map(|x| (x - mean) * (x - mean))) / count(lane.len().saturating_sub(ddof))
}

impl Case<'_> {
    /// The least positive number that the device computes with.
    fn least<T: Real>(&self) -> T {
        T::min_positive_value() * if self.keeps_subnormals { T::epsilon() } else { T::one() }
    }

    /// Their exponents lie close together, or far apart, anywhere in the range.
    fn numbers<T: Real>(&mut self, count: usize, has_signs: bool, has_specials: bool) -> Vec<T> {
        let [low, high] =
            [self.least::<T>(), T::max_value()].map(|end| libm::ilogb(end.to_f64().unwrap()));
        let centre = [low, high, self.random.i32(low..=high)][self.random.usize(..5).min(2)];
        let spread = [0, 3, 30, high - low][self.random.usize(..4)];
        let draw = |_| {
            let exponent = self.random.i32(low.max(centre - spread)..=high.min(centre + spread));
            let size = T::from(libm::ldexp(1.0 + self.random.f64(), exponent))
                .unwrap()
                .min(T::max_value());
            if has_signs && self.random.bool() { -size } else { size }
        };
        let mut numbers = Vec::from_iter((0..count).map(draw));
        for special in [T::zero(), T::zero(), T::infinity(), T::neg_infinity()] {
            if has_specials && self.random.u8(..3) == 0 && (has_signs || special >= T::zero()) {
                numbers[self.random.usize(..count)] = special;
            }
        }
        numbers
    }

    /// A matrix to reduce along the axis that it gives. Rows lie along memory or across it.
    fn rows<T: Real>(
        &mut self,
        row: fn(&mut Self, usize) -> Vec<T>,
    ) -> (Array<T>, ArrayD<Wide>, usize) {
        let shapes = [[200, 2], [70, 9], [33, 100], [5, 3001], [20, 1000], [1, 80_000]];
        let [rows, length] = shapes[self.random.usize(..shapes.len())];
        let elements = (0..rows).flat_map(|_| row(self, length)).collect();
        let (mut host, axis) =
            (Array2::from_shape_vec([rows, length], elements).unwrap(), self.random.usize(..2));
        if axis == 0 {
            host = host.t().as_standard_layout().into_owned();
        }
        (Array::from_ndarray(self.dev, &host).unwrap(), host.mapv(wide).into_dyn(), axis)
    }

    /// Factors that nearly undo each other, in an order that takes their running product far away.
    fn factors<T: Real>(&mut self, length: usize) -> Vec<T> {
        let mut factors = self.numbers::<T>(length, true, true);
        let (early, late) = factors.split_at_mut(length / 2);
        for (early, late) in early.iter().zip(late) {
            *late =
                if early.is_normal() && early.recip().is_normal() { early.recip() } else { *late };
        }
        if self.random.bool() {
            self.random.shuffle(&mut factors);
        }
        factors
    }

    /// An infinity is right where the error that is allowed reaches past the greatest number.
    #[track_caller]
    fn check<T: Real>(
        &self,
        what: &str,
        array: Array<T>,
        expected: impl IntoIterator<Item = Reference>,
    ) {
        let (actual, expected) = (array.to_vec().unwrap(), Vec::from_iter(expected));
        assert_eq!(actual.len(), expected.len());
        let working = Wide::of(ROUNDINGS * T::epsilon().to_f64().unwrap().min(f32::EPSILON.into()));
        for (at, (got, (wanted, size))) in actual.into_iter().zip(expected).enumerate() {
            let bound = wide(T::epsilon()) * wanted.abs()
                + working * size
                + count(2) * wide(self.least::<T>());
            let is_right = match got {
                _ if !wanted.is_finite() => {
                    Number::Float(wide(got).to_f64()).is_same(Number::Float(wanted.to_f64()))
                }
                _ if got.is_infinite() => {
                    wide(T::max_value()).is_at_most(wanted * wide(got.signum()) + bound)
                }
                _ => (wide(got) - wanted).abs().is_at_most(bound),
            };
            let (seed, name, wanted) = (self.seed, std::any::type_name::<T>(), wanted.to_f64());
            assert!(
                is_right,
                "seed {seed}: the {what} of {name} at {at} is {got:?}, not {wanted:e}"
            );
        }
    }

    /// The error of each part may be in proportion to the whole number's size.
    #[track_caller]
    fn check_complex<R: ComplexPart>(
        &self,
        what: &str,
        array: Array<Complex<R>>,
        expected: &[WideComplex],
        units: f64,
    ) {
        let array = array.eval().unwrap();
        for (index, part) in [array.re(), array.im()].into_iter().enumerate() {
            let size = |z: &WideComplex| (z[0].abs() + z[1].abs()) * Wide::of(units);
            self.check(what, part, expected.iter().map(|z| (z[index], size(z))));
        }
    }

    fn statistics<T: Real>(&mut self) {
        let ((x, host, axis), ddof) = (
            self.rows(|case, length| case.numbers::<T>(length, true, true)),
            self.random.usize(..2),
        );
        let expect = |reduction: &dyn Fn(&[Wide]) -> Reference| {
            reduce_lanes(&host, &[axis], false, reduction)
        };
        let mean = |lane: &[Wide], of: fn(Wide) -> Wide| {
            Wide::sum(lane.iter().copied().map(of)) / count(lane.len())
        };
        let relative = |value: Wide| (value, value * count(4));
        let reductions = [
            x.mean_axis(axis),
            x.var_axis(axis, ddof),
            x.std_axis(axis, ddof),
            x.norm_l2_axis(axis),
        ];
        eval(&reductions).unwrap();
        let [means, variances, deviations, norms] = reductions;
        self.check("mean", means, expect(&|lane| (mean(lane, |x| x), mean(lane, Wide::abs))));
        self.check("var", variances, expect(&|lane| relative(variance(lane, ddof))));
        self.check("std", deviations, expect(&|lane| relative(variance(lane, ddof).sqrt())));
        self.check(
            "norm",
            norms,
            expect(&|lane| relative(Wide::sum(lane.iter().map(|&x| x * x)).sqrt())),
        );
    }

    fn products<T: Real>(&mut self) {
        let (x, host, axis) = self.rows(Self::factors::<T>);
        let slack = count(host.shape()[axis]).sqrt();
        let running =
            scan_lanes(&host, axis, |a, b| a * b).mapv(|product| (product, product.abs() * slack));
        let last = running.index_axis(Axis(axis), host.shape()[axis] - 1);
        self.check("product", x.product_axis(axis), last.iter().copied());
        self.check("cumprod", x.cumprod(axis), running);
    }

    fn sums<T: Real>(&mut self) {
        let (x, host, axis) = self.rows(|case, length| case.numbers::<T>(length, false, true));
        let running = scan_lanes(&host, axis, |a, b| a + b).mapv(|sum| (sum, sum * count(2)));
        let last = running.index_axis(Axis(axis), host.shape()[axis] - 1);
        self.check("sum", x.sum_axis(axis), last.iter().copied());
        let sums = x.cumsum(axis).to_ndarray().unwrap();
        assert!(
            sums.lanes(Axis(axis)).into_iter().all(|lane| lane.iter().is_sorted()),
            "seed {}",
            self.seed
        );
        self.check("cumsum", x.cumsum(axis), running);
    }

    fn powers<T: Real>(&mut self) {
        let shift = [self.random.u32(..32), self.random.u32(27..32)][self.random.usize(..2)];
        let exponent =
            if self.random.u8(..30) == 0 { i32::MIN } else { self.random.i32(..) >> shift };
        // Most of these are roots of numbers that are in range.
        let mut bases = self.numbers::<T>(COUNT, true, true);
        for base in &mut bases[COUNT / 10..] {
            let root = base.to_f64().unwrap().abs().powf(f64::from(exponent).recip());
            *base = T::from(root).unwrap().max(self.least()).copysign(*base);
        }
        let expected = bases.iter().map(|&base| {
            let positive = power(wide(base), exponent.unsigned_abs(), count(1), |a, b| a * b);
            let wanted = if exponent < 0 { count(1) / positive } else { positive };
            (wanted, wanted.abs() / Wide::of(ROUNDINGS))
        });
        self.check(&format!("power {exponent}"), stored(self.dev, &bases).powi(exponent), expected);
    }

    /// None is zero or infinite, but a part may be zero.
    fn complex_numbers<R: ComplexPart>(&mut self) -> Vec<Complex<R>> {
        let parts = self.numbers::<R>(2 * COUNT, true, false);
        let pair = |parts: &[R]| match self.random.u8(..8) {
            0 => Complex::new(parts[0], R::zero()),
            1 => Complex::new(R::zero(), parts[1]),
            _ => Complex::new(parts[0], parts[1]),
        };
        parts.chunks(2).map(pair).collect()
    }

    fn complex<R: ComplexPart>(&mut self) {
        let hosts = [self.complex_numbers::<R>(), self.complex_numbers()];
        let [a, b] = hosts.each_ref().map(|host| stored(self.dev, host));
        let [wide_a, wide_b] = hosts.map(|host| Vec::from_iter(host.into_iter().map(parts)));
        let (one, each) = ([count(1), count(0)], |of: &dyn Fn(usize) -> WideComplex| {
            Vec::from_iter((0..COUNT).map(of))
        });
        self.check_complex("quotient", &a / &b, &each(&|at| over(wide_a[at], wide_b[at])), 0.5);
        self.check_complex("inverse", b.recip(), &each(&|at| over(one, wide_b[at])), 0.5);

        let factor = self.numbers::<R>(1, true, true)[0];
        let plain = factor.to_f64().unwrap();
        let scaled = wide_a.iter().map(|z| (z[1] * wide(factor), count(0)));
        self.check("multiple", (&a * plain).im(), scaled);
        self.check(
            "fraction",
            (&a / plain).re(),
            wide_a.iter().map(|z| z[0] / wide(factor)).map(|x| (x, x.abs() / count(4))),
        );

        let mut running = wide_a.clone();
        (1..COUNT).for_each(|at| running[at] = times(running[at - 1], running[at]));
        self.check_complex("cumprod", a.cumprod(0), &running, (COUNT as f64).sqrt());

        let exponent = self.random.i32(-50_000..50_000);
        let near_one =
            |_| Complex::from_polar(1.0 + 1e-4 * self.random.f64(), 7.0 * self.random.f64());
        let bases = (0..COUNT)
            .map(near_one)
            .map(|z| Complex::new(R::from(z.re).unwrap(), R::from(z.im).unwrap()));
        let bases = Vec::from_iter(bases);
        let expected = each(&|at| {
            let positive = power(parts(bases[at]), exponent.unsigned_abs(), one, times);
            if exponent < 0 { over(one, positive) } else { positive }
        });
        self.check_complex("power", stored(self.dev, &bases).powi(exponent), &expected, 0.5);
    }

    /// Of numbers at, and just beside, the points halfway between two of the narrower type.
    fn casts(&mut self, from: Type, to: Type) {
        let draw = |_| {
            let (near, digits) =
                (model::sample(from, &mut self.random), if to == Type::F16 { 11 } else { 8 });
            let (Number::Float(below), nudge) = (to.cast(near), self.random.i8(-1..=1)) else {
                unreachable!()
            };
            let tie = below + libm::ldexp(1.0, libm::ilogb(below).saturating_sub(digits));
            match near {
                Number::Int(_) => from.wrap((tie as i128).saturating_add(nudge.into())),
                Number::Float(_)
                    if below.abs() < f32::MIN_POSITIVE.into() && !self.keeps_subnormals =>
                {
                    Number::Float(0.0)
                }
                Number::Float(_) => Number::Float(tie * (1.0 + f64::from(nudge) * f64::EPSILON)),
            }
        };
        let host = Host::vector(from, (0..COUNT).map(draw).collect());
        let actual = Dynamic::upload(self.dev, &host).apply(Op::Cast(to), Vec::new());
        assert_same(
            &actual,
            &Host::apply(Op::Cast(to), &[&host]),
            format_args!("seed {}", self.seed),
        );
    }

    fn real<T: Real>(&mut self, kind: u64) {
        match kind {
            0 => self.statistics::<T>(),
            1 => self.products::<T>(),
            2 => self.sums::<T>(),
            _ => self.powers::<T>(),
        }
    }
}

#[test]
fn results_are_right_over_the_whole_range() {
    on_every_device(|dev| {
        let (has_f64, keeps_subnormals) = (has_f64(dev), keeps_subnormals(dev));
        for seed in seeds(dev, 24) {
            let mut case = Case { dev, random: Rng::with_seed(seed), seed, keeps_subnormals };
            let (kind, variant) = (seed % 6, seed / 6 % 4);
            let is_double = variant % 2 == 1 && has_f64;
            match (kind, variant) {
                (4, _) if is_double => case.complex::<f64>(),
                (4, _) => case.complex::<f32>(),
                (5, _) => {
                    let integer =
                        [Type::I32, Type::U32, Type::I64, Type::U64][case.random.usize(..4)];
                    case.casts(
                        if is_double { Type::F64 } else { integer },
                        if variant == 1 { Type::F16 } else { Type::Bf16 },
                    );
                }
                (_, 1) if has_f64 => case.real::<f64>(kind),
                (_, 2) => case.real::<bf16>(kind),
                (_, 3) => case.real::<f16>(kind),
                _ => case.real::<f32>(kind),
            }
        }
        Ok(())
    });
}
