//! The loop for each operation on complex numbers, whose parts stay side by side.

use num_complex::Complex;
use num_traits::One;

use super::isa::{Isa, Loop, map};
use super::math::{self, Float, complex};
use crate::ir::Op;

pub fn for_operation<T: Float>(isa: Isa, op: Op) -> Option<Loop> {
    Some(match op {
        Op::Add => map!(isa, |a: Complex<T>, b: Complex<T>| a + b),
        Op::Sub => map!(isa, |a: Complex<T>, b: Complex<T>| a - b),
        Op::Mul => map!(isa, |a: Complex<T>, b: Complex<T>| a * b),
        Op::Div => map!(isa, |a: Complex<T>, b: Complex<T>| a / b),
        Op::Neg => map!(isa, |a: Complex<T>| -a),
        Op::MulAdd => {
            map!(isa, |a: Complex<T>, b: Complex<T>, c: Complex<T>| complex::mul_add(a, b, c))
        }
        Op::Recip => map!(isa, |a: Complex<T>| a.inv()),
        Op::Powi => powi::<T>(isa),
        Op::Exp => exp::<T>(isa),
        Op::Ln => map!(isa, |a: Complex<T>| complex::log(a)),
        Op::Sqrt => map!(isa, |a: Complex<T>| complex::sqrt(a)),
        Op::Re => map!(isa, |a: Complex<T>| a.re),
        Op::Im => map!(isa, |a: Complex<T>| a.im),
        Op::Conj => map!(isa, |a: Complex<T>| a.conj()),
        Op::Equal => map!(isa, |a: Complex<T>, b: Complex<T>| u8::from(are_equal(a, b))),
        Op::NotEqual => map!(isa, |a: Complex<T>, b: Complex<T>| u8::from(!are_equal(a, b))),
        _ => return None,
    })
}

#[inline(always)]
fn are_equal<T: Float>(a: Complex<T>, b: Complex<T>) -> bool {
    (a.re == b.re) & (a.im == b.im)
}

/// The vector functions, then `std`'s for the rare angles too large for their reduction.
fn exp<T: Float>(isa: Isa) -> Loop {
    isa.compile(
        #[inline(always)]
        |out: &mut [Complex<T>], powers: &[Complex<T>], _: &[()], _: &[()]| {
            let mut any_too_large = false;
            for (out, &z) in out.iter_mut().zip(powers) {
                *out = complex::exp_from(z, math::cos(z.im), math::sin(z.im));
                any_too_large |= z.im.abs() > T::MAX_ANGLE;
            }
            if any_too_large {
                redo_large_angles(out, powers);
            }
        },
    )
}

#[cold]
fn redo_large_angles<T: Float>(out: &mut [Complex<T>], powers: &[Complex<T>]) {
    for (out, &z) in out.iter_mut().zip(powers).filter(|(_, z)| z.im.abs() > T::MAX_ANGLE) {
        *out = complex::exp_from(z, z.im.cos(), z.im.sin());
    }
}

/// Inverts, squares and multiplies in the order of `num_complex`. The exponent is always a host
/// number.
fn powi<T: Float>(isa: Isa) -> Loop {
    isa.compile(
        #[inline(always)]
        |powers: &mut [Complex<T>], bases: &[Complex<T>], exponents: &[i32], _: &[()]| {
            let (exponent, mut room) = (exponents[0], [Complex::one(); 64]);
            for (powers, bases) in powers.chunks_mut(room.len()).zip(bases.chunks(room.len())) {
                let squares = &mut room[..bases.len()];
                squares.copy_from_slice(bases);
                if exponent < 0 {
                    squares.iter_mut().for_each(|base| *base = base.inv());
                }
                powers.fill(Complex::one());
                let bits = exponent.unsigned_abs();
                for place in 0..u32::BITS - bits.leading_zeros() {
                    if place > 0 {
                        squares.iter_mut().for_each(|square| *square = *square * *square);
                    }
                    if place == bits.trailing_zeros() {
                        powers.copy_from_slice(squares);
                    } else if bits >> place & 1 == 1 {
                        for (power, &square) in powers.iter_mut().zip(&*squares) {
                            *power = *power * square;
                        }
                    }
                }
            }
        },
    )
}
