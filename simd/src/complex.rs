//! The loop for each operation on complex numbers, whose parts stay side by side.

use num_complex::Complex;

use super::elementwise::powi;
use super::functions;
use super::isa::{Isa, Loop, map};
use super::math::{Float, complex};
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
        Op::Scale => map!(isa, |a: Complex<T>, b: T| a.scale(b)),
        Op::Unscale => map!(isa, |a: Complex<T>, b: T| a.unscale(b)),
        Op::ScaleAdd => map!(isa, |a: Complex<T>, b: T, c: Complex<T>| {
            Complex::new(a.re.mul_add(b, c.re), a.im.mul_add(b, c.im))
        }),
        Op::Powi => powi::<Complex<T>>(isa),
        Op::Re => map!(isa, |a: Complex<T>| a.re),
        Op::Im => map!(isa, |a: Complex<T>| a.im),
        Op::Conj => map!(isa, |a: Complex<T>| a.conj()),
        Op::Equal => map!(isa, |a: Complex<T>, b: Complex<T>| u8::from(are_equal(a, b))),
        Op::NotEqual => map!(isa, |a: Complex<T>, b: Complex<T>| u8::from(!are_equal(a, b))),
        _ => return functions::for_complex::<T>(isa, op),
    })
}

#[inline(always)]
fn are_equal<T: Float>(a: Complex<T>, b: Complex<T>) -> bool {
    (a.re == b.re) & (a.im == b.im)
}
