//! `exp`, `ln`, `sqrt`, `norm` and `arg`.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, PI};

use super::*;

/// Of a result's length, in units of its type's epsilon.
const MAX_ERROR: f64 = 4.0;

fn widened<R: ComplexPart>(z: Complex<R>) -> Complex64 {
    Complex64::new(z.re.to_f64().unwrap(), z.im.to_f64().unwrap())
}

/// exp, ln, sqrt, and the norm with the angle.
fn results<R: ComplexPart>(
    dev: &Device,
    arguments: &[Complex<R>],
) -> ndexpr::Result<Vec<Vec<Complex<R>>>> {
    let x = stored(dev, arguments);
    let all = [x.exp(), x.ln(), x.sqrt(), Array::complex(x.norm(), x.arg())];
    eval(&all)?;
    all.iter().map(Array::to_vec).collect()
}

/// `x² + y² - 1`, with none of the products' bits lost.
fn squares_less_one(x: f64, y: f64) -> f64 {
    let (major, minor) = (x.abs().max(y.abs()), x.abs().min(y.abs()));
    let lost = major.mul_add(major, -major * major) + minor.mul_add(minor, -minor * minor);
    (major * major - 1.0) + minor * minor + lost
}

fn accuracy<R: ComplexPart>(dev: &Device) -> ndexpr::Result<()> {
    let (mut random, epsilon) = (fastrand::Rng::with_seed(3), R::epsilon().to_f64().unwrap());
    let mut part =
        |least: i32, most: i32| (random.f64() * 2.0 - 1.0) * 2_f64.powi(random.i32(least..=most));
    let mut arguments = Vec::from_iter((0..20_000).map(|_| z::<R>(part(-30, 6), part(-30, 45))));
    arguments.extend((0..5000).map(|_| z(1.0 + part(-20, 0), part(-20, 0))));
    arguments.extend((0..5000).map(|_| z(75.0 + part(3, 3), part(-3, 3))));
    let results = results(dev, &arguments)?;
    for (index, x) in arguments.into_iter().map(widened).enumerate() {
        let (length, angle) = (pxfm::f_hypot(x.re, x.im), pxfm::f_atan2(x.im, x.re));
        let exp = Complex64::new(pxfm::f_cos(x.im), pxfm::f_sin(x.im)) * pxfm::f_exp(x.re);
        let ln = match length {
            0.8..1.4 => pxfm::f_log1p(squares_less_one(x.re, x.im)) / 2.0,
            _ => pxfm::f_log(length),
        };
        let major = ((length + x.re.abs()) / 2.0).sqrt();
        let minor = x.im.abs() / (2.0 * major);
        let root = if x.re < 0.0 { [minor, major] } else { [major, minor] };
        let expected = [exp, z(ln, angle), z(root[0], root[1].copysign(x.im))];
        for (function, expected) in expected.into_iter().enumerate() {
            let error = (widened(results[function][index]) - expected).norm() / expected.norm();
            assert!(error <= MAX_ERROR * epsilon, "function {function} of {x} is off by {error:e}");
        }
        let polar = widened(results[3][index]);
        assert!((polar.re - length).abs() <= MAX_ERROR * epsilon * length, "norm of {x}");
        assert!((polar.im - angle).abs() <= MAX_ERROR * epsilon * angle.abs(), "arg of {x}");
    }
    Ok(())
}

#[test]
fn errors_are_a_few_units_of_the_length() {
    on_every_device(|dev| accuracy::<f32>(dev).and(accuracy::<f64>(dev)));
}

fn special_values<R: ComplexPart>(dev: &Device) -> ndexpr::Result<()> {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let [huge, epsilon] = [R::max_value(), R::epsilon()].map(|own| own.to_f64().unwrap());
    let least = R::min_positive_value().to_f64().unwrap() * epsilon;
    let past = huge.ln().floor() + 1.0;
    let (exp, ln, sqrt) = (0, 1, 2);
    let cases = [
        (exp, [0.0, -0.0], [1.0, -0.0]),
        (exp, [inf, 0.0], [inf, 0.0]),
        (exp, [nan, 0.0], [nan, 0.0]),
        (exp, [-inf, 2.0], [-0.0, 0.0]),
        (exp, [-inf, inf], [0.0, 0.0]),
        (exp, [inf, nan], [inf, nan]),
        (exp, [1.0, inf], [nan, nan]),
        (exp, [past, 1.5], [(past - 9.0).exp() * 1.5_f64.cos() * 9_f64.exp(), inf]),
        (ln, [-0.0, 0.0], [-inf, PI]),
        (ln, [1.0, -0.0], [0.0, -0.0]),
        (ln, [-1.0, -0.0], [0.0, -PI]),
        (ln, [nan, inf], [inf, nan]),
        (ln, [1.0, nan], [nan, nan]),
        (ln, [3.0, inf], [inf, FRAC_PI_2]),
        (ln, [huge, huge], [huge.ln() + LN_2 / 2.0, FRAC_PI_4]),
        (ln, [least, least], [least.ln() + LN_2 / 2.0, FRAC_PI_4]),
        (sqrt, [-0.0, -0.0], [0.0, -0.0]),
        (sqrt, [-4.0, 0.0], [0.0, 2.0]),
        (sqrt, [-4.0, -0.0], [0.0, -2.0]),
        (sqrt, [nan, -inf], [inf, -inf]),
        (sqrt, [-inf, 1.0], [0.0, inf]),
        (sqrt, [inf, -1.0], [inf, -0.0]),
        (sqrt, [inf, nan], [inf, nan]),
        (sqrt, [0.0, huge], [(huge / 2.0).sqrt(); 2]),
        (
            sqrt,
            [huge, huge],
            [1.098_684_113_467_81, 0.455_089_860_562_227_3].map(|part| part * huge.sqrt()),
        ),
        (sqrt, [0.0, 2.0 * least], [least.sqrt(); 2]),
    ];
    let results = results(dev, &cases.map(|(_, [re, im], _)| z::<R>(re, im)))?;
    for (index, (function, argument, expected)) in cases.into_iter().enumerate() {
        let got = widened(results[function][index]);
        let is_right = |got: f64, expected: f64| match expected.is_finite() && expected != 0.0 {
            true => (got / expected - 1.0).abs() <= MAX_ERROR * epsilon,
            false => format!("{got:?}") == format!("{expected:?}"),
        };
        assert!(
            is_right(got.re, expected[0]) && is_right(got.im, expected[1]),
            "function {function} of {argument:?} is {got:?}"
        );
    }
    Ok(())
}

#[test]
fn cuts_infinities_and_extremes_are_as_in_c() {
    on_every_device(|dev| special_values::<f32>(dev).and(special_values::<f64>(dev)));
}

#[test]
fn the_other_functions_have_the_infinities_of_c() {
    type Function = fn(&Array<Complex64>) -> Array<Complex64>;
    type Z = Array<Complex64>;
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    let cases: [(Function, &[[f64; 4]]); 7] = [
        (
            Z::sinh,
            &[
                [0.0, inf, 0.0, nan],
                [inf, nan, inf, nan],
                [nan, 0.0, nan, 0.0],
                [1.0, inf, nan, nan],
            ],
        ),
        (
            Z::cosh,
            &[
                [0.0, nan, nan, 0.0],
                [inf, inf, inf, nan],
                [inf, 2.0, -inf, inf],
                [1e9, inf, nan, nan],
            ],
        ),
        (
            Z::tanh,
            &[
                [0.0, inf, 0.0, nan],
                [-inf, inf, -1.0, 0.0],
                [30.0, nan, nan, nan],
                [nan, 0.0, nan, 0.0],
            ],
        ),
        (
            Z::acos,
            &[[0.0, nan, FRAC_PI_2, nan], [inf, inf, FRAC_PI_4, -inf], [-inf, -1.0, PI, inf]],
        ),
        (Z::asinh, &[[1.0, inf, inf, FRAC_PI_2], [inf, nan, inf, nan], [nan, 0.0, nan, 0.0]]),
        (Z::atanh, &[[0.0, nan, 0.0, nan], [-inf, 1.0, -0.0, FRAC_PI_2], [inf, nan, 0.0, nan]]),
        (Z::exp_m1, &[[-inf, inf, -1.0, 0.0], [inf, nan, inf, nan], [-800.0, inf, nan, nan]]),
    ];
    on_every_device(|dev| {
        for (function, rows) in cases {
            let arguments = Vec::from_iter(rows.iter().map(|own| Complex64::new(own[0], own[1])));
            for (got, row) in function(&stored(dev, &arguments)).to_vec()?.into_iter().zip(rows) {
                let text = |own: [f64; 2]| format!("{own:.14?}");
                assert_eq!(text([got.re, got.im]), text([row[2], row[3]]), "for {:?}", &row[..2]);
            }
        }
        Ok(())
    });
}
