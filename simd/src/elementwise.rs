//! The loop for each operation and type. A `bool` is a `u8` that is 0 or 1.

use super::isa::{Isa, Loop, map};
use super::math::{self, Float, Integer, integer};
use super::{complex, functions, philox};
use ndexpr_core::{DType, Op};

/// Calls a function that is generic in a type of `$size` bytes: an unsigned integer, or else a
/// pair of them, if `$size` can be that large.
#[macro_export]
macro_rules! by_size {
    ($size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            16 => $function::<[u64; 2]>($($argument),*),
            size => $crate::by_size!(integer size, $function($($argument),*)),
        }
    };
    (integer $size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            1 => $function::<u8>($($argument),*),
            2 => $function::<u16>($($argument),*),
            4 => $function::<u32>($($argument),*),
            _ => $function::<u64>($($argument),*),
        }
    };
}

/// The loop for `op`, where `dtype` is the type of its first operand, or of a select's result.
pub fn for_operation(isa: Isa, op: Op, dtype: DType) -> Loop {
    find(isa, op, dtype).unwrap_or_else(|| unreachable!("`Array<{dtype}>` has no `{}`", op.name()))
}

/// As [`for_operation`], or `None` if the type has no such operation.
pub fn find(isa: Isa, op: Op, dtype: DType) -> Option<Loop> {
    let found = match dtype {
        DType::C64 if op == Op::Select => Some(map!(isa, |mask: u8, a: [u64; 2], b: [u64; 2]| {
            [choose(mask, a[0], b[0]), choose(mask, a[1], b[1])]
        })),
        _ if op == Op::Select => Some(by_size!(integer dtype.size(), select(isa))),
        _ if op == Op::Philox => Some(map!(isa, |index: u64, seed: u64| philox::word(index, seed))),
        DType::Bool if op == Op::Not => Some(map!(isa, |a: u8| a ^ 1)),
        DType::F32 => for_floats::<f32>(isa, op),
        DType::F64 => for_floats::<f64>(isa, op),
        DType::C32 => complex::for_operation::<f32>(isa, op),
        DType::C64 => complex::for_operation::<f64>(isa, op),
        DType::I8 => for_integers::<i8>(isa, op),
        DType::I16 => for_integers::<i16>(isa, op),
        DType::I32 => for_integers::<i32>(isa, op),
        DType::I64 => for_integers::<i64>(isa, op),
        DType::U8 | DType::Bool => for_integers::<u8>(isa, op),
        DType::U16 => for_integers::<u16>(isa, op),
        DType::U32 => for_integers::<u32>(isa, op),
        DType::U64 => for_integers::<u64>(isa, op),
        DType::F16 | DType::Bf16 => unreachable!("kernels compute halves in f32"),
    };
    let is_integer = !dtype.part().is_float();
    found
        .or_else(|| is_integer.then(|| by_size!(integer dtype.size(), for_either_sign(isa, op)))?)
}

pub fn copy(isa: Isa, dtype: DType) -> Loop {
    fn copy<T: Copy>(isa: Isa) -> Loop {
        map!(isa, |a: T| a)
    }
    by_size!(dtype.size(), copy(isa))
}

/// Repeats the first element of the output all through it.
pub fn spread_first(isa: Isa, dtype: DType) -> Loop {
    fn spread<T: Copy>(isa: Isa) -> Loop {
        isa.compile(
            #[inline(always)]
            |out: &mut [T], _: &[()], _: &[()], _: &[()]| out.fill(out[0]),
        )
    }
    by_size!(dtype.size(), spread(isa))
}

fn select<T: Integer + From<u8>>(isa: Isa) -> Loop {
    map!(isa, |mask: u8, a: T, b: T| choose(mask, a, b))
}

/// Selects with bit masks. With an `if`, LLVM selects between the operands' addresses, and loads
/// lane by lane.
#[inline(always)]
fn choose<T: Integer + From<u8>>(mask: u8, a: T, b: T) -> T {
    b ^ ((a ^ b) & <T as From<u8>>::from(mask).wrapping_neg())
}

fn comparison<T: Copy + PartialOrd>(isa: Isa, op: Op) -> Option<Loop> {
    Some(match op {
        Op::Equal => map!(isa, |a: T, b: T| u8::from(a == b)),
        Op::NotEqual => map!(isa, |a: T, b: T| u8::from(a != b)),
        Op::Less => map!(isa, |a: T, b: T| u8::from(a < b)),
        Op::LessEqual => map!(isa, |a: T, b: T| u8::from(a <= b)),
        Op::Greater => map!(isa, |a: T, b: T| u8::from(a > b)),
        Op::GreaterEqual => map!(isa, |a: T, b: T| u8::from(a >= b)),
        _ => return None,
    })
}

fn for_floats<T: Float>(isa: Isa, op: Op) -> Option<Loop> {
    Some(match op {
        Op::Add => map!(isa, |a: T, b: T| a + b),
        Op::Sub => map!(isa, |a: T, b: T| a - b),
        Op::Mul => map!(isa, |a: T, b: T| a * b),
        Op::Div => map!(isa, |a: T, b: T| a / b),
        Op::Rem => map!(isa, |a: T, b: T| a % b),
        Op::Neg => map!(isa, |a: T| -a),
        Op::MulAdd => map!(isa, |a: T, b: T, c: T| a.mul_add(b, c)),
        Op::Maximum => map!(isa, |a: T, b: T| math::maximum(a, b)),
        Op::Minimum => map!(isa, |a: T, b: T| math::minimum(a, b)),
        Op::Powi => powi::<T>(isa),
        Op::Complex => map!(isa, |re: T, im: T| [re, im]),
        _ => return comparison::<T>(isa, op).or_else(|| functions::for_floats::<T>(isa, op)),
    })
}

/// Powers are taken this many at a time, which keeps the loop over the exponent's bits outermost.
const POWER_LANES: usize = 64;

pub fn powi<T: math::Base + 'static>(isa: Isa) -> Loop {
    in_lanes::<T>(
        isa,
        #[inline(always)]
        |bases, exponent| math::powi(bases, exponent),
    )
}

/// The loop that applies `raise` to `POWER_LANES` bases at a time. It reads only the first exponent,
/// since the exponent is always one number from the host.
fn in_lanes<T: Copy + num_traits::One>(
    isa: Isa,
    raise: impl Fn([T; POWER_LANES], i32) -> [T; POWER_LANES] + Send + Sync + 'static,
) -> Loop {
    isa.compile(
        #[inline(always)]
        move |out: &mut [T], bases: &[T], exponents: &[i32], _: &[()]| {
            for (powers, bases) in out.chunks_mut(POWER_LANES).zip(bases.chunks(POWER_LANES)) {
                let mut lanes = [T::one(); POWER_LANES];
                lanes[..bases.len()].copy_from_slice(bases);
                powers.copy_from_slice(&raise(lanes, exponents[0])[..bases.len()]);
            }
        },
    )
}

/// `exponent` is never negative for an integer base.
#[inline(always)]
fn wrapping_powi<T: Integer>(mut squares: [T; POWER_LANES], exponent: i32) -> [T; POWER_LANES] {
    let (mut powers, mut bits) = ([T::one(); POWER_LANES], exponent.unsigned_abs());
    while bits != 0 {
        if bits & 1 == 1 {
            for (power, square) in powers.iter_mut().zip(&squares) {
                *power = power.wrapping_mul(square);
            }
        }
        for square in &mut squares {
            *square = square.wrapping_mul(square);
        }
        bits >>= 1;
    }
    powers
}

/// The operations that depend on the sign.
fn for_integers<T: Integer>(isa: Isa, op: Op) -> Option<Loop> {
    Some(match op {
        Op::Div => map!(isa, |a: T, b: T| integer::div(a, b)),
        Op::Rem => map!(isa, |a: T, b: T| integer::rem(a, b)),
        Op::Maximum => map!(isa, |a: T, b: T| a.max(b)),
        Op::Minimum => map!(isa, |a: T, b: T| a.min(b)),
        Op::Shr => map!(isa, |a: T, b: T| a.wrapping_shr(b.as_())),
        _ => return comparison::<T>(isa, op).or_else(|| functions::for_integers::<T>(isa, op)),
    })
}

/// The operations that give the same bits for signed and unsigned integers.
fn for_either_sign<T: Integer>(isa: Isa, op: Op) -> Option<Loop> {
    Some(match op {
        Op::Add => map!(isa, |a: T, b: T| a.wrapping_add(&b)),
        Op::Sub => map!(isa, |a: T, b: T| a.wrapping_sub(&b)),
        Op::Mul => map!(isa, |a: T, b: T| a.wrapping_mul(&b)),
        Op::Neg => map!(isa, |a: T| a.wrapping_neg()),
        Op::MulAdd => map!(isa, |a: T, b: T, c: T| a.wrapping_mul(&b).wrapping_add(&c)),
        Op::Powi => in_lanes(
            isa,
            #[inline(always)]
            |bases, exponent| wrapping_powi::<T>(bases, exponent),
        ),
        Op::And => map!(isa, |a: T, b: T| a & b),
        Op::Or => map!(isa, |a: T, b: T| a | b),
        Op::Xor => map!(isa, |a: T, b: T| a ^ b),
        Op::Not => map!(isa, |a: T| !a),
        Op::Shl => map!(isa, |a: T, b: T| a.wrapping_shl(b.as_())),
        _ => return None,
    })
}
