//! The loop for each operation on complex numbers, whose parts stay side by side.

use num_complex::Complex;

use super::elementwise::powi;
use super::isa::{Isa, Loop, map};
use super::math::{self, Float, complex};
use ndexpr_core::Op;

pub fn for_operation<T: Float>(isa: Isa, op: Op) -> Option<Loop> {
    Some(match op {
        Op::Add => map!(isa, |a: Complex<T>, b: Complex<T>| a + b),
        Op::Sub => map!(isa, |a: Complex<T>, b: Complex<T>| a - b),
        Op::Mul => map!(isa, |a: Complex<T>, b: Complex<T>| a * b),
        Op::Div => map!(isa, |a: Complex<T>, b: Complex<T>| complex::div(a, b)),
        Op::Neg => map!(isa, |a: Complex<T>| -a),
        Op::MulAdd => {
            map!(isa, |a: Complex<T>, b: Complex<T>, c: Complex<T>| complex::mul_add(a, b, c))
        }
        Op::Recip => map!(isa, |a: Complex<T>| complex::recip(a)),
        Op::Scale => map!(isa, |a: Complex<T>, b: T| a.scale(b)),
        Op::Unscale => map!(isa, |a: Complex<T>, b: T| a.unscale(b)),
        Op::ScaleAdd => map!(isa, |a: Complex<T>, b: T, c: Complex<T>| {
            Complex::new(a.re.mul_add(b, c.re), a.im.mul_add(b, c.im))
        }),
        Op::Powi => powi::<Complex<T>>(isa),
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
