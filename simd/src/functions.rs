//! The loops for the rows of the table of functions. Each calls the function of its name in `math`.

use ndexpr_core::Op;
use num_complex::Complex;

use crate::isa::{Isa, Loop, map};
use crate::math::{self, Float, Integer};

/// The loop that applies `$module::$name` to operands of type `$T`.
macro_rules! function_loop {
    ($isa:ident, $T:ty, real sin() -> T) => { periodic!($isa, sin, bounded_sin) };
    ($isa:ident, $T:ty, real cos() -> T) => { periodic!($isa, cos, bounded_cos) };
    ($isa:ident, $T:ty, real tan() -> T) => { periodic!($isa, tan, bounded_tan) };
    ($isa:ident, $T:ty, complex exp() -> T) => { complex_exp::<T>($isa) };
    ($isa:ident, $T:ty, $module:ident $name:ident($($operand:ident),*) -> T) => {
        map!($isa, |own: $T $(, $operand: $T)*| $module::$name(own $(, $operand)*))
    };
    ($isa:ident, $T:ty, $module:ident $name:ident($($operand:ident),*) -> bool) => {
        map!($isa, |own: $T $(, $operand: $T)*| u8::from($module::$name(own $(, $operand)*)))
    };
}

/// `Some($loop)` if the two sections are the same.
macro_rules! if_section {
    (ordered ordered $loop:expr) => {
        Some($loop)
    };
    (inexact inexact $loop:expr) => {
        Some($loop)
    };
    ($wanted:ident $other:ident $loop:expr) => {
        None
    };
}

macro_rules! table_loops {
    ($($section:ident {$(
        $(#[$doc:meta])+ $Op:ident: $name:ident($($operand:ident),*) -> $Out:tt, $cost:ident, $($c:literal),+;
    )+})+) => {
        use math::{self as real, complex, integer};

        pub fn for_floats<T: Float>(isa: Isa, op: Op) -> Option<Loop> {
            match op {
                $($(Op::$Op => Some(function_loop!(isa, T, real $name($($operand),*) -> $Out)),)+)+
                _ => None,
            }
        }

        pub fn for_complex<T: Float>(isa: Isa, op: Op) -> Option<Loop> {
            match op {
                $($(Op::$Op => if_section!(inexact $section
                    function_loop!(isa, Complex<T>, complex $name($($operand),*) -> $Out)),)+)+
                _ => None,
            }
        }

        pub fn for_integers<T: Integer>(isa: Isa, op: Op) -> Option<Loop> {
            match op {
                $($(Op::$Op => if_section!(ordered $section
                    function_loop!(isa, T, integer $name($($operand),*) -> $Out)),)+)+
                _ => None,
            }
        }
    };
}

/// The loop for a periodic function. It runs the vectorised version on every angle, and then redoes
/// with `std` the rare angles that are too large for its range reduction.
macro_rules! periodic {
    ($isa:expr, $function:ident, $bounded:ident) => {
        $isa.compile(
            #[inline(always)]
            |out: &mut [T], angles: &[T], _: &[()], _: &[()]| {
                let mut any_too_large = false;
                for (out, &angle) in out.iter_mut().zip(angles) {
                    *out = math::$bounded(angle);
                    any_too_large |= angle.abs() > T::MAX_ANGLE;
                }
                if any_too_large {
                    let pairs = out.iter_mut().zip(angles);
                    for (out, angle) in pairs.filter(|(_, angle)| angle.abs() > T::MAX_ANGLE) {
                        *out = math::$function(*angle);
                    }
                }
            },
        )
    };
}

ndexpr_core::with_functions!(table_loops);

/// The loop for the complex exponential, which treats large angles as `periodic!` does.
fn complex_exp<T: Float>(isa: Isa) -> Loop {
    isa.compile(
        #[inline(always)]
        |out: &mut [Complex<T>], powers: &[Complex<T>], _: &[()], _: &[()]| {
            let mut any_too_large = false;
            for (out, &z) in out.iter_mut().zip(powers) {
                *out = complex::exp_from(z, math::bounded_cos(z.im), math::bounded_sin(z.im));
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
