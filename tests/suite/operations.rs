//! Every exact operation on every type, at every pair of special values.

use ndexpr::half::{bf16, f16};
use ndexpr::prelude::*;

use crate::accuracy::excused;
use crate::model::{Dynamic, Host, Op, Side, Type, assert_same, sample, special_values};
use crate::support::{has_f64, on_every_device, stored};

fn check_every_operation(ty: Type) {
    let (special, mut random) = (special_values(ty), fastrand::Rng::with_seed(3));
    let mut columns = [(); 3].map(|()| Vec::new());
    for (&a, &b) in special.iter().flat_map(|a| special.iter().map(move |b| (a, b))) {
        let row = [a, b, special[random.usize(..special.len())]];
        columns.iter_mut().zip(row).for_each(|(column, number)| column.push(number));
    }
    columns.iter_mut().for_each(|column| column.extend((0..1001).map(|_| sample(ty, &mut random))));
    let [a, b, c] = columns.map(|numbers| Host::vector(ty, numbers));
    let mask = Host::vector(
        Type::Bool,
        a.numbers.iter().map(|_| sample(Type::Bool, &mut random)).collect(),
    );

    on_every_device(|dev| {
        let [x, y, z, on_device_mask] = [&a, &b, &c, &mask].map(|host| Dynamic::upload(dev, host));
        let build = |op: Op| {
            let (others, hosts) = match op {
                Op::Named("select") => ([&on_device_mask, &y], [&mask, &a, &b]),
                _ => ([&y, &z], [&a, &b, &c]),
            };
            let others = others.into_iter().take(op.arity() - 1).map(Side::Borrowed).collect();
            (op, x.clone().apply(op, others), hosts[..op.arity()].to_vec())
        };
        let is_offered = |op: &Op| *op != Op::Cast(Type::F64) || has_f64(dev);
        let results: Vec<_> = Op::exact_for(ty).into_iter().filter(is_offered).map(build).collect();
        Dynamic::eval_all(results.iter().map(|(_, actual, _)| actual));
        for (op, actual, operands) in &results {
            let expected = Host::apply(*op, operands);
            excused(dev, *op, actual.to_host(), operands, &expected)
                .assert_same(&expected, format_args!("{op:?} of {ty:?}"));
        }
        Ok(())
    });
}

#[test]
fn on_bools_and_unsigned_integers() {
    [Type::Bool, Type::U8, Type::U16, Type::U32, Type::U64]
        .into_iter()
        .for_each(check_every_operation);
}

#[test]
fn on_narrower_signed_integers() {
    [Type::I8, Type::I16, Type::I32].into_iter().for_each(check_every_operation);
}

#[test]
fn on_i64() {
    check_every_operation(Type::I64);
}

#[test]
fn on_floats() {
    [Type::F16, Type::Bf16, Type::F32, Type::F64].into_iter().for_each(check_every_operation);
}

/// A store hides a result that was not wrapped, and a compiler may fold two operations into a third.
#[test]
fn integers_wrap_before_the_next_operation_reads_them() {
    let named = |names: &'static str| names.split(' ').map(Op::Named);
    for ty in [Type::I8, Type::U8, Type::I16, Type::U16, Type::I32] {
        let column = Host {
            shape: vec![special_values(ty).len(), 1],
            ..Host::vector(ty, special_values(ty))
        };
        let row = Host::vector(ty, special_values(ty));
        on_every_device(|dev| {
            let [a, b] = [&column, &row].map(|host| (Dynamic::upload(dev, host), host.clone()));
            let apply = |op: Op, x: &(Dynamic, Host), y: &(Dynamic, Host)| {
                (
                    x.0.clone().apply(op, vec![Side::Borrowed(&y.0)]),
                    Host::apply(op, &[&x.1, &y.1][..op.arity()]),
                )
            };
            let sum = apply(Op::Named("add"), &a, &b);
            let mut results = Vec::new();
            for first in named("neg abs sub mul div shl not").chain([Op::Powi(3)]) {
                // `a - (a + b)` is a negation too.
                let (x, y) = if first == Op::Named("sub") { (&a, &sum) } else { (&sum, &a) };
                let between = apply(first, x, y);
                for second in named("greater_equal maximum shr div")
                    .chain([Type::I64, Type::F32].map(Op::Cast))
                {
                    results.push((first, second, apply(second, &between, &b)));
                }
            }
            Dynamic::eval_all(results.iter().map(|(_, _, (actual, _))| actual));
            for (first, second, (actual, expected)) in &results {
                assert_same(
                    actual,
                    expected,
                    format_args!("{first:?}, then {second:?}, of {ty:?}"),
                );
            }
            Ok(())
        });
    }
    on_every_device(|dev| {
        let least = || stored(dev, &[i16::MIN + 1]) - 1;
        assert!((-least()).less(16).item()? && least().abs().less(16).item()?);
        Ok(())
    });
}

#[test]
fn every_half_widens_exactly_and_every_tie_rounds_to_even() {
    fn check<T: Real + Into<f32>>(
        dev: &Device,
        from_bits: fn(u16) -> T,
        round: fn(f32) -> T,
    ) -> ndexpr::Result<()> {
        let all: Vec<T> = (0..=u16::MAX).map(from_bits).collect();
        let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
        let widened = stored(dev, &all).cast::<f32>().to_vec()?;
        assert!(widened.iter().zip(&all).all(|(&wide, &half)| same(wide, half.into())));

        let ties = widened.windows(2).map(|pair| pair[0] + (pair[1] - pair[0]) / 2.0);
        let near_ties: Vec<f32> =
            ties.flat_map(|tie| [tie.next_down(), tie, tie.next_up()]).collect();
        let rounded = stored(dev, &near_ties).cast::<T>().to_vec()?;
        assert!(
            rounded
                .iter()
                .zip(&near_ties)
                .all(|(&half, &wide)| same(half.into(), round(wide).into()))
        );
        Ok(())
    }
    on_every_device(|dev| {
        check(dev, f16::from_bits, f16::from_f32)?;
        check(dev, bf16::from_bits, bf16::from_f32)
    });
}

#[test]
fn constants_keep_their_bits() {
    on_every_device(|dev| {
        let one = stored(dev, &[1.0_f32]);
        assert_eq!((&one * (1.0 / 3.0)).item()?.to_bits(), 0x3EAA_AAAB);
        assert_eq!((&one * f32::INFINITY).item()?, f32::INFINITY);
        Ok(())
    });
}

#[test]
fn no_algebra_that_ieee_forbids() {
    on_every_device(|dev| {
        let product = (stored(dev, &[f32::INFINITY, f32::NAN, 3.0]) * 0.0).to_vec()?;
        assert!(product[0].is_nan() && product[1].is_nan());
        assert_eq!(product[2], 0.0);

        // (1 + ε)² - (1 + 2ε) is ε² with one rounding, and 0 with two.
        let x = stored(dev, &[1.0 + f32::EPSILON]);
        let square = 1.0 + 2.0 * f32::EPSILON;
        assert_eq!((&x * &x - square).item()?, 0.0);
        assert_eq!(x.mul_add(&x, -square).item()?, f32::EPSILON * f32::EPSILON);
        Ok(())
    });
}

#[test]
fn narrow_types_wrap_and_round_inside_a_kernel() {
    on_every_device(|dev| {
        assert_eq!((stored(dev, &[200_u8]) * 2).cast::<i16>().item()?, 144);
        let large = stored(dev, &[f16::from_f32(2048.0)]);
        assert_eq!((&large + 1.0 - &large).item()?, f16::ZERO);
        Ok(())
    });
}

#[test]
fn division_never_traps_and_casts_saturate() {
    on_every_device(|dev| {
        let quotient = stored(dev, &[7, -7, i32::MIN]) / stored(dev, &[0, 0, -1]);
        assert_eq!(quotient.to_vec()?, [0, 0, i32::MIN]);
        let floats = stored(dev, &[f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 3e9, -1.9]);
        assert_eq!(floats.cast::<i32>().to_vec()?, [0, i32::MAX, i32::MIN, i32::MAX, -1]);
        Ok(())
    });
}

#[test]
fn copysign_takes_the_sign_bit_of_zeros_and_nans_too() {
    on_every_device(|dev| {
        let signs = stored(dev, &[-0.0, 0.0, -f32::NAN, f32::NAN, f32::NEG_INFINITY]);
        let sizes = stored(dev, &[2.0, -2.0, 2.0, -2.0, 0.0]);
        let expected = [-2.0, 2.0, -2.0, 2.0, -0.0].map(f32::to_bits);
        assert!(sizes.copysign(signs).to_vec()?.into_iter().map(f32::to_bits).eq(expected));
        Ok(())
    });
}

#[test]
fn a_euclidean_quotient_and_its_remainder_agree() {
    on_every_device(|dev| {
        let (a, b) = (stored(dev, &[7, -7, 7, -7, i32::MIN]), stored(dev, &[4, 4, -4, -4, -1]));
        assert_eq!(a.div_euclid(&b).to_vec()?, [1, -2, -1, 2, i32::MIN]);
        assert_eq!(a.rem_euclid(&b).to_vec()?, [3, 1, 3, 1, 0]);
        // The nearest `f32` to 0.1 is a little more, so it goes into 1 only nine times.
        let ones = stored(dev, &[1.0_f32, -1.0]);
        assert_eq!(ones.div_euclid(0.1).to_vec()?, [9.0, -10.0]);
        assert_eq!(ones.rem_euclid(0.1).to_vec()?, [1.0_f32, -1.0].map(|a| a.rem_euclid(0.1)));
        Ok(())
    });
}

/// A new row in the table of functions must not go untested.
#[test]
fn the_model_and_the_kernels_have_every_function_of_the_table() {
    let modelled = [Op::exact_for(Type::F32), Op::functions()].concat();
    let x = stored(&Device::cpu(), &[1.0_f32]);
    let in_kernels = crate::kernels::operations::on_f32::on_arrays(&x, &x);
    for name in ndexpr_core::Op::FUNCTIONS.iter().map(|op| op.name()) {
        // `copysign` has a test of its own, since it shows the sign of a NaN, which devices choose.
        assert!(modelled.contains(&Op::Named(name)) || name == "copysign", "{name}");
        assert!(in_kernels.iter().any(|(text, _)| text.contains(&format!(".{name}("))), "{name}");
    }
}
