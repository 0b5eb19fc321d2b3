//! The loop for each conversion.

use num_traits::AsPrimitive;

use super::TowardHalf;
use super::halves;
use super::isa::{Isa, Loop, map};
use ndexpr_core::DType;

pub fn for_cast(isa: Isa, from: DType, to: DType) -> Loop {
    macro_rules! from_integer {
        ($From:ty) => {
            match to {
                DType::Bool => map!(isa, |a: $From| u8::from(a != 0)),
                DType::I8 | DType::U8 => plain::<$From, u8>(isa),
                DType::I16 | DType::U16 => plain::<$From, u16>(isa),
                DType::I32 | DType::U32 => plain::<$From, u32>(isa),
                DType::I64 | DType::U64 => plain::<$From, u64>(isa),
                DType::F32 => plain::<$From, f32>(isa),
                DType::F64 => plain::<$From, f64>(isa),
                DType::F16 | DType::Bf16 => unreachable!("kernels reach halves through f32"),
                DType::C32 | DType::C64 => unreachable!("kernels cast only real numbers"),
            }
        };
    }
    // What `as` computes, in a form that the compiler vectorises.
    macro_rules! saturating {
        ($From:ty, $To:ty) => {
            map!(isa, |a: $From| {
                let (low, high) = (<$To>::MIN as $From, <$To>::MAX as $From);
                let inside = if (a > low) & (a < high) { a } else { 0.0 };
                // SAFETY: `high` is `MAX` or the power of two after it, so what is below it fits.
                let truncated = unsafe { inside.to_int_unchecked::<$To>() };
                let or_low = if a <= low { <$To>::MIN } else { truncated };
                if a >= high { <$To>::MAX } else { or_low }
            })
        };
    }
    macro_rules! from_float {
        ($From:ty) => {
            match to {
                DType::Bool => map!(isa, |a: $From| u8::from(a != 0.0)),
                DType::I8 => saturating!($From, i8),
                DType::I16 => saturating!($From, i16),
                DType::I32 => saturating!($From, i32),
                DType::I64 => saturating!($From, i64),
                DType::U8 => saturating!($From, u8),
                DType::U16 => saturating!($From, u16),
                DType::U32 => saturating!($From, u32),
                DType::U64 => saturating!($From, u64),
                DType::F32 => plain::<$From, f32>(isa),
                DType::F64 => plain::<$From, f64>(isa),
                DType::F16 | DType::Bf16 => unreachable!("kernels reach halves through f32"),
                DType::C32 | DType::C64 => unreachable!("kernels cast only real numbers"),
            }
        };
    }
    match from {
        DType::I32 if to.is_half() => to_half::<i32>(isa, to),
        DType::U32 if to.is_half() => to_half::<u32>(isa, to),
        DType::I64 if to.is_half() => to_half::<i64>(isa, to),
        DType::U64 if to.is_half() => to_half::<u64>(isa, to),
        DType::F64 if to.is_half() => to_half::<f64>(isa, to),
        DType::Bool | DType::U8 => from_integer!(u8),
        DType::U16 => from_integer!(u16),
        DType::U32 => from_integer!(u32),
        DType::U64 => from_integer!(u64),
        DType::I8 => from_integer!(i8),
        DType::I16 => from_integer!(i16),
        DType::I32 => from_integer!(i32),
        DType::I64 => from_integer!(i64),
        DType::F16 => map!(isa, |a: u16| halves::widen_f16(a)),
        DType::Bf16 => map!(isa, |a: u16| halves::widen_bf16(a)),
        DType::F32 if to == DType::F16 => map!(isa, |a: f32| halves::narrow_to_f16(a)),
        DType::F32 if to == DType::Bf16 => map!(isa, |a: f32| halves::narrow_to_bf16(a)),
        DType::F32 => from_float!(f32),
        DType::F64 => from_float!(f64),
        DType::C32 | DType::C64 => unreachable!("kernels cast only real numbers"),
    }
}

fn plain<From: AsPrimitive<To>, To: Copy + 'static>(isa: Isa) -> Loop {
    map!(isa, |a: From| a.as_())
}

fn to_half<From: TowardHalf>(isa: Isa, to: DType) -> Loop {
    match to {
        DType::F16 => map!(isa, |a: From| halves::narrow_to_f16(a.toward_half())),
        _ => map!(isa, |a: From| halves::narrow_to_bf16(a.toward_half())),
    }
}
