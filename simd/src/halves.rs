//! Conversions between `f32` and the bits of `f16` and `bf16`. Those of the `half` crate don't
//! vectorise, since each call branches or tests for processor features.

const F32_INFINITY: u32 = 0x7f80_0000;
const F16_INFINITY: u32 = 0x7c00;
const F16_LEAST_NORMAL: u32 = 0x0400;
/// How many more fraction bits `f32` has than `f16`.
const EXTRA_BITS: u32 = 13;
/// The difference of the exponents' biases, shifted to the exponent field of an `f32`.
const REBIAS: u32 = (127 - 15) << 23;
const F16_LEAST: f32 = 1.0 / (1 << 24) as f32;

#[inline(always)]
pub fn widen_f16(bits: u16) -> f32 {
    let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
    let wide = if magnitude < F16_LEAST_NORMAL {
        (magnitude as i32 as f32 * F16_LEAST).to_bits()
    } else if magnitude < F16_INFINITY {
        (magnitude << EXTRA_BITS) + REBIAS
    } else {
        (magnitude << EXTRA_BITS) | F32_INFINITY
    };
    f32::from_bits(sign | wide)
}

#[inline(always)]
pub fn narrow_to_f16(value: f32) -> u16 {
    let (sign, magnitude) = ((value.to_bits() >> 16) & 0x8000, value.abs().to_bits());
    let narrow = if magnitude < (F16_LEAST_NORMAL << EXTRA_BITS) + REBIAS {
        // One ulp of 0.5 is the least positive `f16`, so the addition does the rounding.
        (value.abs() + 0.5).to_bits().wrapping_sub(0.5_f32.to_bits())
    } else if magnitude <= F32_INFINITY {
        shift_to_nearest_even(magnitude.wrapping_sub(REBIAS), EXTRA_BITS).min(F16_INFINITY)
    } else {
        0x7e00
    };
    (sign | narrow) as u16
}

#[inline(always)]
pub fn widen_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

#[inline(always)]
pub fn narrow_to_bf16(value: f32) -> u16 {
    if value.is_nan() { 0x7fc0 } else { shift_to_nearest_even(value.to_bits(), 16) as u16 }
}

#[inline(always)]
fn shift_to_nearest_even(bits: u32, shift: u32) -> u32 {
    let just_under_half = (1 << (shift - 1)) - 1;
    bits.wrapping_add(just_under_half + ((bits >> shift) & 1)) >> shift
}
