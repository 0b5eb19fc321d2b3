//! Numbers that are likely to show a fault.

use fastrand::Rng;
use ndexpr::half::{bf16, f16};

use super::Number::{self, Float, Int};
use super::Type;

/// The edges of every type, and ties for every rounding, as this type holds them.
pub fn special_values(ty: Type) -> Vec<Number> {
    let mut values: Vec<Number> = if ty.is_float() {
        let ordinary =
            [0.0, 0.1, 0.499_999_97, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 127.5, 255.5, 256.0, 1e10];
        let ties = [1.0 + 1.0 / 2048.0, 1.0 + 3.0 / 256.0, 65_519.0, 65_520.0, 8_388_609.0];
        let past_ties = [2_049.000_000_1, 65_519.999_9, 257.000_000_1];
        let powers = [15, 31, 32, 63, 64, -14, -24, -25, -126, -133].map(|power| 2_f64.powi(power));
        let edges =
            [1e-45, 5e-324, f64::MIN_POSITIVE, f32::MAX.into(), f64::MAX, f64::INFINITY, f64::NAN];
        let sizes = [&ordinary[..], &ties, &past_ties, &powers, &edges].concat();
        sizes
            .into_iter()
            .flat_map(|size| [size, -size])
            .map(|float| ty.cast(Float(float)))
            .collect()
    } else {
        let ordinary =
            [0, 1, 2, 3, 7, 8, 33, 64, 200, 2049, 65_520, (1 << 24) + 1, (1 << 60) + (1 << 36) + 1];
        let past_ties = [(1 << 30) + (1 << 22) + 1, (1 << 60) + (1 << 52) + 1];
        let edges = [ty.min(), ty.min() + 1, ty.max() - 1, ty.max()];
        ordinary
            .into_iter()
            .chain(past_ties)
            .flat_map(|size| [size, -size])
            .chain(edges)
            .map(|int| ty.wrap(int))
            .collect()
    };
    let mut seen: Vec<Number> = Vec::new();
    values.retain(|&value| {
        let is_new = !seen.iter().any(|known| known.is_same(value));
        seen.push(value);
        is_new
    });
    values
}

/// Arbitrary bits, or a moderate number on one of many scales.
pub fn sample(ty: Type, random: &mut Rng) -> Number {
    let bits = random.u64(..);
    match (ty, random.u8(..4)) {
        (Type::F16, 0) => Float(f16::from_bits(bits as u16).into()),
        (Type::Bf16, 0) => Float(bf16::from_bits(bits as u16).into()),
        (Type::F32, 0) => Float(f32::from_bits(bits as u32).into()),
        (Type::F64, 0) => Float(f64::from_bits(bits)),
        (_, 0) => ty.wrap(bits.into()),
        (_, 1) if ty.is_float() => {
            let offset = (random.f64() - 0.5) * 2_f64.powi(random.i32(-30..2));
            ty.cast(Float([0.0, 1.0, -1.0][random.usize(..3)] + offset))
        }
        _ if ty.is_float() => ty.cast(Float((random.f64() - 0.5) * 2_f64.powi(random.i32(0..12)))),
        (Type::Bool, _) => Int((bits & 1).into()),
        _ => ty.wrap(random.i128(-20..20)),
    }
}
