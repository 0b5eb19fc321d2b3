//! Each function's distance from the correctly rounded result. `--nocapture` prints the table.

use std::env;

use ndexpr::Device;

use crate::model::{Dynamic, Host, Number, Op, Side, Type, sample, special_values};
use crate::support::{devices, fuses_in_hardware, has_f64, keeps_subnormals};

/// The bound that `docs/reference/numerics.md` promises.
pub fn max_ulps(dev: &Device, op: Op, ty: Type) -> u128 {
    match (op, ty) {
        (_, Type::F16 | Type::Bf16) => 1,
        // All that OpenCL asks of a driver's library. NVIDIA's reaches 5.
        (Op::Named("powf"), Type::F32) if dev.to_string().starts_with("opencl") => 16,
        _ => 4,
    }
}

/// The greatest distance, and where it is. A special result must be matched exactly.
pub fn worst_distance(actual: &Host, expected: &Host) -> (u128, usize) {
    let distance = |(&got, &wanted): (&Number, &Number)| {
        let (a, b) = (got.float(), wanted.float());
        if got.is_same(wanted) {
            0
        } else if a.is_nan() || b.is_nan() || a.is_sign_negative() != b.is_sign_negative() {
            u128::MAX
        } else {
            actual.ty.rank_of(got).abs_diff(actual.ty.rank_of(wanted))
        }
    };
    actual.numbers.iter().zip(&expected.numbers).map(distance).zip(0..).max().unwrap_or_default()
}

/// `ln_gamma` has zeros among the negative numbers, where two terms cancel. So there its error is
/// counted in the last places of those terms.
fn is_near_for_negative_ln_gamma(ty: Type, ulps: u128, [x, got, wanted]: [f64; 3]) -> bool {
    let epsilon = if ty == Type::F64 { f64::EPSILON } else { f32::EPSILON.into() };
    let terms = libm::lgamma(1.0 - x).max(wanted.abs()).max(1.0);
    x < 0.0 && wanted.is_finite() && (got - wanted).abs() <= ulps as f64 * epsilon * terms
}

/// `actual`, with the expected element wherever the manual lets this device give another.
pub fn excused(
    dev: &Device,
    op: Op,
    mut actual: Host,
    operands: &[&Host],
    expected: &Host,
) -> Host {
    let (flushes, loses_signs) =
        (!keeps_subnormals(dev), op == Op::Named("mul_add") && !fuses_in_hardware(dev));
    for (index, own) in actual.numbers.iter_mut().enumerate() {
        let is_subnormal = |host: &&Host| matches!(host.numbers[index], Number::Float(x) if host.ty != Type::F64 && (x as f32).is_subnormal());
        let is_zero = |number: Number| matches!(number, Number::Float(0.0));
        // A subnormal `f32`, which the device flushes, would have been rounded up to this `bf16`.
        let is_least_normal = (expected.ty, op) == (Type::Bf16, Op::Named("mul_add"))
            && matches!(expected.numbers[index], Number::Float(x) if x.abs() == f32::MIN_POSITIVE.into());
        let cancels = op == Op::Named("ln_gamma") && {
            let numbers = [operands[0].numbers[index], *own, expected.numbers[index]];
            is_near_for_negative_ln_gamma(
                actual.ty,
                max_ulps(dev, op, actual.ty),
                numbers.map(Number::float),
            )
        };
        if cancels
            || flushes && operands.iter().chain([&expected]).any(is_subnormal)
            || flushes && is_least_normal && is_zero(*own)
            || loses_signs && is_zero(*own) && is_zero(expected.numbers[index])
        {
            *own = expected.numbers[index];
        }
    }
    actual
}

fn check_every_function(ty: Type) {
    let samples = env::var("NDEXPR_TEST_SAMPLES").map_or(100_000, |count| count.parse().unwrap());
    let (special, mut random) = (special_values(ty), fastrand::Rng::with_seed(5));
    let pairs = special.iter().flat_map(|&a| special.iter().map(move |&b| (a, b)));
    let (mut xs, mut ys): (Vec<_>, Vec<_>) = pairs.unzip();
    let special_count = xs.len();
    for iteration in 0..samples {
        let (mut x, mut y) = (sample(ty, &mut random), sample(ty, &mut random));
        if iteration % 8 == 0 {
            // Where reducing an angle cancels.
            x = Number::Float(
                (random.u64(..) >> random.u32(22..64)) as f64 * std::f64::consts::FRAC_PI_2,
            );
        } else if iteration % 8 == 1 {
            // A power anywhere in the type's range.
            let reach = if ty == Type::F64 { 750.0 } else { 105.0 };
            y = Number::Float((random.f64() * 2.0 - 1.0) * reach / x.float().abs().ln());
        }
        xs.push(ty.cast(x));
        ys.push(ty.cast(y));
    }
    let (a, b) = (Host::vector(ty, xs), Host::vector(ty, ys));
    let functions = Op::functions();
    let references: Vec<_> =
        functions.iter().map(|&op| Host::apply(op, &[&a, &b][..op.arity()])).collect();

    let mut failures = Vec::new();
    for dev in devices().into_iter().filter(|dev| ty != Type::F64 || has_f64(dev)) {
        let (x, y) = (Dynamic::upload(&dev, &a), Dynamic::upload(&dev, &b));
        let results: Vec<_> =
            functions.iter().map(|&op| x.clone().apply(op, vec![Side::Borrowed(&y)])).collect();
        Dynamic::eval_all(&results);
        let mut row = String::new();
        for ((op, result), expected) in functions.iter().zip(&results).zip(&references) {
            let (Op::Named(name), actual) = (op, result.to_host()) else { unreachable!() };
            let actual = excused(&dev, *op, actual, &[&a, &b][..op.arity()], expected);
            let (ulps, worst) = worst_distance(&actual, expected);
            row += &format!(" {name} {ulps}");
            let is_exact_case = |&index: &usize| {
                let is_edge = |number: Number| number.float() == 0.0 || !number.float().is_finite();
                let has_edge_operand =
                    [&a, &b][..op.arity()].iter().any(|host| is_edge(host.numbers[index]));
                has_edge_operand && is_edge(expected.numbers[index])
            };
            let mut special_misses = (0..special_count).filter(is_exact_case);
            let miss = special_misses
                .find(|&index| !actual.numbers[index].is_same(expected.numbers[index]));
            if let Some(index) = miss.or((ulps > max_ulps(&dev, *op, ty)).then_some(worst)) {
                let [x, y, got, wanted] =
                    [&a, &b, &actual, expected].map(|host| host.numbers[index].float());
                failures
                    .push(format!("{dev} {ty:?}: {name}({x:e}, {y:e}) is {got:e}, not {wanted:e}"));
            }
        }
        println!("ULPs on {dev:?} in {ty:?}:{row}");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_function_gives_the_same_bits_whatever_shares_its_kernel() {
    let mut random = fastrand::Rng::with_seed(9);
    for (dev, ty) in devices().into_iter().flat_map(|dev| [(dev, Type::F32), (dev, Type::F64)]) {
        if ty == Type::F64 && !has_f64(&dev) {
            continue;
        }
        let numbers = (0..1001).map(|_| ty.cast(Number::Float(random.f64() * 4.0 - 1.0)));
        let x = Dynamic::upload(&dev, &Host::vector(ty, numbers.collect()));
        let apply = |op: Op| x.clone().apply(op, vec![Side::Borrowed(&x)]);
        // Compilers merge calls whose work overlaps, as that of a sine and a cosine does.
        let functions = ["sin", "cos", "tan", "sinh", "cosh", "exp"].map(Op::Named);
        let together = functions.map(apply);
        Dynamic::eval_all(&together);
        for (op, fused) in functions.into_iter().zip(together) {
            let (ulps, _) = worst_distance(&fused.to_host(), &apply(op).to_host());
            assert_eq!(ulps, 0, "{op:?} of {ty:?} on {dev}");
        }
    }
}

#[test]
fn in_f32() {
    check_every_function(Type::F32);
}

#[test]
fn in_f64() {
    check_every_function(Type::F64);
}

#[test]
fn in_half_precision() {
    check_every_function(Type::F16);
    check_every_function(Type::Bf16);
}
